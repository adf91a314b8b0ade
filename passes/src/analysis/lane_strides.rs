//! Guesses the lane stride of each value: how much it grows from one thread to the next. The translation is right
//! whatever the guess, which only steers it past what drivers do slowly or wrongly.

use crate::ir::cfg::Cfg;
use crate::ir::{Binary, Builtin, Convert, Flow, Function, Op, Space, Type, Value};
use crate::util::Table;

/// The second round sees what a loop carries, and the third what follows from that.
const ROUNDS: usize = 3;

/// Zero for a value that neighbouring threads share, and `None` if there is no one stride.
pub type LaneStrides = Table<Value, Option<i32>>;

pub fn guess_lane_strides(function: &Function, cfg: &Cfg) -> LaneStrides {
    let (mut strides, incoming, ranks) = (Table::filled(function.insts.len(), Some(0)), cfg.incoming(), cfg.ranks());
    // Whether the last branch before a block's end may have diverged.
    let mut diverged = Table::filled(cfg.blocks(), false);
    let has_loops = cfg.edges().any(|(from, to)| ranks[to] <= ranks[from]);
    for round in 0..if has_loops { ROUNDS } else { 1 } {
        for &block in cfg.order() {
            let (data, edges) = (&function[block], &incoming[block]);
            let (forward, back) = edges.split_at(edges.partition_point(|edge| ranks[edge.0] < ranks[block]));
            let follows_divergence = forward.iter().any(|edge| diverged[edge.0]);
            for (index, &param) in data.params.iter().enumerate().filter(|_| !edges.is_empty()) {
                let mut arguments = (forward.iter().chain(back.iter().filter(|_| round > 0))).map(|&(from, edge)| {
                    strides[function.blocks[from].terminator.edges[edge as usize].arguments[index]]
                });
                let first = arguments.next().flatten();
                let agree = arguments.all(|stride| stride == first) && !(follows_divergence && forward.len() > 1);
                strides[param] = first.filter(|_| agree);
            }
            data.insts.iter().for_each(|&value| strides[value] = stride(function, &strides, value));
            diverged[block] = match data.terminator.flow {
                Flow::Jump => follows_divergence && forward.len() == 1,
                _ => data.terminator.operand.is_some_and(|operand| strides[operand] != Some(0)),
            };
        }
    }
    strides
}

fn stride(function: &Function, strides: &LaneStrides, value: Value) -> Option<i32> {
    match Term::of(function, value) {
        Term::Thread => Some(1),
        Term::Scaled(x, factor) => Some(strides[x]?.wrapping_mul(factor)),
        Term::Sum(x, sign, y) => Some(strides[x]?.wrapping_add(strides[y]?.wrapping_mul(sign))),
        _ if matches!(function[value].op, Op::SubgroupReduce { .. } | Op::SubgroupBallot { .. }) => Some(0),
        Term::Constant(_) | Term::Other => {
            let mut shared = match function[value].op {
                Op::Load { access, .. } => access.space != Space::Local || access.invariant,
                op => op.is_pure(),
            };
            function.operands(value, |operand| shared &= strides[operand] == Some(0));
            shared.then_some(0)
        }
    }
}

/// What an instruction is to the low 32 bits of a sum.
pub enum Term {
    Constant(i32),
    /// `%tid.x`
    Thread,
    Scaled(Value, i32),
    /// The first value, plus the second times a sign.
    Sum(Value, i32, Value),
    Other,
}

impl Term {
    pub fn of(function: &Function, value: Value) -> Self {
        let is_wide = |value: Value| [Type::I32, Type::I64].contains(&function[value].ty);
        match function[value].op {
            _ if !is_wide(value) => Self::Other,
            Op::Const { bits } => Self::Constant(bits as i32),
            Op::Builtin { which: Builtin::ThreadId(0) } => Self::Thread,
            Op::Convert { op: Convert::ZeroExtend | Convert::SignExtend | Convert::Truncate, a } if is_wide(a) => {
                Self::Scaled(a, 1)
            }
            Op::Binary { op, a, b } => match (op, function.bits(b)) {
                (Binary::Add, _) => Self::Sum(a, 1, b),
                (Binary::Sub, _) => Self::Sum(a, -1, b),
                (Binary::Mul, Some(factor)) => Self::Scaled(a, factor as i32),
                (Binary::Shl, Some(amount @ 0..32)) => Self::Scaled(a, 1 << amount),
                _ => Self::Other,
            },
            _ => Self::Other,
        }
    }
}
