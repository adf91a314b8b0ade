//! Which values matter only in the first lane of each warp, as a sum does that only `if (lane == 0)` stores.

use super::uniformity::warps_lie_in_rows;
use crate::ir::cfg::Cfg;
use crate::ir::{Binary, Block, Builtin, Compare, Effects, Flow, Function, Op, Value};
use crate::util::Table;

/// How many operations deep a condition is looked into.
const MAX_DEPTH: u32 = 3;

/// Marks the values on which something may depend in a lane other than the first. `shape` is the block's, if known.
pub fn needed_by_other_lanes(function: &Function, shape: Option<[u32; 3]>) -> Table<Value, bool> {
    let cfg = Cfg::of(function);
    let conditions = Conditions { function, in_rows: warps_lie_in_rows(shape) };
    let admits_one = |&(from, edge): &(Block, u32)| {
        let terminator = &function[from].terminator;
        let condition = terminator.operand.filter(|_| terminator.flow == Flow::Branch);
        condition.is_some_and(|condition| conditions.imply_first_lane(condition, edge == 0, MAX_DEPTH))
    };
    let (mut alone, mut work) = (Table::filled(cfg.blocks(), false), Vec::new());
    for &block in cfg.order() {
        alone[block] = cfg.dominators().parent(block).is_some_and(|parent| alone[parent])
            || matches!(&cfg.incoming()[block], [only] if admits_one(only));
        for &value in &function[block].insts {
            let op = function[value].op;
            if !op.is_pure() && (!alone[block] || op.effects().contains(Effects::CONVERGENT)) {
                function.operands(value, |operand| work.push(operand));
            }
        }
        work.extend(function[block].terminator.operand.filter(|_| !alone[block]));
    }

    let (defined_in, mut needed) = (function.defining_blocks(), Table::filled(function.insts.len(), false));
    let mut places = Table::filled(function.insts.len(), None);
    function.blocks.values().for_each(|data| data.params.iter().zip(0..).for_each(|(&it, nth)| places[it] = Some(nth)));
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut needed[value], true) {
            continue;
        }
        function.operands(value, |operand| work.push(operand));
        if let Some(place) = places[value] {
            let edges = cfg.incoming()[defined_in[value]].iter().filter(|edge| !alone[edge.0] && !admits_one(edge));
            work.extend(edges.map(|&(from, edge)| function[from].terminator.edges[edge as usize].arguments[place]));
        }
    }
    needed
}

struct Conditions<'a> {
    function: &'a Function,
    in_rows: bool,
}

impl Conditions<'_> {
    /// Whether `condition` has this outcome in no lane but the first.
    fn imply_first_lane(&self, condition: Value, outcome: bool, depth: u32) -> bool {
        match (self.function[condition].op, outcome) {
            (Op::Compare { op: Compare::Eq, a, b }, true) | (Op::Compare { op: Compare::Ne, a, b }, false) => {
                self.function.bits(b) == Some(0) && self.ends_in_lane(a, depth)
            }
            (Op::Binary { op: Binary::And, a, b }, true) | (Op::Binary { op: Binary::Or, a, b }, false) => {
                depth > 0 && [a, b].into_iter().any(|part| self.imply_first_lane(part, outcome, depth - 1))
            }
            _ => false,
        }
    }

    /// Whether the low five bits of `value` are the lane's number.
    fn ends_in_lane(&self, value: Value, depth: u32) -> bool {
        match self.function[value].op {
            Op::Builtin { which } => which == Builtin::FlatThreadId || which == Builtin::ThreadId(0) && self.in_rows,
            Op::Binary { op: Binary::And, a, b } => {
                depth > 0
                    && self.function.bits(b).is_some_and(|mask| mask % 32 == 31)
                    && self.ends_in_lane(a, depth - 1)
            }
            _ => false,
        }
    }
}
