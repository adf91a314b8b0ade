//! Lists Level Zero devices and describes them.

use std::ptr::null_mut;
use std::sync::Arc;

use ptx::{Capabilities, Quirks, Target};

use super::ZeDevice;
use super::api::{self, Core, Properties, Tagged, ZE};
use crate::backend::ffi::{self, Handle};
use crate::backend::models::{INTEL, MAX_BLOCK, MAX_GRID, MAX_THREADS, derive_target, emulates_float64};
use crate::backend::{Found, models};
use crate::{Addressing, Api, DeviceInfo, DeviceKind, Result};

pub fn discover() -> Vec<Found> {
    let Some(ze) = ZE.as_ref() else { return Vec::new() };
    // SAFETY: `list` gives a buffer of the stated length.
    let drivers = list(null_mut(), |count, drivers| unsafe { call!(ze, zeDriverGet(count, drivers)) });
    let devices = drivers.into_iter().flatten().flat_map(|driver| {
        // SAFETY: As above.
        let devices = list(null_mut(), |count, devices| unsafe { call!(ze, zeDeviceGet(driver, count, devices)) });
        devices.into_iter().flatten().map(move |device| describe(ze, driver, device))
    });
    devices
        .map(|found| found.unwrap_or_else(|error| Found::Unusable(format!("a Level Zero device: {error}"))))
        .collect()
}

fn list<T: Clone>(blank: T, get: impl Fn(*mut u32, *mut T) -> Result<()>) -> Result<Vec<T>> {
    let mut count = 0;
    get(&mut count, null_mut())?;
    let mut items = vec![blank; count as usize];
    if count > 0 {
        get(&mut count, items.as_mut_ptr())?;
    }
    Ok(items)
}

pub fn one<T: Properties>(get: impl FnOnce(*mut Tagged<T>) -> Result<()>) -> Result<T> {
    let mut properties = T::blank();
    get(&mut properties)?;
    Ok(properties.body)
}

fn many<T: Properties>(get: impl Fn(*mut u32, *mut Tagged<T>) -> Result<()>) -> Result<impl Iterator<Item = T>> {
    Ok(list(T::blank(), get)?.into_iter().map(|tagged| tagged.body))
}

fn describe(ze: &'static Core, driver: Handle, handle: Handle) -> Result<Found> {
    // SAFETY: Each structure has the type and the tag that its function takes.
    let (version, device, compute, module, memories, caches, mut groups) = unsafe {
        (
            one(|out| call!(ze, zeDriverGetProperties(driver, out)))?.version,
            one(|out| call!(ze, zeDeviceGetProperties(handle, out)))?,
            one(|out| call!(ze, zeDeviceGetComputeProperties(handle, out)))?,
            one(|out| call!(ze, zeDeviceGetModuleProperties(handle, out)))?,
            many(|count, out| call!(ze, zeDeviceGetMemoryProperties(handle, count, out)))?,
            many(|count, out| call!(ze, zeDeviceGetCacheProperties(handle, count, out)))?,
            many(|count, out| call!(ze, zeDeviceGetCommandQueueGroupProperties(handle, count, out)))?,
        )
    };
    let name = ffi::text(&device.name);
    let queue_group = groups.position(|group| !group.flags & api::QUEUE_GROUP_COMPUTE_AND_COPY == 0);
    let Some(queue_group) = queue_group.filter(|_| module.spirv_version != 0) else {
        return Ok(Found::Unusable(format!("{name} (Level Zero) runs no SPIR-V kernels")));
    };

    let emulated = device.vendor == INTEL && emulates_float64(device.model);
    let mut reported = Capabilities::empty();
    reported.set(Capabilities::FLOAT64, module.flags & api::MODULE_FP64 != 0 || emulated);
    reported.set(Capabilities::INT64_ATOMICS, module.flags & api::MODULE_INT64_ATOMICS != 0);
    reported.set(
        Capabilities::FLOAT16_CONVERSIONS | Capabilities::FLOAT16_ARITHMETIC,
        module.flags & api::MODULE_FP16 != 0,
    );
    reported.set(Capabilities::BYTE_DOT_PRODUCTS, module.flags & api::MODULE_DP4A != 0);
    reported.set(Capabilities::F64_ATOMIC_ADD, module.flags & api::MODULE_FP64 != 0);
    reported.set(Capabilities::F32_SUBNORMALS, module.f32 & api::FP_DENORM != 0);
    reported.set(Capabilities::SUBGROUPS_32, compute.subgroup_sizes.contains(&32));
    let (platform, mut known) = match device.vendor {
        // Only the probes can tell whether the compiler has a clock.
        INTEL => ("Intel", models::intel_gpu(&compute.subgroup_sizes, None).with(Capabilities::CLOCK)),
        // Every device has host memory, and the interface's SPIR-V has the scope for it.
        _ => ("driver", Target::PORTABLE.with(Capabilities::SYSTEM_SCOPE).without(Capabilities::DEVICE_SCOPE_SUFFICES)),
    };
    if device.flags & api::DEVICE_INTEGRATED != 0 {
        known.quirks -= Quirks::ATOMIC_LOADS_WRITE;
    }
    let build_options = match device.vendor {
        // Without the first option, offsets from a pointer argument are cut to 32 bits.
        INTEL if emulated => c"-ze-opt-greater-than-4GB-buffer-required -ze-fp64-gen-emu",
        INTEL => c"-ze-opt-greater-than-4GB-buffer-required",
        _ => c"",
    };

    let memory_bytes = memories.map(|memory| memory.bytes).sum();
    let info = DeviceInfo {
        name,
        platform: platform.to_owned(),
        driver_version: format!("{}.{}.{}", version >> 24, version >> 16 & 0xFF, version & 0xFFFF),
        api: Api::LevelZero,
        kind: DeviceKind::Gpu,
        target: derive_target(known, reported),
        addressing: vec![Addressing::Usm],
        uuid: device.uuid,
        pci: None,
        compute_units: (device.slices * device.subslices_per_slice).max(1),
        clock_mhz: device.clock_mhz,
        memory_bytes,
        max_allocation_bytes: if device.vendor == INTEL { memory_bytes } else { device.max_allocation },
        cache_bytes: caches.map(|cache| cache.bytes as u64).max().unwrap_or(0),
        shared_bytes: compute.shared_bytes,
        max_threads: compute.max_threads.min(MAX_THREADS),
        max_block: ffi::least(compute.max_block.map(u64::from), MAX_BLOCK),
        max_grid: ffi::least(compute.max_grid.map(u64::from), MAX_GRID),
        integrated: device.flags & api::DEVICE_INTEGRATED != 0,
        host_visible_memory: true,
        system_memory: false,
        block_local_bytes: None,
    };
    let device = ZeDevice {
        ze,
        driver,
        handle,
        queue_group: queue_group as u32,
        build_options,
        plain_allocation_bytes: device.max_allocation,
        ticks_per_second: device.ticks_per_second.max(1),
        timestamp_bits: device.timestamp_bits.clamp(1, 64),
    };
    Ok(Found::Usable(Box::new(info), Arc::new(device)))
}
