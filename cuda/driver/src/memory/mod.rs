//! Allocation, and what an address points to.

pub mod advice;
pub mod mapping;
pub mod value;

use cuda_core::context::Context;
use cuda_core::memory::{self, MemoryKind, Region};
use cuda_core::{graph_memory, process};
use sys::CUmemAttach_flags::{self, CU_MEM_ATTACH_SINGLE};
use sys::CUpointer_attribute::{self, *};

use crate::prelude::*;

unsafe fn allocate(address: Out<u64>, kind: MemoryKind, len: u64, flags: u32) -> Result {
    let context = Context::current()?;
    address.set_with(|| memory::allocate(&context, kind, len, flags))
}

/// Writes an attribute at the width of its type.
unsafe fn give(out: Out<u64>, attribute: CUpointer_attribute, value: u64) -> Result {
    match attribute {
        CU_POINTER_ATTRIBUTE_P2P_TOKENS | CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL => {
            Err(CUDA_ERROR_NOT_SUPPORTED.into())
        }
        CU_POINTER_ATTRIBUTE_CONTEXT
        | CU_POINTER_ATTRIBUTE_DEVICE_POINTER
        | CU_POINTER_ATTRIBUTE_HOST_POINTER
        | CU_POINTER_ATTRIBUTE_BUFFER_ID
        | CU_POINTER_ATTRIBUTE_RANGE_START_ADDR
        | CU_POINTER_ATTRIBUTE_RANGE_SIZE
        | CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE
        | CU_POINTER_ATTRIBUTE_MAPPING_SIZE
        | CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR
        | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => out.set(value),
        _ => out.cast::<u32>().set(value as u32),
    }
}

fn pinned(address: u64) -> Result<Region> {
    let region = Region::holding(address, 1)?;
    CUDA_ERROR_INVALID_VALUE.unless(region.kind != MemoryKind::Device).map(|()| region)
}

api!(
    #[since(3020)]
    fn cuMemAlloc_v2(address: Out<u64>, len: u64) {
        allocate(address, MemoryKind::Device, len, 0)
    }

    #[since(3020)]
    fn cuMemAllocPitch_v2(address: Out<u64>, pitch: Out<u64>, width: u64, height: u64, element_size: u32) {
        CUDA_ERROR_INVALID_VALUE
            .unless(matches!(element_size, 4 | 8 | 16) && !address.is_null() && !pitch.is_null())?;
        let [start, row] = memory::allocate_rows(&*Context::current()?, width, height)?;
        address.set(start).and(pitch.set(row))
    }

    fn cuMemAllocManaged(address: Out<u64>, len: u64, flags: Raw<CUmemAttach_flags>) {
        CUDA_ERROR_INVALID_VALUE.unless(flags.get()? != CU_MEM_ATTACH_SINGLE)?;
        allocate(address, MemoryKind::Shared, len, flags.get()? as u32)
    }

    #[since(3020)]
    fn cuMemAllocHost_v2(address: Out<u64>, len: u64) {
        cuMemHostAlloc(address, len, 0)
    }

    fn cuMemHostAlloc(address: Out<u64>, len: u64, flags: u32) {
        let known = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP | sys::CU_MEMHOSTALLOC_WRITECOMBINED;
        CUDA_ERROR_INVALID_VALUE.unless(flags & !known == 0)?;
        // Unlike the other allocators, this one takes a length of zero.
        if len == 0 { address.set(0) } else { allocate(address, MemoryKind::Host, len, flags) }
    }

    #[since(3020)]
    fn cuMemFree_v2(address: u64) {
        if address == 0 { process::require_ready() } else { graph_memory::free_any(address) }
    }

    fn cuMemFreeHost(address: u64) {
        if address == 0 { process::require_ready() } else { memory::free_host(address) }
    }

    #[since(6050)]
    fn cuMemHostRegister_v2(address: u64, len: u64, flags: u32) {
        CUDA_ERROR_INVALID_VALUE.unless(flags < 2 * sys::CU_MEMHOSTREGISTER_READ_ONLY)?;
        memory::register(&*Context::current()?, address, len, flags)
    }

    fn cuMemHostUnregister(address: u64) {
        memory::unregister(address)
    }

    #[since(3020)]
    fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) {
        let device = Context::current()?.device;
        free.set_if_wanted(device.free_bytes());
        total.set_if_wanted(device.info().memory_bytes);
        Ok(())
    }

    fn cuPointerGetAttribute(value: Out<u64>, which: Raw<CUpointer_attribute>, address: u64) {
        let found = Region::holding(address, 1)?.attribute(address, which.get()?);
        give(value, which.get()?, found.ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    /// Unlike the call for one attribute, this takes any address, and gives zero for what does not apply.
    fn cuPointerGetAttributes(count: u32, attributes: In<CUpointer_attribute>, values: In<Out<u64>>, address: u64) {
        process::require_ready()?;
        let region = Region::find(address);
        for (&which, &out) in attributes.slice(count as usize)?.iter().zip(values.slice(count as usize)?) {
            let absent = if which == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL { memory::NO_DEVICE as u64 } else { 0 };
            give(out, which, region.and_then(|region| region.attribute(address, which)).unwrap_or(absent))?;
        }
        Ok(())
    }

    fn cuPointerSetAttribute(value: In<u32>, which: Raw<CUpointer_attribute>, address: u64) {
        CUDA_ERROR_INVALID_VALUE.unless(which.get()? == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)?;
        Region::holding(address, 1)?.set_always_waits(value.get()? != 0)
    }

    #[since(3020)]
    fn cuMemGetAddressRange_v2(base: Out<u64>, len: Out<u64>, address: u64) {
        process::require_ready()?;
        let region = Region::find(address).ok_or(CUDA_ERROR_NOT_FOUND)?;
        base.set_if_wanted(region.address);
        len.set_if_wanted(region.len);
        Ok(())
    }

    #[since(3020)]
    fn cuMemHostGetDevicePointer_v2(on_device: Out<u64>, address: u64, flags: u32) {
        CUDA_ERROR_INVALID_VALUE.unless(flags == 0)?;
        CUDA_ERROR_NOT_SUPPORTED.unless(pinned(address)?.is_mapped())?;
        on_device.set(address)
    }

    fn cuMemHostGetFlags(flags: Out<u32>, address: u64) {
        flags.set(pinned(address)?.flags)
    }
);
