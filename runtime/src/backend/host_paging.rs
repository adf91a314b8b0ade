//! Virtual memory for a CPU device that takes any address of the process: the operating system's own.

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, PROT_NONE, PROT_READ, PROT_WRITE};

use super::Paging;
use crate::{Error, Result};

const UNBACKED: i32 = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

/// A handle is the address of a shared mapping, whose pages can be mapped again without a file descriptor.
pub struct HostPaging;

fn mapped(address: *mut libc::c_void, size: u64) -> Result<u64> {
    if address == libc::MAP_FAILED { Err(Error::OutOfMemory { size }) } else { Ok(address as u64) }
}

impl Paging for HostPaging {
    /// PoCL crashes on a fill of memory that it did not allocate.
    fn can_fill(&self) -> bool {
        false
    }

    fn reserve(&self, hint: u64, len: u64) -> Result<u64> {
        // SAFETY: Without `MAP_FIXED`, nothing is replaced.
        mapped(unsafe { libc::mmap(hint as _, len as usize, PROT_NONE, UNBACKED, -1, 0) }, len)
    }

    unsafe fn unreserve(&self, address: u64, len: u64) {
        // SAFETY: The caller's promise.
        unsafe { libc::munmap(address as _, len as usize) };
    }

    fn create(&self, len: u64) -> Result<u64> {
        let (access, flags) = (PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS);
        // SAFETY: Nothing is replaced.
        mapped(unsafe { libc::mmap(std::ptr::null_mut(), len as usize, access, flags, -1, 0) }, len)
    }

    unsafe fn destroy(&self, handle: u64, len: u64) {
        // SAFETY: The caller's promise.
        unsafe { libc::munmap(handle as _, len as usize) };
    }

    unsafe fn map(&self, address: u64, len: u64, handle: u64, offset: u64) -> Result<()> {
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: The caller's promise. An old size of zero asks for a second mapping of the same pages.
        mapped(unsafe { libc::mremap((handle + offset) as _, 0, len as usize, flags, address) }, len).map(drop)
    }

    unsafe fn unmap(&self, address: u64, len: u64) {
        // SAFETY: The caller's promise. The addresses stay reserved.
        unsafe { libc::mmap(address as _, len as usize, PROT_NONE, UNBACKED | MAP_FIXED, -1, 0) };
    }
}
