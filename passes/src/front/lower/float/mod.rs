//! Floating-point instructions. They become [`Op::Float`](crate::ir::Op::Float) or [`Op::Half`](crate::ir::Op::Half),
//! which [`crate::legalise`] expands.

mod approximate;
mod arithmetic;
pub mod lanes;
mod order;

use approximate::approximate;
pub use arithmetic::round;
use arithmetic::{Arithmetic, subtrahend, unrounded};
pub use lanes::{numbers, widen};
use order::Extremum;
pub use order::compare;
use ptx_parser::{AtomicOp, Instruction, Rounding, ScalarType};

use super::{Lowered, UNTRANSLATED};
use crate::ir::{Approximation, Builder, Clamp, FloatMode, FloatOp, Round, Type, Value, Values};
use crate::tensor_map::OUT_OF_BOUNDS_NAN;

pub fn lower(b: &Builder, instruction: &Instruction<Value>) -> Lowered {
    use FloatOp::{Abs, Add, Div, Fma, Max, Min, Mul, Neg};
    let exact =
        |op, ty, rounding, ftz, operands: &[Value]| Arithmetic::new(op, ty, rounding, ftz, false).apply(b, operands);
    let mixed = |op, rounding, sat, operands: &[Value]| {
        Arithmetic::new(op, ScalarType::F32, rounding, false, sat).apply(b, operands)
    };
    let (destination, result) = match *instruction {
        Instruction::AddFloat(i) => (i.d, Arithmetic::new(Add, i.ty, i.rounding, i.ftz, i.sat).apply(b, &[i.a, i.b])),
        Instruction::SubFloat(i) => {
            (i.d, Arithmetic::new(Add, i.ty, i.rounding, i.ftz, i.sat).apply(b, &[i.a, subtrahend(b, i.ty, i.b)]))
        }
        Instruction::MulFloat(i) => (i.d, Arithmetic::new(Mul, i.ty, i.rounding, i.ftz, i.sat).apply(b, &[i.a, i.b])),
        Instruction::Fma(i) => {
            let fma = Arithmetic::new(Fma, i.ty, Some(i.rounding), i.ftz, i.sat);
            let fma = if i.relu { Arithmetic { clamp: Clamp::Relu, ..fma } } else { fma };
            let result = fma.apply(b, &[i.a, i.b, i.c]);
            (i.d, if i.oob { zero_out_of_bounds(b, result, [i.a, i.b]) } else { result })
        }
        Instruction::MadFloat(i) => {
            (i.d, Arithmetic::new(Fma, i.ty, i.rounding, i.ftz, i.sat).apply(b, &[i.a, i.b, i.c]))
        }
        Instruction::AddMixed(i) => (i.d, mixed(Add, i.rounding, i.sat, &[widen(b, i.from, i.a), i.c])),
        Instruction::SubMixed(i) => {
            (i.d, mixed(Add, i.rounding, i.sat, &[widen(b, i.from, i.a), subtrahend(b, i.ty, i.c)]))
        }
        Instruction::FmaMixed(i) => {
            (i.d, mixed(Fma, Some(i.rounding), i.sat, &[widen(b, i.from, i.a), widen(b, i.from, i.b), i.c]))
        }

        Instruction::DivFloat(i) if i.approx => (i.d, approximate::divide(b, i.ftz, i.a, i.b)),
        Instruction::DivFloat(i) if i.full => (i.d, approximate(b, Approximation::Div, i.ftz, &[i.a, i.b])),
        Instruction::DivFloat(i) => (i.d, exact(Div, i.ty, i.rounding, i.ftz, &[i.a, i.b])),
        Instruction::Rcp(i) => match (i.approx, i.ty) {
            (true, ScalarType::F64) => (i.d, approximate::on_upper_word(b, Approximation::Reciprocal, i.a)),
            (true, _) => (i.d, approximate(b, Approximation::Reciprocal, i.ftz, &[i.a])),
            (false, _) => (i.d, exact(Div, i.ty, i.rounding, i.ftz, &[b.like(i.a, 1.0), i.a])),
        },
        Instruction::Sqrt(i) if i.approx => (i.d, approximate(b, Approximation::Sqrt, i.ftz, &[i.a])),
        Instruction::Sqrt(i) => (i.d, exact(FloatOp::Sqrt, i.ty, i.rounding, i.ftz, &[i.a])),
        Instruction::Rsqrt(i) => match (i.ty, i.ftz) {
            (ScalarType::F64, true) => (i.d, approximate::on_upper_word(b, Approximation::Rsqrt, i.a)),
            (ScalarType::F64, false) => {
                let root = b.float(FloatOp::Sqrt, FloatMode::NEAREST, &[i.a]);
                (i.d, b.float(Div, FloatMode::NEAREST, &[b.like(root, 1.0), root]))
            }
            _ => (i.d, approximate(b, Approximation::Rsqrt, i.ftz, &[i.a])),
        },

        Instruction::Sin(i) => (i.d, approximate::sin(b, i.ftz, i.two_pi, i.a)),
        Instruction::Cos(i) => (i.d, approximate::cos(b, i.two_pi, i.a)),
        Instruction::Lg2(i) => (i.d, approximate(b, Approximation::Log2, i.ftz, &[i.a])),
        Instruction::Ex2(i) => {
            // An f32 subnormal is too small to show in an f16.
            let ftz = i.ftz || i.ty != ScalarType::F32;
            (
                i.d,
                lanes::of(i.ty, false).map(b, Round::Nearest, &[i.a], |x| approximate(b, Approximation::Exp2, ftz, x)),
            )
        }
        Instruction::Tanh(i) => {
            (i.d, lanes::of(i.ty, false).map(b, Round::Nearest, &[i.a], |x| approximate::tanh(b, x[0])))
        }

        Instruction::AbsFloat(i) => (i.d, unrounded(b, Abs, lanes::of(i.ty, i.ftz), &[i.a])),
        Instruction::NegFloat(i) => (i.d, unrounded(b, Neg, lanes::of(i.ty, i.ftz), &[i.a])),
        Instruction::Copysign(i) => (i.d, b.copysign(i.b, i.a)),
        Instruction::Testp(i) => (i.p, order::is_of_class(b, i.class, i.a)),
        Instruction::MinFloat(i) => {
            let min = Extremum { op: Min, lanes: lanes::of(i.ty, i.ftz), nan: i.nan, abs: i.abs, xorsign: i.xorsign };
            (i.d, min.apply(b, &Values::from_iter([i.a, i.b].into_iter().chain(i.c))))
        }
        Instruction::MaxFloat(i) => {
            let max = Extremum { op: Max, lanes: lanes::of(i.ty, i.ftz), nan: i.nan, abs: i.abs, xorsign: i.xorsign };
            (i.d, max.apply(b, &Values::from_iter([i.a, i.b].into_iter().chain(i.c))))
        }
        _ => return UNTRANSLATED,
    };
    b.define(destination, result);
    Ok(())
}

/// Clears each 16-bit lane in which a factor is what a tensor copy fills with, of either sign.
fn zero_out_of_bounds(b: &Builder, result: Value, factors: [Value; 2]) -> Value {
    let [x, y] = factors.map(|factor| b.split(factor, Type::I16));
    let is_outside = |half| b.eq(b.and(half, 0x7fff), u32::from(OUT_OF_BOUNDS_NAN));
    let lane =
        |(nth, half): (usize, Value)| b.select(b.or(is_outside(x[nth]), is_outside(y[nth])), b.like(half, 0), half);
    b.join(&b.split(result, Type::I16).into_iter().enumerate().map(lane).collect::<Values>())
}

/// What an atomic `add`, `min` or `max` of a float type leaves in memory. The result has the type of `old`, which may
/// be an integer.
pub fn combine(b: &Builder, op: AtomicOp, ty: ScalarType, ftz: bool, old: Value, operand: Value) -> Value {
    let op = match op {
        AtomicOp::Min => FloatOp::Min,
        AtomicOp::Max => FloatOp::Max,
        _ => FloatOp::Add,
    };
    b.bitcast(Arithmetic::new(op, ty, Some(Rounding::Rn), ftz, false).apply(b, &[old, operand]), b.ty(old))
}
