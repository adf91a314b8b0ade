//! Prepares a kernel for cooperative launches, in which every block may wait for every other.
//!
//! Requires that faults and barriers are not lowered yet. Guarantees that a kernel which uses its grid's workspace
//! faults instead of hanging if the device does not run all its workgroups at once.

use super::calls::faults::fault;
use crate::host::FaultKind;
use crate::host::grid::{self, PACKED_BLOCKS, PACKED_SHARED_STEP};
use crate::ir::{AtomicAccess, AtomicOp, Builder, Builtin, Op, Program, Space, Type, Value};
use crate::manifest::HiddenArgument::{DynamicSharedBytes, GridWorkspace};
use crate::options::Options;

const WARP: u32 = 32;

pub fn prepare_grid(program: &mut Program, options: &Options) {
    let is_workspace = |op: &Op| *op == Op::Hidden { argument: GridWorkspace };
    // The blocks of a cluster cannot wait for one another without yielding, so they get no roll call.
    if program.interface.cluster.blocks() > 1 || !program.functions.values().any(|function| function.has(is_workspace))
    {
        return;
    }
    let one_warp = program.interface.required_block.filter(|block| block.iter().product::<u32>() <= WARP);
    if let Some(block) = one_warp.filter(|_| options.pack_blocks) {
        pack_blocks(program, block, options);
    }
    program.kernel_mut().prepend(options, |b| {
        b.when(b.and(b.ne(b.hidden(GridWorkspace), 0), b.eq(b.builtin(Builtin::FlatThreadId), 0)), || call_roll(b));
    });
}

/// The number of blocks in the grid.
pub fn grid_blocks(b: &Builder) -> Value {
    let [x, y, z] = [0, 1, 2].map(|axis| b.builtin(Builtin::GridSize(axis)));
    b.mul(b.mul(x, y), z)
}

fn field(b: &Builder, offset: u32) -> Value {
    b.add(b.hidden(GridWorkspace), offset)
}

/// Waits for a bounded time until all workgroups have started. One that has started goes on to its end.
fn call_roll(b: &Builder) {
    let (access, started) = (AtomicAccess::self_sufficient(Space::Global), field(b, grid::STARTED));
    let is_incomplete = || b.ne(b.atomic_load(access, started, Type::I32), grid_blocks(b));
    b.atomic(AtomicOp::Add, access, started, b.i32(1));
    b.repeat([b.load(Space::Global, field(b, grid::PATIENCE), Type::I64)], |[patience]| {
        ([b.sub(patience, 1)], b.and(is_incomplete(), b.ne(patience, 0)))
    });
    b.when(is_incomplete(), || fault(b, FaultKind::AbsentBlocks));
}

/// Makes each warp of a workgroup a block, with its own barrier and its own copy of each shared variable.
fn pack_blocks(program: &mut Program, block: [u32; 3], options: &Options) {
    let slot = |b: &Builder| b.lshr(b.builtin(Builtin::FlatThreadId), WARP.ilog2());
    let index = |b: &Builder| b.add(b.mul(b.builtin(Builtin::BlockId(0)), PACKED_BLOCKS), slot(b));
    let grid = |b: &Builder| [0, 4, 8].map(|axis| b.load(Space::Global, field(b, grid::SHAPE + axis), Type::I32));
    for variable in program.shared.values_mut() {
        let copies = |size: u64| {
            size.div_ceil(variable.align.max(1).into()).saturating_mul((variable.align.max(1) * PACKED_BLOCKS).into())
        };
        variable.size = variable.size.map(copies);
    }
    for function in program.functions.values_mut() {
        function.rewrite(options, |b, _, inst| {
            Some(match inst.op {
                Op::Builtin { which: Builtin::FlatThreadId } => b.lane(),
                Op::Builtin { which: Builtin::ThreadId(axis) } => {
                    coordinate(b, b.lane(), block.map(|size| b.i32(size)), axis)
                }
                Op::Builtin { which: Builtin::BlockSize(axis) } => b.i32(block[usize::from(axis)]),
                Op::Builtin { which: Builtin::BlockId(axis) } => coordinate(b, index(b), grid(b), axis),
                Op::Builtin { which: Builtin::GridSize(axis) } => grid(b)[usize::from(axis)],
                Op::Barrier { kind, predicate, .. } => {
                    b.emit(Op::Barrier { kind, aligned: false, id: slot(b), count: b.i32(WARP), predicate }, inst.ty)
                }
                Op::SharedAddress { variable } => {
                    let stride = match program.shared[variable].size {
                        Some(size) => b.i32((size / u64::from(PACKED_BLOCKS)) as u32),
                        None => b.and(
                            b.add(b.hidden(DynamicSharedBytes), PACKED_SHARED_STEP - 1),
                            !(PACKED_SHARED_STEP - 1),
                        ),
                    };
                    b.add(b.emit(inst.op, inst.ty), b.zext(b.mul(slot(b), stride), Type::I64))
                }
                _ => return None,
            })
        });
    }
    program.kernel_mut().prepend(options, |b| {
        let [x, y, z] = grid(b);
        let is_spare = b.or(b.uge(b.lane(), block.iter().product::<u32>()), b.uge(index(b), b.mul(b.mul(x, y), z)));
        b.when(is_spare, || b.exit());
    });
    program.interface.max_threads = PACKED_BLOCKS * WARP;
    program.interface.required_block = Some([PACKED_BLOCKS * WARP, 1, 1]);
}

/// A coordinate of the element with that linear `index` in a box.
fn coordinate(b: &Builder, index: Value, sizes: [Value; 3], axis: u8) -> Value {
    let axis = usize::from(axis);
    b.urem(sizes[..axis].iter().fold(index, |rest, &size| b.udiv(rest, size)), sizes[axis])
}
