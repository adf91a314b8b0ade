//! Intel's vectoriser for CPUs gets some loops wrong: a jump out of two takes other lanes along, and so may a switch on
//! where to go on. A kernel with such a loop gets no subgroups, and one that switches is not vectorised.

use crate::analysis::loops::Loops;
use crate::convergence::Plan;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Function, Op, Program};
use crate::options::Options;
use crate::util::Table;

pub fn object_to_subgroups(program: &Program, plan: &Plan) -> Option<&'static str> {
    if program.was_irreducible || program.functions.values().any(has_tangled_loop) {
        return Some("it has tangled loops, which the target's subgroups may get wrong");
    }
    // To resume at a yield or a barrier would be to jump into its loop.
    if plan.yields {
        return Some("a loop may wait for another thread of the block");
    }
    (plan.early_exits && has_barrier_in_loop(program.kernel()))
        .then_some("threads may miss a barrier in a loop, which the target's subgroups may get wrong")
}

pub fn keep_scalar(program: &mut Program, _: &Options) {
    program.scalar |= program.was_irreducible || program.interface.strategy.emulates_warps();
}

fn has_barrier_in_loop(function: &Function) -> bool {
    let has_barrier =
        |block: Block| function[block].insts.iter().any(|&value| matches!(function[value].op, Op::Barrier { .. }));
    Loops::new(&Cfg::of(function)).holding(has_barrier).values().any(|&holds| holds)
}

/// Whether a jump leaves two loops at once, or a loop has several latches and several exits.
fn has_tangled_loop(function: &Function) -> bool {
    let cfg = Cfg::of(function);
    let loops = Loops::new(&cfg);
    let mut exits = Table::filled(cfg.blocks(), 0);
    for (from, to) in cfg.edges() {
        let mut left = loops.around(from).take_while(|&header| !loops.contains(header, to));
        left.next().into_iter().for_each(|header| exits[header] += 1);
        if left.next().is_some() {
            return true;
        }
    }
    let paths = |latch: Block| if function[latch].insts.is_empty() { cfg.predecessors(latch).len() } else { 1 };
    loops.headers().filter(|&header| exits[header] > 1).any(|header| {
        cfg.predecessors(header).filter(|&from| loops.contains(header, from)).map(paths).sum::<usize>() > 1
    })
}
