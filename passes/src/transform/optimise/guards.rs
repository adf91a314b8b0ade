//! Moves a test such as `if (i < n)` behind the computation that follows it, if that has no effect and branches only
//! on what all threads share. Where some lanes may be off, a vectoriser runs every arm even of such a branch.

use std::collections::BTreeMap;

use crate::analysis::lane_strides::{LaneStrides, guess_lane_strides};
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Edge, Flow, Function, Op, Terminator};
use crate::util::Table;

pub fn sink_guards(kernel: &mut Function) {
    let cfg = Cfg::of(kernel);
    let finder = Finder { kernel, cfg: &cfg, ranks: cfg.ranks(), strides: guess_lane_strides(kernel, &cfg) };
    let guards = Vec::from_iter(cfg.order().iter().filter_map(|&block| finder.guard(block)));
    // The last first, since a join may hold the next guard.
    for Guard { block, edge, join } in guards.into_iter().rev() {
        let rest = kernel.add_block(&[]);
        kernel[rest].insts = std::mem::take(&mut kernel[join].insts);
        let mut test = std::mem::take(&mut kernel[block].terminator);
        kernel[block].terminator = Terminator::jump(std::mem::replace(&mut test.edges[edge], Edge::from(rest)));
        kernel[rest].terminator = std::mem::replace(&mut kernel[join].terminator, test);
    }
}

/// A divergent branch, one of whose edges leads into the computation.
struct Guard {
    block: Block,
    edge: usize,
    /// Where the computation's branches meet.
    join: Block,
}

struct Finder<'a> {
    kernel: &'a Function,
    cfg: &'a Cfg,
    ranks: Table<Block, u32>,
    strides: LaneStrides,
}

impl Finder<'_> {
    fn guard(&self, block: Block) -> Option<Guard> {
        let test = &self.kernel[block].terminator;
        (test.flow == Flow::Branch && self.strides[test.operand?] != Some(0)).then_some(())?;
        test.targets().enumerate().find_map(|(edge, start)| Some(Guard { block, edge, join: self.join(start)? }))
    }

    /// Follows the blocks from `start` in order, until all paths have met. No other path may enter them.
    fn join(&self, start: Block) -> Option<Block> {
        (self.cfg.predecessors(start).len() == 1 && self.cfg.successors(start).len() > 1).then_some(())?;
        let mut ahead = BTreeMap::from([(self.ranks[start], 1)]);
        loop {
            let (rank, entries) = ahead.pop_first()?;
            let block = self.cfg.order()[rank as usize];
            (entries == self.cfg.predecessors(block).len()).then_some(())?;
            if ahead.is_empty() && block != start {
                return Some(block);
            }
            self.is_harmless(block).then_some(())?;
            for &next in self.cfg.successors(block) {
                (self.ranks[next] > rank).then_some(())?;
                *ahead.entry(self.ranks[next]).or_default() += 1;
            }
        }
    }

    /// Whether any thread may run it, and all go on to the same block.
    fn is_harmless(&self, block: Block) -> bool {
        let data = &self.kernel[block];
        let shares_address = |op: Op| op.memory().is_none_or(|(address, _)| self.strides[address] == Some(0));
        !data.terminator.edges.is_empty()
            && data.terminator.operand.is_none_or(|operand| self.strides[operand] == Some(0))
            && data.insts.iter().all(|&value| self.kernel.may_speculate(value) && shares_address(self.kernel[value].op))
    }
}
