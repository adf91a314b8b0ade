//! Stream-ordered allocation and memory pools.

use cuda_core::device::Device;
use cuda_core::pool::{self, Pool};
use cuda_core::stream::Stream;
use sys::CUmemAccess_flags::{self, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
use sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
use sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
use sys::CUmemPool_attribute::{self, *};

use crate::prelude::*;

/// The words of a `CUmemLocation`: its type and its number.
pub type Location = [u32; 2];

pub fn device_at([kind, ordinal]: Location) -> Result<&'static Device> {
    if kind != CU_MEM_LOCATION_TYPE_DEVICE as u32 {
        return Err(CUDA_ERROR_NOT_SUPPORTED.explained("pools and mappings hold only device memory"));
    }
    Device::get(ordinal as i32)
}

/// The enumerations that the structure starts with may hold anything, so it is not read whole.
pub unsafe fn pool_device(properties: In<sys::CUmemPoolProps>) -> Result<&'static Device> {
    let [kind, shared_as, place, ordinal] = properties.cast::<[u32; 4]>().get()?;
    if kind != CU_MEM_ALLOCATION_TYPE_PINNED as u32 || shared_as != 0 {
        return Err(CUDA_ERROR_NOT_SUPPORTED.explained("pools can be neither managed nor shared between processes"));
    }
    device_at([place, ordinal])
}

unsafe fn pinned_at(location: In<Location>, kind: u32) -> Result<&'static Device> {
    CUDA_ERROR_NOT_SUPPORTED.unless(kind == CU_MEM_ALLOCATION_TYPE_PINNED as u32)?;
    device_at(location.get()?)
}

/// The others are `int`s.
fn is_size(attribute: CUmemPool_attribute) -> bool {
    (CU_MEMPOOL_ATTR_RELEASE_THRESHOLD..=CU_MEMPOOL_ATTR_USED_MEM_HIGH).contains(&attribute)
        || attribute == CU_MEMPOOL_ATTR_MAX_POOL_SIZE
}

api!(
    #[per_thread("_ptsz")]
    fn cuMemAllocAsync(address: Out<u64>, len: u64, stream: Handle<Stream>) {
        cuMemAllocFromPoolAsync(address, len, Pool::current(resolve(stream)?.context.device)?, stream)
    }

    #[per_thread("_ptsz")]
    fn cuMemAllocFromPoolAsync(address: Out<u64>, len: u64, pool: Handle<Pool>, stream: Handle<Stream>) {
        address.set_with(|| pool.get()?.allocate(&*resolve(stream)?, len))
    }

    #[per_thread("_ptsz")]
    fn cuMemFreeAsync(address: u64, stream: Handle<Stream>) {
        pool::free(&*resolve(stream)?, address)
    }

    fn cuDeviceGetDefaultMemPool(pool: Out<Handle<Pool>>, device: i32) {
        pool.set(Pool::default(Device::get(device)?)?)
    }

    fn cuDeviceGetMemPool(pool: Out<Handle<Pool>>, device: i32) {
        pool.set(Pool::current(Device::get(device)?)?)
    }

    fn cuDeviceSetMemPool(device: i32, pool: Handle<Pool>) {
        pool.get()?.make_current(Device::get(device)?)
    }

    fn cuMemGetDefaultMemPool(pool: Out<Handle<Pool>>, location: In<Location>, kind: u32) {
        pool.set(Pool::default(pinned_at(location, kind)?)?)
    }

    fn cuMemGetMemPool(pool: Out<Handle<Pool>>, location: In<Location>, kind: u32) {
        pool.set(Pool::current(pinned_at(location, kind)?)?)
    }

    fn cuMemSetMemPool(location: In<Location>, kind: u32, pool: Handle<Pool>) {
        pool.get()?.make_current(pinned_at(location, kind)?)
    }

    fn cuMemPoolCreate(pool: Out<Handle<Pool>>, properties: In<sys::CUmemPoolProps>) {
        let device = pool_device(properties)?;
        let limit = (&raw const (*properties).maxSize).get()?;
        pool.set_with(|| Pool::create(device, limit as u64))
    }

    fn cuMemPoolDestroy(pool: Handle<Pool>) {
        pool.get()?.destroy()
    }

    /// A pool holds no memory but what is in use.
    fn cuMemPoolTrimTo(pool: Handle<Pool>, _bytes: u64) {
        pool.get().map(drop)
    }

    fn cuMemPoolGetAttribute(pool: Handle<Pool>, which: Raw<CUmemPool_attribute>, value: Out<u64>) {
        let found = pool.get()?.attribute(which.get()?)?;
        if is_size(which.get()?) { value.set(found) } else { value.cast::<u32>().set(found as u32) }
    }

    fn cuMemPoolSetAttribute(pool: Handle<Pool>, which: Raw<CUmemPool_attribute>, value: In<u64>) {
        let value = if is_size(which.get()?) { value.get()? } else { value.cast::<u32>().get()?.into() };
        pool.get()?.set_attribute(which.get()?, value)
    }

    /// A pool's own device has full access, and no other can get any.
    fn cuMemPoolGetAccess(access: Out<CUmemAccess_flags>, pool: Handle<Pool>, location: In<Location>) {
        CUDA_ERROR_INVALID_DEVICE.unless(pool.get()?.device.ordinal == device_at(location.get()?)?.ordinal)?;
        access.set(CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
    }

    fn cuMemPoolSetAccess(pool: Handle<Pool>, requests: In<[u32; 3]>, count: usize) {
        let own = pool.get()?.device.ordinal;
        requests.slice(count)?.iter().try_for_each(|&[place, ordinal, access]| {
            let is_full = access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE as u32;
            CUDA_ERROR_INVALID_DEVICE.unless(is_full && device_at([place, ordinal])?.ordinal == own)
        })
    }
);
