//! Joins the blocks of a cluster into one workgroup. It has one dimension, in which each block starts a new warp.
//!
//! From here until [`Program::describe_blocks`], built-ins and the interface's limits are about that workgroup.

use crate::convergence::shape::{block_size, coordinate};
use crate::ir::{Builder, Builtin, Op, Program, Value};
use crate::options::Options;

pub fn join_blocks(program: &mut Program, options: &Options) {
    let (interface, shape) = (&program.interface, program.interface.required_block);
    let (Some(cluster), 2..) = (interface.cluster.shape, interface.cluster.blocks()) else { return };
    program.join_blocks();
    for function in program.functions.values_mut() {
        function.rewrite(options, |b, _, inst| {
            let Op::Builtin { which } = inst.op else { return None };
            Some(match which {
                Builtin::FlatThreadId => Place::new(b, shape).thread,
                Builtin::ThreadId(0) if matches!(shape, Some([_, 1, 1])) => Place::new(b, shape).thread,
                Builtin::ThreadId(axis) => coordinate(b, Place::new(b, shape).thread, axis, shape),
                Builtin::BlockSize(axis) => block_size(b, axis, shape),
                Builtin::BlockId(axis) => {
                    let (size, below) = (cluster[usize::from(axis)], cluster[..usize::from(axis)].iter());
                    let within = || b.urem(b.udiv(Place::new(b, shape).rank, below.product::<u32>()), size);
                    b.add(b.mul(b.builtin(which), size), if size == 1 { b.i32(0) } else { within() })
                }
                Builtin::GridSize(axis) => b.mul(b.builtin(which), cluster[usize::from(axis)]),
            })
        });
    }
    if shape.is_none_or(|[x, y, z]| x * y * z % 32 != 0) {
        program.kernel_mut().prepend(options, |b| {
            let place = Place::new(b, shape);
            b.when(b.uge(place.thread, place.threads), || b.exit());
        });
    }
}

/// Where a work-item is.
struct Place {
    rank: Value,
    /// Within its block. The work-items that fill the block's last warp are past `threads`.
    thread: Value,
    threads: Value,
}

impl Place {
    /// It is computed from whole warps, so that the uniformity analysis sees what a warp has in common.
    fn new(b: &Builder, shape: Option<[u32; 3]>) -> Self {
        let threads = (0..3).fold(b.i32(1), |threads, axis| b.mul(threads, block_size(b, axis, shape)));
        let (item, warps) = (b.builtin(Builtin::FlatThreadId), b.lshr(b.add(threads, 31), 5));
        let rank = b.udiv(b.lshr(item, 5), warps);
        Self { rank, thread: b.add(item, b.shl(b.neg(b.mul(rank, warps)), 5)), threads }
    }
}
