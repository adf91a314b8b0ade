//! Devices, versions and the driver's entry points.

use std::ffi::c_void;

use cuda_core::context::{self, primary};
use sys::CUctx_flags::CU_CTX_MAP_HOST;
use sys::CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
use sys::{CUdevice_attribute, CUdriverProcAddressQueryResult};

use super::entry::{primary_context, with_devices};
use super::prelude::*;
use super::{properties, registry};
use crate::context::*;
use crate::device::*;
use crate::entry::default_stream;
use crate::lookup::cuGetProcAddress_v2;

/// The last release of CUDA 12. That of CUDA 13 is the driver's.
const VERSION_12: i32 = 12090;

type Status = Out<CUdriverProcAddressQueryResult>;

/// The thread's device, whether or not it has a context yet.
fn current() -> Result<&'static Device> {
    context::top()?.map_or_else(|| Device::get(0), context::device_of)
}

api!(
    use at_any_time;

    fn cudaRuntimeGetVersion(version: Out<i32>) {
        cuDriverGetVersion(version)
    }

    fn cudaRuntimeGetVersion_12(version: Out<i32>) {
        version.set(VERSION_12)
    }

    fn cudaGetDeviceCount(count: Out<i32>) {
        count.set(0).and_then(|()| with_devices()).and_then(|()| cuDeviceGetCount(count))
    }

    #[per_thread("_ptsz")]
    fn cudaGetDriverEntryPointByVersion(
        name: Text,
        found: Out<*const c_void>,
        version: i32,
        flags: u64,
        status: Status,
    ) {
        let is_per_thread = flags == 0 && default_stream() == Stream::PER_THREAD;
        let flags = if is_per_thread { CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM as u64 } else { flags };
        cuGetProcAddress_v2(name, found, version, flags, status)
    }

    #[per_thread("_ptsz")]
    fn cudaGetDriverEntryPoint(name: Text, found: Out<*const c_void>, flags: u64, status: Status) {
        cudaGetDriverEntryPointByVersion(name, found, cuda_core::device::DRIVER_VERSION, flags, status)
    }

    #[per_thread("_ptsz")]
    fn cudaGetDriverEntryPoint_12(name: Text, found: Out<*const c_void>, flags: u64, status: Status) {
        cudaGetDriverEntryPointByVersion(name, found, VERSION_12, flags, status)
    }
);

api!(
    use with_devices;

    fn cudaGetDevice(device: Out<i32>) {
        device.set(current()?.ordinal)
    }

    fn cudaSetDevice(device: i32) {
        context::set_current(primary_context(Device::get(device)?)?)
    }

    fn cudaInitDevice(device: i32, device_flags: u32, flags_are_valid: u32) {
        if flag(flags_are_valid)? {
            cuDevicePrimaryCtxSetFlags(device, device_flags)?;
        }
        primary_context(Device::get(device)?).map(drop)
    }

    /// A process sees one device, so this and the next have no choice.
    fn cudaChooseDevice(device: Out<i32>, wanted: In<u8>) {
        wanted.get().and_then(|_| device.set(0))
    }

    fn cudaSetValidDevices(devices: In<u32>, count: u32) {
        devices.slice(count as usize)?.iter().try_for_each(|&device| Device::get(device as i32).map(drop))
    }

    fn cudaSetDeviceFlags(flags: u32) {
        primary::set_flags(current()?, flags)
    }

    fn cudaGetDeviceFlags(flags: Out<u32>) {
        let unused = primary::state(current()?).0;
        flags.set(Context::current().map_or(unused, |context| context.flags()) | CU_CTX_MAP_HOST as u32)
    }

    fn cudaDeviceReset() {
        let device = current()?;
        primary::reset(device)?;
        if Context::current().is_ok() { registry::rebind_managed() } else { Ok(()) }
    }

    fn cudaGetDeviceProperties(out: Out<u8>, device: i32) {
        properties::give(out, Device::get(device)?, 13)
    }

    fn cudaGetDeviceProperties_12(out: Out<u8>, device: i32) {
        properties::give(out, Device::get(device)?, 12)
    }

    fn cudaDeviceEnablePeerAccess(peer: i32, _flags: u32) {
        Device::get(peer).and(Err(CUDA_ERROR_INVALID_DEVICE.into()))
    }

    fn cudaDeviceDisablePeerAccess(peer: i32) {
        Device::get(peer).and(Err(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED.into()))
    }
);

forward! {
    use at_any_time;

    cudaDriverGetVersion = cuDriverGetVersion(version: Out<i32>);
}

forward! {
    use with_devices;

    cudaDeviceGetAttribute = cuDeviceGetAttribute(value: Out<i32>, which: Raw<CUdevice_attribute>, device: i32);
    cudaDeviceGetPCIBusId = cuDeviceGetPCIBusId(id: Out<u8>, capacity: i32, device: i32);
    cudaDeviceGetByPCIBusId = cuDeviceGetByPCIBusId(device: Out<i32>, id: Text);
    cudaDeviceCanAccessPeer = cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32);
    cudaDeviceGetP2PAttribute = cuDeviceGetP2PAttribute(value: Out<i32>, which: u32, device: i32, peer: i32);
    cudaDeviceGraphMemTrim = cuDeviceGraphMemTrim(device: i32);
    cudaProfilerStart = cuProfilerStart();
    cudaProfilerStop = cuProfilerStop();
}

forward! {
    use in_context;

    cudaDeviceSynchronize = cuCtxSynchronize();
    cudaDeviceSetLimit = cuCtxSetLimit(limit: Raw<sys::CUlimit>, value: u64);
    cudaDeviceGetLimit = cuCtxGetLimit(value: Out<u64>, limit: Raw<sys::CUlimit>);
    cudaDeviceGetCacheConfig = cuCtxGetCacheConfig(preference: Out<sys::CUfunc_cache>);
    cudaDeviceSetCacheConfig = cuCtxSetCacheConfig(preference: Raw<sys::CUfunc_cache>);
    cudaDeviceGetSharedMemConfig = cuCtxGetSharedMemConfig(bank_size: Out<sys::CUsharedconfig>);
    cudaDeviceSetSharedMemConfig = cuCtxSetSharedMemConfig(bank_size: Raw<sys::CUsharedconfig>);
    cudaDeviceGetStreamPriorityRange = cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>);
    cudaCtxResetPersistingL2Cache = cuCtxResetPersistingL2Cache();
}
