//! Chooses the cheapest strategy that is right for a kernel.

use super::awaited::{Awaited, nearest_awaited};
use super::divergent_waits::DivergentWaits;
use super::polling::Poll;
use crate::analysis::budget::Budget;
use crate::analysis::loops::Loops;
use crate::analysis::uniformity::{Uniformity, Varies};
use crate::ir::cfg::Cfg;
use crate::ir::{BarrierKind, Block, Effects, Function, Op, Program};
use crate::manifest::Strategy;
use crate::target::{Capabilities, Target};
use crate::util::Table;

pub struct Plan {
    pub strategy: Strategy,
    pub reason: &'static str,
    /// Whether threads may miss a barrier that others reach. It can go with subgroups.
    pub early_exits: bool,
    /// Whether the block may go through the barriers and warp operations in the order of the code, as one.
    pub in_order: bool,
    /// Whether polling loops must let the block's other threads run. That too can go with subgroups.
    pub yields: bool,
}

impl Plan {
    pub fn resumable(reason: &'static str, polls: &[Poll]) -> Self {
        Self { strategy: Strategy::Resumable, reason, early_exits: false, in_order: false, yields: !polls.is_empty() }
    }
}

/// Why threads may miss a barrier that others reach.
#[derive(Clone, Copy, PartialEq)]
enum Miss {
    Exit,
    OtherBarrier,
}

const WAITING_LOOP: &str = "a loop may wait for another thread of the block";
const OTHER_BARRIER: &str = "threads may wait at different barriers";

/// Gives the reason, if a driver would get a kernel wrong under a plan with subgroups.
pub type Objection<'a> = &'a dyn Fn(&Program, &Plan) -> Option<&'static str>;

/// `polls` are the loops that may wait for another thread of the block.
pub fn choose(program: &Program, polls: &[Poll], target: Target, objection: Objection) -> Plan {
    let (function, shape) = (program.kernel(), program.interface.required_block);
    let cfg = Cfg::of(function);
    let mut kernel = Kernel { function, cfg: &cfg, loops: Loops::new(&cfg), shape, target, uses_warps: false };
    kernel.uses_warps = kernel.any(|_, op| is_warp_operation(op));
    let yields = kernel.may_starve_block(polls);
    let miss = match kernel.without_scheduler(if yields { polls } else { &[] }) {
        Ok(miss) => miss,
        Err(reason) => return Plan::resumable(reason, polls),
    };
    let in_order = polls.is_empty() && miss != Some(Miss::OtherBarrier);
    let plan = |strategy, reason| Plan { strategy, reason, early_exits: miss.is_some(), in_order, yields };
    if !kernel.uses_warps {
        return match miss {
            Some(Miss::Exit) => plan(Strategy::EarlyExits, "some threads may exit while others go on to a barrier"),
            Some(Miss::OtherBarrier) => plan(Strategy::EarlyExits, OTHER_BARRIER),
            None => plan(Strategy::Direct, "it has no warp operation, and all threads reach each barrier"),
        };
    }
    let subgroups = plan(Strategy::Subgroups, "the lanes of each warp operation meet at one instruction");
    let obstacle = match target.has(Capabilities::SUBGROUPS_32) {
        true => objection(program, &subgroups),
        false => Some("it has warp operations, and the target has no sound subgroups of 32"),
    };
    match obstacle {
        None => subgroups,
        Some(reason) if in_order => plan(Strategy::Exchange, reason),
        Some(_) => Plan::resumable(if polls.is_empty() { OTHER_BARRIER } else { WAITING_LOOP }, polls),
    }
}

fn is_warp_operation(op: Op) -> bool {
    op.effects().contains(Effects::CONVERGENT) && !matches!(op, Op::Barrier { .. })
}

struct Kernel<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    loops: Loops,
    shape: Option<[u32; 3]>,
    target: Target,
    uses_warps: bool,
}

impl Kernel<'_> {
    fn ops(&self, block: Block) -> impl Iterator<Item = Op> {
        self.function[block].insts.iter().map(|&value| self.function[value].op)
    }

    fn any(&self, test: impl Fn(Block, Op) -> bool) -> bool {
        self.cfg.order().iter().any(|&block| self.ops(block).any(|op| test(block, op)))
    }

    /// Whether a loop that spins may keep the thread that it waits for from running.
    fn may_starve_block(&self, polls: &[Poll]) -> bool {
        let mut budget = Budget::new(self.function);
        let starved = match self.target {
            target if target.has(Capabilities::INDEPENDENT_SUBGROUPS) => Awaited::OwnWarp,
            target if target.has(Capabilities::SUBGROUPS_32) && !target.is_vectorised() => Awaited::OwnBlock,
            // A CPU runs one thread of a block at a time, and the others may hold what another block waits for.
            _ => return !polls.is_empty(),
        };
        polls.iter().any(|poll| {
            budget.spend(self.function.insts.len() * (1 + poll.reads.len())).is_err()
                || nearest_awaited(self.function, self.cfg, poll, self.shape) <= starved
        })
    }

    /// Whether a warp operation might miss lanes that have yielded in one of these loops. It cannot if the whole warp
    /// yields at once, or a barrier brings its lanes together first.
    fn may_miss_yielding_lanes(&self, polls: &[Poll]) -> bool {
        let mut work: Vec<_> = polls.iter().filter(|poll| !poll.whole_warp).map(|poll| poll.header).collect();
        let mut seen = Table::filled(self.cfg.blocks(), false);
        while let Some(block) = work.pop() {
            match self.ops(block).find(|op| op.effects().contains(Effects::CONVERGENT)) {
                Some(op) if is_warp_operation(op) => return true,
                None if !std::mem::replace(&mut seen[block], true) => work.extend(self.cfg.successors(block)),
                _ => {}
            }
        }
        false
    }

    /// Why the kernel needs the scheduler; else why threads may miss a barrier, if they may.
    fn without_scheduler(&self, yielding: &[Poll]) -> Result<Option<Miss>, &'static str> {
        let uses_warps = self.uses_warps;
        if self.any(|_, op| self.is_partial_barrier(op)) {
            return Err("a barrier may involve only part of the block");
        }
        if !yielding.is_empty() && (!uses_warps || self.may_miss_yielding_lanes(yielding)) {
            return Err(WAITING_LOOP);
        }

        let tangled = |_| "its control flow is too tangled to analyse";
        let uniformity = Uniformity::new(self.function, self.cfg, &self.loops, self.shape).map_err(tangled)?;
        let unaligned_barrier = |varies| {
            self.any(|block, op| matches!(op, Op::Barrier { aligned: false, .. }) && uniformity.apart[block] >= varies)
        };
        if uses_warps && unaligned_barrier(Varies::ByLane) {
            return Err("the lanes of a warp may wait at different barriers");
        }
        let waits = DivergentWaits::find(self.function, &uniformity).map_err(tangled)?;
        if waits.across_warp_operations {
            return Err("the lanes of a warp operation may meet at different instructions");
        }
        Ok(if waits.across_barriers || unaligned_barrier(Varies::ByWarp) {
            Some(Miss::OtherBarrier)
        } else {
            self.exits_before_barrier(&uniformity).then_some(Miss::Exit)
        })
    }

    fn is_partial_barrier(&self, op: Op) -> bool {
        let Op::Barrier { kind, count, .. } = op else { return false };
        let whole_block = self.shape.map(|[x, y, z]| u64::from((x * y * z).next_multiple_of(32)));
        kind == BarrierKind::Arrive
            || self.function.bits(count).is_none_or(|count| count != 0 && Some(count) != whole_block)
    }

    fn exits_before_barrier(&self, uniformity: &Uniformity) -> bool {
        let mut before_barrier = Table::filled(self.cfg.blocks(), false);
        for &block in self.cfg.order() {
            if self.ops(block).any(|op| matches!(op, Op::Barrier { .. })) {
                self.cfg.mark_ancestors(block, &mut before_barrier, |_| true);
            }
        }
        self.cfg.order().iter().filter(|&&block| before_barrier[block]).any(|&block| {
            let successors = self.cfg.successors(block);
            let staying = successors.iter().filter(|&&next| before_barrier[next]).count();
            let apart = uniformity.apart[block] != Varies::Never;
            match staying {
                0 => apart,
                _ => staying < successors.len() && (apart || uniformity.branches[block] != Varies::Never),
            }
        })
    }
}
