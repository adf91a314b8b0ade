//! The slow paths, which are right for all operands in every rounding mode. They compute on significands, where
//! nothing overflows or underflows, and keep the exponents apart as integers.

use super::residual::{self, Rounded};
use super::{divide, subnormal, tiny};
use crate::ir::format::{self, Format, Rounding};
use crate::ir::{Builder, Compare, Convert, Round, Routine, Type, Value};

/// The modes that routines come in.
const ROUNDINGS: [Rounding; 5] = [Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up, Rounding::Odd];

/// Calls the variant of a routine for a rounding mode and the type of the arguments.
pub fn call(b: &Builder, routine: &'static Routine, rounding: Rounding, arguments: &[Value], result: Type) -> Value {
    let mode = ROUNDINGS.iter().position(|&known| known == rounding).expect("arithmetic has no other modes");
    b.call_routine(routine, b.ty(arguments[0]).bits() as u16 * 10 + mode as u16, arguments, result)
}

/// The rounding mode of a variant that [`call`] chose.
pub fn rounding(variant: u16) -> Rounding {
    ROUNDINGS[usize::from(variant % 10)]
}

/// Gives `fast`, unless `doubtful` holds.
pub fn unless(b: &Builder, doubtful: Value, fast: Value, slow: impl FnOnce() -> Value) -> Value {
    b.if_else(doubtful, || [slow()], || [fast])[0]
}

pub fn fma(b: &Builder, rounding: Rounding, operands: [Value; 3]) -> Value {
    call(b, &FMA, rounding, &operands, b.ty(operands[0]))
}

pub fn divide(b: &Builder, rounding: Rounding, x: Value, y: Value) -> Value {
    call(b, &DIVIDE, rounding, &[x, y], b.ty(x))
}

/// Adds tiny f32 terms. A subnormal sum is exact, so this rounds only once.
pub static ADD_TINY: Routine = Routine {
    name: "add_tiny",
    body: |b, _, terms| Some(subnormal::lower(b, b.fadd(subnormal::lift(b, terms[0]), subnormal::lift(b, terms[1])))),
};

pub static TO_F32: Routine = Routine {
    name: "to_f32",
    body: |b, variant, params| {
        let encoded = Format::F32.narrow(b, params[0], rounding(variant));
        Some(b.bitcast(b.zext(encoded, Type::I32), Type::F32))
    },
};

pub static MUL: Routine = Routine {
    name: "mul",
    body: |b, variant, factors| {
        if rounding(variant) == Rounding::Nearest {
            return Some(tiny::fma(b, factors[0], factors[1], b.like(factors[0], -0.0)));
        }
        let [x, y] = [0, 1].map(|nth| Unpacked::new(b, factors[nth]));
        Some(pack(
            b,
            Rounded::product(b, x.significand, y.significand),
            b.add(x.exponent, y.exponent),
            rounding(variant),
        ))
    },
};

static FMA: Routine = Routine {
    name: "fma",
    body: |b, variant, params| {
        let [x, y, z] = [0, 1, 2].map(|nth| params[nth]);
        Some(match rounding(variant) {
            Rounding::Down => residual::round_down(b, [x, z], |[x, z]| exact_fma(b, [x, y, z], Rounding::Up)),
            Rounding::Nearest if b.ty(x) == Type::F32 => tiny::fma(b, x, y, z),
            rounding => exact_fma(b, [x, y, z], rounding),
        })
    },
};

static DIVIDE: Routine = Routine {
    name: "div",
    body: |b, variant, params| {
        let [x, y] = [0, 1].map(|nth| Unpacked::new(b, params[nth]));
        let quotient = divide::quotient(b, x.significand, y.significand);
        // With a zero or an infinity, a product has the same result as the quotient, and refinement spoils it.
        let special = b.fmul(x.significand, super::approximate::native_reciprocal(b, y.significand));
        let nearest = b.select(is_ordinary(b, special), quotient.nearest, special);
        let excess = b.fmul(quotient.excess, y.significand);
        Some(pack(b, Rounded { nearest, excess }, b.sub(x.exponent, y.exponent), rounding(variant)))
    },
};

/// Whether a value is finite and not zero.
fn is_ordinary(b: &Builder, value: Value) -> Value {
    b.ult(b.sub(format::magnitude(b, value), 1), Format::of(b, value).exponent_mask() - 1)
}

/// The exponent field of an encoded magnitude, as an i32.
fn exponent_field(b: &Builder, format: Format, magnitude: Value) -> Value {
    b.field(magnitude, format.fraction_bits, Type::I32)
}

/// A number as a significand times a power of two.
struct Unpacked {
    /// Its magnitude is from one to two, unless it is a zero, an infinity or a NaN.
    significand: Value,
    /// That of a zero is far below all others.
    exponent: Value,
}

impl Unpacked {
    fn new(b: &Builder, value: Value) -> Self {
        let (format, size) = (Format::of(b, value), format::magnitude(b, value));
        // Converting a subnormal's encoding as an integer normalises it.
        let tiny = b.ult(size, format.unit());
        let normal =
            b.select(tiny, b.as_int(b.convert(Convert::SignedToFloat(Round::Nearest), size, b.ty(value))), size);
        let bias = b.select(tiny, b.i32(2 * format.bias() + format.fraction_bits as i32 - 1), format.bias());
        let significand = b.or(b.and(normal, format.unit() - 1), b.as_int(b.like(value, 1.0)));
        Self {
            significand: b.select(is_ordinary(b, value), format::with_sign_of(b, significand, value), value),
            exponent: b.sub(exponent_field(b, format, normal), bias),
        }
    }
}

/// Rounds `scaled` times two to the power of `exponent`. A zero, an infinity or a NaN stays as it is.
fn pack(b: &Builder, scaled: Rounded, exponent: Value, rounding: Rounding) -> Value {
    let (format, ty) = (Format::of(b, scaled.nearest), b.ty(scaled.nearest).as_int());
    let negative = format::is_negative(b, scaled.nearest);
    // Two more bits put the significand a quarter of its last place from the nearest float, on the exact side.
    let overshoots = scaled.overshoots(b);
    let truncated = b.sub(format::magnitude(b, scaled.nearest), b.zext(overshoots, ty));
    let quarters = b.select(overshoots, b.constant(ty, 3), b.zext(scaled.is_inexact(b), ty));
    let significand = b.or(b.shl(b.or(b.and(truncated, format.unit() - 1), format.unit()), 2), quarters);

    // The leading bit adds one to the exponent field, unless a subnormal's longer shift moves it away.
    let field = b.sub(b.add(exponent_field(b, format, truncated), exponent), 1);
    let shift = b.smin(b.sub(b.i32(2), b.smin(field, 0)), format.bits() - 1);
    let field = b.shl(b.zext(b.smin(b.smax(field, 0), 2 * format.bias()), ty), format.fraction_bits);
    let rounded = b.add(field, rounding.shift_right(b, significand, shift, negative));
    let limited = format.limit(b, rounded, rounding, negative, b.bool(false));
    b.select(is_ordinary(b, scaled.nearest), format::with_sign_of(b, limited, scaled.nearest), scaled.nearest)
}

fn exact_fma(b: &Builder, operands: [Value; 3], rounding: Rounding) -> Value {
    let (format, ty) = (Format::of(b, operands[0]), b.ty(operands[0]));
    let [x, y, z] = operands.map(|operand| Unpacked::new(b, operand));

    // Once a term lies wholly below the other's last place, only its sign matters, and not how far below.
    let digits = format.fraction_bits as i32 + 1;
    let product_exponent = b.smax(b.add(x.exponent, y.exponent), b.sub(z.exponent, digits + 5));
    let distance = b.smax(b.sub(z.exponent, product_exponent), -2 * digits - 4);
    let scale = b.shl(b.zext(b.add(distance, format.bias()), ty.as_int()), format.fraction_bits);
    let addend = b.fmul(z.significand, b.bitcast(scale, ty));

    // Boldo and Melquiond's method: rounding the small parts to odd keeps what the last rounding needs to know.
    let product = Rounded::product(b, x.significand, y.significand);
    let large = Rounded::sum(b, product.nearest, addend);
    let small = Rounded::sum(b, product.excess, large.excess).round(b, Rounding::Odd);
    let sum = Rounded::ordered_sum(b, large.nearest, small);
    let nearest = b.select(b.compare(Compare::FNe, small, b.like(small, 0.0)), sum.nearest, large.nearest);
    pack(b, Rounded { nearest, ..sum }, product_exponent, rounding)
}
