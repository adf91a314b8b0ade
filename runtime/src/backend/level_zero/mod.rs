//! The device interface over Level Zero.

#[macro_use]
mod api;
mod discover;
mod event;
mod paging;
mod program;
mod queue;

use std::ffi::CStr;
use std::sync::Arc;

pub(super) use discover::discover;

use self::api::{Core, DeviceMemory, Flags, Tagged};
use self::event::Events;
use super::ffi::{Handle, Owned};
use super::{Adapter, Driver, Input, Paging, Program, Queue};
use crate::{Addressing, MemoryKind, Result};

#[derive(Clone, Copy)]
struct ZeDevice {
    ze: &'static Core,
    driver: Handle,
    handle: Handle,
    /// The first group of queues that can both run kernels and copy.
    queue_group: u32,
    build_options: &'static CStr,
    /// Larger allocations must ask for relaxed limits.
    plain_allocation_bytes: u64,
    ticks_per_second: u64,
    timestamp_bits: u32,
}

// SAFETY: See `Handle`.
unsafe impl Send for ZeDevice {}
// SAFETY: As above.
unsafe impl Sync for ZeDevice {}

/// Level Zero counts no references, so each object holds this until it is destroyed.
struct ZeContext {
    ze: &'static Core,
    device: ZeDevice,
    context: Owned,
}

struct ZeDriver {
    events: Arc<Events>,
    context: Arc<ZeContext>,
}

impl Adapter for ZeDevice {
    fn open(&self, _: Addressing) -> Result<Box<dyn Driver>> {
        let (ze, description) = (self.ze, Tagged::new(api::CONTEXT_DESC, Flags(0)));
        // SAFETY: The description has the right tag.
        let context = unsafe { create!(ze, zeContextCreate(self.driver, &description), zeContextDestroy) }?;
        let context = Arc::new(ZeContext { ze, device: *self, context });
        Ok(Box::new(ZeDriver { events: Events::new(&context), context }))
    }
}

impl ZeContext {
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<u64> {
        let (ze, context, device, mut address) = (self.ze, self.context.handle, self.device.handle, 0);
        let on_device = Tagged::new(api::DEVICE_MEM_ALLOC_DESC, DeviceMemory { flags: 0, ordinal: 0 });
        let on_host = Tagged::new(api::HOST_MEM_ALLOC_DESC, Flags(0));
        let relaxed = Tagged::new(api::RELAXED_ALLOCATION_LIMITS_DESC, Flags(api::RELAXED_MAX_SIZE));
        let relaxed = (size as u64 > self.device.plain_allocation_bytes).then_some(&relaxed);
        let (on_device, on_host) = (on_device.extended(relaxed), on_host.extended(relaxed));
        // SAFETY: The descriptions have the right tags.
        unsafe {
            match kind {
                MemoryKind::Device => call!(ze, zeMemAllocDevice(context, &on_device, size, 8, device, &mut address)),
                MemoryKind::Host => call!(ze, zeMemAllocHost(context, &on_host, size, 8, &mut address)),
                MemoryKind::Shared => {
                    call!(ze, zeMemAllocShared(context, &on_device, &on_host, size, 8, device, &mut address))
                }
            }
        }?;
        Ok(address)
    }

    /// # Safety
    /// As for [`Driver::free`].
    unsafe fn free(&self, address: u64) {
        // SAFETY: The caller's promise.
        unsafe { (self.ze.zeMemFree)(self.context.handle, address) };
    }
}

impl Driver for ZeDriver {
    fn allocate(&self, kind: MemoryKind, size: u64) -> Result<u64> {
        self.context.allocate(kind, size as usize)
    }

    unsafe fn free(&self, address: u64) {
        // SAFETY: The caller's promise.
        unsafe { self.context.free(address) }
    }

    fn build_options(&self) -> &CStr {
        self.context.device.build_options
    }

    fn build(&self, input: Input<'_>, entry: &CStr) -> Result<Box<dyn Program>> {
        Ok(Box::new(program::ZeProgram::build(&self.context, input, entry)?))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::ZeQueue::new(&self.context, &self.events)?))
    }

    fn paging(&self) -> Option<&dyn Paging> {
        self.context.has_paging().then_some(&*self.context)
    }
}
