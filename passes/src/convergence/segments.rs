//! Cuts a kernel into segments that wait for no other thread, and finds those that only part of the block may run.
//!
//! The block is to visit the segments in order, like a warp that is as wide as the block. Where all its threads choose
//! the same next segment, it jumps there. Where they may differ, it passes through every segment until the last has
//! been reached, and those on the way need a guard.
//!
//! Requires what [`Uniformity`] does.

use crate::analysis::budget::{Budget, TooComplex};
use crate::analysis::loops::Loops;
use crate::analysis::uniformity::{Uniformity, Varies};
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Effects, Function, Op, Terminator, Value};
use crate::options::Options;
use crate::util::Table;

/// A block, and those that can be reached only through it without a stop.
#[derive(Default)]
pub struct Segment {
    /// The head comes first.
    pub blocks: Vec<Block>,
    /// The operation at the start of the head that the whole block must run.
    pub stop: Option<Value>,
    /// The segments that it leads to, in order. Only a loop's latch leads back, and it leads nowhere else.
    pub targets: Vec<usize>,
    /// Whether threads that run it together may choose different targets.
    pub diverges: bool,
    /// Whether some threads may be waiting for a later segment when the block gets here.
    pub guarded: bool,
    /// Whether it leads to no stop, but to a write.
    is_writing_tail: bool,
}

pub struct Segments {
    /// The first starts at the entry, and the last is the only exit.
    pub list: Vec<Segment>,
    pub owners: Table<Block, usize>,
    /// Whether a thread that has left for good would write only after a barrier that its exit is to release.
    pub delays_writes: bool,
}

/// What the whole block must run.
#[derive(Clone, Copy)]
pub struct Stops {
    pub is_stop: fn(&Op) -> bool,
    /// Whether the block may branch round stops as one. If not, it passes through both ways.
    pub allows_forks: bool,
}

/// How far ahead threads may be waiting: for any segment, and for a tail that writes.
#[derive(Clone, Copy, Default, PartialEq)]
struct Waiting {
    any: usize,
    tail: usize,
}

impl Waiting {
    fn and(self, other: Self) -> Self {
        Self { any: self.any.max(other.any), tail: self.tail.max(other.tail) }
    }
}

impl Segments {
    /// Adds blocks, and leaves the kernel's meaning as it is.
    pub fn cut(
        kernel: &mut Function,
        shape: Option<[u32; 3]>,
        options: &Options,
        Stops { is_stop, allows_forks }: Stops,
    ) -> Result<Self, TooComplex> {
        let end = kernel.add_block(&[]);
        for &block in Cfg::of(kernel).order() {
            if kernel[block].terminator.edges.is_empty() {
                kernel[block].terminator = Terminator::jump(end);
            }
        }
        kernel.rewrite(options, |b, _, inst| {
            if is_stop(&inst.op) {
                let head = b.add_block();
                b.terminate(Terminator::jump(head));
                b.switch_to(head);
            }
            None
        });

        let cfg = Cfg::of(kernel);
        let loops = Loops::new(&cfg);
        let uniformity = Uniformity::new(kernel, &cfg, &loops, shape)?;
        let stop = |block: Block| kernel[block].insts.first().copied().filter(|&first| is_stop(&kernel[first].op));
        let mut segments = Self::group(&cfg, &loops, &uniformity, end, stop);
        segments.link(&cfg, &uniformity);
        if !allows_forks {
            segments.close_forks();
        }

        let mut writes = Table::filled(cfg.blocks(), false);
        for &block in cfg.order().iter().filter(|&&block| !uniformity.synchronising[block]) {
            if kernel[block].insts.iter().any(|&value| kernel[value].op.effects().contains(Effects::WRITES)) {
                cfg.mark_ancestors(block, &mut writes, |from| !uniformity.synchronising[from]);
            }
        }
        segments.list.iter_mut().for_each(|segment| segment.is_writing_tail = writes[segment.blocks[0]]);
        segments.place_guards(kernel)?;
        Ok(segments)
    }

    fn group(
        cfg: &Cfg,
        loops: &Loops,
        uniformity: &Uniformity,
        end: Block,
        stop: impl Fn(Block) -> Option<Value>,
    ) -> Self {
        let stopping = loops.holding(|block| stop(block).is_some());
        let mut is_head = Table::filled(cfg.blocks(), false);
        for header in loops.headers().filter(|&header| stopping[header]) {
            (is_head[header], is_head[loops.latch(header)]) = (true, true);
        }
        // Lanes that leave such a loop one by one meet again before their next warp operation.
        for (from, to) in cfg.edges().filter(|&(_, to)| uniformity.synchronising[to]) {
            is_head[to] |= loops.around(from).take_while(|&header| !loops.contains(header, to)).any(|it| stopping[it]);
        }

        let (mut list, mut owners) = (Vec::<Segment>::new(), Table::filled(cfg.blocks(), usize::MAX));
        for block in loops.order().iter().copied().filter(|&block| block != end).chain([end]) {
            let mut sources = cfg.predecessors(block).map(|from| owners[from]).filter(|&owner| owner != usize::MAX);
            let joins = !is_head[block] && block != end && stop(block).is_none();
            let owner = sources.next().filter(|&first| joins && sources.all(|other| other == first));
            owners[block] = owner.unwrap_or_else(|| {
                list.push(Segment { stop: stop(block), ..Segment::default() });
                list.len() - 1
            });
            list[owners[block]].blocks.push(block);
        }
        Self { list, owners, delays_writes: false }
    }

    fn link(&mut self, cfg: &Cfg, uniformity: &Uniformity) {
        for (index, segment) in self.list.iter_mut().enumerate() {
            // Nothing is known of the branches in a tail, so it is enough that tails lead to two places.
            let (mut choice_varies, mut after_tails) = (false, None);
            for &from in &segment.blocks {
                for &to in cfg.successors(from) {
                    let target = Some(self.owners[to]).filter(|&owner| owner != index);
                    segment.targets.extend(target);
                    if !uniformity.synchronising[from] {
                        choice_varies |= target.is_some_and(|target| *after_tails.get_or_insert(target) != target);
                    } else if target.is_some() || !uniformity.synchronising[to] {
                        choice_varies |= uniformity.apart[from].max(uniformity.branches[from]) != Varies::Never;
                    }
                }
            }
            segment.targets.sort_unstable();
            segment.targets.dedup();
            segment.diverges = choice_varies && segment.targets.len() > 1;
        }
    }

    /// The choice to iterate again or to end the kernel is no fork.
    fn close_forks(&mut self) {
        let goes_on = |target: usize| self.list[target].targets.first().is_some_and(|&next| next > target);
        let is_fork = |segment: &Segment| segment.targets.iter().filter(|&&target| goes_on(target)).count() > 1;
        let forks = Vec::from_iter(self.list.iter().map(is_fork));
        self.list.iter_mut().zip(forks).for_each(|(segment, is_fork)| segment.diverges |= is_fork);
    }

    fn place_guards(&mut self, kernel: &Function) -> Result<(), TooComplex> {
        // For a loop's header, the threads that have left in earlier iterations.
        let mut left = vec![Waiting::default(); self.list.len()];
        let (mut budget, mut changed) = (Budget::new(kernel), true);
        while std::mem::take(&mut changed) {
            let mut waiting = Waiting::default();
            for index in 0..self.list.len() {
                waiting = waiting.and(left[index]);
                self.list[index].guarded = waiting.any > index;
                let Segment { stop, ref targets, diverges, guarded, .. } = self.list[index];
                budget.spend(1 + targets.len())?;
                let is_barrier = stop.is_some_and(|stop| matches!(kernel[stop].op, Op::Barrier { .. }));
                self.delays_writes |= is_barrier && waiting.tail > index;
                for &target in targets.iter().filter(|_| guarded || diverges) {
                    if target > index {
                        let tail = if self.list[target].is_writing_tail { target } else { 0 };
                        waiting = waiting.and(Waiting { any: target, tail });
                    } else {
                        let beyond = Waiting { tail: if waiting.tail > index { waiting.tail } else { 0 }, ..waiting };
                        changed |= std::mem::replace(&mut left[target], beyond) != beyond;
                    }
                }
            }
        }
        Ok(())
    }
}
