//! What can go wrong between loading a module and reading its results.

use ptx::Capabilities;
use ptx::host::FaultKind;

/// The result of a call into the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the runtime could not do something.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No driver offers a device that can run translated kernels. Holds a line for each device that was passed over.
    #[error(
        "found no OpenCL or Level Zero device that can run SPIR-V kernels{}\n\
         Install an OpenCL loader (Debian: ocl-icd-libopencl1) and a driver:\n  \
         Intel GPU  Intel's compute runtime (Debian: intel-opencl-icd)\n  \
         AMD GPU    a recent Mesa with rusticl (Debian: mesa-opencl-icd), and set RUSTICL_ENABLE=radeonsi\n  \
         no GPU     Intel's CPU runtime or PoCL 7 (conda-forge: intel-opencl-rt or pocl-cpu)",
        indented(.0)
    )]
    NoDevice(Vec<String>),
    /// No device has that index or name.
    #[error("no device matches `{}`; the devices are{}", selector.escape_debug(), indented(available))]
    UnknownDevice {
        /// What was asked for.
        selector: String,
        /// A line for each device.
        available: Vec<String>,
    },
    /// An environment variable has a value that means nothing.
    #[error("{variable} must be {expected}, not `{}`", value.escape_debug())]
    Environment {
        /// Its name.
        variable: &'static str,
        /// What it may hold.
        expected: &'static str,
        /// What it holds.
        value: String,
    },
    /// The translator refused the module or the kernel.
    #[error(transparent)]
    Ptx(#[from] ptx::Error),
    /// The kernel uses features that the device does not have.
    #[error("kernel `{kernel}` needs {}, which this device lacks", flag_names(*missing))]
    MissingCapabilities {
        /// Its name.
        kernel: String,
        /// What the device lacks.
        missing: Capabilities,
    },
    /// The driver's compiler rejected the kernel, crashed on it or did not finish, in every form that was tried.
    #[error("the device's compiler could not build kernel `{kernel}`:\n{}", log.trim_end())]
    Build {
        /// Its name.
        kernel: String,
        /// What the compiler said.
        log: String,
    },
    /// A launch does not fit the kernel or the device.
    #[error(transparent)]
    Launch(#[from] LaunchError),
    /// An allocation failed, or is larger than the device allows.
    #[error("the device cannot allocate {size} bytes")]
    OutOfMemory {
        /// The bytes that were asked for.
        size: u64,
    },
    /// A range of addresses is not inside one allocation of this context.
    #[error("{len} bytes at {address:#x} do not lie within one allocation")]
    OutOfRange {
        /// Where it starts.
        address: u64,
        /// Its length in bytes.
        len: u64,
    },
    /// A kernel or an event was used with a stream of another context.
    #[error("the kernel or event belongs to another context")]
    Foreign,
    /// A request that is wrong on any device.
    #[error("{0}")]
    Invalid(&'static str),
    /// A request that this device or its driver cannot serve.
    #[error("this device does not support {0}")]
    Unsupported(&'static str),
    /// A call into the driver failed.
    #[error("{call} failed with error {}", if *code < 0 { code.to_string() } else { format!("{code:#x}") })]
    Driver {
        /// The OpenCL or Level Zero function.
        call: &'static str,
        /// What it returned.
        code: i32,
        /// What that means.
        cause: DriverFailure,
    },
    /// A kernel stopped itself. Every later call on its context gives the same error.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// Why a launch does not fit its kernel or its device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum LaunchError {
    #[error("the grid is {grid:?}, but each size must be from 1 to {limit:?}")]
    Grid { grid: [u32; 3], limit: [u32; 3] },
    #[error("the block is {block:?}, but each size must be from 1 to {limit:?}")]
    Block { block: [u32; 3], limit: [u32; 3] },
    #[error("the block has {threads} threads, but this device takes at most {limit}")]
    Threads { threads: u32, limit: u32 },
    #[error("the block has {threads} threads, but this kernel takes at most {limit}")]
    KernelThreads { threads: u32, limit: u32 },
    #[error("the block has {threads} threads, but this kernel takes at most {limit} on this device")]
    Resources { threads: u32, limit: u32 },
    #[error("the block is {block:?}, but this kernel requires {required:?}")]
    RequiredBlock { block: [u32; 3], required: [u32; 3] },
    #[error("a block needs {bytes} bytes of shared memory, but this device has {limit}")]
    SharedMemory { bytes: u64, limit: u32 },
    #[error("the cluster is {cluster:?}, but this kernel requires {required:?}")]
    RequiredCluster { cluster: [u32; 3], required: [u32; 3] },
    #[error("this kernel must be launched in clusters")]
    NoCluster,
    #[error("the cluster is {cluster:?}, but it must have 1 to {limit} blocks")]
    ClusterBlocks { cluster: [u32; 3], limit: u32 },
    #[error("the grid is {grid:?}, which clusters of {cluster:?} do not divide")]
    ClusterGrid { grid: [u32; 3], cluster: [u32; 3] },
    #[error("a cluster runs as one workgroup, and needs {needed} {what} where this device has {limit}")]
    ClusterResources { what: &'static str, needed: u64, limit: u32 },
    #[error("the cooperative grid has {blocks} blocks, but this device runs at most {limit} of them at once")]
    Cooperative { blocks: u64, limit: u32 },
    #[error("the kernel takes {expected} arguments, not {given}")]
    ArgumentCount { expected: usize, given: usize },
    #[error("argument {index} (`{name}`) takes {expected} bytes, not {given}")]
    ArgumentSize { index: usize, name: String, expected: u32, given: usize },
    #[error("the kernel's parameters take {expected} bytes, not {given}")]
    ParameterBytes { expected: u32, given: usize },
}

/// What a driver's error code means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriverFailure {
    /// The host or the device has run out of memory.
    OutOfMemory,
    /// A command failed on the device, as when a kernel uses a bad address.
    Execution,
    /// Anything else.
    Other,
}

/// How a kernel stopped itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// The cause.
    pub kind: FaultKind,
    /// A complete report: the cause, the kernel, the block and the thread.
    pub message: String,
}

fn indented(lines: &[String]) -> String {
    lines.iter().flat_map(|line| ["\n  ", line]).collect()
}

fn flag_names(capabilities: Capabilities) -> String {
    Vec::from_iter(capabilities.iter_names().map(|(name, _)| name.to_lowercase())).join(" and ")
}
