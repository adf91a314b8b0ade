//! Workgroup memory of the translation's own, apart from the kernel's shared memory.

use crate::ir::{AtomicAccess, AtomicOp, Builder, Op, Operand, Program, Scope, Space, Type, Value, Window, WindowId};

const SHARED_BY_WRITERS: AtomicAccess =
    AtomicAccess { scope: Scope::Block, self_sufficient: true, ..AtomicAccess::relaxed(Space::Shared) };

/// An array of i32.
#[derive(Clone, Copy)]
pub struct Scratch(WindowId);

impl Scratch {
    pub fn new(program: &mut Program, words: u32) -> Self {
        program.interface.scratch_bytes += 4 * words;
        Self(program.windows.push(Window { space: Space::Shared, size: 4 * words, align: 4 }))
    }

    fn address(self, b: &Builder, index: impl Operand) -> Value {
        let base = b.emit(Op::Window { window: self.0 }, Type::pointer(Space::Shared));
        b.offset(base, b.zext(b.i32(index), Type::I64), 4)
    }

    pub fn get(self, b: &Builder, index: impl Operand) -> Value {
        b.load(Space::Shared, self.address(b, index), Type::I32)
    }

    /// That of the word `distance` past `start`. Accesses at constant distances then share one address.
    fn address_past(self, b: &Builder, start: Value, distance: Value) -> Value {
        b.offset(self.address(b, start), b.zext(distance, Type::I64), 4)
    }

    pub fn get_past(self, b: &Builder, start: Value, distance: Value) -> Value {
        b.load(Space::Shared, self.address_past(b, start, distance), Type::I32)
    }

    pub fn set_past(self, b: &Builder, start: Value, distance: Value, value: Value) {
        b.store(Space::Shared, self.address_past(b, start, distance), value);
    }

    pub fn set(self, b: &Builder, index: impl Operand, value: impl Operand) {
        b.store(Space::Shared, self.address(b, index), b.i32(value));
    }

    /// Changes a word that other threads may be changing too.
    pub fn update(self, b: &Builder, index: impl Operand, op: AtomicOp, value: impl Operand) {
        b.atomic(op, SHARED_BY_WRITERS, self.address(b, index), b.i32(value));
    }
}
