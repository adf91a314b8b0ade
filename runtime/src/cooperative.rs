//! Cooperative launches, whose blocks may all wait for one another.
//!
//! Three things keep one from hanging. Its grid is no larger than what the device runs at once. Such launches take
//! turns, so that two never hold half of the device each. And a kernel that uses its grid's workspace faults if its
//! blocks do not all start.

use parking_lot::{Condvar, Mutex};
use ptx::host::grid::{self, PACKED_BLOCKS, PACKED_SHARED_STEP};
use ptx::manifest::HiddenArgument::{BlockCounter, GridWorkspace};

use crate::{DeviceInfo, DeviceKind, Kernel, Launch, LaunchError};

const WARP: u32 = 32;

/// The threads that a compute unit of Intel's and AMD's GPUs holds even if each has the most registers.
const GPU_RESIDENT_THREADS: u32 = 256;

/// What a cooperative launch adds to a plain one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cooperation {
    /// The address of the grid's workspace, or zero in a plain launch.
    pub workspace: u64,
    /// Whether several blocks share each workgroup.
    pub is_packed: bool,
}

impl Kernel {
    /// How many of its blocks a compute unit is sure to run at once. There is no figure, and a cooperative launch is
    /// like any other, if no block can wait for another.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared: u32) -> Option<u32> {
        let (manifest, device) = (self.manifest(), self.module().context().device().info());
        let has = |argument| manifest.hidden_arguments.contains(&argument);
        let rounded = |bytes: u32| u64::from(bytes).next_multiple_of(PACKED_SHARED_STEP.into());
        let (own, scratch) =
            (rounded(manifest.shared_bytes) + rounded(dynamic_shared), rounded(manifest.scratch_bytes));
        // Half is left for what a driver rounds up. The blocks of a workgroup have their scratch memory in common.
        let room = u64::from(device.shared_bytes) / 2;
        let by_shared = (room / (own + scratch).max(1)) as u32;
        let can_pack = has(GridWorkspace)
            && self.module().code().is_ptx()
            && threads <= WARP
            && manifest.cluster.blocks() == 1
            && u64::from(PACKED_BLOCKS) * own + scratch <= room;
        (has(GridWorkspace) || has(BlockCounter)).then(|| match device.kind {
            DeviceKind::Gpu => (GPU_RESIDENT_THREADS / threads.max(1).next_multiple_of(WARP)).min(by_shared).max(1),
            // A core runs one workgroup to its end.
            _ if can_pack && self.holds_a_pack(device) => PACKED_BLOCKS,
            _ => 1,
        })
    }

    fn holds_a_pack(&self, device: &DeviceInfo) -> bool {
        let local_bytes = u64::from(self.manifest().local_bytes) * u64::from(PACKED_BLOCKS * WARP);
        device.max_block[0] >= PACKED_BLOCKS * WARP && device.block_local_bytes.is_none_or(|room| local_bytes <= room)
    }
}

impl Launch {
    pub(crate) fn blocks(&self) -> u64 {
        self.grid.map(u64::from).iter().fold(1, |blocks, &size| blocks.saturating_mul(size))
    }

    /// Like [`Launch::check`], for a cooperative launch.
    pub fn check_cooperative(&self, kernel: &Kernel) -> Result<(), LaunchError> {
        self.check(kernel)?;
        let (blocks, units) = (self.blocks(), kernel.module().context().device().info().compute_units);
        match kernel.resident_blocks(self.block.iter().product(), self.shared_bytes).map(|each| each * units) {
            Some(limit) if blocks > limit.into() => Err(LaunchError::Cooperative { blocks, limit }),
            _ => Ok(()),
        }
    }

    pub(crate) fn needs_packing(&self, device: &DeviceInfo) -> bool {
        device.kind != DeviceKind::Gpu && self.blocks() > device.compute_units.into()
    }

    /// The shape of its workgroups, when its blocks are packed.
    pub(crate) fn packed(&self) -> Self {
        Self {
            grid: [(self.blocks() as u32).div_ceil(PACKED_BLOCKS), 1, 1],
            block: [PACKED_BLOCKS * WARP, 1, 1],
            shared_bytes: PACKED_BLOCKS * self.shared_bytes.next_multiple_of(PACKED_SHARED_STEP),
        }
    }

    /// What its workspace starts as.
    pub(crate) fn workspace(&self, device: &DeviceInfo) -> Vec<u8> {
        // Seconds on a GPU, where a look at memory takes about a microsecond. A minute or two on a CPU, where it takes
        // a few nanoseconds, and other streams' kernels may have the cores for long.
        let patience: u64 = if device.kind == DeviceKind::Gpu { 1 << 22 } else { 1 << 34 };
        let mut bytes = vec![0; grid::BYTES as usize];
        bytes[grid::SHAPE as usize..][..12].copy_from_slice(self.grid.map(u32::to_le_bytes).as_flattened());
        bytes[grid::PATIENCE as usize..][..8].copy_from_slice(&patience.to_le_bytes());
        bytes
    }
}

/// Whether a cooperative launch of this process is running.
static IS_TAKEN: Mutex<bool> = Mutex::new(false);
static RELEASED: Condvar = Condvar::new();

pub(crate) fn take_turn() {
    let mut is_taken = IS_TAKEN.lock();
    RELEASED.wait_while(&mut is_taken, |is_taken| *is_taken);
    *is_taken = true;
}

pub(crate) fn end_turn() {
    *IS_TAKEN.lock() = false;
    RELEASED.notify_one();
}
