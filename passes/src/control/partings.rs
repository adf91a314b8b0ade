//! Works around a fault of Intel's CPU driver. Where threads part and join again, and each side brings a value that
//! its own threads share, the vectoriser may give all threads the first one's value. It does so if a side has a loop
//! or a further branch.
//!
//! Requires reducible functions. Must come after all passes that add block parameters.

use crate::analysis::cfg::Cfg;
use crate::analysis::loops::Loops;
use crate::analysis::steps::{Steps, guess_steps};
use crate::ir::{
    Binary, Block, BlockData, Builder, Builtin, Function, FunctionId, Op, Program, Table, Type, Value, Values,
};
use crate::options::Options;
use crate::target::Capabilities;

/// Keeps the time linear where many jumps leave many loops at once.
const MAX_LOOPS_LEFT: usize = 16;

pub fn guard_partings(program: &mut Program, options: &Options) {
    if options.target.has(Capabilities::SOUND_OPTIMISER) {
        return;
    }
    for id in program.functions.keys() {
        let function = &mut program.functions[id];
        let cfg = Cfg::of(function);
        let (loops, steps) = (Loops::new(&cfg), guess_steps(function, &cfg));
        // What a device function is given may differ between threads.
        let may_vary = |operand| id != FunctionId::KERNEL || steps[operand] != Some(0);
        let may_part =
            |data: &BlockData| data.terminator.edges.len() > 1 && data.terminator.operand.is_some_and(may_vary);
        let parts: Table<Block, bool> = function.blocks.values().map(may_part).collect();
        if !parts.values().any(|&parts| parts) {
            continue;
        }
        let latest = latest_open_partings(&cfg, &loops, &parts);
        // The driver would not move the reads of built-ins out of a loop.
        let [zero, varying_zero] = function.prepend(options, |b| {
            let zero = b.conceal(b.i32(0));
            // A second zero hides every bit: xor and addition both become `or` where no bits overlap.
            let mask = b.ashr(b.builtin(Builtin::GridSize(1)), 31);
            [zero, b.xor(b.mul(b.builtin(Builtin::ThreadId(0)), zero), mask)]
        });
        let b = &Builder::new(function, options);
        let partings = Partings { b, cfg: &cfg, loops: &loops, steps, parts, latest, zero, varying_zero };
        if loops.headers().next().is_some() {
            partings.keep_in_loops();
            partings.vary_ways_out();
        }
        partings.vary_at_joins();
    }
}

/// The branches that may part threads.
struct Partings<'a> {
    b: &'a Builder<'a>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    steps: Steps,
    parts: Table<Block, bool>,
    /// For each block, the position of the last parting whose threads may still be apart on their way there.
    latest: Table<Block, Option<u32>>,
    /// A zero that no compiler sees through.
    zero: Value,
    /// Another, which seems to differ between threads.
    varying_zero: Value,
}

impl Partings<'_> {
    /// Whether threads that were together at `from` may reach `block` apart.
    fn lie_between(&self, from: Block, block: Block) -> bool {
        self.latest[block] >= Some(self.loops.position(from))
    }

    /// The compiler makes two loops of one in which a branch always goes the same way, and so a join that we cannot
    /// reach. Each such condition gets a zero that seems to change from round to round.
    fn keep_in_loops(&self) {
        let Self { b, cfg, loops, .. } = *self;
        let changes_in = changes_in(&b.function(), cfg, loops);
        let is_steady = |block: Block| {
            let (header, operand) = (loops.around(block).next(), b.function()[block].terminator.operand);
            self.parts[block]
                && header.zip(operand).is_some_and(|(header, operand)| changes_in[operand] != loops.position(header))
        };
        let (affected, mut zeros) = (loops.holding(is_steady), Table::filled(cfg.blocks(), None));
        for header in loops.headers().filter(|&header| affected[header]) {
            let zero = *zeros[header].insert(b.function().add_param(header, Type::I32));
            for &(from, edge) in &cfg.incoming()[header] {
                b.switch_to(from);
                let argument = match loops.around(header).nth(1).and_then(|outer| zeros[outer]) {
                    _ if loops.contains(header, from) => b.add(zero, zero),
                    outer => outer.unwrap_or(self.zero),
                };
                b.function()[from].terminator.edges[edge as usize].arguments.push(argument);
            }
        }
        for &block in loops.order().iter().filter(|&&block| is_steady(block)) {
            if let Some(zero) = loops.around(block).find_map(|header| zeros[header]) {
                self.guard_condition(block, zero);
            }
        }
    }

    /// Makes the values that meet after a parting seem to differ between threads.
    fn vary_at_joins(&self) {
        let Self { b, cfg, loops, .. } = *self;
        for &join in &loops.order()[1..] {
            let (edges, fork) = (&cfg.incoming()[join], cfg.dominators().parent(join).unwrap_or(Block::ENTRY));
            if edges.len() < 2 || edges.len() == 2 && edges.iter().all(|edge| self.is_plain_arm(fork, edge.0)) {
                continue;
            }
            let (forward, back) = edges.split_at(edges.partition_point(|edge| !loops.contains(join, edge.0)));
            for (edges, together) in [(forward, fork), (back, join)] {
                let parted = edges.iter().filter(|&&(from, _)| self.parts[from] || self.lie_between(together, from));
                let argument = |&(from, edge): &(Block, u32), index: usize| {
                    b.function()[from].terminator.edges[edge as usize].arguments[index]
                };
                let differs =
                    |&index: &usize| edges.iter().any(|edge| argument(edge, index) != argument(&edges[0], index));
                let differing: Vec<_> = (0..b.params(join).len()).filter(differs).collect();
                for (nth, source @ &(from, edge)) in parted.enumerate() {
                    b.switch_to(from);
                    for &index in &differing {
                        let varied = guard(b, argument(source, index), self.varying_zero, nth);
                        b.function()[from].terminator.edges[edge as usize].arguments[index] = varied;
                    }
                }
            }
        }
    }

    /// Whether the way from `fork` to the end of `block` has no branch that threads take alike, even once calls are
    /// inlined. The vectoriser gets the join of two such arms right.
    fn is_plain_arm(&self, fork: Block, block: Block) -> bool {
        let function = self.b.function();
        let hides_branch = |&value: &Value| match function[value].op {
            Op::Call { .. } => true,
            Op::CallRoutine { .. } => self.steps[value] == Some(0),
            _ => false,
        };
        let is_straight = self.cfg.predecessors(block).eq([fork]) && self.cfg.successors(block).len() == 1;
        block == fork || is_straight && !function[block].insts.iter().any(hides_branch)
    }

    /// The vectoriser joins a loop's ways out into one test, so the same goes for those of a loop that threads leave
    /// at different times.
    fn vary_ways_out(&self) {
        let Self { cfg, loops, .. } = *self;
        let left_from = |block: Block| {
            let is_left =
                move |&header: &Block| cfg.successors(block).iter().any(|&next| !loops.contains(header, next));
            loops.around(block).take(MAX_LOOPS_LEFT).take_while(is_left)
        };
        let mut left_apart = Table::filled(cfg.blocks(), false);
        for &block in loops.order() {
            let is_missed =
                |header| self.lie_between(header, block) && !cfg.dominators().dominates(block, loops.latch(header));
            left_from(block).for_each(|header| left_apart[header] |= self.parts[block] || is_missed(header));
        }
        for &block in loops.order() {
            if !self.parts[block] && left_from(block).any(|header| left_apart[header]) {
                self.guard_condition(block, self.varying_zero);
            }
        }
    }

    fn guard_condition(&self, block: Block, zero: Value) {
        let (b, operand) = (self.b, self.b.function()[block].terminator.operand);
        b.switch_to(block);
        let guarded = operand.map(|operand| guard(b, operand, zero, 0));
        b.function()[block].terminator.operand = guarded;
    }
}

/// A parting closes at the first block that no edge since has jumped over. It stays open if one has led back before it.
fn latest_open_partings(cfg: &Cfg, loops: &Loops, parts: &Table<Block, bool>) -> Table<Block, Option<u32>> {
    let mut latest = Table::filled(cfg.blocks(), None);
    // Each open parting's position, and the furthest that an edge has led from there up to the next one.
    let mut open: Vec<(u32, u32)> = Vec::new();
    for (&block, position) in loops.order().iter().zip(0..) {
        latest[block] = open.last().map(|parting| parting.0);
        while open.pop_if(|parting| parting.1 <= position).is_some() {}
        open.extend(parts[block].then_some((position, position)));
        if let Some((start, end)) = open.last_mut() {
            let targets = cfg.successors(block).iter().map(|&next| loops.position(next));
            *end = targets.map(|target| if target <= *start { u32::MAX } else { target }).fold(*end, u32::max);
        }
    }
    latest
}

/// For each value, the position of the last loop with whose rounds it changes, or else zero.
fn changes_in(function: &Function, cfg: &Cfg, loops: &Loops) -> Table<Value, u32> {
    let mut changes_in = Table::filled(function.insts.len(), 0);
    for &block in loops.order() {
        let innermost = loops.around(block).next().map_or(0, |header| loops.position(header));
        for (index, &param) in function[block].params.iter().enumerate() {
            let edges =
                cfg.incoming()[block].iter().map(|&(from, edge)| &function[from].terminator.edges[edge as usize]);
            let latest = edges.map(|edge| changes_in[edge.arguments[index]]).max().unwrap_or(0);
            changes_in[param] = if loops.contains(block, block) { innermost } else { latest };
        }
        for &value in &function[block].insts {
            let mut latest = 0;
            function.operands(value, |operand| latest = changes_in[operand].max(latest));
            changes_in[value] = match function[value].op {
                // The compiler also splits a loop on one half of a condition.
                Op::Binary { op: Binary::And | Binary::Or, a, b } if function[value].ty == Type::BOOL => {
                    changes_in[a].min(changes_in[b])
                }
                Op::Atomic { .. } => innermost,
                _ => latest,
            };
        }
    }
    changes_in
}

/// A value of any type unchanged, but made to depend on an i32 that is zero. The operation goes by `nth`, because the
/// compiler moves one that ends every edge behind the join.
fn guard(b: &Builder, value: Value, zero: Value, nth: usize) -> Value {
    const NEUTRAL: [Binary; 3] = [Binary::Xor, Binary::Or, Binary::Add];
    match b.ty(value) {
        Type::BOOL => b.binary(NEUTRAL[nth % 2], value, b.ne(zero, 0)),
        ty if ty.lanes() > 1 => {
            b.vector(&b.lanes(value).into_iter().map(|lane| guard(b, lane, zero, nth)).collect::<Values>())
        }
        ty if ty.pointee_space().is_some() => b.offset(value, b.sext(zero, Type::I64), 1 << (nth % 3)),
        ty => b.bitcast(b.binary(NEUTRAL[nth % 3], b.as_int(value), b.sext(zero, ty.as_int())), ty),
    }
}
