//! Builds each [`Op::Float`] from the operations that the target has.
//!
//! Requires a function without aliases or pending values. Guarantees that no [`Op::Float`] is left. It adds branches
//! to slow paths, but none that holds an effect.

mod approximate;
mod arithmetic;
mod divide;
mod order;
mod range;
mod ranges;
mod regions;
mod residual;
mod software;
mod subnormal;
mod tiny;

use range::Range;
use ranges::Ranges;
use residual::Rounded;

use super::fuse::{Kind, fuse};
use crate::ir::format::{self, Format, Rounding};
use crate::ir::{Approximation, Builder, Convert, FloatMode, FloatOp, Function, Op, Round, Type, Unary, Value};
use crate::options::Options;
use crate::target::Capabilities;

/// Runs the pass.
pub fn expand(function: &mut Function, options: &Options) {
    if !function.has(|op| matches!(op, Op::Float { .. })) {
        return;
    }
    fuse(function, Kind::Floats);
    function.resolve_aliases();
    // The `.ftz` of an approximation, as in every `expf`, is not worth the time.
    let flushes_arithmetic =
        |op: &Op| matches!(op, Op::Float { op: FloatOp::Add | FloatOp::Mul | FloatOp::Fma, mode, .. } if mode.ftz);
    let minds_subnormals = subnormal::must_be_rescued(options) || function.has(flushes_arithmetic);
    let mut ranges = Ranges::new(function, minds_subnormals);
    if minds_subnormals {
        regions::speculate(function, &mut ranges, options);
    }
    function.rewrite(options, |b, value, inst| {
        let Op::Float { op, mode, a: x, b: y, c: z } = inst.op else { return None };
        let around = ranges.around(value);
        let ranges = subnormal::ignore_harmless(op, mode.round, around.operands);
        let operands = std::array::from_fn(|nth| Number { value: [x, y, z][nth], range: ranges[nth] });
        Some(with_flushes(b, op, mode, operands, around.result))
    });
}

/// An operand, with what is known of it.
#[derive(Clone, Copy)]
struct Number {
    value: Value,
    range: Range,
}

/// Expands one operation, with the flushes of `.ftz` that can make a difference.
fn with_flushes(b: &Builder, op: FloatOp, mode: FloatMode, operands: [Number; 3], result: Range) -> Value {
    if !mode.ftz {
        return operation(b, op, mode.round, operands, result);
    }
    let explicit = !subnormal::device_flushes(b.options.target, op, mode.round, operands.map(|number| number.range));
    let flush = |number| if explicit { subnormal::flush(b, number) } else { number.value };
    let operands = operands.map(|number| Number { value: flush(number), range: number.range.flushed() });
    if op == FloatOp::Div {
        let quotient = operation(b, op, mode.round, operands, result.flushed());
        return subnormal::flush_quotient(
            b,
            operands[0].value,
            operands[1].value,
            Number { value: quotient, range: result },
        );
    }
    // Mostly a slow path could only give a subnormal for the flush to remove. But a device may also flush what would
    // have rounded up to the smallest normal number.
    let may_round_up = explicit && matches!(op, FloatOp::Mul | FloatOp::Fma | FloatOp::Resize);
    let plain = mode.round == Round::Nearest && !may_round_up;
    let value = operation(b, op, mode.round, operands, if plain { result.flushed() } else { result });
    let value = Number { value, range: result };
    if !may_round_up || mode.round == Round::Zero {
        return flush(value);
    }
    subnormal::flush_by_double(b, value, || {
        let double = |x: Number| Number { value: b.fmul(x.value, 2.0), range: x.range.times(Range::exactly(2.0)) };
        let [x, y, z] = operands;
        let doubled = [double(x), y, if op == FloatOp::Fma { double(z) } else { z }];
        operation(b, op, mode.round, doubled, result.times(Range::exactly(2.0)).flushed())
    })
}

fn operation(b: &Builder, op: FloatOp, round: Round, [x, y, z]: [Number; 3], result: Range) -> Value {
    let native_halves = b.has(Capabilities::FLOAT16_CONVERSIONS);
    match op {
        FloatOp::Copy => x.value,
        FloatOp::Neg if subnormal::at_risk(b, x) => format::negate(b, x.value),
        FloatOp::Neg => b.fneg(x.value),
        FloatOp::Abs if subnormal::at_risk(b, x) => b.bitcast(format::magnitude(b, x.value), Type::F32),
        FloatOp::Abs => b.fabs(x.value),
        FloatOp::Add => arithmetic::add(b, round, x, y, result),
        FloatOp::Mul => arithmetic::mul(b, round, x, y, result),
        FloatOp::Fma => arithmetic::fma(b, round, [x, y, z], result),
        FloatOp::HalfFma => Rounded::sum(b, b.fmul(x.value, y.value), z.value).round(b, Rounding::Odd),
        FloatOp::BfloatFma => arithmetic::bfloat_fma(b, [x, y, z]),
        FloatOp::Div => divide::divide(b, round, x, y, result),
        FloatOp::Sqrt => divide::square_root(b, round, x),
        FloatOp::Min => order::extreme(b, order::Extreme::Min, x, y),
        FloatOp::Max => order::extreme(b, order::Extreme::Max, x, y),
        FloatOp::Compare(relation) => order::compare(b, relation, x, y),
        FloatOp::Integral => integral(b, round, x),
        FloatOp::Resize => resize(b, round, x, result),
        FloatOp::FromHalf if native_halves => b.convert(Convert::HalfToF32, x.value, Type::F32),
        FloatOp::FromHalf => Format::F16.widen(b, x.value),
        FloatOp::ToHalf if native_halves => b.convert(Convert::F32ToHalf, x.value, Type::I16),
        FloatOp::ToHalf => b.zext(Format::F16.narrow(b, x.value, Rounding::Nearest), Type::I16),
        FloatOp::Approximate(Approximation::Div) => divide::native_quotient(b, x, y, result),
        FloatOp::Approximate(Approximation::Reciprocal) => approximate::reciprocal(b, x, result),
        FloatOp::Approximate(Approximation::Sqrt) => approximate::square_root(b, x),
        FloatOp::Approximate(Approximation::Rsqrt) => approximate::reciprocal_square_root(b, x),
        FloatOp::Approximate(Approximation::Exp2) => approximate::exp2(b, x, result),
        FloatOp::Approximate(Approximation::Log2) => approximate::log2(b, x),
    }
}

fn integral(b: &Builder, round: Round, x: Number) -> Value {
    match round {
        Round::Nearest if residual::has_faulty_arithmetic(b, x.value) => {
            let (size, whole) = (b.fabs(x.value), format::power_of_two(52));
            b.select(b.flt(size, whole), b.copysign(b.fsub(b.fadd(size, whole), whole), x.value), x.value)
        }
        Round::Nearest => b.unary(Unary::Rint, x.value),
        Round::Zero => b.unary(Unary::Trunc, x.value),
        Round::Down => b.unary(Unary::Floor, subnormal::lifted(b, x).0),
        Round::Up => b.unary(Unary::Ceil, subnormal::lifted(b, x).0),
    }
}

fn resize(b: &Builder, round: Round, x: Number, result: Range) -> Value {
    if b.ty(x.value) == Type::F32 {
        let (lifted, was_lifted) = subnormal::lifted(b, x);
        let wide = b.convert(Convert::FloatResize(Round::Nearest), lifted, Type::F64);
        return subnormal::scale_if(b, was_lifted, wide, -subnormal::LIFT);
    }
    let convert = |round| b.convert(Convert::FloatResize(round), x.value, Type::F32);
    let value = match round {
        // Asked to round toward zero, Mesa rounds to nearest.
        Round::Zero => b.select(format::is_negative(b, x.value), convert(Round::Up), convert(Round::Down)),
        _ => convert(round),
    };
    let tiny = subnormal::may_be_flushed(b, Number { value, range: result });
    software::unless(b, tiny, value, || software::call(b, &software::TO_F32, round.into(), &[x.value], Type::F32))
}
