//! `cvt`, between every pair of types.

use ptx_parser::forms::{Cvt, CvtNarrow, CvtPack, CvtWiden};
use ptx_parser::{Instruction, ScalarType};

use super::float::{self, lanes};
use super::{Lowered, UNTRANSLATED, unsupported};
use crate::ir::format::{self, Format, Rounding, power_of_two};
use crate::ir::{Builder, Clamp, Convert, FloatMode, FloatOp, Round, Type, Value, Values};

pub fn lower(b: &Builder, instruction: &Instruction<Value>) -> Lowered {
    let (destination, result) = match *instruction {
        Instruction::Cvt(i) => match (i.from.is_float(), i.to.is_float()) {
            (false, false) => (i.d, between_integers(b, i)),
            (false, true) => (i.d, integer_to_float(b, i)),
            (true, false) => (i.d, float_to_integer(b, i)),
            (true, true) => (i.d, between_floats(b, i)),
        },
        Instruction::CvtPair(i) => {
            let packed = Packed { to: i.to, relu: i.relu, satfinite: i.satfinite };
            (i.d, packed.encode(b, &[i.b, i.a], |_| float::round(Some(i.rounding)).into()))
        }
        Instruction::CvtX2(i) => {
            let packed = Packed { to: i.to, relu: i.relu, satfinite: i.satfinite };
            (i.d, packed.encode(b, &float::numbers(b, i.from, i.a), |_| float::round(Some(i.rounding)).into()))
        }
        Instruction::CvtStochastic(i) => {
            let Some(low) = i.b else {
                return unsupported("which random bits round which of four lanes is not documented");
            };
            let dropped = Format::F32.fraction_bits - lanes::format(i.to.lanes().0).fraction_bits;
            let noise = |lane| Rounding::Stochastic(b.and(b.lshr(i.random, 16 * lane), (1 << dropped) - 1));
            (i.d, Packed { to: i.to, relu: i.relu, satfinite: i.satfinite }.encode(b, &[low, i.a], noise))
        }
        Instruction::CvtPack(i) => (i.d, pack_integers(b, i)),
        Instruction::CvtNarrow(i) if i.to == ScalarType::S2f6x2 => (i.d, to_fixed_point(b, i)),
        Instruction::CvtWiden(i) if i.from != ScalarType::Ue5m3x2 => (i.d, widen_and_scale(b, i)),
        _ => return UNTRANSLATED,
    };
    b.define(destination, result);
    Ok(())
}

/// The smallest and the largest value of an integer type.
fn limits(ty: ScalarType) -> (i128, i128) {
    let count = 1 << ty.bits();
    if ty.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

/// Clamps an integer of type `from` to the values of type `to`.
fn clamp(b: &Builder, mut value: Value, from: ScalarType, to: ScalarType) -> Value {
    let ((from_min, from_max), (min, max)) = (limits(from), limits(to));
    if from_min < min {
        value = b.smax(value, min as i64);
    }
    if from_max > max {
        value = if from.is_signed() { b.smin(value, max as i64) } else { b.umin(value, max as u64) };
    }
    value
}

fn between_integers(b: &Builder, i: Cvt<Value>) -> Value {
    let value = if i.sat { clamp(b, i.a, i.from, i.to) } else { i.a };
    b.resize(value, Type::int(i.to.bits()), i.from.is_signed())
}

fn pack_integers(b: &Builder, i: CvtPack<Value>) -> Value {
    let width = i.to.bits();
    let shift_in = |packed, value| b.or(b.shl(packed, width), b.and(clamp(b, value, i.from, i.to), (1 << width) - 1));
    [i.a, i.b].into_iter().fold(i.c.unwrap_or_else(|| b.i32(0)), shift_in)
}

fn integer_to_float(b: &Builder, i: Cvt<Value>) -> Value {
    let source = b.resize(i.a, Type::int(i.from.bits().max(32)), i.from.is_signed());
    let ty = if i.to == ScalarType::F64 { Type::F64 } else { Type::F32 };
    let is_exact = i.from.bits() < ty.bits();
    let convert = |round| {
        let round = if is_exact { Round::Nearest } else { round };
        let op = if i.from.is_signed() { Convert::SignedToFloat(round) } else { Convert::UnsignedToFloat(round) };
        b.convert(op, source, ty)
    };
    let number = match i.to {
        // Of the two neighbours, the odd one rounds to bf16 as the integer does.
        ScalarType::Bf16 if !is_exact => {
            let [below, above] = [Round::Down, Round::Up].map(convert);
            b.select(b.any_bits(b.as_int(below), 1), below, above)
        }
        // An integer that f32 must round is far beyond the largest f16.
        ScalarType::F16 => convert(Round::Nearest),
        ScalarType::F64
            if !is_exact && float::round(i.rounding) == Round::Nearest && b.options.target.is_vectorised() =>
        {
            by_halves(b, source, i.from.is_signed())
        }
        _ => convert(float::round(i.rounding)),
    };
    finish(b, i, number)
}

/// The f64 nearest to a 64-bit integer. Intel's CPU driver would make a call for each lane, even an inactive one.
fn by_halves(b: &Builder, source: Value, signed: bool) -> Value {
    let convert = |signed, start| {
        let op = if signed { Convert::SignedToFloat } else { Convert::UnsignedToFloat };
        b.convert(op(Round::Nearest), b.field(source, start, Type::I32), Type::F64)
    };
    b.fma(convert(signed, 32), power_of_two(32), convert(false, 0))
}

fn float_to_integer(b: &Builder, i: Cvt<Value>) -> Value {
    let mut number = float::widen(b, i.from, i.a);
    let round = float::round(i.rounding);
    if round != Round::Zero {
        number = b.float(FloatOp::Integral, FloatMode { round, ftz: i.ftz, fusable: false }, &[number]);
    }
    let (ty, (min, max)) = (Type::int(i.to.bits().max(32)), limits(i.to));
    let op = if i.to.is_signed() { Convert::FloatToSigned } else { Convert::FloatToUnsigned };
    let mut result = b.select(b.fgt(number, min as f64), b.convert(op, number, ty), min as i64);
    result = b.select(b.fge(number, power_of_two((max + 1).ilog2() as i32)), b.constant(ty, max as u64), result);

    // So far a NaN gives the smallest integer.
    let nan_sets_top_bit = i.from == ScalarType::F64 || i.to.bits() == 64;
    if nan_sets_top_bit != i.to.is_signed() {
        result = b.select(b.is_nan(number), b.constant(ty, u64::from(nan_sets_top_bit) << (i.to.bits() - 1)), result);
    }
    b.zext(result, Type::int(i.to.bits()))
}

fn between_floats(b: &Builder, i: Cvt<Value>) -> Value {
    // The hardware ignores `.ftz` on the way from f32 to f16.
    let mode = FloatMode { round: float::round(i.rounding), ftz: i.ftz && i.to != ScalarType::F16, fusable: false };
    let mut number = float::widen(b, i.from, i.a);
    if i.rounding == Some(ptx_parser::Rounding::Rna) {
        // The hardware cuts a NaN down to tf32, which may leave an infinity.
        let dropped = Format::F32.fraction_bits - Format::TF32.fraction_bits;
        let cut = b.bitcast(b.and(b.as_int(number), u32::MAX << dropped), Type::F32);
        number = b.select(b.is_nan(number), cut, number);
    }
    let op = match (b.ty(number), i.to) {
        _ if i.from == i.to && i.rounding.is_some() => FloatOp::Integral,
        (Type::F32, ScalarType::F64) | (Type::F64, ScalarType::F32) => FloatOp::Resize,
        _ if mode.ftz => FloatOp::Copy,
        _ => return finish(b, i, number),
    };
    finish(b, i, b.float(op, mode, &[number]))
}

/// The exponents of the `ue8m0` scale factors of two lanes, which are 1 unless given.
fn scale_factors(b: &Builder, factors: Option<Value>) -> Values {
    b.split(factors.unwrap_or(b.constant(Type::I16, 0x7f7f)), Type::I8)
}

fn scale(b: &Builder, number: Value, exponent: Value) -> Value {
    b.float(FloatOp::Mul, FloatMode::NEAREST, &[number, float::widen(b, ScalarType::Ue8m0, exponent)])
}

/// An `s2f6` is an `s8` that counts 64ths. A NaN gives the largest.
fn to_fixed_point(b: &Builder, i: CvtNarrow<Value>) -> Value {
    let numbers = i.b.map_or_else(|| float::numbers(b, i.from, i.a), |low| Values::from_slice(&[low, i.a]));
    let convert = |(number, exponent)| {
        // That is the exponent of the reciprocal, or still that of a NaN.
        let steps = b.fmul(scale(b, number, b.sub(b.like(exponent, 254), exponent)), 64.0);
        let mode = FloatMode { round: float::round(Some(i.rounding)), ..FloatMode::NEAREST };
        let (steps, lowest) = (b.float(FloatOp::Integral, mode, &[steps]), if i.relu { 0.0 } else { -128.0 });
        let limited = b.select(b.flt(steps, 127.0), b.fmax(steps, lowest), 127.0);
        b.zext(b.convert(Convert::FloatToSigned, limited, Type::I32), Type::I8)
    };
    b.join(&numbers.into_iter().zip(scale_factors(b, i.scale)).map(convert).collect::<Values>())
}

/// The products are exact in f32, so they are rounded only once.
fn widen_and_scale(b: &Builder, i: CvtWiden<Value>) -> Value {
    let fixed_point = |byte| {
        b.fmul(b.convert(Convert::SignedToFloat(Round::Nearest), b.sext(byte, Type::I32), Type::F32), 1.0 / 64.0)
    };
    let numbers = match i.from {
        ScalarType::S2f6x2 => b.split(i.a, Type::I8).into_iter().map(fixed_point).collect(),
        _ => float::numbers(b, i.from, i.a),
    };
    let scaled = numbers.into_iter().zip(scale_factors(b, i.scale)).map(|(number, factor)| scale(b, number, factor));
    Packed { to: i.to, relu: i.relu, satfinite: i.satfinite }
        .encode(b, &Values::from_iter(scaled), |_| Rounding::Nearest)
}

/// Applies the modifiers of a float result, and rounds it if its type is a narrow one.
fn finish(b: &Builder, i: Cvt<Value>, number: Value) -> Value {
    let rounding = match i.rounding {
        Some(ptx_parser::Rounding::Rna) => Rounding::NearestAway,
        _ if i.from == i.to => Rounding::Nearest,
        other => float::round(other).into(),
    };
    let number = if i.sat { Clamp::Saturate.apply(b, number) } else { number };
    Packed { to: i.to, relu: i.relu, satfinite: i.satfinite }.encode(b, &[number], |_| rounding)
}

/// A float destination of any number of lanes, and the modifiers that limit its values.
#[derive(Clone, Copy)]
struct Packed {
    to: ScalarType,
    relu: bool,
    satfinite: bool,
}

impl Packed {
    /// Rounds and packs numbers, the lowest lane first.
    fn encode(self, b: &Builder, numbers: &[Value], rounding: impl Fn(u32) -> Rounding) -> Value {
        let lane = self.to.lanes().0;
        let encode = |(&number, nth)| {
            let number = if self.relu { Clamp::Relu.apply(b, number) } else { number };
            match lane {
                ScalarType::Ue8m0 => self.exponent(b, number, rounding(nth)),
                _ if self.satfinite => lanes::format(lane).saturating().encode(b, number, rounding(nth)),
                _ => lanes::format(lane).encode(b, number, rounding(nth)),
            }
        };
        lanes::join(b, self.to, &Values::from_iter(numbers.iter().zip(0..).map(encode)))
    }

    /// Rounds the magnitude of an f32 to a power of two, and gives its biased exponent. 255 stands for a NaN.
    fn exponent(self, b: &Builder, number: Value, rounding: Rounding) -> Value {
        let size = format::magnitude(b, number);
        let rounded = rounding.shift_right(b, size, b.i32(Format::F32.fraction_bits), b.bool(false));
        let exponent = b.select(b.ugt(size, Format::F32.unit() / 2), rounded, 0);
        let exponent = b.umin(exponent, if self.satfinite { 254 } else { 255 });
        b.zext(b.select(b.is_nan(number), b.i32(255), exponent), Type::I8)
    }
}
