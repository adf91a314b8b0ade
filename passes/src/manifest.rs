//! What a host must know to launch translated kernels.

use serde::{Deserialize, Serialize};

use crate::target::Capabilities;

/// The value of [`Manifest::version`] that this release writes.
pub const MANIFEST_VERSION: u32 = 1;

/// Describes one SPIR-V module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// The format of this manifest.
    pub version: u32,
    /// One per entry point, in source order.
    pub kernels: Vec<Kernel>,
    /// The memory that all these kernels share.
    pub module_block: ModuleBlock,
}

/// How to launch one entry point.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// The name of the PTX `.entry` and of the SPIR-V entry point.
    pub name: String,
    /// The PTX parameters, in order.
    pub arguments: Vec<Argument>,
    /// The arguments that follow the PTX parameters, in order.
    pub hidden_arguments: Vec<HiddenArgument>,
    /// The bytes of static shared memory that the PTX declares.
    pub shared_bytes: u32,
    /// The bytes of workgroup memory that the translation needs beside the PTX's own.
    pub scratch_bytes: u32,
    /// The bytes of addressable private memory per thread.
    pub local_bytes: u32,
    /// The only block shape allowed, from `.reqntid` or from [`Options::block`](crate::options::Options::block).
    pub required_block: Option<[u32; 3]>,
    /// The most threads that a block may have.
    pub max_threads: u32,
    /// What the PTX and the options say of clusters.
    #[serde(default, skip_serializing_if = "Cluster::is_unmentioned")]
    pub cluster: Cluster,
    /// Whether a block of `x, y, z` threads must be launched as a workgroup of `x * y * z, 1, 1`.
    pub flattened: bool,
    /// The subgroup size that the entry point pins.
    pub subgroup_size: Option<u32>,
    /// How warps and barriers are realised.
    pub strategy: Strategy,
    /// Why the kernel got that strategy.
    pub strategy_reason: String,
    /// What the device must support.
    pub capabilities: Capabilities,
}

impl Kernel {
    /// The workgroup that runs a block of this shape, or its whole cluster.
    pub fn workgroup(&self, [x, y, z]: [u32; 3]) -> [u32; 3] {
        match self.cluster.blocks() {
            1 if self.flattened => [x * y * z, 1, 1],
            1 => [x, y, z],
            blocks => [blocks * (x * y * z).next_multiple_of(32), 1, 1],
        }
    }
}

/// The most threads of a block, and of a cluster.
pub const MAX_THREADS: u32 = 1024;

/// The clusters that a kernel is launched in. Each is one workgroup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cluster {
    /// The only number of blocks allowed in each dimension, from `.reqnctapercluster` or from
    /// [`Options::cluster`](crate::options::Options::cluster). Without it, the code is for a launch without clusters.
    pub shape: Option<[u32; 3]>,
    /// Whether a launch without clusters is an error.
    pub required: bool,
    /// The most blocks that the PTX allows.
    pub max_blocks: Option<u32>,
    /// Whether the grid of a launch counts clusters, not blocks.
    pub counted_by_grid: bool,
}

impl Cluster {
    /// The alignment of each block's shared memory, which keeps the patterns of swizzles alike.
    pub const SHARED_ALIGN: u32 = 1024;
    /// The shared memory that a matrix descriptor can address.
    pub const MAX_SHARED_BYTES: u32 = 256 << 10;

    /// The number of blocks in a cluster.
    pub fn blocks(&self) -> u32 {
        self.shape.into_iter().flatten().fold(1, u32::saturating_mul)
    }

    /// The most threads that a block may have, where a workgroup may have so many.
    pub fn block_threads(&self, workgroup: u32) -> u32 {
        if self.blocks() == 1 { workgroup } else { workgroup / self.blocks() / 32 * 32 }
    }

    /// The distance between the shared memories of blocks that have `bytes` each. The address past the end of one is
    /// still its own.
    pub fn shared_stride(bytes: u32) -> u64 {
        u64::from(bytes | (Self::SHARED_ALIGN - 1)) + 1
    }

    fn is_unmentioned(&self) -> bool {
        *self == Self::default()
    }
}

/// One PTX parameter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Argument {
    /// Its name in the PTX.
    pub name: String,
    /// Its type as declared, such as `u64` or `b8[24]`.
    #[serde(rename = "type")]
    pub ty: String,
    /// How the host sets it.
    pub kind: ArgumentKind,
    /// Its place in CUDA's packed parameter buffer.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// Its alignment in bytes.
    pub align: u32,
}

/// How the host sets an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArgumentKind {
    /// By value. Device addresses passed so need indirect access to be declared.
    Bytes,
    /// As a USM or SVM pointer.
    Pointer,
    /// As a size of workgroup memory.
    LocalMemory,
}

/// An argument that the translation adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum HiddenArgument {
    /// Eight bytes: the device address of the [`ModuleBlock`].
    ModuleBlock,
    /// Local memory of `static_bytes` plus the launch's dynamic shared size, and at least one byte. A cluster of
    /// several blocks has the [`Cluster::shared_stride`] of that for each.
    SharedMemory {
        /// The bytes that precede dynamic shared memory.
        static_bytes: u32,
    },
    /// Four bytes: the launch's dynamic shared size.
    DynamicSharedBytes,
    /// Eight bytes: the block's `x`, `y` and `z` sizes and a zero, 16 bits each.
    BlockShape,
    /// Eight bytes: a number that no earlier launch in this context had, for `%gridid`.
    GridId,
    /// Eight bytes: the device address of the [record](crate::host::fault) that a faulting thread fills in.
    FaultRecord,
    /// Eight bytes: any number by which the host will know this kernel in the fault record.
    KernelTag,
    /// Eight bytes: the device address of the [buffer](crate::host::print) that `printf` appends to.
    PrintBuffer,
    /// Eight bytes: the device address of the [heap](crate::host::heap) behind `malloc`.
    Heap,
    /// Eight bytes: the device address of [`LOCK_TABLE_BYTES`] zeroed bytes, the same for every launch on the device.
    LockTable,
    /// Eight bytes: the device address of eight zeroed bytes that no other running launch uses. The kernel leaves them
    /// zero, so one set serves a whole in-order queue.
    BlockCounter,
    /// Eight bytes: the device address of a cooperative launch's own [workspace](crate::host::grid), or else zero.
    GridWorkspace,
}

/// The size of the memory behind [`HiddenArgument::LockTable`].
pub const LOCK_TABLE_BYTES: u32 = 16384;

impl HiddenArgument {
    /// How the host sets it.
    pub fn kind(self) -> ArgumentKind {
        match self {
            Self::SharedMemory { .. } => ArgumentKind::LocalMemory,
            _ => ArgumentKind::Bytes,
        }
    }
}

/// How a kernel's warps and barriers map onto the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    /// No warp operations, and all threads reach each barrier.
    Direct,
    /// Exited threads keep arriving at the barriers.
    EarlyExits,
    /// Warps are subgroups of 32.
    Subgroups,
    /// The whole block runs each warp operation, through shared memory and a barrier.
    Exchange,
    /// Threads run from one synchronisation point to the next under a scheduler.
    Resumable,
}

impl Strategy {
    /// Whether any warp operations do without the device's subgroups.
    pub fn emulates_warps(self) -> bool {
        matches!(self, Self::Exchange | Self::Resumable)
    }
}

/// The device memory that holds a module's `.global` and `.const` variables. The host allocates it once per module,
/// zeroes it, writes each variable's initial bytes and then applies the relocations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModuleBlock {
    /// Its size in bytes.
    pub size: u64,
    /// The alignment that its address needs.
    pub align: u64,
    /// Its variables, by rising offset.
    pub variables: Vec<Variable>,
    /// The places that hold addresses within the block.
    pub relocations: Vec<Relocation>,
}

/// A module variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// Its name in the PTX.
    pub name: String,
    /// What it is declared as.
    pub kind: VariableKind,
    /// Its place in the block.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Its initial contents. Bytes not covered are zero.
    pub initial: Vec<InitialBytes>,
}

/// What a module variable is declared as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VariableKind {
    /// `.global`.
    Global,
    /// `.global` with the `.managed` attribute: the host may access it in place.
    Managed,
    /// `.const`.
    Const,
    /// `.texref`: a [`descriptor`](crate::descriptor) that the host fills in.
    Texture,
    /// `.samplerref`: likewise.
    Sampler,
    /// `.surfref`: likewise.
    Surface,
}

/// A run of initial bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InitialBytes {
    /// Its place in the variable.
    pub offset: u64,
    /// The bytes.
    pub bytes: Vec<u8>,
}

/// Asks the host to write the low `size` bytes of `(block address + target) >> shift` at `offset`, little endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    /// Where in the block to write.
    pub offset: u64,
    /// The place in the block that is pointed to.
    pub target: i64,
    /// How many low bits of the address to drop.
    pub shift: u8,
    /// How many bytes to write.
    pub size: u8,
}
