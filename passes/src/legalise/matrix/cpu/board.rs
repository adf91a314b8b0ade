//! The shared memory in which a warp's registers meet. A slot has one word for each thread of the block, so that a
//! vectoriser stores a register with one instruction.

use crate::ir::{Builder, Builtin, Op, Program, Space, Type, Value, Window, WindowId};
use crate::legalise::matrix::spare_shared_bytes;
use crate::options::Options;

/// Enough for the operands and the results of any job.
const MIN_SLOTS: u32 = 24;
const MAX_SLOTS: u32 = 128;

const SHARED: Type = Type::pointer(Space::Shared);

#[derive(Clone, Copy)]
pub struct Board {
    window: WindowId,
    pub warps: u32,
    /// How many slots there is room for.
    pub slots: u8,
}

impl Board {
    /// Slots 0 and 1 hold the pointer to the kernel's shared memory. As an argument, a vectoriser would take it to
    /// differ between threads.
    const BASE: u8 = 0;
    /// The first job of a batch in its low half, and the end in its high one.
    pub const BATCH: u8 = 2;
    pub const FIRST_FREE: u8 = 3;

    pub fn new(program: &mut Program, options: &Options) -> Option<Self> {
        let warps = program.interface.max_threads.div_ceil(32);
        let slots = (spare_shared_bytes(program, options) / Self::pitch(warps)).min(MAX_SLOTS);
        (slots >= MIN_SLOTS).then(|| {
            let window = program.windows.push(Window { space: Space::Shared, size: 0, align: 64 });
            Self { window, warps, slots: slots as u8 }
        })
    }

    /// Gives the board its size, once the number of slots in use is known.
    pub fn reserve(self, program: &mut Program, slots: u8) {
        let bytes = u32::from(slots) * Self::pitch(self.warps);
        program.windows[self.window].size = bytes;
        program.interface.scratch_bytes += bytes;
    }

    /// An odd number of cache lines, so that the slots of a warp do not compete for one set.
    fn pitch(warps: u32) -> u32 {
        128 * warps + 64
    }

    /// Where `thread` has its word of `slot`.
    pub fn word(self, b: &Builder, slot: Value, thread: Value) -> Value {
        let column = b.offset(b.emit(Op::Window { window: self.window }, SHARED), b.zext(thread, Type::I64), 4);
        b.offset(column, b.mul(b.zext(slot, Type::I64), Self::pitch(self.warps)), 1)
    }

    pub fn own_word(self, b: &Builder, slot: u8) -> Value {
        self.word(b, b.i32(u32::from(slot)), b.builtin(Builtin::FlatThreadId))
    }

    fn base_of(self, b: &Builder, thread: Value) -> Value {
        self.word(b, b.i32(u32::from(Self::BASE)), b.shl(thread, 1))
    }

    pub fn publish_shared_base(self, b: &Builder) {
        b.store(Space::Shared, self.base_of(b, b.builtin(Builtin::FlatThreadId)), b.emit(Op::SharedBase {}, SHARED));
    }

    pub fn shared_base(self, b: &Builder, thread: Value) -> Value {
        b.load(Space::Shared, self.base_of(b, thread), SHARED)
    }
}
