//! Where threads diverge and join again, and each side brings a value that its own threads share, Intel's vectoriser
//! for CPUs may give all threads the first one's value. It does so if a side has a loop or a further branch. The values
//! that meet, and the conditions of which it would make such joins, get an opaque zero.
//!
//! Requires reducible functions. Must come after all passes that add block parameters.

use crate::analysis::lane_strides::{LaneStrides, guess_lane_strides};
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Binary, Block, BlockData, Builder, Flow, Function, FunctionId, Op, Program, Type, Value, Values};
use crate::options::Options;
use crate::util::Table;

/// Keeps the time linear where many jumps leave many loops at once.
const MAX_LOOPS_LEFT: usize = 16;

pub fn guard_joins(program: &mut Program, options: &Options) {
    for id in program.functions.keys() {
        let function = &mut program.functions[id];
        if function.outlined {
            continue;
        }
        let cfg = Cfg::of(function);
        let (loops, strides) = (Loops::new(&cfg), guess_lane_strides(function, &cfg));
        let is_kernel = id == FunctionId::KERNEL;
        let may_vary = |operand| !is_kernel || strides[operand] != Some(0);
        let may_diverge =
            |data: &BlockData| data.terminator.edges.len() > 1 && data.terminator.operand.is_some_and(may_vary);
        let diverges: Table<Block, bool> = function.blocks.values().map(may_diverge).collect();
        let has_loops = loops.headers().next().is_some();
        if !has_loops && !diverges.values().any(|&diverges| diverges) {
            continue;
        }
        let latest = latest_open_branches(&cfg, &loops, &diverges);
        let b = &Builder::new(function, options);
        let divergence = Divergence { b, cfg: &cfg, loops: &loops, strides, diverges, latest, is_kernel };
        if has_loops {
            divergence.vary_entries();
            divergence.keep_in_loops();
            divergence.vary_exits();
        }
        divergence.vary_at_joins();
    }
}

/// The branches that may diverge.
struct Divergence<'a> {
    b: &'a Builder<'a>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    strides: LaneStrides,
    diverges: Table<Block, bool>,
    /// For each block, the position of the last divergent branch whose threads may still be apart on their way there.
    latest: Table<Block, Option<u32>>,
    /// What any other function is given may differ between threads.
    is_kernel: bool,
}

impl Divergence<'_> {
    /// Whether threads that were converged at `from` may have diverged by `block`.
    fn lie_between(&self, from: Block, block: Block) -> bool {
        self.latest[block] >= Some(self.loops.position(from))
    }

    fn may_vary(&self, value: Value) -> bool {
        !self.is_kernel || self.strides[value] != Some(0)
    }

    /// Builds, at the end of `block`, a zero that its threads share. Each `purpose` gets another.
    fn shared_zero(&self, block: Block, purpose: Block) -> Value {
        self.b.switch_to(block);
        self.b.opaque_zero(self.loops.position(purpose))
    }

    /// Builds, at the end of `block`, a zero that seems to differ between threads. Each `purpose` gets another, or one
    /// guard could cancel the next.
    fn varying_zero(&self, block: Block, purpose: Block) -> Value {
        self.b.switch_to(block);
        self.b.emit(Op::Opaque { varies: true, salt: self.loops.position(purpose) }, Type::I32)
    }

    fn argument(&self, (from, edge): (Block, u32), index: usize) -> Value {
        self.b.function()[from].terminator.edges[edge as usize].arguments[index]
    }

    fn guard_arguments(&self, (from, edge): (Block, u32), indices: &[usize], zero: Value, nth: usize) {
        let b = self.b;
        b.switch_to(from);
        for &index in indices {
            let guarded = guard(b, self.argument((from, edge), index), zero, nth);
            b.function()[from].terminator.edges[edge as usize].arguments[index] = guarded;
        }
    }

    fn guard_condition(&self, block: Block, zero: Value) {
        let (b, operand) = (self.b, self.b.function()[block].terminator.operand);
        b.switch_to(block);
        let guarded = operand.map(|operand| guard(b, operand, zero, 0));
        b.function()[block].terminator.operand = guarded;
    }
}

/// A divergent branch closes at the first block that no edge since has jumped over. It stays open if one has led back
/// before it.
fn latest_open_branches(cfg: &Cfg, loops: &Loops, diverges: &Table<Block, bool>) -> Table<Block, Option<u32>> {
    let mut latest = Table::filled(cfg.blocks(), None);
    // Each open branch's position, and the furthest that an edge has led from there up to the next one.
    let mut open: Vec<(u32, u32)> = Vec::new();
    for (&block, position) in loops.order().iter().zip(0..) {
        latest[block] = open.last().map(|branch| branch.0);
        while open.pop_if(|branch| branch.1 <= position).is_some() {}
        open.extend(diverges[block].then_some((position, position)));
        if let Some((start, end)) = open.last_mut() {
            let targets = cfg.successors(block).iter().map(|&next| loops.position(next));
            *end = targets.map(|target| if target <= *start { u32::MAX } else { target }).fold(*end, u32::max);
        }
    }
    latest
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

/// The joins that the function has.
impl Divergence<'_> {
    /// Makes the values that meet after a divergent branch seem to differ between threads.
    pub(super) fn vary_at_joins(&self) {
        let Self { b, cfg, loops, .. } = *self;
        let mut is_disguised = Table::filled(cfg.blocks(), false);
        for &join in &loops.order()[1..] {
            let (edges, fork) = (&cfg.incoming()[join], cfg.dominators().parent(join).unwrap_or(Block::ENTRY));
            if edges.len() < 2 || edges.len() == 2 && edges.iter().all(|edge| self.is_plain_arm(fork, edge.0)) {
                continue;
            }
            let (forward, back) = edges.split_at(edges.partition_point(|edge| !loops.contains(join, edge.0)));
            let matters = self.diverges[fork] && forward.len() > 1 && !self.only_exits(join);
            if matters && !std::mem::replace(&mut is_disguised[fork], true) {
                self.disguise_branch(fork);
            }
            for (edges, together) in [(forward, fork), (back, join)] {
                let divergent =
                    edges.iter().filter(|&&(from, _)| self.diverges[from] || self.lie_between(together, from));
                let differs = |&index: &usize| {
                    edges.iter().any(|&edge| self.argument(edge, index) != self.argument(edges[0], index))
                };
                let differing: Vec<_> = (0..b.params(join).len()).filter(differs).collect();
                let mut zero = None;
                for (nth, &edge) in divergent.enumerate().filter(|_| !differing.is_empty()) {
                    let zero = *zero.get_or_insert_with(|| self.varying_zero(together, join));
                    self.guard_arguments(edge, &differing, zero, nth);
                }
            }
        }
    }

    /// Makes a branch's condition seem unrelated to any other. The compiler would move a select or another branch on
    /// the same condition to this one's join, past the guards.
    fn disguise_branch(&self, block: Block) {
        self.guard_condition(block, self.shared_zero(block, block));
    }

    fn only_exits(&self, block: Block) -> bool {
        let data = &self.b.function()[block];
        data.insts.is_empty() && data.terminator.flow == Flow::Exit
    }

    /// Whether the way from `fork` to the end of `block` has no branch that threads take alike, even once calls are
    /// inlined. The vectoriser gets the join of two such arms right.
    fn is_plain_arm(&self, fork: Block, block: Block) -> bool {
        let function = self.b.function();
        let hides_branch = |&value: &Value| match function[value].op {
            Op::Call { .. } => true,
            Op::CallRoutine { .. } => self.strides[value] == Some(0),
            _ => false,
        };
        let is_straight = self.cfg.predecessors(block).eq([fork]) && self.cfg.successors(block).len() == 1;
        block == fork || is_straight && !function[block].insts.iter().any(hides_branch)
    }

    /// The vectoriser joins a loop's exits into one test, so the same goes for those of a loop that threads leave
    /// at different times.
    pub(super) fn vary_exits(&self) {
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
            left_from(block).for_each(|header| left_apart[header] |= self.diverges[block] || is_missed(header));
        }
        for &block in loops.order() {
            if !self.diverges[block] && left_from(block).any(|header| left_apart[header]) {
                self.guard_condition(block, self.varying_zero(block, block));
            }
        }
    }
}

/// The compiler makes two loops of one in which a condition stays the same from one iteration to the next. Where they
/// end, it then has a join that we cannot guard.
impl Divergence<'_> {
    /// Gives each such condition that may diverge a zero that seems to change from one iteration to the next.
    pub(super) fn keep_in_loops(&self) {
        let Self { b, cfg, loops, .. } = *self;
        let changes_in = changes_in(&b.function(), cfg, loops);
        let is_steady_branch = |block: Block| {
            let (header, operand) = (loops.around(block).next(), b.function()[block].terminator.operand);
            self.diverges[block]
                && header.zip(operand).is_some_and(|(header, operand)| changes_in[operand] != loops.position(header))
        };
        let steady_selects = |block: Block| {
            let function = b.function();
            let is_steady = |&value: &Value| match function[value].op {
                Op::Select { condition, .. } => self.may_vary(condition) && changes_in[condition] < changes_in[value],
                _ => false,
            };
            function[block].insts.iter().copied().filter(is_steady).collect::<Vec<_>>()
        };
        let zeros = self.changing_zeros(|block| is_steady_branch(block) || !steady_selects(block).is_empty());
        for &block in loops.order() {
            let Some(zero) = loops.around(block).find_map(|header| zeros[header]) else { continue };
            self.guard_selects(block, &steady_selects(block), zero);
            if is_steady_branch(block) {
                // Where many branches share a guard, the compiler threads jumps between them and then cannot vectorise.
                b.switch_to(block);
                self.guard_condition(block, b.ashr(b.add(zero, loops.position(block)), 31));
            }
        }
    }

    /// Adds a zero to the header of each loop that holds a block which passes `test`.
    fn changing_zeros(&self, test: impl Fn(Block) -> bool) -> Table<Block, Option<Value>> {
        let Self { b, cfg, loops, .. } = *self;
        let (affected, mut zeros) = (loops.holding(test), Table::filled(cfg.blocks(), None));
        for header in loops.headers().filter(|&header| affected[header]) {
            let zero = *zeros[header].insert(b.function().add_param(header, Type::I32));
            for &(from, edge) in &cfg.incoming()[header] {
                b.switch_to(from);
                let argument = match loops.around(header).nth(1).and_then(|outer| zeros[outer]) {
                    _ if loops.contains(header, from) => b.add(zero, zero),
                    outer => outer.unwrap_or_else(|| b.conceal(b.i32(0))),
                };
                b.function()[from].terminator.edges[edge as usize].arguments.push(argument);
            }
        }
        zeros
    }

    /// `selects` are in the block's order.
    fn guard_selects(&self, block: Block, selects: &[Value], zero: Value) {
        let (b, mut selects) = (self.b, selects.iter().peekable());
        let insts = std::mem::take(&mut b.function()[block].insts);
        b.switch_to(block);
        for value in insts {
            let mut op = b.op(value);
            if let (Some(_), Op::Select { condition, .. }) = (selects.next_if_eq(&&value), &mut op) {
                *condition = guard(b, *condition, zero, 0);
                b.function()[value].op = op;
            }
            b.append(value);
        }
    }

    /// The compiler also finds conditions of its own, as in a product with zero or one. So what comes to differ between
    /// threads in a loop seems to differ from the start.
    pub(super) fn vary_entries(&self) {
        let Self { b, cfg, loops, .. } = *self;
        for header in loops.headers() {
            let params = b.params(header);
            for &edge in cfg.incoming()[header].iter().filter(|edge| !loops.contains(header, edge.0)) {
                let starts_shared = |index| self.strides[self.argument(edge, index)] == Some(0);
                let comes_to_differ = |&index: &usize| self.strides[params[index]].is_none() && starts_shared(index);
                let indices: Vec<_> = (0..params.len()).filter(comes_to_differ).collect();
                if !indices.is_empty() {
                    self.guard_arguments(edge, &indices, self.varying_zero(edge.0, header), 0);
                }
            }
        }
    }
}

/// For each value, the position of the last loop with whose iterations it changes, or else zero.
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
