//! Bounds on float values, which show where a flush or a guard is needless.

use rustc_hash::FxHashMap;

use crate::ir::cfg::Cfg;
use crate::ir::format::{Format, MIN_NORMAL, power_of_two};
use crate::ir::{Approximation, Convert, FloatOp, Function, Op, Round, Type, Value};

/// What is known of a value that is not a NaN.
#[derive(Clone, Copy)]
pub struct Range {
    pub low: f64,
    pub high: f64,
    /// The magnitude is zero or at least this. It means nothing for an f64.
    pub least: f64,
    /// Whether it may be -0.
    pub minus_zero: bool,
}

impl Range {
    const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY, least: 0.0, minus_zero: true };

    fn between(low: f64, high: f64, least: f64) -> Self {
        // An endpoint is NaN only where infinities met, and then bounds nothing.
        let range = Self { low: low.max(f64::NEG_INFINITY), high: high.min(f64::INFINITY), ..Self::ANY };
        Self { least: least.max(range.smallest()), ..range }
    }

    pub fn exactly(number: f64) -> Self {
        Self::between(number, number, if number == 0.0 { f64::INFINITY } else { number.abs() })
    }

    /// Whether only one number lies in it, zeros counting as one.
    pub fn is_constant(self) -> bool {
        self.low == self.high
    }

    /// A lower bound on the magnitude.
    pub fn smallest(self) -> f64 {
        self.low.max(-self.high).max(0.0)
    }

    /// An upper bound on the magnitude.
    pub fn largest(self) -> f64 {
        self.high.max(-self.low)
    }

    pub fn may_be_subnormal(self) -> bool {
        self.least < MIN_NORMAL
    }

    /// The range once subnormals have become zeros.
    pub fn flushed(self) -> Self {
        let low = if self.low < MIN_NORMAL { self.low.min(0.0) } else { self.low };
        let high = if self.high > -MIN_NORMAL { self.high.max(0.0) } else { self.high };
        Self { low, high, least: self.least.max(MIN_NORMAL), minus_zero: self.minus_zero || self.may_be_subnormal() }
    }

    /// The range of a product, before rounding.
    pub fn times(self, other: Self) -> Self {
        let corners = [self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high];
        let corners = corners.map(|corner| if corner.is_nan() { 0.0 } else { corner });
        let [low, high] = [f64::min, f64::max].map(|pick| corners.into_iter().fold(corners[0], pick));
        Self::between(low, high, self.least * other.least)
    }

    /// The range of a sum of terms with at most `digits` significant bits, before rounding.
    fn plus(self, other: Self, digits: i32) -> Self {
        // What is left after cancellation is a multiple of the last place of a term about as large as either.
        let scale = self.least.min(other.least).max(self.smallest()).max(other.smallest());
        Self::between(self.low + other.low, self.high + other.high, scale * power_of_two(-digits - 2))
    }

    fn negated(self) -> Self {
        Self { low: -self.high, high: -self.low, minus_zero: true, ..self }
    }

    fn inverse(self) -> Self {
        let (low, high) = if self.smallest() > 0.0 { (1.0 / self.high, 1.0 / self.low) } else { (f64::NAN, f64::NAN) };
        Self::between(low, high, 1.0 / self.largest().min(f32::MAX.into()))
    }

    fn root(self) -> Self {
        Self::between(self.low.max(0.0).sqrt(), self.high.sqrt(), power_of_two(-75))
    }

    fn or(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            least: self.least.min(other.least),
            ..Self::ANY
        }
    }

    fn max(self, other: Self) -> Self {
        // Only a constant is sure not to be a NaN, which would let the other operand through.
        let floor = |range: Self| if range.is_constant() { range.low } else { f64::NEG_INFINITY };
        let either = self.or(other);
        Self::between(either.low.max(floor(self)).max(floor(other)), either.high, either.least)
    }

    /// Allows for rounding in any direction, an approximation's error, underflow and overflow.
    fn rounded(self) -> Self {
        let (slack, tiny, huge) = (power_of_two(-18), power_of_two(-100), power_of_two(127));
        let lower = |bound: f64| match bound {
            _ if bound < -huge => f64::NEG_INFINITY,
            _ if bound < 0.0 => bound.min(-tiny) * (1.0 + slack),
            _ if bound < tiny => 0.0,
            _ => bound.min(huge) * (1.0 - slack),
        };
        // Zero times infinity is a NaN, so a computed zero must not pass for a constant.
        let high = if self.largest() == 0.0 { tiny } else { -lower(-self.high) };
        Self::between(lower(self.low), high, self.least.min(huge) * (1.0 - slack))
    }
}

/// The ranges of a function's values.
pub struct Ranges {
    values: FxHashMap<Value, Range>,
    /// For each [`Op::Float`], its operands' ranges and its result's, all before any flush.
    operations: FxHashMap<Value, ([Range; 3], Range)>,
}

impl Ranges {
    pub fn new(function: &Function) -> Self {
        let mut ranges = Self { values: FxHashMap::default(), operations: FxHashMap::default() };
        let cfg = Cfg::of(function);
        let incoming = cfg.incoming();
        for &block in cfg.order() {
            for (nth, &param) in function[block].params.iter().enumerate() {
                let argument =
                    |&(from, edge): &(_, u32)| function.blocks[from].terminator.edges[edge as usize].arguments[nth];
                if function[param].ty.is_float() {
                    let range =
                        incoming[block].iter().map(|edge| ranges.of(function, argument(edge))).reduce(Range::or);
                    ranges.values.extend(range.map(|range| (param, range)));
                }
            }
            for &value in &function[block].insts {
                let range = ranges.derive(function, value);
                ranges.values.extend(range.map(|range| (value, range)));
            }
        }
        ranges
    }

    /// The ranges of the operands and the result of an [`Op::Float`], before any flush.
    pub fn around(&self, operation: Value) -> ([Range; 3], Range) {
        self.operations[&operation]
    }

    fn of(&self, function: &Function, value: Value) -> Range {
        match (self.values.get(&value), function[value].op, function[value].ty) {
            (Some(&range), ..) => range,
            (_, Op::Const { bits }, Type::F32) => Range::exactly(f32::from_bits(bits as u32).into()),
            (_, Op::Const { bits }, Type::F64) => Range::exactly(f64::from_bits(bits)),
            // It comes round a loop.
            (_, Op::Float { mode, .. }, _) if mode.ftz => Range::ANY.flushed(),
            _ => Range::ANY,
        }
    }

    fn derive(&mut self, function: &Function, value: Value) -> Option<Range> {
        let integers = |source: Value| power_of_two(function[source].ty.bits() as i32);
        match function[value].op {
            Op::Float { op, mode, a, b, c } => {
                let operands = [a, b, c].map(|operand| self.of(function, operand));
                let flush = |operand: Value, range: Range| {
                    if mode.ftz && function[operand].ty == Type::F32 { range.flushed() } else { range }
                };
                let flushed = [flush(a, operands[0]), flush(b, operands[1]), flush(c, operands[2])];
                let mut result = result(op, flushed, a == b);
                // Terms that cancel give +0, and beside an addend of ordinary size nothing underflows.
                if op == FloatOp::Fma && mode.round != Round::Down && flushed[2].smallest() > power_of_two(-60) {
                    result.minus_zero = false;
                }
                self.operations.insert(value, (operands, result));
                Some(flush(value, result))
            }
            _ if !function[value].ty.is_float() => None,
            Op::Select { a, b, .. } => Some(self.of(function, a).or(self.of(function, b))),
            Op::Convert { op: Convert::UnsignedToFloat(_), a } => Some(Range::between(0.0, integers(a), 1.0)),
            Op::Convert { op: Convert::SignedToFloat(_), a } => Some(Range::between(-integers(a), integers(a), 1.0)),
            _ => None,
        }
    }
}

fn result(op: FloatOp, [x, y, z]: [Range; 3], square: bool) -> Range {
    let product = || {
        let product = x.times(y);
        if square { Range { low: product.low.max(0.0), ..product } } else { product }
    };
    let exact = match op {
        FloatOp::Copy => return x,
        FloatOp::Neg => return x.negated(),
        FloatOp::Abs => return Range::between(x.smallest(), x.largest(), x.least),
        FloatOp::Min => return x.negated().max(y.negated()).negated(),
        FloatOp::Max => return x.max(y),
        FloatOp::Integral => return Range::between(x.low.floor(), x.high.ceil(), 1.0),
        FloatOp::FromHalf => return Range { least: Format::F16.min_subnormal(), ..Range::ANY },
        FloatOp::Compare(_) | FloatOp::ToHalf => return Range::ANY,
        FloatOp::Resize => Range::between(x.low, x.high, 0.0),
        FloatOp::Add => x.plus(y, 24),
        FloatOp::Mul => product(),
        FloatOp::Fma => product().plus(z, 48),
        FloatOp::HalfFma | FloatOp::BfloatFma => product().plus(z, 24),
        FloatOp::Div | FloatOp::Approximate(Approximation::Div) => x.times(y.inverse()),
        FloatOp::Approximate(Approximation::Reciprocal) => x.inverse(),
        FloatOp::Sqrt | FloatOp::Approximate(Approximation::Sqrt) => x.root(),
        FloatOp::Approximate(Approximation::Rsqrt) => Range { least: power_of_two(-64), ..x.root().inverse() },
        FloatOp::Approximate(Approximation::Exp2) => Range::between(x.low.exp2(), x.high.exp2(), 0.0),
        FloatOp::Approximate(Approximation::Log2) => Range { least: power_of_two(-64), ..Range::ANY },
    };
    exact.rounded()
}
