//! Comparisons, minimum and maximum.

use super::{Number, subnormal};
use crate::ir::format::{Format, MIN_NORMAL};
use crate::ir::{Binary, Builder, Compare, Value};
use crate::target::Capabilities;

pub fn compare(b: &Builder, relation: Compare, x: Number, y: Number) -> Value {
    // Comparing a value with itself only asks whether it is a NaN.
    if x.value == y.value || !(subnormal::at_risk(b, x) || subnormal::at_risk(b, y)) {
        return b.compare(relation, x.value, y.value);
    }
    let is_zero = |number: Number| number.range.is_constant() && number.range.largest() == 0.0;
    // The encodings of the positive numbers follow that of +0, and those of the negative ones that of -0.
    let follows = |zero: u64, value| b.ult(b.sub(b.as_int(value), zero + 1), Format::F32.exponent_mask());
    match relation {
        Compare::FLt if is_zero(x) => follows(0, y.value),
        Compare::FLt if is_zero(y) => follows(Format::F32.sign_mask(), x.value),
        Compare::FUnorderedLe if is_zero(x) || is_zero(y) => b.not(compare(b, Compare::FLt, y, x)),
        // Comparing encodings would not do: LLVM turns a test of one for zero back into a float comparison.
        _ => {
            let either_is_normal = b.any_bits(b.or(b.as_int(x.value), b.as_int(y.value)), Format::F32.exponent_mask());
            let [x, y] = [x, y].map(|it| b.select(either_is_normal, it.value, subnormal::steps(b, it.value)));
            b.compare(relation, x, y)
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extreme {
    Min,
    Max,
}

pub fn extreme(b: &Builder, which: Extreme, x: Number, y: Number) -> Value {
    let (x, y) = if x.range.is_constant() { (y, x) } else { (x, y) };
    // Whether `x` wins by a relation of the kind "less than".
    let wins =
        |relation, x, y| if which == Extreme::Min { b.compare(relation, x, y) } else { b.compare(relation, y, x) };
    let native = || b.binary(if which == Extreme::Min { Binary::FMin } else { Binary::FMax }, x.value, y.value);
    let flushable = subnormal::at_risk(b, x) || subnormal::at_risk(b, y);

    if y.range.is_constant() && y.range.smallest() >= MIN_NORMAL && flushable {
        if (which == Extreme::Min) != (y.range.low > 0.0) {
            return native();
        }
        // A subnormal would win. A compiler turns a choice between floats back into the operation that flushes it.
        let lower = if which == Extreme::Min { Binary::SMin } else { Binary::UMin };
        let winner = b.bitcast(b.binary(lower, b.as_int(x.value), b.as_int(y.value)), b.ty(x.value));
        b.select(b.is_nan(x.value), y.value, winner)
    } else if flushable {
        // Flipping the magnitude of a negative number gives an integer in the same order, -0 included.
        let rank = |value| b.xor(b.as_int(value), b.lshr(b.ashr(b.as_int(value), 31), 1));
        let better = b.and(wins(Compare::SLt, rank(x.value), rank(y.value)), b.not(b.is_nan(x.value)));
        b.select(b.or(better, b.is_nan(y.value)), x.value, y.value)
    } else if x.range.smallest() > 0.0 || y.range.smallest() > 0.0 || b.bits(y.value) == Some(0) && !x.range.minus_zero
    {
        native()
    } else if b.bits(y.value) == Some(0) {
        b.select(
            wins(if which == Extreme::Min { Compare::FLe } else { Compare::FLt }, x.value, y.value),
            x.value,
            y.value,
        )
    } else {
        // Equal numbers differ at most in the sign of zero.
        let merge = if which == Extreme::Min { Binary::Or } else { Binary::And };
        let merged = b.bitcast(b.binary(merge, b.as_int(x.value), b.as_int(y.value)), b.ty(x.value));
        let unequal = match b.has(Capabilities::SOUND_FLOATS) {
            true => native(),
            false => b.select(b.or(wins(Compare::FLt, x.value, y.value), b.is_nan(y.value)), x.value, y.value),
        };
        b.select(b.feq(x.value, y.value), merged, unequal)
    }
}
