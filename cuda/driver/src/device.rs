//! Initialisation and devices.

use cuda_core::device::{self, DRIVER_VERSION, Device, capability};
use cuda_core::process;
use sys::CUdevice_attribute::{self, *};

use crate::prelude::*;

unsafe fn give_text(out: Out<u8>, capacity: i32, text: &str) -> Result {
    CUDA_ERROR_INVALID_VALUE.unless(capacity > 0)?;
    write_text(out, capacity as usize, text).map(drop)
}

api!(
    fn cuInit(flags: u32) {
        CUDA_ERROR_INVALID_VALUE.unless(flags == 0)?;
        device::initialize()
    }

    fn cuDriverGetVersion(version: Out<i32>) {
        version.set(DRIVER_VERSION)
    }

    fn cuDeviceGetCount(count: Out<i32>) {
        count.set(Device::all()?.len() as i32)
    }

    fn cuDeviceGet(device: Out<i32>, ordinal: i32) {
        device.set(Device::get(ordinal)?.ordinal)
    }

    fn cuDeviceGetName(name: Out<u8>, capacity: i32, device: i32) {
        give_text(name, capacity, &Device::get(device)?.info().name)
    }

    fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) {
        uuid.set(Device::get(device)?.info().uuid)
    }

    #[since(11040)]
    fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) {
        cuDeviceGetUuid(uuid, device)
    }

    #[since(3020)]
    fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32) {
        bytes.set(Device::get(device)?.info().memory_bytes)
    }

    fn cuDeviceGetAttribute(value: Out<i32>, which: Raw<CUdevice_attribute>, device: i32) {
        value.set(Device::get(device)?.attribute(which.get()?))
    }

    fn cuDeviceGetProperties(properties: Out<sys::CUdevprop>, device: i32) {
        let device = Device::get(device)?;
        properties.set(sys::CUdevprop {
            maxThreadsPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            maxThreadsDim: device.info().max_block.map(u32::cast_signed),
            maxGridSize: device.info().max_grid.map(u32::cast_signed),
            sharedMemPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
            totalConstantMemory: device.attribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
            SIMDWidth: device.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
            memPitch: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH),
            regsPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
            clockRate: device.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
            textureAlign: device.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT),
        })
    }

    fn cuDeviceComputeCapability(major: Out<u32>, minor: Out<u32>, device: i32) {
        Device::get(device)?;
        major.set(capability() / 10)?;
        minor.set(capability() % 10)
    }

    fn cuDeviceGetPCIBusId(id: Out<u8>, capacity: i32, device: i32) {
        give_text(id, capacity, &Device::get(device)?.pci_bus_id())
    }

    fn cuDeviceGetByPCIBusId(device: Out<i32>, id: Text) {
        device.set(Device::on_bus(&text(id)?)?.ordinal)
    }

    fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) {
        Device::get(device).and(Device::get(peer))?;
        can.set(0)
    }

    /// No two devices are peers.
    fn cuDeviceGetP2PAttribute(value: Out<i32>, _which: u32, device: i32, peer: i32) {
        CUDA_ERROR_INVALID_DEVICE.unless(Device::get(device)?.ordinal != Device::get(peer)?.ordinal)?;
        value.set(0)
    }

    /// Graphs hold no memory beyond that of their nodes.
    fn cuDeviceGraphMemTrim(device: i32) {
        Device::get(device).map(drop)
    }

    /// No profiler can be attached, and then this and the next have no effect.
    fn cuProfilerStart() {
        process::require_ready()
    }

    fn cuProfilerStop() {
        process::require_ready()
    }
);
