//! Virtual memory: addresses and physical memory that are allocated apart, and joined by mappings.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use super::{Allocation, Entry, Memory, holding};
use crate::backend::Paging;
use crate::{Context, Error, MemoryKind, Result};

/// What all sizes and addresses of virtual memory are multiples of.
pub const PAGE_BYTES: u64 = 2 << 20;

/// Addresses that nothing else will get. No other reservation adjoins them.
pub struct Reservation {
    memory: Arc<Memory>,
    addresses: Allocation,
    /// The start and the length that the driver knows.
    padded: [u64; 2],
    /// Keeps a new mapping out while an old one waits for its commands.
    remapping: Mutex<()>,
}

/// Memory of the device that has no address until it is mapped.
pub struct Physical {
    memory: Arc<Memory>,
    handle: u64,
    len: u64,
}

/// Physical memory at reserved addresses. It is used like a buffer, and copies and fills may run on into the mapping
/// that follows. Dropping it waits for the commands so far, so that the addresses can be mapped again.
pub struct Mapping {
    allocation: Allocation,
    reservation: Arc<Reservation>,
    _physical: Arc<Physical>,
}

impl Memory {
    /// Whether `address` is in a mapping that the driver cannot fill.
    pub fn is_only_copied(&self, address: u64) -> bool {
        let is_mapped = holding(&self.allocations.read(), address, 1).is_some_and(|entry| entry.block.is_none());
        is_mapped && self.paging().is_ok_and(|paging| !paging.can_fill())
    }

    fn paging(&self) -> Result<&dyn Paging> {
        self.driver.paging().ok_or(Error::Unsupported("virtual memory"))
    }
}

fn require_pages(len: u64, places: &[u64]) -> Result<()> {
    let are_whole = len > 0 && [len].iter().chain(places).all(|bytes| bytes.is_multiple_of(PAGE_BYTES));
    if are_whole { Ok(()) } else { Err(Error::Invalid("virtual memory comes in whole pages of 2 MiB")) }
}

impl Context {
    /// Whether [`Context::reserve`] and [`Context::allocate_physical`] work.
    pub fn has_virtual_memory(&self) -> bool {
        self.memory().paging().is_ok()
    }

    /// Reserves `len` addresses at a multiple of `align`, from `hint` on if that is possible.
    pub fn reserve(&self, len: u64, align: u64, hint: u64) -> Result<Arc<Reservation>> {
        let (paging, align) = (self.memory().paging()?, align.max(PAGE_BYTES));
        require_pages(len, &[align])?;
        let padded = len.checked_add(align).ok_or(Error::OutOfMemory { size: len })?;
        let start = paging.reserve(hint - hint % align, padded).map_err(|_| Error::OutOfMemory { size: len })?;
        let addresses = Allocation { address: start.next_multiple_of(align), len, kind: MemoryKind::Device };
        Ok(Arc::new(Reservation {
            memory: self.memory().clone(),
            addresses,
            padded: [start, padded],
            remapping: Mutex::new(()),
        }))
    }

    /// Allocates `len` bytes with unspecified contents.
    pub fn allocate_physical(&self, len: u64) -> Result<Arc<Physical>> {
        let (memory, paging) = (self.memory(), self.memory().paging()?);
        require_pages(len, &[])?;
        let handle = memory.take(&memory.device_pool, len, || paging.create(len))?;
        Ok(Arc::new(Physical { memory: memory.clone(), handle, len }))
    }
}

impl Reservation {
    /// The addresses that it holds.
    pub fn addresses(&self) -> Allocation {
        self.addresses
    }

    /// Puts `len` bytes from `offset` in `physical` at `address`, where nothing is mapped yet.
    pub fn map(self: &Arc<Self>, address: u64, len: u64, physical: &Arc<Physical>, offset: u64) -> Result<Mapping> {
        require_pages(len, &[address, offset])?;
        if !Arc::ptr_eq(&self.memory, &physical.memory) {
            return Err(Error::Foreign);
        }
        if !self.addresses.contains(address, len) || offset.checked_add(len).is_none_or(|end| end > physical.len) {
            return Err(Error::OutOfRange { address, len });
        }
        let (_remapping, mut entries) = (self.remapping.lock(), self.memory.allocations.write());
        let before = entries.range(..address + len).next_back();
        if before.is_some_and(|(start, entry)| start + entry.allocation.len > address) {
            return Err(Error::Invalid("the addresses are mapped already"));
        }
        // SAFETY: The checks above.
        unsafe { self.memory.paging()?.map(address, len, physical.handle, offset) }?;
        let allocation = Allocation { address, len, kind: MemoryKind::Device };
        entries.insert(address, Entry { allocation, block: None, uses: Mutex::default() });
        Ok(Mapping { allocation, reservation: self.clone(), _physical: physical.clone() })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let (memory, Allocation { address, len, .. }) = (&self.reservation.memory, self.allocation);
        let _remapping = self.reservation.remapping.lock();
        memory.allocations.write().remove(&address);
        memory.finish();
        // SAFETY: The wait.
        _ = memory.paging().map(|paging| unsafe { paging.unmap(address, len) });
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let [start, len] = self.padded;
        // SAFETY: Each mapping holds its reservation.
        _ = self.memory.paging().map(|paging| unsafe { paging.unreserve(start, len) });
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: Each mapping holds its physical memory.
        _ = self.memory.paging().map(|paging| unsafe { paging.destroy(self.handle, self.len) });
        let pool = &self.memory.device_pool;
        pool.live.fetch_sub(self.len, SeqCst);
        pool.taken.fetch_sub(self.len, SeqCst);
    }
}
