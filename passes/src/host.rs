//! The layout of the memory that a host lends to kernels. Offsets are in bytes, and numbers are little endian.

use serde::Deserialize;

/// Why a thread stopped its kernel. The number is what [`fault::KIND`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum FaultKind {
    /// `trap`.
    Trap = 1,
    /// `brkpt`, for which no debugger waits.
    Breakpoint = 2,
    /// `__assertfail`.
    Assertion = 3,
    /// Recursion or `alloca` went past [`Options::stack_bytes`](crate::options::Options::stack_bytes).
    StackOverflow = 4,
    /// A call through a pointer to no function of the call's signature.
    BadFunctionPointer = 5,
    /// An access with `.trap` outside a surface.
    SurfaceBounds = 6,
    /// The device did not run all blocks of a cooperative launch at once.
    AbsentBlocks = 7,
}

impl FaultKind {
    /// The kind with that number.
    pub fn from_number(number: u32) -> Option<Self> {
        use FaultKind::*;
        let all = [Trap, Breakpoint, Assertion, StackOverflow, BadFunctionPointer, SurfaceBounds, AbsentBlocks];
        all.into_iter().find(|&kind| kind as u32 == number)
    }
}

/// The memory behind [`HiddenArgument::FaultRecord`](crate::manifest::HiddenArgument::FaultRecord). It starts as
/// zeros, and the first thread to fault fills it in.
pub mod fault {
    /// A u32 that a thread sets as soon as it faults.
    pub const RAISED: u32 = 0;
    /// A u32 [`FaultKind`](super::FaultKind), which is written last.
    pub const KIND: u32 = 4;
    /// The launch's u64 [`KernelTag`](crate::manifest::HiddenArgument::KernelTag).
    pub const KERNEL_TAG: u32 = 8;
    /// The three u32 coordinates of the block.
    pub const BLOCK: u32 = 16;
    /// The three u32 coordinates of the thread.
    pub const THREAD: u32 = 28;
    /// A u32: an assertion's line, or the size of the stack that overflowed.
    pub const DETAIL: u32 = 40;
    /// An assertion's condition, file and function, each in [`TEXT_BYTES`] and ended by a NUL.
    pub const TEXTS: u32 = 48;
    /// The room for each text. Longer ones are cut.
    pub const TEXT_BYTES: u32 = 2048;
    /// The size of the record.
    pub const BYTES: u32 = TEXTS + 3 * TEXT_BYTES;
}

/// The memory behind [`HiddenArgument::PrintBuffer`](crate::manifest::HiddenArgument::PrintBuffer).
///
/// Each call of `printf` appends a record: its u32 size, a multiple of four, and then the format with its NUL. After
/// each character that takes an argument come that argument's eight bytes, and for a `%s` that is not null the string
/// with a NUL. A size of zero stands where the first record that did not fit would have.
pub mod print {
    /// The u32 room for records, which the host sets to a multiple of four up to [`MAX_CAPACITY`].
    pub const CAPACITY: u32 = 0;
    /// The u32 bytes that calls have asked for, which may be more than there is room for.
    pub const USED: u32 = 4;
    /// The u32 number of calls that found no room.
    pub const DROPPED: u32 = 8;
    /// Where the records start.
    pub const RECORDS: u32 = 16;
    /// Keeps [`USED`] far from wrapping.
    pub const MAX_CAPACITY: u32 = 1 << 30;

    /// What may stand between a `%` and its conversion. Each `*` takes an `int`.
    pub const MODIFIERS: &[u8] = b"-+ #0'123456789.*hlLjzt";
    /// The modifiers that give an integer 64 bits.
    pub const LONG: &[u8] = b"lLjzt";
    /// The conversions that take an integer. `c` takes an `int` whatever its modifiers.
    pub const INTEGERS: &[u8] = b"diouxX";
    /// The conversions that take a double or a pointer.
    pub const WIDE: &[u8] = b"aAeEfFgGnps";
}

/// The memory behind [`HiddenArgument::Heap`](crate::manifest::HiddenArgument::Heap): a header, a bit for each
/// granule, the granules, and a summary. The host zeroes all but the granules, and sets [`GRANULES`](heap::GRANULES)
/// and [`LEAVES`](heap::LEAVES).
pub mod heap {
    /// The u32 number of granules, a multiple of [`GRANULE_STEP`] up to [`MAX_GRANULES`].
    pub const GRANULES: u32 = 0;
    /// The u32 granule from which to look for room.
    pub const CURSOR: u32 = 4;
    /// The u32 number of granules in use.
    pub const IN_USE: u32 = 8;
    /// The u32 number of leaves in the summary: the least power of two whose leaves cover all granules. With zero there
    /// is no summary, and a `malloc` that fails may search the whole heap.
    pub const LEAVES: u32 = 12;
    /// Where the bits start.
    pub const BITMAP: u32 = 16;
    /// The unit of allocation, and the alignment of every block.
    pub const GRANULE_BYTES: u32 = 16;
    /// Makes the bits fill whole granules.
    pub const GRANULE_STEP: u32 = 8 * GRANULE_BYTES;
    /// The granules that a leaf of the summary covers.
    pub const LEAF_GRANULES: u32 = 1024;
    /// The size of the summary for each leaf.
    pub const SUMMARY_BYTES_PER_LEAF: u32 = 8;
    /// Keeps the sum of two granule numbers from wrapping.
    pub const MAX_GRANULES: u32 = 1 << 30;
}

/// The memory behind [`HiddenArgument::GridWorkspace`](crate::manifest::HiddenArgument::GridWorkspace). The host fills
/// in the last two fields before each launch, and zeros the rest. The toolkit's headers use the first eight bytes.
pub mod grid {
    /// A u32: the workgroups that have started.
    pub const STARTED: u32 = 8;
    /// A u32: the blocks that wait in `cudaCGSynchronize`.
    pub const ARRIVED: u32 = 12;
    /// A u32: how often they have all met there.
    pub const MEETINGS: u32 = 16;
    /// The three u32 sizes of the grid.
    pub const SHAPE: u32 = 20;
    /// A u64: how often a workgroup looks for the others to start, before it faults.
    pub const PATIENCE: u32 = 32;
    /// The size of the workspace.
    pub const BYTES: u32 = 40;

    /// How many blocks share a workgroup under [`Options::pack_blocks`](crate::options::Options::pack_blocks).
    pub const PACKED_BLOCKS: u32 = 16;
    /// Each of those has its dynamic shared memory rounded up to a multiple of this.
    pub const PACKED_SHARED_STEP: u32 = 1024;
}
