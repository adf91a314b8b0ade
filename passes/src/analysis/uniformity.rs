//! Which values and branches differ between the threads of a block or of a warp, and where threads that have
//! diverged reconverge.
//!
//! Only code that can still reach a barrier or a warp operation is looked at. A thread that leaves it has as good as
//! exited, and those that remain are still together. Requires a reducible graph in which each loop has one latch
//! that does nothing but jump back.

use std::collections::BTreeMap;

use super::budget::{Budget, TooComplex};
use super::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Binary, Block, Builtin, Compare, Convert, Effects, Function, Op, Space, Value, WarpKind};
use crate::util::Table;

/// Among which threads something may differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Varies {
    Never,
    ByWarp,
    ByLane,
}

/// A branch that may diverge, and whose threads all go on to synchronise.
pub struct Split {
    pub branch: Block,
    pub varies: Varies,
    /// The blocks that run while they are apart, sorted.
    pub apart: Vec<Block>,
}

pub struct Uniformity {
    /// The blocks that hold or lead to a barrier or a warp operation.
    pub synchronising: Table<Block, bool>,
    /// How each block's branch condition varies.
    pub branches: Table<Block, Varies>,
    /// Which threads may be elsewhere while a block runs.
    pub apart: Table<Block, Varies>,
    pub splits: Vec<Split>,
}

/// What it costs to follow a path through a block.
const STEPS_PER_BLOCK: usize = 8;

impl Uniformity {
    /// `block` is the shape, if known.
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops, block: Option<[u32; 3]>) -> Result<Self, TooComplex> {
        let mut synchronising = Table::filled(cfg.blocks(), false);
        for &block in cfg.order() {
            if function[block].insts.iter().any(|&value| function[value].op.effects().contains(Effects::CONVERGENT)) {
                cfg.mark_ancestors(block, &mut synchronising, |_| true);
            }
        }
        let uniform = Table::filled(cfg.blocks(), Varies::Never);
        let mut analysis = Analysis {
            function,
            loops,
            defined_in: function.defining_blocks(),
            warps_lie_in_rows: warps_lie_in_rows(block),
            values: Table::filled(function.insts.len(), Varies::Never),
            high_bits: Table::filled(function.insts.len(), Varies::Never),
            trip_counts: uniform.clone(),
            result: Self { synchronising, branches: uniform.clone(), apart: uniform, splits: Vec::new() },
            current: Block::ENTRY,
            steps: 0,
            changed: true,
        };
        let mut budget = Budget::new(function);
        while std::mem::take(&mut analysis.changed) {
            for &block in loops.order() {
                analysis.visit(block);
                budget.spend(std::mem::take(&mut analysis.steps))?;
            }
        }
        Ok(analysis.result)
    }
}

struct Analysis<'a> {
    function: &'a Function,
    loops: &'a Loops,
    defined_in: Table<Value, Block>,
    warps_lie_in_rows: bool,
    values: Table<Value, Varies>,
    /// The same without the low five bits, which is how `threadIdx.x / 32` comes out uniform in a warp.
    high_bits: Table<Value, Varies>,
    /// How the iteration in which threads leave each loop varies.
    trip_counts: Table<Block, Varies>,
    result: Uniformity,
    current: Block,
    steps: usize,
    changed: bool,
}

impl Analysis<'_> {
    fn visit(&mut self, block: Block) {
        self.steps += (1 + self.function[block].insts.len()) * (1 + self.loops.around(block).count());
        if !self.result.synchronising[block] {
            return;
        }
        self.current = block;
        let data = &self.function[block];
        for &value in &data.insts {
            (self.values[value], self.high_bits[value]) = self.transfer(value, block);
        }
        for edge in &data.terminator.edges {
            for (&argument, &param) in edge.arguments.iter().zip(&self.function[edge.target].params) {
                self.raise(
                    param,
                    self.seen_from(block, argument, &self.values),
                    self.seen_from(block, argument, &self.high_bits),
                );
            }
        }
        let varies =
            data.terminator.operand.map_or(Varies::Never, |operand| self.seen_from(block, operand, &self.values));
        if varies > self.result.branches[block] {
            self.result.branches[block] = varies;
            self.split(block, varies);
        }
    }

    fn raise(&mut self, param: Value, varies: Varies, high_bits: Varies) {
        // A block that is still ahead sees the change in this round.
        let is_behind = self.loops.position(self.defined_in[param]) <= self.loops.position(self.current);
        self.changed |= is_behind && (varies > self.values[param] || high_bits > self.high_bits[param]);
        self.values[param] = self.values[param].max(varies);
        self.high_bits[param] = self.high_bits[param].max(high_bits);
    }

    /// Outside a loop, threads that left in different iterations hold different instances of its values.
    #[inline]
    fn seen_from(&self, block: Block, value: Value, table: &Table<Value, Varies>) -> Varies {
        if self.defined_in[value] == block {
            return table[value];
        }
        let left = self.loops.around(self.defined_in[value]).take_while(|&header| !self.loops.contains(header, block));
        left.map(|header| self.trip_counts[header]).fold(table[value], Varies::max)
    }

    /// How a value varies, and how its high bits do.
    fn transfer(&self, value: Value, block: Block) -> (Varies, Varies) {
        let function = self.function;
        let whole = |value| self.seen_from(block, value, &self.values);
        let high = |value| self.seen_from(block, value, &self.high_bits);
        let low_bits = |value| function.bits(value).map(|bits| bits % 32);
        let aligned = |value| is_multiple_of_32(function, value);
        let mut operands = Varies::Never;
        function.operands(value, |operand| operands = operands.max(whole(operand)));
        let op = &function[value].op;
        if operands < Varies::ByLane && op.is_pure() && !matches!(op, Op::Builtin { .. }) {
            return (operands, operands);
        }
        let in_rows = if self.warps_lie_in_rows { Varies::ByWarp } else { Varies::ByLane };

        let varies = match function[value].op {
            Op::Builtin { which: Builtin::FlatThreadId } => return (Varies::ByLane, Varies::ByWarp),
            Op::Builtin { which: Builtin::ThreadId(0) } => return (Varies::ByLane, in_rows),
            Op::Builtin { which: Builtin::ThreadId(_) } => in_rows,
            Op::Convert { op: Convert::ZeroExtend | Convert::SignExtend | Convert::Truncate, a } => {
                return (operands, high(a));
            }
            Op::Binary { op: Binary::Add, a, b } if aligned(a) || aligned(b) => {
                return (operands, high(a).max(high(b)));
            }
            Op::Binary { op: Binary::LShr | Binary::AShr, a, b } if function.bits(b) >= Some(5) => high(a),
            Op::Binary { op: Binary::And, a, b } if low_bits(b) == Some(0) => high(a),
            Op::Compare { op, a, b } if ignores_low_bits(function, op, a, b) => high(a).max(high(b)),
            // Without a data race, threads that load from one address see one value.
            Op::Load { access, .. } if access.invariant || matches!(access.space, Space::Global | Space::Shared) => {
                operands
            }
            Op::Barrier { count, .. } if function.bits(count) == Some(0) => Varies::Never,
            Op::Warp { kind, mask, .. } if kind != WarpKind::Match => whole(mask).max(Varies::ByWarp),
            Op::ActiveMask {} => Varies::ByWarp,
            Op::Peek { .. } => operands,
            op if op.is_pure() => operands,
            _ => Varies::ByLane,
        };
        (varies, varies)
    }

    /// Follows each edge of a branch, earliest block first, until all threads are headed for one block.
    fn split(&mut self, branch: Block, varies: Varies) {
        let (function, loops) = (self.function, self.loops);
        let mut paths = Paths::default();
        function[branch].terminator.targets().for_each(|target| self.follow(&mut paths, target, None, varies));
        let mut apart = Vec::new();
        while paths.ahead.len() > 1
            && let Some((position, path)) = paths.ahead.pop_first()
        {
            let block = loops.order()[position as usize];
            apart.push(block);
            for target in function[block].terminator.targets() {
                if loops.position(target) > position {
                    self.follow(&mut paths, target, Some(path), varies);
                } else if loops.contains(target, branch) {
                    // Some threads iterate again while others have left.
                    self.changed |= self.trip_counts[target] < varies;
                    self.trip_counts[target] = self.trip_counts[target].max(varies);
                    apart.extend(loops.blocks(target));
                    let targets = loops.blocks(target).iter().flat_map(|&block| function[block].terminator.targets());
                    for exit in targets.filter(|&exit| !loops.contains(target, exit)) {
                        self.follow(&mut paths, exit, None, varies);
                    }
                }
            }
        }
        self.steps += STEPS_PER_BLOCK * apart.len();
        apart.sort_unstable();
        apart.dedup();
        apart.iter().for_each(|&block| self.result.apart[block] = self.result.apart[block].max(varies));
        if !apart.is_empty() {
            self.result.splits.push(Split { branch, varies, apart });
        }
    }

    /// Extends `path`, or a new one, to `target`. Where two paths join, the block's parameters vary.
    fn follow(&mut self, paths: &mut Paths, target: Block, path: Option<u32>, varies: Varies) {
        if !self.result.synchronising[target] {
            return;
        }
        paths.count += 1;
        let path = path.unwrap_or(paths.count);
        let there = paths.ahead.entry(self.loops.position(target)).or_insert(path);
        if *there != path {
            *there = paths.count;
            self.function[target].params.iter().for_each(|&param| self.raise(param, varies, varies));
        }
    }
}

#[derive(Default)]
struct Paths {
    /// The path that is about to enter the block at each position.
    ahead: BTreeMap<u32, u32>,
    count: u32,
}

/// Whether the lanes of each warp are known to have consecutive `%tid.x`, and to agree in `%tid.y` and `%tid.z`.
pub fn warps_lie_in_rows(block: Option<[u32; 3]>) -> bool {
    block.is_some_and(|[x, y, z]| x % 32 == 0 || y * z == 1)
}

/// Whether a comparison is with a bound between two multiples of 32, so that the other operand's low five bits do not
/// matter.
pub fn ignores_low_bits(function: &Function, op: Compare, a: Value, b: Value) -> bool {
    let ends_warp = |value| function.bits(value).is_some_and(|bits| bits % 32 == 31);
    match op {
        Compare::ULt | Compare::SLt => is_multiple_of_32(function, b) || ends_warp(a),
        Compare::ULe | Compare::SLe => is_multiple_of_32(function, a) || ends_warp(b),
        _ => false,
    }
}

pub fn is_multiple_of_32(function: &Function, value: Value) -> bool {
    ends_in_five_zeros(function, value, 3)
}

/// Looks through at most `depth` operations.
fn ends_in_five_zeros(function: &Function, value: Value, depth: u32) -> bool {
    let operand = |value| depth > 0 && ends_in_five_zeros(function, value, depth - 1);
    match function[value].op {
        Op::Const { bits } => bits % 32 == 0,
        Op::Binary { op: Binary::Mul | Binary::And, a, b } => operand(a) || operand(b),
        Op::Binary { op: Binary::Add | Binary::Sub, a, b } => operand(a) && operand(b),
        Op::Binary { op: Binary::Shl, a, b } => operand(a) || function.bits(b) >= Some(5),
        Op::Convert { op: Convert::ZeroExtend | Convert::SignExtend, a } => operand(a),
        _ => false,
    }
}
