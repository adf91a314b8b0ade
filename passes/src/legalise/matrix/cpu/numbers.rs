//! Conversions on vectors of 16 words, from SPIR-V's plainest instructions.
//!
//! A driver turns any conversion of a vector, and any fma, into a call of its library. Intel's vectoriser repeats such
//! a call for each thread.

use crate::ir::format::{Format, power_of_two};
use crate::ir::{Builder, Element, Type, Value};

pub const WORDS: Type = Type::I32.by(16);
pub const FLOATS: Type = Type::F32.by(16);

/// The encoding of 1.5 times 2²³. Adding an integer below 2²² to that number adds it to the encoding.
pub const BIAS: u32 = 0x4b40_0000;

const SIGN: u32 = 1 << 31;
/// What the exponent of an f32 has more than that of the same f16.
const REBIAS: u32 = (127 - 15) << 23;
const SMALLEST_NORMAL_HALF: u32 = (power_of_two(-14) as f32).to_bits();

pub fn splat(b: &Builder, bits: u32) -> Value {
    b.vector(&[b.i32(bits); 16])
}

/// Element number `nth` of each word, as an f32.
pub fn decode(b: &Builder, ty: Element, words: Value, nth: u32) -> Value {
    let at_top = b.shl(words, splat(b, 32 - (nth + 1) * ty.bits()));
    let top_bits = |count: u32| b.and(at_top, splat(b, !0 << (32 - count)));
    match ty {
        Element::F16 | Element::E5m2 => from_half(b, top_bits(ty.bits())),
        Element::Bf16 => b.bitcast(top_bits(16), FLOATS),
        Element::Tf32 => b.bitcast(top_bits(Format::TF32.bits()), FLOATS),
        _ => {
            let (down, bias) = (splat(b, 32 - ty.bits()), splat(b, BIAS));
            let integer = if ty.is_signed_integer() { b.ashr(at_top, down) } else { b.lshr(at_top, down) };
            b.fsub(b.bitcast(b.add(integer, bias), FLOATS), b.bitcast(bias, FLOATS))
        }
    }
}

/// The f16 in the upper half of each word. A subnormal gets a leading one, which is then subtracted.
fn from_half(b: &Builder, at_top: Value) -> Value {
    let size = b.lshr(b.and(at_top, splat(b, !SIGN)), splat(b, 3));
    let (subnormal, finite) = (below(b, size, 1 << 23), below(b, size, 31 << 23));
    let normal = choose(b, finite, splat(b, REBIAS), splat(b, 2 * REBIAS));
    let leading_one = b.and(subnormal, splat(b, SMALLEST_NORMAL_HALF));
    let rebiased = b.add(size, b.or(normal, leading_one));
    let size = b.fsub(b.bitcast(rebiased, FLOATS), b.bitcast(leading_one, FLOATS));
    b.bitcast(b.or(b.bitcast(size, WORDS), b.and(at_top, splat(b, SIGN))), FLOATS)
}

/// The nearest f16, in the lower half of each word.
pub fn to_half(b: &Builder, floats: Value) -> Value {
    let words = b.bitcast(floats, WORDS);
    let size = b.and(words, splat(b, !SIGN));
    // The last place of one half is that of the subnormals.
    let one_half = splat(b, 0.5f32.to_bits());
    let subnormal = b.sub(b.bitcast(b.fadd(b.bitcast(size, FLOATS), b.bitcast(one_half, FLOATS)), WORDS), one_half);
    let is_odd = b.and(b.lshr(size, splat(b, 13)), splat(b, 1));
    let normal = b.lshr(b.add(b.sub(size, splat(b, REBIAS - 0xfff)), is_odd), splat(b, 13));
    let finite = choose(b, below(b, size, SMALLEST_NORMAL_HALF), subnormal, normal);
    let number = choose(b, below(b, size, 65536f32.to_bits()), finite, splat(b, Format::F16.exponent_mask() as u32));
    let signed = b.or(number, b.lshr(b.and(words, splat(b, SIGN)), splat(b, 16)));
    choose(b, below(b, size, f32::INFINITY.to_bits() + 1), signed, splat(b, Format::F16.canonical_nan() as u32))
}

pub fn add_saturating(b: &Builder, x: Value, y: Value) -> Value {
    let sum = b.add(x, y);
    let overflows = signs(b, b.and(b.xor(x, sum), b.xor(y, sum)));
    choose(b, overflows, b.xor(signs(b, x), splat(b, !SIGN)), sum)
}

/// All ones where a word is negative.
fn signs(b: &Builder, words: Value) -> Value {
    b.ashr(words, splat(b, 31))
}

/// All ones where a word without a sign bit is below `limit`.
fn below(b: &Builder, words: Value, limit: u32) -> Value {
    signs(b, b.sub(words, splat(b, limit)))
}

fn choose(b: &Builder, mask: Value, set: Value, clear: Value) -> Value {
    b.xor(clear, b.and(b.xor(set, clear), mask))
}
