//! Keeps the accesses of an unrolled loop side by side for a vectoriser.
//!
//! NVIDIA's compiler splits a loop such as `for (i = threadIdx.x; i < n; i += blockDim.x)` in two: one does four
//! iterations at a time, and the other the odd ones. Threads may leave the first at places that have nothing to do
//! with each other, so all accesses of the second become gathers. Here the threads that skip the first loop get their
//! own copy of the second.

use rustc_hash::FxHashMap;

use crate::analysis::dependence::computed_from;
use crate::analysis::loops::Loops;
use crate::ir::cfg::{Cfg, Incoming};
use crate::ir::{Block, Builtin, Effects, Flow, Function, Value};
use crate::util::Table;

/// Loops with more blocks, or more blocks between them and the join, are not of this kind.
const MAX_BLOCKS: usize = 32;

pub fn copy_unrolled_loops(kernel: &mut Function) {
    let cfg = Cfg::of(kernel);
    let loops = Loops::new(&cfg);
    if loops.headers().nth(1).is_none() {
        return;
    }
    let by_thread = computed_from(kernel, &cfg, Builtin::ThreadId(0));
    let finder = Finder { kernel, incoming: cfg.incoming(), loops, by_thread, uses: kernel.uses() };
    let shortcuts: Vec<_> = finder.loops.headers().filter_map(|header| finder.shortcut(header)).collect();
    if !shortcuts.is_empty() {
        let original = kernel.clone();
        shortcuts.into_iter().for_each(|shortcut| shortcut.copy(kernel, &original));
    }
}

/// An edge past the first loop.
struct Shortcut {
    from: Block,
    edge: usize,
    /// The block that it leads to, those from there to the second loop, that loop, and its exits.
    blocks: Vec<Block>,
}

impl Shortcut {
    fn copy(self, kernel: &mut Function, original: &Function) {
        let blocks: FxHashMap<_, _> = self.blocks.iter().map(|&block| (block, kernel.add_block(&[]))).collect();
        let mut copies = FxHashMap::default();
        for block in self.blocks {
            let mut data = original[block].clone();
            for value in data.params.iter_mut().chain(&mut data.insts) {
                let copy = kernel.import(original, *value);
                kernel.map_operands(copy, |operand| copies.get(&operand).copied().unwrap_or(operand));
                copies.insert(std::mem::replace(value, copy), copy);
            }
            data.terminator.for_each_value(|value| *value = copies.get(value).copied().unwrap_or(*value));
            for edge in &mut data.terminator.edges {
                edge.target = blocks.get(&edge.target).copied().unwrap_or(edge.target);
            }
            kernel[blocks[&block]] = data;
        }
        let edge = &mut kernel[self.from].terminator.edges[self.edge];
        edge.target = blocks[&edge.target];
    }
}

struct Finder<'a> {
    kernel: &'a Function,
    incoming: &'a Incoming,
    loops: Loops,
    by_thread: Table<Value, bool>,
    uses: Table<Value, u32>,
}

impl Finder<'_> {
    fn shortcut(&self, header: Block) -> Option<Shortcut> {
        let (loops, body) = (&self.loops, self.loops.blocks(header));
        let innermost = |block| loops.around(block).next();
        if body.len() > MAX_BLOCKS || body.iter().any(|&block| innermost(block) != Some(header)) {
            return None;
        }
        let outer = loops.around(header).nth(1);
        let mut entries: Vec<_> = self.incoming[header].iter().filter(|edge| !loops.contains(header, edge.0)).collect();
        let mut blocks = Vec::new();
        // Only a block's earliest successor counts, so that no block is on the way to two loops.
        while let [&(from, _)] = entries[..] {
            let next = blocks.last().copied().unwrap_or(header);
            let is_earliest = self.kernel[from].terminator.targets().min_by_key(|&to| loops.position(to)) == Some(next);
            if !is_earliest || innermost(from) != outer || Some(from) == outer || blocks.len() == MAX_BLOCKS {
                return None;
            }
            blocks.push(from);
            entries = self.incoming[from].iter().collect();
        }
        let (&[first, second], false) = (&entries[..], blocks.is_empty()) else { return None };
        let (&(from, edge), after_loop) =
            if self.follows_loop(first.0, outer) { (second, first) } else { (first, second) };
        let skip = &self.kernel[from].terminator;
        let carries_thread = skip.edges[edge as usize].arguments.iter().any(|&argument| self.by_thread[argument]);
        blocks.reverse();
        blocks.extend(body);
        let exits = body.iter().flat_map(|&block| self.kernel[block].terminator.targets());
        blocks.extend(exits.filter(|&exit| innermost(exit) == outer && self.only_jumps_on(exit)));
        let fits = innermost(from) == outer && self.follows_loop(after_loop.0, outer) && self.by_thread[skip.operand?];
        (fits && carries_thread && self.can_copy(&blocks)).then_some(Shortcut { from, edge: edge as usize, blocks })
    }

    fn only_jumps_on(&self, block: Block) -> bool {
        self.incoming[block].len() == 1 && self.kernel[block].terminator.flow == Flow::Jump
    }

    /// Whether `block` is in a loop within `outer`, or is the exit of one.
    fn follows_loop(&self, block: Block, outer: Option<Block>) -> bool {
        let is_within = |block| self.loops.around(block).next() != outer;
        is_within(block) || matches!(self.incoming[block], [(from, _)] if is_within(from))
    }

    /// Whether the blocks involve no other thread, and hand their values on only as the arguments of edges.
    fn can_copy(&self, blocks: &[Block]) -> bool {
        let data = || blocks.iter().map(|&block| &self.kernel[block]);
        let mut inner_uses: FxHashMap<Value, u32> = FxHashMap::default();
        let mut count = |value| *inner_uses.entry(value).or_default() += 1;
        data().flat_map(|data| &data.insts).for_each(|&value| self.kernel.operands(value, &mut count));
        data().flat_map(|data| data.terminator.values()).for_each(count);
        data().flat_map(|data| data.params.iter().chain(&data.insts)).all(|value| {
            inner_uses.get(value).copied().unwrap_or(0) == self.uses[*value]
                && !self.kernel[*value].op.effects().contains(Effects::CONVERGENT)
        })
    }
}
