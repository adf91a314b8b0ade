//! Addition, multiplication and fma.

use super::range::Range;
use super::residual::{self, Rounded};
use super::{Number, software, subnormal, tiny};
use crate::ir::format::{self, MIN_NORMAL, Rounding, power_of_two};
use crate::ir::{Builder, Compare, Round, Type, Value};

/// From this magnitude on, no part of an f32 is subnormal.
const ROOMY: f64 = power_of_two(-100);

pub fn add(b: &Builder, round: Round, x: Number, y: Number, result: Range) -> Value {
    let terms = [x.value, y.value];
    if round != Round::Nearest {
        let upward = |[x, y]: [Value; 2]| Rounded::sum(b, x, y).round(b, Rounding::Up);
        let sum = match round {
            Round::Down => residual::round_down(b, terms, upward),
            _ => Rounded::sum(b, x.value, y.value).round(b, round.into()),
        };
        let slow = || software::fma(b, round.into(), [x.value, b.like(sum, 1.0), y.value]);
        return software::unless(b, b.or(is_cramped(b, x), is_cramped(b, y)), sum, slow);
    }
    let sum = b.fadd(x.value, y.value);
    if ![x, y, Number { value: sum, range: result }].into_iter().any(|number| subnormal::at_risk(b, number)) {
        return sum;
    }
    // Unless both exponents are tiny, a subnormal term changes nothing and the sum is not subnormal.
    let tiny = b.eq(b.and(b.or(b.as_int(x.value), b.as_int(y.value)), 0x7000_0000), 0);
    software::unless(b, tiny, sum, || software::call(b, &software::ADD_TINY, Rounding::Nearest, &terms, Type::F32))
}

pub fn mul(b: &Builder, round: Round, x: Number, y: Number, result: Range) -> Value {
    let slow = || software::call(b, &software::MUL, round.into(), &[x.value, y.value], b.ty(x.value));
    if round != Round::Nearest {
        return slow();
    }
    let value = b.fmul(x.value, y.value);
    if ![x, y, Number { value, range: result }].into_iter().any(|number| subnormal::at_risk(b, number)) {
        return value;
    }
    // A flushed factor gives zero or NaN.
    software::unless(b, b.compare(Compare::FUnorderedLe, b.fabs(value), b.like(value, MIN_NORMAL)), value, slow)
}

pub fn fma(b: &Builder, round: Round, operands: [Number; 3], result: Range) -> Value {
    let [x, y, z] = operands;
    let slow = || software::fma(b, round.into(), operands.map(|number| number.value));
    let fast = || b.fma(x.value, y.value, z.value);
    if round == Round::Nearest {
        let minds_zero = subnormal::needs_help(b, x.value) && z.range.smallest() == 0.0;
        let value = if minds_zero { tiny::device_fma(b, x.value, y.value, z.value) } else { fast() };
        let tests = [x, y, z, Number { value, range: result }].map(|number| subnormal::may_be_flushed(b, number));
        let doubtful = tests.into_iter().fold(residual::splits_fma(b, value), |any, test| b.or(any, test));
        return software::unless(b, doubtful, value, slow);
    }
    // `expf` rounds a small product down to a whole number by adding a large constant. The result is so close to the
    // constant that their difference is exact, and a product too small to notice rounds the right way by itself.
    let product = x.range.times(y.range);
    let adds_a_little = product.low >= 0.0 && product.high <= z.range.low / 2.0 && z.range.low >= 1.0;
    let moderate = [x, y, z].iter().all(|number| number.range.largest() < power_of_two(40));
    if adds_a_little && moderate && round != Round::Up && b.ty(x.value) == Type::F32 {
        let nearest = fast();
        let too_large = b.flt(b.fma(x.value, y.value, b.fsub(z.value, nearest)), 0.0);
        return b.bitcast(b.sub(b.as_int(nearest), b.zext(too_large, Type::I32)), Type::F32);
    }
    slow()
}

/// The product of two bf16 is exact in f32, unless it is out of range.
pub fn bfloat_fma(b: &Builder, operands: [Number; 3]) -> Value {
    let [x, y, z] = operands;
    let product = b.fmul(x.value, y.value);
    let sum = Rounded::sum(b, product, z.value).round(b, Rounding::Odd);
    let size = b.fabs(product);
    let [x_counts, y_counts] = [x, y].map(|factor| b.ne(format::magnitude(b, factor.value), 0));
    let in_range = b.and(b.fge(size, ROOMY), b.fle(size, f64::from(f32::MAX)));
    let doubtful = b.or(b.and(b.not(in_range), b.and(x_counts, y_counts)), is_cramped(b, z));
    software::unless(b, doubtful, sum, || software::fma(b, Rounding::Odd, operands.map(|number| number.value)))
}

/// Whether the device might flush the excess of a sum with this term.
fn is_cramped(b: &Builder, term: Number) -> Value {
    if term.range.least >= ROOMY || !subnormal::needs_help(b, term.value) {
        return b.bool(false);
    }
    let roomy = b.as_int(b.like(term.value, ROOMY));
    b.ult(b.sub(format::magnitude(b, term.value), 1), roomy)
}
