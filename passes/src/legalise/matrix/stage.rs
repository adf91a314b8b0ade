//! A warp's own shared memory, through which its lanes exchange registers.
//!
//! A slot holds one register of each lane, and so a tile with its lines one after another. One load then fetches a
//! whole line, where four shuffles would be needed. The warp must stay together between a write and a read of the
//! same part, in either order.

use super::spare_shared_bytes;
use crate::ir::{Access, Builder, Builtin, Op, Program, Space, Type, Value, Window, WindowId};
use crate::options::Options;

/// Those of A, and then those of B.
pub const SLOTS: usize = 6;
pub const FIRST_OF_B: usize = 4;
pub const SLOT_BYTES: usize = 128;

/// A line of a tile.
pub const LINE: Type = Type::I32.by(4);

#[derive(Clone, Copy)]
pub struct Stage(WindowId);

impl Stage {
    /// Gives `None` if shared memory has no room.
    pub fn new(program: &mut Program, options: &Options) -> Option<Self> {
        let size = program.interface.max_threads.div_ceil(32) * (SLOTS * SLOT_BYTES) as u32;
        (size <= spare_shared_bytes(program, options)).then(|| {
            program.interface.scratch_bytes += size;
            Self(program.windows.push(Window { space: Space::Shared, size, align: 16 }))
        })
    }

    /// Reads at `start` and `offset` bytes into this warp's stage.
    pub fn read(self, b: &Builder, start: Value, offset: usize, ty: Type) -> Value {
        b.emit(Op::Load { access: access(ty), address: self.address(b, start, offset) }, ty)
    }

    pub fn write(self, b: &Builder, start: Value, offset: usize, value: Value) {
        let address = self.address(b, start, offset);
        b.emit(Op::Store { access: access(b.ty(value)), address, value }, Type::VOID);
    }

    /// This lane's register in a slot.
    pub fn get(self, b: &Builder, slot: usize) -> Value {
        self.read(b, b.shl(b.lane(), 2), slot * SLOT_BYTES, Type::I32)
    }

    pub fn put(self, b: &Builder, slot: usize, register: Value) {
        self.write(b, b.shl(b.lane(), 2), slot * SLOT_BYTES, register);
    }

    /// This lane's register of the transposed tile.
    pub fn get_transposed(self, b: &Builder, slot: usize) -> Value {
        let (line, part) = b.place_in_tile();
        let start = b.add(b.shl(part, 5), b.shl(line, 1));
        b.join(&[0, 16].map(|row| self.read(b, start, slot * SLOT_BYTES + row, Type::I16)))
    }

    fn address(self, b: &Builder, start: Value, offset: usize) -> Value {
        let own = b.mul(b.lshr(b.builtin(Builtin::FlatThreadId), 5), SLOTS * SLOT_BYTES);
        let base = b.emit(Op::Window { window: self.0 }, Type::pointer(Space::Shared));
        b.offset(b.offset(base, b.zext(b.add(own, start), Type::I64), 1), offset, 1)
    }
}

/// The lanes of a subgroup make their accesses together and in order, so it is enough that the compiler keeps that
/// order. A fence would wait for memory.
fn access(ty: Type) -> Access {
    Access { volatile: true, ..Access::plain(Space::Shared, ty) }
}
