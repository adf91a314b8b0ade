//! The part of Level Zero 1.2 that the runtime uses.

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use crate::backend::ffi::{self, Handle};

/// The loader, if one is installed and has found a driver.
pub static ZE: LazyLock<Option<Core>> = LazyLock::new(|| {
    // SAFETY: The names are looked up in the Level Zero loader, and `zeInit` is the first call.
    unsafe { Core::load(ffi::open_library("libze_loader.so.1")?).filter(|ze| (ze.zeInit)(INIT_GPU_ONLY) == 0) }
});

/// An optional argument that is always null.
type Null = *const c_void;

entry_points! {
    /// What every loader exports.
    struct Core {
        fn zeInit(flags: u32) -> i32;
        fn zeDriverGet(count: *mut u32, drivers: *mut Handle) -> i32;
        fn zeDriverGetProperties(driver: Handle, properties: *mut Tagged<DriverProperties>) -> i32;
        fn zeDeviceGet(driver: Handle, count: *mut u32, devices: *mut Handle) -> i32;
        fn zeDeviceGetProperties(device: Handle, properties: *mut Tagged<DeviceProperties>) -> i32;
        fn zeDeviceGetComputeProperties(device: Handle, properties: *mut Tagged<ComputeProperties>) -> i32;
        fn zeDeviceGetModuleProperties(device: Handle, properties: *mut Tagged<ModuleProperties>) -> i32;
        fn zeDeviceGetMemoryProperties(device: Handle, count: *mut u32, list: *mut Tagged<MemoryProperties>) -> i32;
        fn zeDeviceGetCacheProperties(device: Handle, count: *mut u32, list: *mut Tagged<CacheProperties>) -> i32;
        fn zeDeviceGetCommandQueueGroupProperties(
            device: Handle, count: *mut u32, list: *mut Tagged<QueueGroupProperties>,
        ) -> i32;

        fn zeContextCreate(driver: Handle, description: *const Tagged<Flags>, context: *mut Handle) -> i32;
        fn zeContextDestroy(context: Handle) -> i32;

        fn zeMemAllocDevice(
            context: Handle, on_device: *const Tagged<DeviceMemory>, size: usize, align: usize, device: Handle,
            address: *mut u64,
        ) -> i32;
        fn zeMemAllocShared(
            context: Handle, on_device: *const Tagged<DeviceMemory>, on_host: *const Tagged<Flags>, size: usize,
            align: usize, device: Handle, address: *mut u64,
        ) -> i32;
        fn zeMemAllocHost(
            context: Handle, on_host: *const Tagged<Flags>, size: usize, align: usize, address: *mut u64,
        ) -> i32;
        fn zeMemFree(context: Handle, address: u64) -> i32;

        fn zeVirtualMemQueryPageSize(context: Handle, device: Handle, size: u64, page: *mut u64) -> i32;
        fn zeVirtualMemReserve(context: Handle, hint: u64, size: u64, address: *mut u64) -> i32;
        fn zeVirtualMemFree(context: Handle, address: u64, size: u64) -> i32;
        fn zeVirtualMemMap(context: Handle, address: u64, size: u64, physical: u64, offset: u64, access: u32) -> i32;
        fn zeVirtualMemUnmap(context: Handle, address: u64, size: u64) -> i32;
        fn zePhysicalMemCreate(
            context: Handle, device: Handle, description: *mut Tagged<PhysicalMemory>, physical: *mut u64,
        ) -> i32;
        fn zePhysicalMemDestroy(context: Handle, physical: u64) -> i32;

        fn zeModuleCreate(
            context: Handle, device: Handle, description: *const Tagged<ModuleDescription>, module: *mut Handle,
            log: *mut Handle,
        ) -> i32;
        fn zeModuleGetNativeBinary(module: Handle, size: *mut usize, bytes: *mut u8) -> i32;
        fn zeModuleDestroy(module: Handle) -> i32;
        fn zeModuleBuildLogGetString(log: Handle, size: *mut usize, text: *mut u8) -> i32;
        fn zeModuleBuildLogDestroy(log: Handle) -> i32;

        fn zeKernelCreate(module: Handle, description: *const Tagged<KernelDescription>, kernel: *mut Handle) -> i32;
        fn zeKernelGetProperties(kernel: Handle, properties: *mut Tagged<KernelProperties>) -> i32;
        fn zeKernelSetIndirectAccess(kernel: Handle, flags: u32) -> i32;
        fn zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32) -> i32;
        fn zeKernelSetArgumentValue(kernel: Handle, index: u32, size: usize, value: *const u8) -> i32;
        fn zeKernelDestroy(kernel: Handle) -> i32;

        fn zeCommandListCreateImmediate(
            context: Handle, device: Handle, description: *const Tagged<QueueDescription>, list: *mut Handle,
        ) -> i32;
        fn zeCommandListAppendMemoryCopy(
            list: Handle, to: u64, from: u64, len: usize, signal: Handle, wait_count: u32, waits: Null,
        ) -> i32;
        fn zeCommandListAppendMemoryFill(
            list: Handle, to: u64, pattern: *const u8, pattern_len: usize, len: usize, signal: Handle,
            wait_count: u32, waits: Null,
        ) -> i32;
        fn zeCommandListAppendLaunchKernel(
            list: Handle, kernel: Handle, groups: *const [u32; 3], signal: Handle, wait_count: u32, waits: Null,
        ) -> i32;
        fn zeCommandListAppendWriteGlobalTimestamp(
            list: Handle, to: u64, signal: Handle, wait_count: u32, waits: Null,
        ) -> i32;
        fn zeCommandListAppendBarrier(list: Handle, signal: Handle, wait_count: u32, waits: Null) -> i32;
        fn zeCommandListAppendWaitOnEvents(list: Handle, count: u32, events: *const Handle) -> i32;
        fn zeCommandListDestroy(list: Handle) -> i32;

        fn zeEventPoolCreate(
            context: Handle, description: *const Tagged<EventPoolDescription>, count: u32, devices: *const Handle,
            pool: *mut Handle,
        ) -> i32;
        fn zeEventPoolDestroy(pool: Handle) -> i32;
        fn zeEventCreate(pool: Handle, description: *const Tagged<EventDescription>, event: *mut Handle) -> i32;
        fn zeEventHostSynchronize(event: Handle, timeout: u64) -> i32;
        fn zeEventHostReset(event: Handle) -> i32;
        fn zeEventDestroy(event: Handle) -> i32;
    }
}

/// Calls a function whose last argument receives a new object, and returns that object with its destructor.
macro_rules! create {
    ($table:expr, $name:ident($($argument:expr),* $(,)?), $destroy:ident) => {{
        let mut handle = std::ptr::null_mut();
        let created = call!($table, $name($($argument,)* &mut handle));
        created.map(|()| $crate::backend::ffi::Owned::new(handle, $table.$destroy))
    }};
}

/// A structure behind the type tag and the extension pointer that each begins with.
#[derive(Clone)]
#[repr(C)]
pub struct Tagged<T> {
    tag: u32,
    next: Null,
    pub body: T,
}

impl<T> Tagged<T> {
    pub fn new(tag: u32, body: T) -> Self {
        Self { tag, next: std::ptr::null(), body }
    }

    /// This structure with an extension, which must outlive its use.
    pub fn extended<U>(self, extension: Option<&Tagged<U>>) -> Self {
        Self { next: extension.map_or(self.next, |extension| std::ptr::from_ref(extension).cast()), ..self }
    }
}

/// A structure of integers that a query fills.
pub trait Properties: Clone {
    const TAG: u32;

    fn blank() -> Tagged<Self> {
        // SAFETY: The trait is only for the structures below, whose fields are integers.
        Tagged::new(Self::TAG, unsafe { std::mem::zeroed() })
    }
}

macro_rules! properties {
    ($($name:ident = $tag:literal { $($field:ident: $ty:ty),* $(,)? })*) => {$(
        #[derive(Clone)]
        #[repr(C)]
        pub struct $name {
            $(pub $field: $ty,)*
        }

        impl Properties for $name {
            const TAG: u32 = $tag;
        }
    )*};
}

properties! {
    DriverProperties = 0x1 { uuid: [u8; 16], version: u32 }
    // With the tag of version 1.2, the timer is given as a rate, which is not rounded to whole nanoseconds.
    DeviceProperties = 0x2_0006 {
        kind: u32, vendor: u32, model: u32, flags: u32, subdevice: u32, clock_mhz: u32, max_allocation: u64,
        hardware_contexts: u32, queue_priority: u32, threads_per_unit: u32, unit_width: u32, units_per_subslice: u32,
        subslices_per_slice: u32, slices: u32, ticks_per_second: u64, timestamp_bits: u32, kernel_timestamp_bits: u32,
        uuid: [u8; 16], name: [u8; 256],
    }
    ComputeProperties = 0x4 {
        max_threads: u32, max_block: [u32; 3], max_grid: [u32; 3], shared_bytes: u32, subgroup_size_count: u32,
        subgroup_sizes: [u32; 8],
    }
    ModuleProperties = 0x5 {
        spirv_version: u32, flags: u32, f16: u32, f32: u32, f64: u32, argument_bytes: u32, printf_bytes: u32,
        native_uuid: [u8; 16],
    }
    QueueGroupProperties = 0x6 { flags: u32, max_fill_pattern: usize, queues: u32 }
    MemoryProperties = 0x7 { flags: u32, clock_mhz: u32, bus_width: u32, bytes: u64, name: [u8; 256] }
    CacheProperties = 0x9 { flags: u32, bytes: usize }
    KernelProperties = 0x1E {
        arguments: u32, required_block: [u32; 3], required_subgroups: u32, required_subgroup_size: u32,
        max_subgroup_size: u32, max_subgroups: u32, shared_bytes: u32, private_bytes: u32, spill_bytes: u32,
        uuid: [u8; 32],
    }
}

#[repr(C)]
pub struct Flags(pub u32);

#[repr(C)]
pub struct DeviceMemory {
    pub flags: u32,
    pub ordinal: u32,
}

#[repr(C)]
pub struct PhysicalMemory {
    pub flags: u32,
    pub size: u64,
}

#[repr(C)]
pub struct ModuleDescription {
    pub format: u32,
    pub len: usize,
    pub bytes: *const u8,
    pub options: *const c_char,
    pub constants: Null,
}

#[repr(C)]
pub struct KernelDescription {
    pub flags: u32,
    pub name: *const c_char,
}

#[repr(C)]
pub struct QueueDescription {
    pub group: u32,
    pub index: u32,
    pub flags: u32,
    pub mode: u32,
    pub priority: u32,
}

#[repr(C)]
pub struct EventPoolDescription {
    pub flags: u32,
    pub count: u32,
}

#[repr(C)]
pub struct EventDescription {
    pub index: u32,
    pub signal_scope: u32,
    pub wait_scope: u32,
}

pub const CONTEXT_DESC: u32 = 0xD;
pub const COMMAND_QUEUE_DESC: u32 = 0xE;
pub const EVENT_POOL_DESC: u32 = 0x10;
pub const EVENT_DESC: u32 = 0x11;
pub const DEVICE_MEM_ALLOC_DESC: u32 = 0x15;
pub const HOST_MEM_ALLOC_DESC: u32 = 0x16;
pub const MODULE_DESC: u32 = 0x1B;
pub const KERNEL_DESC: u32 = 0x1D;
pub const PHYSICAL_MEM_DESC: u32 = 0x20;
pub const RELAXED_ALLOCATION_LIMITS_DESC: u32 = 0x2_0001;

pub const NOT_READY: i32 = 1;
pub const INIT_GPU_ONLY: u32 = 1 << 0;
pub const DEVICE_INTEGRATED: u32 = 1 << 0;
pub const MODULE_FP16: u32 = 1 << 0;
pub const MODULE_FP64: u32 = 1 << 1;
pub const MODULE_INT64_ATOMICS: u32 = 1 << 2;
pub const MODULE_DP4A: u32 = 1 << 3;
pub const FP_DENORM: u32 = 1 << 0;
pub const QUEUE_GROUP_COMPUTE_AND_COPY: u32 = 0b11;
pub const QUEUE_MODE_ASYNCHRONOUS: u32 = 2;
pub const FORMAT_SPIRV: u32 = 0;
pub const FORMAT_NATIVE: u32 = 1;
/// Host, device and shared allocations.
pub const INDIRECT_ACCESS_ALL: u32 = 0b111;
pub const EVENT_POOL_HOST_VISIBLE: u32 = 1 << 0;
pub const SCOPE_HOST: u32 = 1 << 2;
pub const RELAXED_MAX_SIZE: u32 = 1 << 0;
pub const ACCESS_READ_WRITE: u32 = 1;
