//! Divides blocks into regions, and chooses what each tests.

use rustc_hash::{FxHashMap, FxHashSet};

use super::requirements::{CEILING, Floor, Operation, TEST_COST, Tests};
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, FloatOp, Function, Op, Value};
use crate::legalise::float::range::{Around, Range};
use crate::legalise::float::ranges::{self, Ranges};
use crate::legalise::float::subnormal;
use crate::options::Options;
use crate::util::Table;

/// A region keeps its inputs in registers until it ends, so it takes in only so many.
const MAX_HELD: usize = 16;
const MAX_MEMBERS: usize = 256;
/// About how many instructions a region's branch takes.
const BRANCH_COST: i32 = 8;

pub struct Plan {
    pub block: Block,
    /// The block whose tests and doubt this one takes over.
    pub follows: Option<Block>,
    pub regions: Vec<Region>,
}

/// Pure instructions of one block that nothing else there uses before `end`.
#[derive(Default)]
pub struct Region {
    pub members: Vec<Member>,
    /// A place among the block's instructions.
    pub end: usize,
    pub floors: Vec<(Value, Floor)>,
    /// These may not exceed [`CEILING`].
    pub ceilings: Vec<Value>,
}

pub struct Member {
    pub value: Value,
    /// For an [`Op::Float`], the ranges that hold if all tests pass.
    pub assumed: Option<Around>,
    /// Whether those spare it anything.
    pub gains: bool,
}

impl Region {
    pub fn tested(&self) -> impl Iterator<Item = Value> {
        self.floors.iter().map(|test| test.0).chain(self.ceilings.iter().copied())
    }
}

/// A plan for each reachable block, after that of the block that it follows.
pub fn plan(function: &Function, cfg: &Cfg, loops: &Loops, ranges: &Ranges, options: &Options) -> Vec<Plan> {
    let (chains, facts, draft) = (Table::filled(cfg.blocks(), Block::ENTRY), FxHashMap::default(), Draft::default());
    let mut planner = Planner { function, ranges, options, cfg, block: Block::ENTRY, chains, facts, draft };
    let plan = |&block: &Block| {
        let follows = earlier_in_iteration(cfg, loops, block);
        planner.block = block;
        planner.chains[block] = follows.map_or(block, |earlier| planner.chains[earlier]);
        Plan { block, follows, regions: planner.regions() }
    };
    cfg.order().iter().map(plan).collect()
}

/// A block that runs before `block` in each iteration of the same loop. A doubt from outside would last too long.
fn earlier_in_iteration(cfg: &Cfg, loops: &Loops, block: Block) -> Option<Block> {
    let innermost = |block| loops.around(block).next();
    let parent = cfg.dominators().parent(block)?;
    let before_inner_loop = innermost(parent).and_then(|header| cfg.dominators().parent(header));
    [parent].into_iter().chain(before_inner_loop).find(|&earlier| innermost(earlier) == innermost(block))
}

struct Planner<'a> {
    function: &'a Function,
    ranges: &'a Ranges,
    options: &'a Options,
    cfg: &'a Cfg,
    block: Block,
    /// The first of the blocks that each follows, one after the other.
    chains: Table<Block, Block>,
    /// By [`ranges::source`].
    facts: FxHashMap<Value, Fact>,
    draft: Draft,
}

/// A range that holds for a thread without doubt, from `block` on along its chain.
struct Fact {
    range: Range,
    block: Block,
}

/// The region that is still open.
#[derive(Default)]
struct Draft {
    region: Region,
    members: FxHashSet<Value>,
    /// What has been computed beside its members, and is not yet their operand.
    fresh: FxHashSet<Value>,
    /// How many more values live to its end because of it.
    held: usize,
    /// In instructions.
    profit: i32,
    /// The facts that it has replaced, to be restored if it does not pay.
    forgotten: Vec<(Value, Option<Fact>)>,
}

impl Draft {
    fn is_open(&self) -> bool {
        !self.members.is_empty()
    }

    fn admit(&mut self, function: &Function, member: Member) {
        function.operands(member.value, |operand| {
            self.held += usize::from(self.fresh.remove(&ranges::source(function, operand)));
        });
        self.members.insert(member.value);
        self.region.members.push(member);
    }
}

impl<'a> Planner<'a> {
    fn regions(&mut self) -> Vec<Region> {
        let (function, wishes, mut regions) = (self.function, self.wishes(), Vec::new());
        let insts = &function[self.block].insts;
        // Intel's GPUs have the fewer registers for each lane.
        let max_held = if subnormal::must_be_rescued(self.options) { MAX_HELD } else { MAX_HELD / 2 };
        for (at, &value) in insts.iter().enumerate().filter(|_| !wishes.is_empty()) {
            if self.draft.held >= max_held || self.draft.members.len() >= MAX_MEMBERS {
                regions.extend(self.close(at));
            }
            let (op, mut uses_member) = (function[value].op, false);
            function.operands(value, |operand| uses_member |= self.draft.members.contains(&operand));
            let can_be_copied = op.is_pure() && !matches!(op, Op::CallRoutine { .. } | Op::Vector { .. });
            if uses_member && !can_be_copied || matches!(op, Op::WorkgroupBarrier { .. }) {
                regions.extend(self.close(at));
                continue;
            }
            if !self.draft.is_open() {
                self.draft.forgotten.clear();
            }
            let gains = self.test_operands(value, &wishes);
            let assumed = ranges::around(function, value, |operand| self.range(operand));
            if let Some(around) = assumed {
                self.learn(value, ranges::outcome(function, value, around));
            }
            if gains || uses_member {
                self.draft.admit(function, Member { value, assumed, gains });
            } else if self.draft.is_open() {
                self.draft.fresh.insert(value);
            }
        }
        regions.extend(self.close(insts.len()));
        regions
    }

    /// Ends the open region, and gives it if it pays.
    fn close(&mut self, end: usize) -> Option<Region> {
        let Draft { region, profit, forgotten, .. } = std::mem::take(&mut self.draft);
        if region.members.is_empty() {
            return None;
        }
        if profit > BRANCH_COST {
            return Some(Region { end, ..region });
        }
        for (value, fact) in forgotten.into_iter().rev() {
            self.facts.remove(&value);
            self.facts.extend(fact.map(|fact| (value, fact)));
        }
        None
    }

    /// The operation that gives `value`, if subnormals cost it something.
    fn exposed(&self, value: Value) -> Option<Operation<'a>> {
        Operation::new(self.function, self.options, value).filter(|it| it.is_exposed(self.ranges.around(value)))
    }

    /// The strictest test that the block may want of each value. A sum passes the wish on to its terms, so that testing
    /// them once serves for both.
    fn wishes(&self) -> FxHashMap<Value, Floor> {
        let mut wishes = FxHashMap::default();
        for &value in self.function[self.block].insts.iter().rev() {
            let Some(operation) = self.exposed(value) else { continue };
            let own: Floor = wishes.get(&value).copied().unwrap_or_default();
            let floors = match operation.op {
                FloatOp::Mul | FloatOp::Fma => [Floor::Factor, Floor::Factor, Floor::Term],
                _ if operation.is_arithmetic() => [own.max(Floor::Term); 3],
                _ => [own; 3],
            };
            for (operand, floor) in operation.operands.into_iter().zip(floors).filter(|it| it.1 != Floor::Untested) {
                wishes.entry(operand).and_modify(|wish| *wish = floor.max(*wish)).or_insert(floor);
            }
        }
        wishes
    }

    /// Adds the tests that spare `value` its own care, and tells whether it is spared.
    fn test_operands(&mut self, value: Value, wishes: &FxHashMap<Value, Floor>) -> bool {
        let Some(operation) = self.exposed(value) else { return false };
        let wished = operation.operands.map(|operand| wishes.get(&operand).copied().unwrap_or_default());
        let allowed = if operation.is_arithmetic() { [Floor::Factor; 3] } else { wished };
        let known = operation.operands.map(|operand| self.range(operand));
        let Some(Tests { floors, divisor }) = operation.tests(known, allowed) else { return false };
        if !(operation.is_arithmetic() || self.draft.is_open() || wished != [Floor::Untested; 3]) {
            return false;
        }
        self.draft.profit += operation.saving(self.ranges.around(value));
        for (nth, operand) in operation.operands.into_iter().enumerate() {
            if floors[nth] != Floor::Untested {
                let floor = floors[nth].max(wished[nth]);
                // The test stands in for a flush, if one was due.
                let is_extra = !self.ranges.of(self.function, operand).may_be_subnormal();
                self.draft.profit -= if is_extra && !subnormal::must_be_rescued(self.options) { TEST_COST } else { 0 };
                self.draft.held += usize::from(self.draft.members.contains(&operand));
                self.draft.region.floors.retain(|test| test.0 != operand);
                self.draft.region.floors.push((operand, floor));
                self.learn(operand, self.range(operand).at_least(floor.least()));
            }
            if divisor == Some(nth) {
                self.draft.profit -= TEST_COST;
                self.draft.region.ceilings.push(operand);
                self.learn(operand, self.range(operand).at_most(CEILING));
            }
        }
        true
    }

    /// The range of `value` for a thread without doubt.
    fn range(&self, value: Value) -> Range {
        let holds = |fact: &&Fact| {
            self.chains[fact.block] == self.chains[self.block]
                && self.cfg.dominators().dominates(fact.block, self.block)
        };
        let fact = self.facts.get(&ranges::source(self.function, value)).filter(holds);
        fact.map_or_else(|| self.ranges.of(self.function, value), |fact| fact.range)
    }

    fn learn(&mut self, value: Value, range: Range) {
        self.draft.forgotten.push((value, self.facts.insert(value, Fact { range, block: self.block })));
    }
}
