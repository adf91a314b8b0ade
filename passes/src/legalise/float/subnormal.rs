//! f32 subnormals: flushing them where PTX asks, and getting them past a device that might flush them unasked.

use super::range::Range;
use super::{Number, approximate};
use crate::ir::format::{self, Format, MIN_NORMAL, power_of_two};
use crate::ir::{Approximation, Builder, Convert, FloatOp, Round, Type, Value};
use crate::options::Options;
use crate::target::{Capabilities, Target};

/// Lifting multiplies by two to this power, which is even and leaves room for a residual below any subnormal.
pub const LIFT: i32 = 80;

/// Whether the device might flush f32 subnormals, and must not.
pub fn must_be_rescued(options: &Options) -> bool {
    !options.target.has(Capabilities::F32_SUBNORMALS) && !options.allow_flushed_subnormals
}

/// Whether arithmetic on values like this one needs help to keep subnormals.
pub fn needs_help(b: &Builder, model: Value) -> bool {
    b.ty(model) == Type::F32 && must_be_rescued(b.options)
}

/// Whether `x` may be a subnormal that the device takes for zero.
pub fn at_risk(b: &Builder, x: Number) -> bool {
    x.range.may_be_subnormal() && needs_help(b, x.value)
}

/// Whether `x` may be a subnormal that no slow path looks after, and that the device may keep.
pub fn is_left_to_device(b: &Builder, x: Number) -> bool {
    let may_keep = !needs_help(b, x.value) && !b.has(Capabilities::FLUSHES_F32_SUBNORMALS);
    b.ty(x.value) == Type::F64 || may_keep && x.range.may_be_subnormal()
}

/// A quick test that holds whenever the device may have flushed `x`, or may be about to. It holds for zeros too.
pub fn may_be_flushed(b: &Builder, x: Number) -> Value {
    if at_risk(b, x) { b.fle(b.fabs(x.value), MIN_NORMAL) } else { b.bool(false) }
}

/// Marks an operand as never subnormal if the result is the same whether or not it is flushed.
pub fn ignore_harmless(op: FloatOp, round: Round, mut operands: [Range; 3]) -> [Range; 3] {
    for (this, other) in [(0, 1), (1, 0)] {
        let (other, addend) = (operands[other], operands[2]);
        let vanishes = |factor: f64, sum: f64| round == Round::Nearest && factor * MIN_NORMAL < sum * power_of_two(-26);
        let harmless = match op {
            FloatOp::Add => vanishes(1.0, other.smallest()),
            FloatOp::Fma => vanishes(other.largest(), addend.smallest()),
            FloatOp::Compare(_) => other.smallest() >= MIN_NORMAL,
            FloatOp::Integral => matches!(round, Round::Nearest | Round::Zero),
            FloatOp::ToHalf | FloatOp::Approximate(Approximation::Exp2) => true,
            _ => false,
        };
        if harmless {
            operands[this] = operands[this].flushed();
        }
    }
    operands
}

/// Whether the operation flushes by itself, which is all that `.ftz` needs.
pub fn device_flushes(target: Target, op: FloatOp, round: Round, [x, y, _]: [Range; 3]) -> bool {
    if op == FloatOp::Approximate(Approximation::Exp2) && approximate::has_own_exp2(target) {
        return true;
    }
    // A compiler may drop an operation that changes no normal number.
    let either_is = |size: f64| [x, y].iter().any(|range| range.is_constant() && range.largest() == size);
    target.has(Capabilities::FLUSHES_F32_SUBNORMALS)
        && round == Round::Nearest
        && match op {
            FloatOp::Add => !either_is(0.0),
            FloatOp::Mul | FloatOp::Fma | FloatOp::Approximate(Approximation::Div) => !either_is(1.0),
            FloatOp::Compare(_) | FloatOp::Approximate(_) => true,
            _ => false,
        }
}

/// Replaces an f32 subnormal by the zero of its sign.
pub fn flush(b: &Builder, x: Number) -> Value {
    // Intel's GPUs set a flag by the `and` itself.
    flush_if(b, x, || b.eq(b.and(b.as_int(x.value), Format::F32.exponent_mask()), 0))
}

/// Flushes the quotient of flushed operands if the exact one is subnormal. NVIDIA's hardware gives zero even where
/// rounding would reach the smallest normal number.
pub fn flush_quotient(b: &Builder, x: Value, y: Value, quotient: Number) -> Value {
    flush_if(b, quotient, || b.flt(b.fmul(b.fabs(x), 1.0 / MIN_NORMAL), b.fabs(y)))
}

/// Flushes a result that is subnormal when rounded to all 24 bits, as NVIDIA's hardware and x86 do. `x` has been
/// rounded to fewer, and so may have reached the smallest normal number; twice the result keeps them all.
pub fn flush_by_double(b: &Builder, x: Number, double: impl FnOnce() -> Value) -> Value {
    flush_if(b, x, || b.flt(b.fabs(double()), 2.0 * MIN_NORMAL))
}

fn flush_if(b: &Builder, x: Number, is_tiny: impl FnOnce() -> Value) -> Value {
    if b.ty(x.value) != Type::F32 || !x.range.may_be_subnormal() {
        return x.value;
    }
    let zero = b.bitcast(format::sign(b, x.value), Type::F32);
    b.select(is_tiny(), zero, x.value)
}

/// A subnormal or a zero, counted in smallest subnormals.
pub fn steps(b: &Builder, value: Value) -> Value {
    let count = b.convert(Convert::SignedToFloat(Round::Nearest), format::magnitude(b, value), Type::F32);
    format::with_sign_of(b, b.as_int(count), value)
}

/// Lifts a subnormal or a zero.
fn lift_subnormal(b: &Builder, value: Value) -> Value {
    b.fmul(steps(b, value), Format::F32.min_subnormal() * power_of_two(LIFT))
}

/// Multiplies any small f32 by two to the power of [`LIFT`], exactly.
pub fn lift(b: &Builder, value: Value) -> Value {
    b.select(b.flt(b.fabs(value), MIN_NORMAL), lift_subnormal(b, value), b.fmul(value, power_of_two(LIFT)))
}

/// Undoes [`lift`], rounding to nearest.
pub fn lower(b: &Builder, value: Value) -> Value {
    if !needs_help(b, value) {
        return b.fmul(value, power_of_two(-LIFT));
    }
    // Adding the lifted smallest normal number leaves the encoding of a subnormal in the fraction.
    let (size, boundary) = (b.fabs(value), b.like(value, MIN_NORMAL * power_of_two(LIFT)));
    let subnormal = format::with_sign_of(b, b.sub(b.as_int(b.fadd(size, boundary)), b.as_int(boundary)), value);
    b.select(b.flt(size, boundary), subnormal, b.fmul(value, power_of_two(-LIFT)))
}

/// `x`, lifted if the device might flush it, and whether it was.
pub fn lifted(b: &Builder, x: Number) -> (Value, Value) {
    if !at_risk(b, x) {
        return (x.value, b.bool(false));
    }
    let tiny = b.flt(b.fabs(x.value), MIN_NORMAL);
    (b.select(tiny, lift_subnormal(b, x.value), x.value), tiny)
}

/// Multiplies by a power of two if `condition` holds.
pub fn scale_if(b: &Builder, condition: Value, value: Value, exponent: i32) -> Value {
    if b.bits(condition) == Some(0) { value } else { b.select(condition, b.fmul(value, power_of_two(exponent)), value) }
}
