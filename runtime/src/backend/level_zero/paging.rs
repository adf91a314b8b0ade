//! Level Zero's virtual memory.

use super::ZeContext;
use super::api::{self, PhysicalMemory, Tagged};
use crate::backend::Paging;
use crate::{PAGE_BYTES, Result};

impl ZeContext {
    /// Older drivers export the functions, and refuse them all.
    pub fn has_paging(&self) -> bool {
        let (context, device, mut page) = (self.context.handle, self.device.handle, 0);
        // SAFETY: The handles are live.
        let answer = unsafe { call!(self.ze, zeVirtualMemQueryPageSize(context, device, PAGE_BYTES, &mut page)) };
        answer.is_ok() && PAGE_BYTES.is_multiple_of(page)
    }
}

impl Paging for ZeContext {
    fn reserve(&self, hint: u64, len: u64) -> Result<u64> {
        let mut address = 0;
        // SAFETY: The context is live.
        unsafe { call!(self.ze, zeVirtualMemReserve(self.context.handle, hint, len, &mut address)) }?;
        Ok(address)
    }

    unsafe fn unreserve(&self, address: u64, len: u64) {
        // SAFETY: The caller's promise.
        unsafe { (self.ze.zeVirtualMemFree)(self.context.handle, address, len) };
    }

    fn create(&self, len: u64) -> Result<u64> {
        let (context, device, mut handle) = (self.context.handle, self.device.handle, 0);
        let mut description = Tagged::new(api::PHYSICAL_MEM_DESC, PhysicalMemory { flags: 0, size: len });
        // SAFETY: The description has the right tag.
        unsafe { call!(self.ze, zePhysicalMemCreate(context, device, &mut description, &mut handle)) }?;
        Ok(handle)
    }

    unsafe fn destroy(&self, handle: u64, _: u64) {
        // SAFETY: The caller's promise.
        unsafe { (self.ze.zePhysicalMemDestroy)(self.context.handle, handle) };
    }

    unsafe fn map(&self, address: u64, len: u64, handle: u64, offset: u64) -> Result<()> {
        let context = self.context.handle;
        // SAFETY: The caller's promise.
        unsafe { call!(self.ze, zeVirtualMemMap(context, address, len, handle, offset, api::ACCESS_READ_WRITE)) }
    }

    unsafe fn unmap(&self, address: u64, len: u64) {
        // SAFETY: The caller's promise.
        unsafe { (self.ze.zeVirtualMemUnmap)(self.context.handle, address, len) };
    }
}
