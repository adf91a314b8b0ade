//! The device interface over OpenCL.

#[macro_use]
mod api;
mod discover;
mod memory;
mod program;
mod queue;

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::Arc;

pub(super) use discover::discover;

use self::api::Core;
use self::memory::Memory;
use super::ffi::{Handle, Owned};
use super::host_paging::HostPaging;
use super::{Adapter, Driver, Input, Paging, Program, Queue};
use crate::{Addressing, MemoryKind, Result};

#[derive(Clone, Copy)]
struct ClDevice {
    cl: &'static Core,
    platform: Handle,
    handle: Handle,
    build_options: &'static CStr,
    /// The size past which an allocation must say that it is large, if the driver has such a flag.
    plain_allocation_bytes: Option<u64>,
    /// Whether a queue that profiles waits for each command before it starts the next.
    profiling_blocks: bool,
}

// SAFETY: See `Handle`.
unsafe impl Send for ClDevice {}
// SAFETY: As above.
unsafe impl Sync for ClDevice {}

/// What programs and queues share.
struct ClContext {
    cl: &'static Core,
    device: ClDevice,
    memory: Memory,
    /// Whether it is a CPU whose kernels and commands take any address of the process.
    is_host: bool,
    /// An allocation that keeps a kernel's list of reachable memory from being empty, which drivers refuse.
    anchor: Option<u64>,
    context: Owned,
}

impl Adapter for ClDevice {
    fn open(&self, addressing: Addressing) -> Result<Box<dyn Driver>> {
        let (cl, properties) = (self.cl, [api::CL_CONTEXT_PLATFORM, self.platform as isize, 0]);
        // SAFETY: The list of properties ends in zero, and the other has one device.
        let context = unsafe {
            let context = create!(cl, clCreateContext(properties.as_ptr(), 1, &self.handle, None, null_mut()))?;
            Owned::new(context, cl.clReleaseContext)
        };
        let has = |name, flag: u64| self.value::<u64>(name) & flag != 0;
        let is_host = has(api::CL_DEVICE_TYPE, api::CL_DEVICE_TYPE_CPU)
            && has(api::CL_DEVICE_SVM_CAPABILITIES, api::CL_DEVICE_SVM_FINE_GRAIN_SYSTEM)
            && addressing != Addressing::BufferAddress;
        let memory = Memory::new(self, addressing)?;
        let mut context = ClContext { cl, device: *self, memory, is_host, anchor: None, context };
        if addressing != Addressing::Usm {
            context.anchor = Some(context.allocate_memory(MemoryKind::Device, 1)?);
        }
        Ok(Box::new(Arc::new(context)))
    }
}

impl Drop for ClContext {
    fn drop(&mut self) {
        if let Some(anchor) = self.anchor {
            // SAFETY: Every queue holds the context, and is idle before it is dropped.
            unsafe { self.free_memory(anchor) };
        }
    }
}

impl Driver for Arc<ClContext> {
    fn allocate(&self, kind: MemoryKind, size: u64) -> Result<u64> {
        self.allocate_memory(kind, size as usize)
    }

    unsafe fn free(&self, address: u64) {
        // SAFETY: The caller's promise.
        unsafe { self.free_memory(address) }
    }

    fn build_options(&self) -> &CStr {
        self.device.build_options
    }

    fn build(&self, input: Input<'_>, entry: &CStr) -> Result<Box<dyn Program>> {
        Ok(Box::new(program::ClProgram::build(self, input, entry)?))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::ClQueue::new(self)?))
    }

    fn paging(&self) -> Option<&dyn Paging> {
        self.is_host.then_some(&HostPaging)
    }
}
