//! Allocation, memsets, variables, and what an address points to.

use cuda_core::memory::{self, MemoryKind, Region};
use cuda_core::pool::Pool;
use rt::cudaMemoryType::{self, *};
use rt::{cudaExtent, cudaPitchedPtr};
use sys::CUpointer_attribute::{CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER};
use sys::{CUmemAccess_flags, CUmemAttach_flags, CUmemPool_attribute};

use super::prelude::*;
use super::registry::variable;
use crate::fill::*;
use crate::memory::advice::*;
use crate::memory::*;
use crate::pool::*;

/// The fields of `cudaPointerAttributes` that CUDA 12 and 13 share.
#[repr(C)]
pub struct PointerAttributes {
    kind: cudaMemoryType,
    device: i32,
    on_device: u64,
    on_host: u64,
}

/// Calls `fill` with the address and the number of each run of evenly spaced rows in a box.
fn fill_box(to: cudaPitchedPtr, extent: cudaExtent, fill: impl Fn(u64, usize) -> Result) -> Result {
    let cudaExtent { width, height, depth } = extent;
    if [width, height, depth].contains(&0) {
        return Ok(());
    }
    CUDA_ERROR_INVALID_VALUE.unless(depth == 1 || height <= to.ysize)?;
    if height == to.ysize {
        return fill(to.ptr as u64, height.saturating_mul(depth));
    }
    let slice = to.pitch.saturating_mul(to.ysize);
    (0..depth).try_for_each(|z| fill((to.ptr as u64).saturating_add(slice.saturating_mul(z) as u64), height))
}

api!(
    use in_context;

    /// Unlike the driver's allocators, these take a length of zero.
    fn cudaMalloc(address: Out<u64>, len: u64) {
        if len == 0 { address.set(0) } else { cuMemAlloc_v2(address, len) }
    }

    fn cudaMallocManaged(address: Out<u64>, len: u64, flags: Raw<CUmemAttach_flags>) {
        if len == 0 { address.set(0) } else { cuMemAllocManaged(address, len, flags) }
    }

    fn cudaMallocPitch(address: Out<u64>, pitch: Out<u64>, width: u64, height: u64) {
        if width == 0 || height == 0 {
            return address.set(0).and(pitch.set(0));
        }
        cuMemAllocPitch_v2(address, pitch, width, height, 4)
    }

    fn cudaMalloc3D(rows: Out<cudaPitchedPtr>, extent: cudaExtent) {
        rows.set_with(|| {
            let (mut address, mut pitch, cudaExtent { width, height, depth }) = (0, 0, extent);
            cudaMallocPitch(&mut address, &mut pitch, width as u64, height.saturating_mul(depth) as u64)?;
            Ok(cudaPitchedPtr { ptr: address as _, pitch: pitch as usize, xsize: width, ysize: height })
        })
    }

    #[per_thread("_ptds")]
    fn cudaMemset(to: u64, value: i32, len: usize) {
        cuMemsetD8_v2(to, value as u8, len)
    }

    #[per_thread("_ptsz")]
    fn cudaMemsetAsync(to: u64, value: i32, len: usize, stream: Handle<Stream>) {
        cuMemsetD8Async(to, value as u8, len, stream)
    }

    #[per_thread("_ptds")]
    fn cudaMemset2D(to: u64, pitch: usize, value: i32, width: usize, height: usize) {
        cuMemsetD2D8_v2(to, pitch, value as u8, width, height)
    }

    #[per_thread("_ptsz")]
    fn cudaMemset2DAsync(to: u64, pitch: usize, value: i32, width: usize, height: usize, stream: Handle<Stream>) {
        cuMemsetD2D8Async(to, pitch, value as u8, width, height, stream)
    }

    #[per_thread("_ptds")]
    fn cudaMemset3D(to: cudaPitchedPtr, value: i32, extent: cudaExtent) {
        fill_box(to, extent, |start, rows| cudaMemset2D(start, to.pitch, value, extent.width, rows))
    }

    #[per_thread("_ptsz")]
    fn cudaMemset3DAsync(to: cudaPitchedPtr, value: i32, extent: cudaExtent, stream: Handle<Stream>) {
        fill_box(to, extent, |start, rows| cudaMemset2DAsync(start, to.pitch, value, extent.width, rows, stream))
    }

    fn cudaGetSymbolAddress(address: Out<u64>, symbol: usize) {
        address.set(variable(symbol)?[0])
    }

    fn cudaGetSymbolSize(size: Out<u64>, symbol: usize) {
        size.set(variable(symbol)?[1])
    }

    fn cudaPointerGetAttributes(attributes: Out<PointerAttributes>, address: u64) {
        let Some(region) = Region::find(address) else {
            let (kind, device) = (cudaMemoryTypeUnregistered, memory::NO_DEVICE);
            return attributes.set(PointerAttributes { kind, device, on_device: 0, on_host: address });
        };
        attributes.set(PointerAttributes {
            kind: match region.kind {
                MemoryKind::Device => cudaMemoryTypeDevice,
                MemoryKind::Host => cudaMemoryTypeHost,
                MemoryKind::Shared => cudaMemoryTypeManaged,
            },
            device: region.device.ordinal,
            on_device: region.attribute(address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER).unwrap_or(0),
            on_host: region.attribute(address, CU_POINTER_ATTRIBUTE_HOST_POINTER).unwrap_or(0),
        })
    }
);

forward! {
    use in_context;

    cudaFree = cuMemFree_v2(address: u64);
    cudaMallocHost = cuMemAllocHost_v2(address: Out<u64>, len: u64);
    cudaHostAlloc = cuMemHostAlloc(address: Out<u64>, len: u64, flags: u32);
    cudaFreeHost = cuMemFreeHost(address: u64);
    cudaHostRegister = cuMemHostRegister_v2(address: u64, len: u64, flags: u32);
    cudaHostUnregister = cuMemHostUnregister(address: u64);
    cudaHostGetDevicePointer = cuMemHostGetDevicePointer_v2(on_device: Out<u64>, address: u64, flags: u32);
    cudaHostGetFlags = cuMemHostGetFlags(flags: Out<u32>, address: u64);
    cudaMemGetInfo = cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>);
    cudaMemPrefetchAsync + "_ptsz" = cuMemPrefetchAsync_v2(
        address: u64, len: u64, location: u64, flags: u32, stream: Handle<Stream>
    );
    cudaMemPrefetchAsync_12 + "_ptsz" = cuMemPrefetchAsync(address: u64, len: u64, device: i32, stream: Handle<Stream>);
    cudaMemAdvise = cuMemAdvise_v2(address: u64, len: u64, advice: Raw<sys::CUmem_advise>, location: u64);
    cudaMemAdvise_12 = cuMemAdvise(address: u64, len: u64, advice: Raw<sys::CUmem_advise>, device: i32);
    cudaMemRangeGetAttribute = cuMemRangeGetAttribute(
        out: Out<i32>, bytes: usize, which: Raw<sys::CUmem_range_attribute>, address: u64, len: u64
    );
    cudaMemRangeGetAttributes = cuMemRangeGetAttributes(
        outs: In<Out<i32>>, bytes: In<usize>, which: In<Raw<sys::CUmem_range_attribute>>, count: usize, address: u64,
        len: u64
    );
    cudaStreamAttachMemAsync + "_ptsz" = cuStreamAttachMemAsync(
        stream: Handle<Stream>, address: u64, len: u64, flags: Raw<CUmemAttach_flags>
    );

    cudaMallocAsync + "_ptsz" = cuMemAllocAsync(address: Out<u64>, len: u64, stream: Handle<Stream>);
    cudaMallocFromPoolAsync + "_ptsz" = cuMemAllocFromPoolAsync(
        address: Out<u64>, len: u64, pool: Handle<Pool>, stream: Handle<Stream>
    );
    cudaFreeAsync + "_ptsz" = cuMemFreeAsync(address: u64, stream: Handle<Stream>);
    cudaDeviceGetDefaultMemPool = cuDeviceGetDefaultMemPool(pool: Out<Handle<Pool>>, device: i32);
    cudaDeviceGetMemPool = cuDeviceGetMemPool(pool: Out<Handle<Pool>>, device: i32);
    cudaDeviceSetMemPool = cuDeviceSetMemPool(device: i32, pool: Handle<Pool>);
    cudaMemGetDefaultMemPool = cuMemGetDefaultMemPool(pool: Out<Handle<Pool>>, location: In<Location>, kind: u32);
    cudaMemGetMemPool = cuMemGetMemPool(pool: Out<Handle<Pool>>, location: In<Location>, kind: u32);
    cudaMemSetMemPool = cuMemSetMemPool(location: In<Location>, kind: u32, pool: Handle<Pool>);
    cudaMemPoolCreate = cuMemPoolCreate(pool: Out<Handle<Pool>>, properties: In<sys::CUmemPoolProps>);
    cudaMemPoolDestroy = cuMemPoolDestroy(pool: Handle<Pool>);
    cudaMemPoolTrimTo = cuMemPoolTrimTo(pool: Handle<Pool>, bytes: u64);
    cudaMemPoolGetAttribute = cuMemPoolGetAttribute(
        pool: Handle<Pool>, which: Raw<CUmemPool_attribute>, value: Out<u64>
    );
    cudaMemPoolSetAttribute = cuMemPoolSetAttribute(
        pool: Handle<Pool>, which: Raw<CUmemPool_attribute>, value: In<u64>
    );
    cudaMemPoolGetAccess = cuMemPoolGetAccess(
        access: Out<CUmemAccess_flags>, pool: Handle<Pool>, location: In<Location>
    );
    cudaMemPoolSetAccess = cuMemPoolSetAccess(pool: Handle<Pool>, requests: In<[u32; 3]>, count: usize);
}
