//! Finds out whether threads that have diverged may wait for each other at different instructions.
//!
//! From sm_70 on, a lane at a warp operation waits until the other members of its mask reach any operation of the same
//! kind and mask. A subgroup operation waits for nobody. The two agree if the absent members cannot reach such an
//! operation, for then they must be about to exit, or the kernel would hang on NVIDIA's hardware too.

use rustc_hash::FxHashSet;

use crate::analysis::budget::{Budget, TooComplex};
use crate::analysis::uniformity::{Split, Uniformity, Varies};
use crate::ir::{Block, Function, Op, Value, WarpKind};
use crate::util::Table;

#[derive(Default)]
pub struct DivergentWaits {
    pub across_warp_operations: bool,
    pub across_barriers: bool,
}

/// What it costs to search a block.
const STEPS_PER_BLOCK: usize = 8;

impl DivergentWaits {
    pub fn find(function: &Function, uniformity: &Uniformity) -> Result<Self, TooComplex> {
        let waits = |&value: &Value| matches!(function[value].op, Op::Warp { .. } | Op::Barrier { .. });
        let stops = function.blocks.values().map(|data| data.insts.iter().copied().filter(waits).collect()).collect();
        let mut search = Search { function, uniformity, stops, budget: Budget::new(function) };
        let mut found = Self::default();
        for split in &uniformity.splits {
            search.examine(split, &mut found)?;
        }
        Ok(found)
    }
}

struct Search<'a> {
    function: &'a Function,
    uniformity: &'a Uniformity,
    /// The barriers and warp operations of each block.
    stops: Table<Block, Vec<Value>>,
    budget: Budget,
}

/// A place where the threads of one arm may wait.
#[derive(Clone, Copy)]
struct Stop {
    arm: usize,
    inst: Value,
    /// Whether it comes before the arms join.
    apart: bool,
}

impl Search<'_> {
    fn examine(&mut self, split: &Split, found: &mut DivergentWaits) -> Result<(), TooComplex> {
        let function = self.function;
        if split.apart.iter().all(|&block| self.stops[block].is_empty()) {
            return Ok(());
        }
        // A warp operation holds up no other warp, so a barrier behind it is still the first that the block meets.
        let is_barrier = |op: &Op| matches!(op, Op::Barrier { .. });
        let mut barriers = self.first_stops(split, false, is_barrier)?;
        barriers.retain(|stop| is_barrier(&function[stop.inst].op));
        for here in &barriers {
            self.budget.spend(barriers.len())?;
            found.across_barriers |= barriers.iter().any(|there| there.arm != here.arm && there.inst != here.inst);
        }

        let is_of_whole_warp =
            |op: &Op| !matches!(*op, Op::Warp { mask, .. } if function.bits(mask) != Some(u32::MAX.into()));
        let stops = self.first_stops(split, true, is_of_whole_warp)?;
        for here in stops.iter().filter(|stop| stop.apart) {
            self.budget.spend(stops.len())?;
            for there in stops.iter().filter(|there| there.arm != here.arm) {
                if let (
                    Op::Warp { kind, mask, aligned: false, .. },
                    Op::Warp { kind: other_kind, mask: other_mask, aligned: false, .. },
                ) = (function[here.inst].op, function[there.inst].op)
                {
                    let masks_differ =
                        matches!((function.bits(mask), function.bits(other_mask)), (Some(a), Some(b)) if a != b);
                    found.across_warp_operations |= split.varies == Varies::ByLane
                        && kind == other_kind
                        && !masks_differ
                        && !self.stays_in_one_arm(mask, split);
                }
            }
        }
        Ok(())
    }

    /// The stops of each arm, up to those that are `last`. Only with `past_join` may they lie where the arms have met.
    fn first_stops(
        &mut self,
        split: &Split,
        past_join: bool,
        last: impl Fn(&Op) -> bool,
    ) -> Result<Vec<Stop>, TooComplex> {
        let (function, mut stops) = (self.function, Vec::new());
        for (arm, start) in function[split.branch].terminator.targets().enumerate() {
            let (mut work, mut seen) = (vec![start], FxHashSet::default());
            'blocks: while let Some(block) = work.pop() {
                let apart = split.apart.binary_search(&block).is_ok();
                if !self.uniformity.synchronising[block] || !(apart || past_join) || !seen.insert(block) {
                    continue;
                }
                self.budget.spend(STEPS_PER_BLOCK)?;
                for &inst in &self.stops[block] {
                    stops.push(Stop { arm, inst, apart });
                    if last(&function[inst].op) {
                        continue 'blocks;
                    }
                }
                work.extend(function[block].terminator.targets());
            }
        }
        Ok(stops)
    }

    /// Whether `mask` was made of lanes that all took the same arm of the split.
    fn stays_in_one_arm(&self, mask: Value, split: &Split) -> bool {
        let function = self.function;
        match function[mask].op {
            Op::Warp { kind: WarpKind::Ballot, items, .. }
                if Some(function[items][0]) == function[split.branch].terminator.operand =>
            {
                true
            }
            Op::ActiveMask {} | Op::Warp { kind: WarpKind::Ballot | WarpKind::Match, .. } => {
                // Made after the branch, among lanes that were together then.
                let defines_mask = |&block: &Block| block != split.branch && function[block].insts.contains(&mask);
                split.apart.iter().any(defines_mask) && !self.crosses_branch(mask, split)
            }
            _ => false,
        }
    }

    /// Whether lanes may take the branch between the making of `mask` and a use of it.
    fn crosses_branch(&self, mask: Value, split: &Split) -> bool {
        let function = self.function;
        let (mut work, mut seen) =
            (function[split.branch].terminator.targets().collect::<Vec<_>>(), FxHashSet::default());
        while let Some(block) = work.pop() {
            if split.apart.binary_search(&block).is_err()
                || !seen.insert(block)
                || function[block].insts.contains(&mask)
            {
                continue;
            }
            if self.stops[block]
                .iter()
                .any(|&inst| matches!(function[inst].op, Op::Warp { mask: used, .. } if used == mask))
            {
                return true;
            }
            work.extend(function[block].terminator.targets());
        }
        false
    }
}
