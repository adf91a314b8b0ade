//! Bounds on float values, which show where a flush or a guard is needless.

use crate::ir::format::{Format, MIN_NORMAL, power_of_two};
use crate::ir::{Approximation, FloatOp, Round};

/// What is known of a value that is not a NaN.
#[derive(Clone, Copy)]
pub struct Range {
    pub low: f64,
    pub high: f64,
    /// The magnitude is zero or at least this. It means nothing for an f64.
    pub least: f64,
    /// It is a multiple of this power of two, unless that is zero. Unlike `least`, this outlasts any sum. It too means
    /// nothing for an f64.
    pub grain: f64,
    /// Whether it may be -0.
    pub minus_zero: bool,
}

impl Range {
    pub const ANY: Self =
        Self { low: f64::NEG_INFINITY, high: f64::INFINITY, least: 0.0, grain: 0.0, minus_zero: true };

    fn between(low: f64, high: f64, least: f64) -> Self {
        // An endpoint is NaN only where infinities met, and then bounds nothing.
        let range = Self { low: low.max(f64::NEG_INFINITY), high: high.min(f64::INFINITY), ..Self::ANY };
        Self { least: least.max(range.smallest()), ..range }
    }

    pub fn exactly(number: f64) -> Self {
        if number == 0.0 {
            return Self::between(number, number, 0.0).multiples_of(f64::INFINITY);
        }
        let lowest_bit = (number.to_bits() | Format::F64.unit()).trailing_zeros() as i32;
        let grain = binade(number) * power_of_two(lowest_bit - Format::F64.fraction_bits as i32);
        Self::between(number, number, number.abs()).multiples_of(grain)
    }

    /// The whole numbers between two bounds.
    pub fn whole(low: f64, high: f64) -> Self {
        Self::between(low, high, 0.0).multiples_of(1.0)
    }

    /// The part of the range that is a multiple of a power of two.
    pub fn multiples_of(self, grain: f64) -> Self {
        Self { least: self.least.max(grain), grain: self.grain.max(grain), ..self }
    }

    /// The f32 in it whose magnitude is zero or at least `least`.
    pub fn at_least(self, least: f64) -> Self {
        Self { least: self.least.max(least), ..self }.of_f32()
    }

    /// The part of the range whose magnitude is at most `largest`.
    pub fn at_most(self, largest: f64) -> Self {
        // A single number would pass for a constant, which is never a NaN.
        if self.smallest() >= largest {
            self
        } else {
            Self { low: self.low.max(-largest), high: self.high.min(largest), ..self }
        }
    }

    /// An f32 is a multiple of its last place.
    fn of_f32(self) -> Self {
        self.multiples_of(binade(self.least) * power_of_two(-(Format::F32.fraction_bits as i32)))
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
        let minus_zero = self.minus_zero || self.may_be_subnormal();
        Self { low, high, least: self.least.max(MIN_NORMAL), minus_zero, ..self }
    }

    /// The range of a product, before rounding.
    pub fn times(self, other: Self) -> Self {
        let corners = [self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high];
        let corners = corners.map(|corner| if corner.is_nan() { 0.0 } else { corner });
        let [low, high] = [f64::min, f64::max].map(|pick| corners.into_iter().fold(corners[0], pick));
        Self::between(low, high, self.least * other.least).multiples_of(self.grain * other.grain)
    }

    /// The range of a sum of terms with at most `digits` significant bits, before rounding.
    fn plus(self, other: Self, digits: i32) -> Self {
        // What is left after cancellation is a multiple of the last place of a term about as large as either.
        let scale = self.least.min(other.least).max(self.smallest()).max(other.smallest());
        Self::between(self.low + other.low, self.high + other.high, scale * power_of_two(-digits - 2))
            .multiples_of(self.grain.min(other.grain))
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

    pub fn or(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            least: self.least.min(other.least),
            grain: self.grain.min(other.grain),
            ..Self::ANY
        }
    }

    fn max(self, other: Self) -> Self {
        // Only a constant is sure not to be a NaN, which would let the other operand through.
        let floor = |range: Self| if range.is_constant() { range.low } else { f64::NEG_INFINITY };
        let either = self.or(other);
        Self::between(either.low.max(floor(self)).max(floor(other)), either.high, either.least)
            .multiples_of(either.grain)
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
        Self::between(lower(self.low), high, self.least.min(huge) * (1.0 - slack)).multiples_of(self.grain.min(1.0))
    }
}

/// The largest power of two that is at most the magnitude of a normal number.
fn binade(number: f64) -> f64 {
    f64::from_bits(number.to_bits() & Format::F64.exponent_mask())
}

/// The ranges of the operands and the result of an [`Op::Float`](crate::ir::Op::Float), all before any flush.
#[derive(Clone, Copy)]
pub struct Around {
    pub operands: [Range; 3],
    pub result: Range,
}

impl Around {
    /// `flushes` tells whether the operands are flushed first, and `square` whether the first two are one value.
    pub fn new(op: FloatOp, round: Round, operands: [Range; 3], flushes: bool, square: bool) -> Self {
        let flushed = if flushes { operands.map(Range::flushed) } else { operands };
        let mut result = result(op, flushed, square).of_f32();
        // Terms that cancel give +0, and beside an addend of ordinary size nothing underflows.
        if op == FloatOp::Fma && round != Round::Down && flushed[2].smallest() > power_of_two(-60) {
            result.minus_zero = false;
        }
        Self { operands, result }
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
        FloatOp::Abs => return Range::between(x.smallest(), x.largest(), x.least).multiples_of(x.grain),
        FloatOp::Min => return x.negated().max(y.negated()).negated(),
        FloatOp::Max => return x.max(y),
        FloatOp::Integral => return Range::whole(x.low.floor(), x.high.ceil()),
        FloatOp::FromHalf => return Range::ANY.multiples_of(Format::F16.min_subnormal()),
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
