//! Virtual memory management.

use cuda_core::device::Device;
use cuda_core::memory::Region;
use cuda_core::memory::mapping::{self, PAGE_BYTES, Physical};
use sys::CUmemAccess_flags::{self, *};
use sys::CUmemAllocationProp;
use sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
use sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;

use crate::pool::{Location, device_at};
use crate::prelude::*;

const FILE_DESCRIPTOR: u32 = 1;
const ACCESSES: [CUmemAccess_flags; 3] =
    [CU_MEM_ACCESS_FLAGS_PROT_NONE, CU_MEM_ACCESS_FLAGS_PROT_READ, CU_MEM_ACCESS_FLAGS_PROT_READWRITE];

/// The device and the ways of sharing. The enumerations may hold anything, so the structure is not read whole.
unsafe fn read(properties: In<CUmemAllocationProp>) -> Result<(&'static Device, u32)> {
    let [kind, handle_types, place, ordinal] = properties.cast::<[u32; 4]>().get()?;
    CUDA_ERROR_INVALID_VALUE.unless(kind == CU_MEM_ALLOCATION_TYPE_PINNED as u32)?;
    // PyTorch asks for a file descriptor in case it wants to share the memory. Only the export is refused.
    CUDA_ERROR_NOT_SUPPORTED.unless(handle_types & !FILE_DESCRIPTOR == 0)?;
    Ok((device_at([place, ordinal])?, handle_types))
}

api!(
    fn cuMemGetAllocationGranularity(bytes: Out<u64>, properties: In<CUmemAllocationProp>, recommended: u32) {
        read(properties).and(flag(recommended)).and_then(|_| bytes.set(PAGE_BYTES))
    }

    fn cuMemAddressReserve(address: Out<u64>, len: u64, align: u64, hint: u64, flags: u64) {
        CUDA_ERROR_INVALID_VALUE.unless(flags == 0)?;
        address.set_with(|| mapping::reserve(len, align, hint))
    }

    fn cuMemAddressFree(address: u64, len: u64) {
        mapping::free(address, len)
    }

    fn cuMemCreate(physical: Out<Handle<Physical>>, len: u64, properties: In<CUmemAllocationProp>, flags: u64) {
        let (device, handle_types) = read(properties)?;
        CUDA_ERROR_INVALID_VALUE.unless(flags == 0)?;
        physical.set_with(|| Physical::create(device, len, handle_types))
    }

    fn cuMemRetainAllocationHandle(physical: Out<Handle<Physical>>, address: u64) {
        physical.set_with(|| Physical::retain(address))
    }

    fn cuMemRelease(physical: Handle<Physical>) {
        physical.get()?.release()
    }

    fn cuMemGetAllocationPropertiesFromHandle(properties: Out<CUmemAllocationProp>, physical: Handle<Physical>) {
        let physical = physical.get()?;
        let (kind, place) = (CU_MEM_ALLOCATION_TYPE_PINNED as u32, CU_MEM_LOCATION_TYPE_DEVICE as u32);
        properties.set(std::mem::zeroed())?;
        properties.cast::<[u32; 4]>().set([kind, physical.handle_types, place, physical.device.ordinal as u32])
    }

    fn cuMemMap(address: u64, len: u64, offset: u64, physical: Handle<Physical>, flags: u64) {
        CUDA_ERROR_INVALID_VALUE.unless(flags == 0)?;
        mapping::map(address, len, physical.get()?, offset)
    }

    fn cuMemUnmap(address: u64, len: u64) {
        mapping::unmap(address, len)
    }

    fn cuMemSetAccess(address: u64, len: u64, requests: In<[u32; 3]>, count: usize) {
        CUDA_ERROR_INVALID_VALUE.unless(count > 0)?;
        requests.slice(count)?.iter().try_for_each(|&[place, ordinal, access]| {
            device_at([place, ordinal])?;
            let known = ACCESSES.into_iter().find(|&known| known as u32 == access);
            mapping::set_access(address, len, known.ok_or(CUDA_ERROR_INVALID_VALUE)?)
        })
    }

    fn cuMemGetAccess(access: Out<u64>, location: In<Location>, address: u64) {
        device_at(location.get()?)?;
        access.set(Region::holding(address, 1)?.access as u64)
    }
);
