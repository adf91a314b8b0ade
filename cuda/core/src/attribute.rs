//! A device's attributes. One that is not listed names a feature that is absent, and is zero.

use runtime::DeviceKind;
use runtime::texture::{MAX_LINEAR_WIDTH, MAX_SIZE};

use crate::device::{Device, architecture, capability};
use crate::sys::CUdevice_attribute::{self, *};

/// Registers are the device compiler's business. These figures are such that they never limit a launch.
const REGISTERS_PER_BLOCK: u32 = 65536;
pub(crate) const REGISTERS_PER_THREAD: u32 = 32;

/// What every allocation has, and the address of a texture in linear memory is said to need.
pub const ALIGNMENT: u32 = 256;
pub(crate) const WARP_SIZE: u32 = 32;

/// No driver gives this figure, so it is a low estimate.
pub(crate) const MAX_BLOCKS_PER_MULTIPROCESSOR: u32 = 16;

/// Stands in for a figure that the driver does not give, and that programs divide by.
fn or_nominal(reported: u64, nominal: u32) -> u32 {
    if reported == 0 { nominal } else { reported.try_into().unwrap_or(u32::MAX) }
}

/// The most shared memory that a multiprocessor of the compute capability has.
fn multiprocessor_limit() -> u32 {
    if (90..120).contains(&architecture()) { 228 << 10 } else { 100 << 10 }
}

impl Device {
    /// The shared memory that a block may use without asking for more.
    pub(crate) fn default_shared_bytes(&self) -> u32 {
        self.info().shared_bytes.min(48 << 10)
    }

    /// The shared memory that a block may ask for. Programs refuse more than the compute capability has.
    pub(crate) fn max_shared_bytes(&self) -> u32 {
        self.info().shared_bytes.min(multiprocessor_limit() - 1024)
    }

    /// The shared memory that the blocks on one multiprocessor divide.
    pub(crate) fn multiprocessor_shared_bytes(&self) -> u32 {
        self.info().shared_bytes.min(multiprocessor_limit())
    }

    pub fn attribute(&self, attribute: CUdevice_attribute) -> i32 {
        let info = self.info();
        let [pci_domain, pci_bus, pci_device] = info.pci.unwrap_or_default();
        let is_cpu = info.kind == DeviceKind::Cpu;
        let value = match attribute {
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK | CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => {
                info.max_threads
            }
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => info.max_block[0],
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => info.max_block[1],
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => info.max_block[2],
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => info.max_grid[0],
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => info.max_grid[1],
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => info.max_grid[2],
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => self.default_shared_bytes(),
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => self.max_shared_bytes(),
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => self.multiprocessor_shared_bytes(),
            CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => MAX_BLOCKS_PER_MULTIPROCESSOR,
            CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK | CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR => {
                REGISTERS_PER_BLOCK
            }
            CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY => 65536,
            CU_DEVICE_ATTRIBUTE_WARP_SIZE => WARP_SIZE,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => capability() / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => capability() % 10,

            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => info.compute_units,
            CU_DEVICE_ATTRIBUTE_CLOCK_RATE => (info.cycles_per_second() / 1000) as u32,
            CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => or_nominal(info.cache_bytes, 1 << 20),
            CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => 1_000_000,
            CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => 256,
            CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO if is_cpu => 2,
            CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => 32,
            CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID => pci_domain,
            CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => pci_bus,
            CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID => pci_device,
            CU_DEVICE_ATTRIBUTE_NUMA_ID | CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID => return -1,

            CU_DEVICE_ATTRIBUTE_GPU_OVERLAP
            | CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS
            | CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
            | CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT
            | CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_MEM_OPS_V1
            | CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS_V1
            | CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS
            | CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR_V1
            | CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR
            | CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT
            | CU_DEVICE_ATTRIBUTE_CAN_TEX2D_GATHER => 1,
            CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED => self.root.has_virtual_memory().into(),
            CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH | CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED => {
                (architecture() >= 90).into()
            }
            CU_DEVICE_ATTRIBUTE_INTEGRATED => info.integrated.into(),
            CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
            | CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
            | CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY => info.host_visible_memory.into(),
            CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS
            | CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES
            | CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM => info.system_memory.into(),
            CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS
            | CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST => (is_cpu && info.system_memory).into(),

            CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT | CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT => ALIGNMENT,
            CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT => 32,
            CU_DEVICE_ATTRIBUTE_MAX_PITCH | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH => u32::MAX,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH => MAX_LINEAR_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS => MAX_SIZE / 6,
            _ if is_image_size(attribute) => MAX_SIZE,
            _ => 0,
        };
        value.try_into().unwrap_or(i32::MAX)
    }
}

/// Whether it is among the many limits on an axis of a texture or a surface.
fn is_image_size(attribute: CUdevice_attribute) -> bool {
    let runs = [
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH..=CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH..=CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH..=CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH,
    ];
    runs.iter().any(|run| run.contains(&attribute))
}
