//! Turns the barriers of a cluster, its blocks and their warpgroups into barriers of the whole workgroup, where that
//! holds up no thread that another is waiting for. Otherwise they keep their counts, and are left to the scheduler.
//!
//! Requires a reducible kernel, and that no other function synchronises.

use super::warpgroups;
use crate::analysis::loops::Loops;
use crate::analysis::uniformity::{Uniformity, Varies};
use crate::convergence::add_latches;
use crate::convergence::polling::polling_loops;
use crate::ir::cfg::Cfg;
use crate::ir::{BarrierKind, Block, CLUSTER_COUNT, Function, Op, Program, Type};
use crate::options::Options;

pub fn widen_barriers(program: &mut Program, options: &Options) {
    warpgroups::widen(program);
    let (kernel, joined, shape) = (program.kernel(), program.joined, program.interface.required_block);
    let whole_cluster = |function: &Function, count| function.bits(count) == Some(CLUSTER_COUNT.into());
    if joined.is_none() && !kernel.has(|op| matches!(*op, Op::Barrier { count, .. } if whole_cluster(kernel, count))) {
        return;
    }
    let block = joined.map_or(shape, |joined| joined.required_block);
    let whole_block = block.map(|[x, y, z]| u64::from((x * y * z).next_multiple_of(32)));
    let is_partial = |op: &Op| match *op {
        Op::Barrier { count, .. } if whole_cluster(kernel, count) => false,
        Op::Barrier { kind: BarrierKind::Arrive, .. } => true,
        Op::Barrier { kind: BarrierKind::Count, .. } if joined.is_some() => true,
        Op::Barrier { count, .. } => kernel.bits(count).is_none_or(|count| count != 0 && Some(count) != whole_block),
        _ => false,
    };
    let is_own = |op: &Op| matches!(*op, Op::Barrier { count, .. } if !whole_cluster(kernel, count));
    let widens = !kernel.has(is_partial)
        && !may_wait_after_arriving(kernel)
        && (joined.is_none() || keep_step(kernel, shape, is_own));
    if let Some(joined) = &mut program.joined {
        joined.own_barriers = !widens;
    }
    let blocks = program.interface.cluster.blocks();
    program.kernel_mut().rewrite(options, |b, value, inst| {
        let Op::Barrier { kind, aligned, id, count, predicate } = inst.op else { return None };
        let count = match kind {
            BarrierKind::Arrive if widens => return Some(value),
            _ if widens => b.i32(0),
            _ if blocks > 1 => b.select(b.eq(count, 0), b.udiv(b.block_threads(), blocks), count),
            _ => return None,
        };
        let ty = if kind == BarrierKind::Count { Type::I32 } else { Type::VOID };
        Some(b.emit(Op::Barrier { kind, aligned, id, count, predicate }, ty))
    });
}

/// Whether a thread may wait for another between its arrival at the cluster's barrier and its wait there.
fn may_wait_after_arriving(kernel: &Function) -> bool {
    let mut waits = false;
    kernel.clone().propagate_flag(false, |op, arrived| match *op {
        Op::Barrier { kind, count, .. } if kernel.bits(count) == Some(CLUSTER_COUNT.into()) => {
            *arrived = kind == BarrierKind::Arrive;
        }
        _ => waits |= *arrived && op.synchronises(),
    });
    waits
}

/// Whether the workgroup reaches each barrier that `is_own` to a part of it together, and no thread can be waiting for
/// another elsewhere.
pub fn keep_step(kernel: &Function, workgroup: Option<[u32; 3]>, is_own: impl Fn(&Op) -> bool) -> bool {
    if !kernel.has(&is_own) {
        return true;
    }
    let mut kernel = kernel.clone();
    add_latches(&mut kernel);
    let cfg = Cfg::of(&kernel);
    let has_own = |block: Block| kernel[block].insts.iter().any(|&value| is_own(&kernel[value].op));
    polling_loops(&kernel).is_empty()
        && Uniformity::new(&kernel, &cfg, &Loops::new(&cfg), workgroup)
            .is_ok_and(|uniformity| cfg.order().iter().all(|&at| uniformity.apart[at] == Varies::Never || !has_own(at)))
}
