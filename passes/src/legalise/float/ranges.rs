//! Finds the [`Range`] of each float in a function, also while an i32 holds it.

use rustc_hash::FxHashMap;

use super::range::{Around, Range};
use crate::ir::cfg::Cfg;
use crate::ir::format::{Format, MIN_NORMAL, power_of_two};
use crate::ir::{Binary, Convert, Function, Op, Type, Value};

/// How often the analysis may hope that loops keep their values clear of subnormals, before it stops hoping.
const HOPEFUL_ROUNDS: usize = 3;

/// The ranges of a function's values.
#[derive(Default)]
pub struct Ranges {
    /// By [`source`].
    values: FxHashMap<Value, Range>,
    operations: FxHashMap<Value, Around>,
    /// Each parameter of a loop, with a value that comes round to it.
    carried: Vec<(Value, Value)>,
    is_thorough: bool,
}

impl Ranges {
    /// Only an analysis that `is_thorough` follows floats round loops and through integers.
    pub fn new(function: &Function, is_thorough: bool) -> Self {
        let mut hopes = FxHashMap::default();
        for round in (0..HOPEFUL_ROUNDS).filter(|_| is_thorough) {
            let at_first = Range::ANY.multiples_of(1.0);
            let ranges = Self::assuming(function, true, |param| hopes.get(&param).copied().unwrap_or(at_first));
            let mut holds = true;
            for &(param, argument) in &ranges.carried {
                let (hoped, found) = (ranges.of(function, param), ranges.of(function, argument));
                if found.least < hoped.least || found.grain < hoped.grain {
                    // A grain that has shrunk twice would go on shrinking.
                    let grain = if round == 0 && found.grain >= MIN_NORMAL { found.grain } else { 0.0 };
                    let bound = if found.may_be_subnormal() { Range::ANY } else { Range::ANY.flushed() };
                    let hope = hopes.entry(param).or_insert(at_first);
                    *hope = hope.or(bound.multiples_of(grain));
                    holds = false;
                }
            }
            if holds {
                return ranges;
            }
        }
        Self::assuming(function, is_thorough, |_| Range::ANY)
    }

    /// `comes_round` gives the range of what a parameter gets by the edges that lead back to its block.
    fn assuming(function: &Function, is_thorough: bool, comes_round: impl Fn(Value) -> Range) -> Self {
        let mut ranges = Self { is_thorough, ..Self::default() };
        let cfg = Cfg::of(function);
        let (incoming, ranks) = (cfg.incoming(), cfg.ranks());
        for &block in cfg.order() {
            let params = function[block].params.iter().enumerate();
            for (nth, &param) in params.filter(|&(_, &param)| may_hold_float(function[param].ty, is_thorough)) {
                let mut brought = |&(from, edge): &(_, u32)| {
                    let argument = function.blocks[from].terminator.edges[edge as usize].arguments[nth];
                    let is_derived = matches!(
                        function[source(function, argument)].op,
                        Op::Float { .. } | Op::Param {} | Op::Select { .. }
                    );
                    if ranks[from] < ranks[block] || !is_derived {
                        return ranges.of(function, argument);
                    }
                    ranges.carried.push((param, argument));
                    comes_round(param)
                };
                let range = incoming[block].iter().map(&mut brought).reduce(Range::or);
                ranges.values.extend(range.map(|range| (param, range)));
            }
            for &value in &function[block].insts {
                let range = match around(function, value, |operand| ranges.of(function, operand)) {
                    Some(around) => {
                        ranges.operations.insert(value, around);
                        Some(outcome(function, value, around))
                    }
                    None => ranges.derive(function, value),
                };
                ranges.values.extend(range.map(|range| (value, range)));
            }
        }
        ranges
    }

    /// What is known around an [`Op::Float`].
    pub fn around(&self, operation: Value) -> Around {
        self.operations[&operation]
    }

    /// Tells what is known around a new [`Op::Float`].
    pub fn add(&mut self, operation: Value, around: Around) {
        self.operations.insert(operation, around);
    }

    pub fn of(&self, function: &Function, value: Value) -> Range {
        let value = source(function, value);
        match (function[value].op, function[value].ty) {
            (Op::Const { bits }, Type::F32 | Type::I32) => Range::exactly(f32::from_bits(bits as u32).into()),
            (Op::Const { bits }, Type::F64) => Range::exactly(f64::from_bits(bits)),
            _ => self.values.get(&value).copied().unwrap_or(Range::ANY),
        }
    }

    fn derive(&self, function: &Function, value: Value) -> Option<Range> {
        let integers = |source: Value| power_of_two(function[source].ty.bits() as i32);
        let clears_fraction = |amount| (Format::F32.fraction_bits.into()..32).contains(&amount);
        match function[value].op {
            _ if !may_hold_float(function[value].ty, self.is_thorough) => None,
            Op::Select { a, b, .. } => Some(self.of(function, a).or(self.of(function, b))),
            Op::SubgroupShuffle { value, .. } => Some(self.of(function, value)),
            Op::Convert { op: Convert::UnsignedToFloat(_), a } => Some(Range::whole(0.0, integers(a))),
            Op::Convert { op: Convert::SignedToFloat(_), a } => Some(Range::whole(-integers(a), integers(a))),
            // `expf` makes its power of two like this.
            Op::Binary { op: Binary::Shl, b, .. } if function.bits(b).is_some_and(clears_fraction) => {
                Some(Range::ANY.multiples_of(MIN_NORMAL))
            }
            _ => None,
        }
    }
}

fn may_hold_float(ty: Type, is_thorough: bool) -> bool {
    matches!(ty, Type::F32 | Type::F64) || is_thorough && ty == Type::I32
}

/// The value that an f32 or i32 is a cast of, or else itself.
pub fn source(function: &Function, value: Value) -> Value {
    let is_word = |value: Value| matches!(function[value].ty, Type::I32 | Type::F32);
    match function[value].op {
        Op::Convert { op: Convert::Bitcast, a } if is_word(value) && is_word(a) => a,
        _ => value,
    }
}

/// The ranges around `value` if it is an [`Op::Float`], given those of its operands.
pub fn around(function: &Function, value: Value, range_of: impl Fn(Value) -> Range) -> Option<Around> {
    let Op::Float { op, mode, a, b, c } = function[value].op else { return None };
    let (flushes, square) = (mode.ftz && function[a].ty == Type::F32, source(function, a) == source(function, b));
    Some(Around::new(op, mode.round, [a, b, c].map(range_of), flushes, square))
}

/// The range of an [`Op::Float`] after its flush.
pub fn outcome(function: &Function, value: Value, around: Around) -> Range {
    let flushes = matches!(function[value].op, Op::Float { mode, .. } if mode.ftz) && function[value].ty == Type::F32;
    if flushes { around.result.flushed() } else { around.result }
}
