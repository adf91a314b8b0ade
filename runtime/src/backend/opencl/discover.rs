//! Lists OpenCL devices and describes them.

use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::Arc;

use ptx::{Capabilities, Quirks, Target};

use super::ClDevice;
use super::api::{self, CL, Core};
use crate::backend::ffi::{self, Handle};
use crate::backend::models::{AMD, INTEL, MAX_BLOCK, MAX_GRID, MAX_THREADS, derive_target, emulates_float64};
use crate::backend::{Found, models};
use crate::{Addressing, Api, DeviceInfo, DeviceKind, variables};

pub fn discover() -> Vec<Found> {
    let Some(cl) = CL.as_ref() else { return Vec::new() };
    // SAFETY: `list` gives a buffer of the stated capacity.
    let platforms = list(|capacity, handles, count| unsafe { (cl.clGetPlatformIDs)(capacity, handles, count) });
    let devices = platforms.into_iter().flat_map(|platform| {
        // SAFETY: As above.
        let devices = list(|capacity, handles, count| unsafe {
            (cl.clGetDeviceIDs)(platform, api::CL_DEVICE_TYPE_ALL, capacity, handles, count)
        });
        devices.into_iter().map(move |handle| ClDevice {
            cl,
            platform,
            handle,
            build_options: c"",
            plain_allocation_bytes: None,
            profiling_blocks: false,
        })
    });
    devices.map(describe).collect()
}

/// Having none to list is an error to OpenCL.
fn list(get: impl Fn(u32, *mut Handle, *mut u32) -> i32) -> Vec<Handle> {
    let mut count = 0;
    get(0, null_mut(), &mut count);
    let mut handles = vec![null_mut(); count as usize];
    if count == 0 || get(count, handles.as_mut_ptr(), null_mut()) != 0 { Vec::new() } else { handles }
}

/// A property that the driver does not know reads as zero or empty, which is how it says "not supported".
impl ClDevice {
    pub(super) fn value<T: Default>(&self, name: u32) -> T {
        // SAFETY: The driver writes no more than the size that it is given.
        unsafe { api::value(query!(self.cl, clGetDeviceInfo(self.handle, name))) }.unwrap_or_default()
    }

    fn string(&self, name: u32) -> String {
        // SAFETY: As above.
        unsafe { api::string(query!(self.cl, clGetDeviceInfo(self.handle, name))) }.unwrap_or_default()
    }
}

fn platform_name(cl: &Core, platform: Handle) -> String {
    // SAFETY: The driver writes no more than the size that it is given.
    unsafe { api::string(query!(cl, clGetPlatformInfo(platform, api::CL_PLATFORM_NAME))) }.unwrap_or_default()
}

/// PoCL keeps the local memory of a whole block on a thread's stack of the default size. An eighth is left for the
/// rest.
fn worker_stack_bytes() -> u64 {
    let (mut attributes, mut bytes) = (MaybeUninit::uninit(), 0);
    // SAFETY: The attributes are initialised before they are read.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut bytes);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    bytes as u64 / 8 * 7
}

fn describe(mut device: ClDevice) -> Found {
    let name = device.string(api::CL_DEVICE_NAME);
    let platform = platform_name(device.cl, device.platform);
    let extensions = device.string(api::CL_DEVICE_EXTENSIONS);
    let has = |extension| extensions.split(' ').any(|name| name == extension);
    let flags = |name| device.value::<u64>(name);

    let svm = flags(api::CL_DEVICE_SVM_CAPABILITIES);
    let usm = has("cl_intel_unified_shared_memory") && flags(api::CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL) != 0;
    let ways = [
        (Addressing::Usm, usm),
        (Addressing::Svm, svm & api::CL_DEVICE_SVM_COARSE_GRAIN_BUFFER != 0),
        (Addressing::BufferAddress, has("cl_ext_buffer_device_address")),
    ];
    let addressing = Vec::from_iter(ways.into_iter().filter_map(|(way, present)| present.then_some(way)));
    let needs = [
        (device.string(api::CL_DEVICE_IL_VERSION).contains("SPIR-V"), "takes no SPIR-V"),
        (device.value::<u32>(api::CL_DEVICE_ADDRESS_BITS) == 64, "has no 64-bit addresses"),
        (!addressing.is_empty(), "has no USM, SVM or buffer device addresses"),
    ];
    if let Some((_, lack)) = needs.into_iter().find(|(met, _)| !met) {
        return Found::Unusable(format!("{name} ({platform}) {lack}"));
    }

    let kind = match flags(api::CL_DEVICE_TYPE) {
        bits if bits & api::CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & api::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Other,
    };
    let mesa = platform == "rusticl";
    let pocl_cpu = kind == DeviceKind::Cpu && platform == "Portable Computing Language";
    let intel = device.value::<u32>(api::CL_DEVICE_VENDOR_ID) == INTEL && platform.starts_with("Intel");
    let intel_gpu = intel && kind == DeviceKind::Gpu;
    let sizes = device.value::<[usize; 8]>(api::CL_DEVICE_SUB_GROUP_SIZES_INTEL).map(|size| size as u32);
    let independent = device.value::<u32>(api::CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS) != 0;
    let mut known = match kind {
        DeviceKind::Gpu if intel => models::intel_gpu(&sizes, Some(independent)),
        DeviceKind::Cpu if intel => Target::INTEL_CPU,
        DeviceKind::Gpu if mesa && device.value::<u32>(api::CL_DEVICE_VENDOR_ID) == AMD => {
            let forces_fma = std::env::var_os(variables::FORCE_FMA).is_some_and(|value| value == "true");
            models::amd_gpu(&name, &sizes, independent, forces_fma)
        }
        _ if pocl_cpu => Target::PORTABLE
            .with(Capabilities::CPU_ARITHMETIC | Capabilities::CPU_VECTORS)
            .with_quirks(Quirks::UNDEFINED_NANS | Quirks::THREADED_LOOP_ENTRIES | Quirks::REPEATED_LOADS),
        DeviceKind::Cpu if mesa => Target::PORTABLE.with_quirks(Quirks::UNGUARDED_LOADS),
        _ if mesa => Target::PORTABLE.with_quirks(!Quirks::INTEL_CPU | Quirks::MIXED_SHARED_ATOMICS),
        _ => Target::PORTABLE,
    };
    if flags(api::CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES) & api::CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES != 0 {
        known = known.with(Capabilities::SYSTEM_SCOPE);
    }
    let has_clock =
        flags(api::CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR) & api::CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR != 0;
    known.capabilities.set(Capabilities::CLOCK, has_clock);
    let emulated = intel_gpu && emulates_float64(device.value(api::CL_DEVICE_ID_INTEL));
    let mut reported = Capabilities::empty();
    reported.set(Capabilities::FLOAT64, flags(api::CL_DEVICE_DOUBLE_FP_CONFIG) != 0 || emulated);
    // Mesa has 64-bit atomics without listing the extension.
    reported.set(Capabilities::INT64_ATOMICS, has("cl_khr_int64_extended_atomics") || mesa);
    reported.set(Capabilities::FLOAT16_CONVERSIONS | Capabilities::FLOAT16_ARITHMETIC, has("cl_khr_fp16"));
    reported.set(Capabilities::BYTE_DOT_PRODUCTS, has("cl_khr_integer_dot_product"));
    reported.set(Capabilities::F64_ATOMIC_ADD, has("cl_ext_float_atomics"));
    reported.set(Capabilities::F32_SUBNORMALS, flags(api::CL_DEVICE_SINGLE_FP_CONFIG) & api::CL_FP_DENORM != 0);
    reported.set(Capabilities::SUBGROUPS_32, has("cl_khr_subgroup_ballot") && has("cl_khr_subgroup_shuffle"));

    let host_visible_memory = match addressing[0] {
        Addressing::Usm => {
            flags(api::CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL) != 0
                && flags(api::CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL) != 0
        }
        Addressing::Svm => svm & api::CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0,
        Addressing::BufferAddress => false,
    };
    known.capabilities.set(Capabilities::DEVICE_SCOPE_SUFFICES, kind == DeviceKind::Cpu || !host_visible_memory);
    if flags(api::CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL) & api::CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL != 0 {
        known.quirks -= Quirks::ATOMIC_LOADS_WRITE;
    }
    let [domain, bus, slot, _function] = device.value::<[u32; 4]>(api::CL_DEVICE_PCI_BUS_INFO_KHR);
    let engines_per_group =
        if kind == DeviceKind::Gpu { device.value(api::CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL) } else { 1u32 };
    // Intel counts vector engines, of which a block runs on one group.
    let mut compute_units = device.value::<u32>(api::CL_DEVICE_MAX_COMPUTE_UNITS) / engines_per_group.max(1);
    if mesa && kind == DeviceKind::Cpu {
        // llvmpipe always reports 8, but has a thread for each core, and a thread runs one block to its end.
        compute_units = compute_units.min(std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32));
    }
    let (memory_bytes, plain_bytes) = (flags(api::CL_DEVICE_GLOBAL_MEM_SIZE), flags(api::CL_DEVICE_MAX_MEM_ALLOC_SIZE));
    let info = DeviceInfo {
        name,
        platform,
        driver_version: device.string(api::CL_DRIVER_VERSION),
        api: Api::OpenCl,
        kind,
        target: derive_target(known, reported),
        addressing,
        uuid: device.value(api::CL_DEVICE_UUID_KHR),
        pci: has("cl_khr_pci_bus_info").then_some([domain, bus, slot]),
        compute_units,
        clock_mhz: device.value(api::CL_DEVICE_MAX_CLOCK_FREQUENCY),
        memory_bytes,
        max_allocation_bytes: if intel_gpu { memory_bytes } else { plain_bytes },
        cache_bytes: flags(api::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
        shared_bytes: flags(api::CL_DEVICE_LOCAL_MEM_SIZE).try_into().unwrap_or(u32::MAX),
        block_local_bytes: pocl_cpu.then(worker_stack_bytes),
        max_threads: flags(api::CL_DEVICE_MAX_WORK_GROUP_SIZE).min(MAX_THREADS.into()) as u32,
        max_block: ffi::least(device.value(api::CL_DEVICE_MAX_WORK_ITEM_SIZES), MAX_BLOCK),
        max_grid: MAX_GRID,
        integrated: device.value::<u32>(api::CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
        host_visible_memory,
        system_memory: svm & api::CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0,
    };
    device.profiling_blocks = mesa;
    if intel_gpu {
        device.plain_allocation_bytes = Some(plain_bytes);
        // Without the first option, offsets from a pointer argument are cut to 32 bits.
        device.build_options = match emulated {
            true => c"-cl-intel-greater-than-4GB-buffer-required -cl-fp64-gen-emu",
            false => c"-cl-intel-greater-than-4GB-buffer-required",
        };
    }
    Found::Usable(Box::new(info), Arc::new(device))
}
