//! The approximations that devices have instructions for.

use super::range::Range;
use super::subnormal::{self, LIFT};
use super::{Number, software};
use crate::ir::format::{Format, Rounding, power_of_two};
use crate::ir::{Builder, Type, Unary, Value};
use crate::target::{Capabilities, Target};

fn has_native(b: &Builder, model: Value) -> bool {
    b.ty(model) == Type::F32 && b.has(Capabilities::ACCURATE_NATIVE_MATH)
}

fn apply(b: &Builder, native: Unary, standard: Unary, value: Value) -> Value {
    b.unary(if has_native(b, value) { native } else { standard }, value)
}

/// The device's quickest reciprocal that is right to about 23 bits.
pub fn native_reciprocal(b: &Builder, value: Value) -> Value {
    if has_native(b, value) { b.unary(Unary::NativeRecip, value) } else { b.fdiv(b.like(value, 1.0), value) }
}

pub fn reciprocal(b: &Builder, x: Number, result: Range) -> Value {
    let value = native_reciprocal(b, x.value);
    let doubtful = b.or(subnormal::may_be_flushed(b, x), subnormal::may_be_flushed(b, Number { value, range: result }));
    software::unless(b, doubtful, value, || software::divide(b, Rounding::Nearest, b.like(value, 1.0), x.value))
}

pub fn square_root(b: &Builder, x: Number) -> Value {
    let (lifted, was_lifted) = subnormal::lifted(b, x);
    subnormal::scale_if(b, was_lifted, apply(b, Unary::NativeSqrt, Unary::Sqrt, lifted), -LIFT / 2)
}

pub fn reciprocal_square_root(b: &Builder, x: Number) -> Value {
    let (lifted, was_lifted) = subnormal::lifted(b, x);
    subnormal::scale_if(b, was_lifted, apply(b, Unary::NativeRsqrt, Unary::Rsqrt, lifted), LIFT / 2)
}

/// A CPU has no instruction for it, and a call to the driver's library spills every vector register.
pub fn has_own_exp2(target: Target) -> bool {
    target.has(Capabilities::CPU_ARITHMETIC)
}

pub fn exp2(b: &Builder, x: Number, result: Range) -> Value {
    let power = |exponent| match has_own_exp2(b.options.target) {
        true => flushing_exp2(b, exponent),
        false => apply(b, Unary::NativeExp2, Unary::Exp2, exponent),
    };
    if !result.may_be_subnormal() || !(has_own_exp2(b.options.target) || subnormal::needs_help(b, x.value)) {
        return power(x.value);
    }
    let tiny = b.flt(x.value, -126.0);
    let value = power(b.select(tiny, b.fadd(x.value, f64::from(LIFT)), x.value));
    b.select(tiny, subnormal::lower(b, value), value)
}

/// Right to 1.5 ulp. The exponent fields of zero and infinity serve for underflow and overflow.
fn flushing_exp2(b: &Builder, x: Value) -> Value {
    // A minimax polynomial from zero to one.
    const COEFFICIENTS: [f64; 6] = [0.0012467845, 0.009675452, 0.055485282, 0.24022931, 0.69314706, 1.0];
    let x = b.select(b.flt(x, -127.0), b.like(x, -127.0), x);
    let x = b.select(b.fgt(x, 128.0), b.like(x, 128.0), x);
    let whole = b.unary(Unary::Floor, x);
    let fraction = b.fsub(x, whole);
    let significand = COEFFICIENTS.into_iter().fold(b.like(x, 0.00021612919), |sum, next| b.fma(sum, fraction, next));
    // Adding two to the 23 leaves a whole number in the low bits.
    let field = b.as_int(b.fadd(whole, power_of_two(23) + 127.0));
    b.fmul(significand, b.bitcast(b.shl(field, Format::F32.fraction_bits), Type::F32))
}

pub fn log2(b: &Builder, x: Number) -> Value {
    let (lifted, was_lifted) = subnormal::lifted(b, x);
    let value = apply(b, Unary::NativeLog2, Unary::Log2, lifted);
    b.select(was_lifted, b.fsub(value, f64::from(LIFT)), value)
}
