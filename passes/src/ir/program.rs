//! One kernel with everything that it calls.

use serde::{Deserialize, Serialize};

use super::{Function, FunctionId, SharedId, Space, WindowId};
use crate::manifest;
use crate::util::Table;

/// The unit of translation. Kernels share nothing but routines, so each can be specialised on its own.
#[derive(Clone, Debug)]
pub struct Program {
    /// [`FunctionId::KERNEL`] is the entry point.
    pub functions: Table<FunctionId, Function>,
    pub shared: Table<SharedId, SharedVariable>,
    pub windows: Table<WindowId, Window>,
    /// The size of a thread's stack, if it needs one.
    pub stack_bytes: Option<u64>,
    /// Whether a thread may report a fault, as known once the faults have been lowered.
    pub may_fault: bool,
    /// Whether some of its code is for a target whose warps run in lock step.
    pub lock_step: bool,
    /// Whether one of the shared variables is the toolkit's own memory, which the PTX does not declare.
    pub reserves_shared_memory: bool,
    /// Whether a loop had several entries.
    pub was_irreducible: bool,
    /// Whether the driver is asked not to vectorise the kernel, unless it has subgroups.
    pub scalar: bool,
    /// Whether the driver is asked for more registers and fewer threads, if the kernel has subgroups.
    pub needs_registers: bool,
    /// Set once the blocks of a cluster are one workgroup.
    pub joined: Option<JoinedBlocks>,
    /// The kernel's entry in the manifest, which the passes fill in.
    pub interface: manifest::Kernel,
}

impl Program {
    pub fn kernel(&self) -> &Function {
        &self.functions[FunctionId::KERNEL]
    }

    pub fn kernel_mut(&mut self) -> &mut Function {
        &mut self.functions[FunctionId::KERNEL]
    }

    /// Makes the interface's limits those of a whole cluster.
    pub fn join_blocks(&mut self) {
        let interface = &mut self.interface;
        let (required_block, max_threads) = (interface.required_block, interface.max_threads);
        self.joined = Some(JoinedBlocks { required_block, max_threads, own_barriers: false });
        interface.required_block = required_block.map(|block| interface.workgroup(block));
        interface.max_threads = interface.workgroup([max_threads, 1, 1])[0];
    }

    /// Makes them those of a block again.
    pub fn describe_blocks(&mut self) {
        if let Some(JoinedBlocks { required_block, max_threads, .. }) = self.joined {
            let interface = &mut self.interface;
            (interface.required_block, interface.max_threads, interface.flattened) =
                (required_block, max_threads, true);
        }
    }
}

/// The blocks that share a workgroup.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JoinedBlocks {
    /// What the interface said of one block.
    pub required_block: Option<[u32; 3]>,
    pub max_threads: u32,
    /// Whether each block has barriers of its own. Otherwise every barrier is one of the whole workgroup.
    pub own_barriers: bool,
}

/// A `.shared` variable that the kernel uses.
#[derive(Clone, Copy, Debug)]
pub struct SharedVariable {
    /// `None` for dynamic shared memory.
    pub size: Option<u64>,
    pub align: u32,
}

/// A variable of the emitted kernel, in workgroup or private memory.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub space: Space,
    pub size: u32,
    pub align: u32,
}
