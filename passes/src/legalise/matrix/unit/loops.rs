//! The loops in which every iteration reaches the matrix unit. A whole warp enters, repeats and leaves such a loop as
//! one, so it can convert a fragment on any of those edges.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Function, Op};

/// Keeps the time linear where loops are nested deeply.
const MAX_DEPTH: usize = 4;

/// The block on each of a loop's edges. It does nothing but jump on.
#[derive(Clone, Copy)]
pub struct Edges {
    pub entry: Block,
    pub back: Block,
    /// `None` if there are several.
    exit: Option<Block>,
}

pub struct WarpLoops {
    pub all: Loops,
    /// By the header.
    pub edges: FxHashMap<Block, Edges>,
}

impl WarpLoops {
    /// Finds them, and splits their edges.
    pub fn prepare(function: &mut Function) -> Self {
        let cfg = Cfg::of(function);
        let (loops, dominators) = (Loops::new(&cfg), cfg.dominators());
        let multiplies =
            |block: &Block| function[*block].insts.iter().any(|&it| matches!(function[it].op, Op::UnitMma { .. }));
        let users = FxHashSet::from_iter(cfg.order().iter().copied().filter(multiplies));
        let candidates = FxHashSet::from_iter(users.iter().flat_map(|&block| loops.around(block).take(MAX_DEPTH)));

        let mut edges = FxHashMap::default();
        for header in loops.headers().filter(|header| candidates.contains(header)) {
            let [entry, back] = cfg.incoming()[header][..] else { continue };
            let outgoing = |&from: &Block| cfg.successors(from).iter().zip(0..).map(move |(&to, nth)| (from, nth, to));
            let exits = loops.blocks(header).iter().flat_map(outgoing).filter(|edge| !loops.contains(header, edge.2));
            let exits = Vec::from_iter(exits.map(|(from, nth, _)| (from, nth)));
            let latest = exits.iter().chain([&back]).try_fold(back.0, |mut block, &(end, _)| {
                while !dominators.dominates(block, end) {
                    block = dominators.parent(block)?;
                }
                Some(block)
            });
            let always_run = std::iter::successors(latest, |&block| dominators.parent(block));
            if always_run.take_while(|&block| loops.contains(header, block)).any(|block| users.contains(&block)) {
                edges.insert(header, (entry, back, if let [only] = exits[..] { Some(only) } else { None }));
            }
        }
        let mut split = |(from, nth): (Block, u32)| function.split_edge(from, nth as usize);
        let edges = FxHashMap::from_iter(loops.headers().filter_map(|header| {
            let &(entry, back, exit) = edges.get(&header)?;
            Some((header, Edges { entry: split(entry), back: split(back), exit: exit.map(&mut split) }))
        }));
        Self { all: Loops::new(&Cfg::of(function)), edges }
    }

    /// Moves behind its loop the conversion of each result that the loop itself needs only in the unit's layout.
    pub fn sink_results(&self, function: &mut Function) {
        for header in self.all.headers().rev() {
            let Some(exit) = self.edges.get(&header).and_then(|edges| edges.exit) else { continue };
            let blocks = self.all.blocks(header);
            let mut needed = FxHashSet::from_iter(blocks.iter().flat_map(|&block| function[block].terminator.values()));
            let mut sunk = Vec::new();
            for &block in blocks.iter().rev() {
                let mut kept = Vec::new();
                for value in std::mem::take(&mut function[block].insts).into_iter().rev() {
                    let may_move =
                        matches!(function[value].op, Op::FromUnit { .. } | Op::Extract { .. } | Op::Convert { .. });
                    if may_move && !needed.contains(&value) {
                        sunk.push(value);
                    } else {
                        function.operands(value, |operand| _ = needed.insert(operand));
                        kept.push(value);
                    }
                }
                function[block].insts.extend(kept.into_iter().rev());
            }
            function[exit].insts.splice(..0, sunk.into_iter().rev());
        }
    }
}
