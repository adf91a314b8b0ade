//! Thread coordinates and block sizes: constants where the block's shape is known, and arithmetic on one coordinate
//! where the block is flattened.

use crate::ir::{Builder, Builtin, Function, Op, Program, Type, Value};
use crate::manifest::HiddenArgument;
use crate::options::Options;

/// Guarantees that each remaining built-in means the device's own.
pub fn resolve_block_shape(program: &mut Program, options: &Options) {
    // The workgroup of a cluster has one dimension already.
    let (shape, flattened) =
        (program.interface.required_block, program.interface.flattened && program.joined.is_none());
    let is_affected = |op: &Op| matches!(*op, Op::Builtin { which } if flattened || which == Builtin::FlatThreadId);
    let any_affected = |function: &&mut Function| function.has(is_affected);
    for function in program.functions.values_mut().filter(any_affected) {
        function.rewrite(options, |b, _, inst| match inst.op {
            Op::Builtin { which } if flattened => from_flat(b, which, shape),
            Op::Builtin { which: Builtin::FlatThreadId } => {
                let id = |axis| b.builtin_in(Builtin::ThreadId(axis), shape);
                let size = |axis| b.builtin_in(Builtin::BlockSize(axis), shape);
                Some(b.add(b.mul(b.add(b.mul(id(2), size(1)), id(1)), size(0)), id(0)))
            }
            _ => None,
        });
    }
}

fn from_flat(b: &Builder, which: Builtin, shape: Option<[u32; 3]>) -> Option<Value> {
    let flat = || b.builtin(Builtin::ThreadId(0));
    Some(match which {
        Builtin::FlatThreadId => flat(),
        Builtin::ThreadId(axis) => coordinate(b, flat(), axis, shape),
        Builtin::BlockSize(axis) => block_size(b, axis, shape),
        _ => return None,
    })
}

/// A coordinate of the thread whose place in its block is `flat`.
pub(super) fn coordinate(b: &Builder, flat: Value, axis: u8, shape: Option<[u32; 3]>) -> Value {
    let size = |axis| block_size(b, axis, shape);
    match axis {
        0 => b.urem(flat, size(0)),
        1 => b.urem(b.udiv(flat, size(0)), size(1)),
        _ => b.udiv(flat, b.mul(size(0), size(1))),
    }
}

/// A size of a block that is launched as a workgroup of another shape.
pub(super) fn block_size(b: &Builder, axis: u8, shape: Option<[u32; 3]>) -> Value {
    match shape {
        Some(shape) => b.i32(shape[usize::from(axis)]),
        None => b.zext(b.field(b.hidden(HiddenArgument::BlockShape), 16 * u32::from(axis), Type::I16), Type::I32),
    }
}
