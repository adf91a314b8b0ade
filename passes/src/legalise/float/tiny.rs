//! An f32 fma that rounds to nearest and keeps subnormals, from one that may flush them. Mesa copies it to every call,
//! so it is short and has no branch.

use super::subnormal::{self, LIFT};
use crate::ir::format::{self, Format, MIN_NORMAL, power_of_two};
use crate::ir::{Builder, Type, Value};
use crate::target::Capabilities;

/// A product of two factors of at least this size, or a sum with such a term, is never subnormal.
const SMALL: f64 = power_of_two(-30);
/// The smallest normal number, lifted. From here to its double, floats lie as far apart as lifted subnormals do.
const BOUNDARY: f64 = MIN_NORMAL * power_of_two(LIFT);

pub fn fma(b: &Builder, x: Value, y: Value, z: Value) -> Value {
    let is_small = |value| b.flt(b.fabs(value), SMALL);
    // A subnormal whose size cannot matter keeps only its sign, and that it is not zero.
    let at_least_normal =
        |value| format::with_sign_of(b, b.umax(format::magnitude(b, value), Format::F32.unit()), value);
    let ordered = b.ult(format::magnitude(b, x), format::magnitude(b, y));
    let (lesser, greater) = (b.select(ordered, x, y), at_least_normal(b.select(ordered, y, x)));

    // If both terms are small, the whole sum is lifted. If not, the greater factor makes up for lifting the lesser.
    let lifts_factor = is_small(lesser);
    let x = b.select(lifts_factor, subnormal::lift(b, lesser), lesser);
    let has_small_product = b.flt(b.fabs(b.fmul(x, greater)), SMALL * SMALL * power_of_two(LIFT));
    let lifts_sum = b.and(lifts_factor, b.and(has_small_product, is_small(z)));
    let y = subnormal::scale_if(b, b.xor(lifts_factor, lifts_sum), greater, -LIFT);
    let plain_z = b.select(Format::F32.is_subnormal(b, b.as_int(z)), at_least_normal(z), z);
    let z = b.select(lifts_sum, subnormal::lift(b, z), plain_z);

    let sum = device_fma(b, x, y, z);
    let is_subnormal = b.and(lifts_sum, b.flt(b.fabs(sum), BOUNDARY));
    b.select(is_subnormal, subnormal_sum(b, [x, y, z], sum), subnormal::scale_if(b, lifts_sum, sum, -LIFT))
}

/// Lowers a lifted `sum` that is subnormal, rounding only once. An offset moves it between [`BOUNDARY`] and its
/// double, where the device's own rounding is the right one.
fn subnormal_sum(b: &Builder, [x, y, z]: [Value; 3], sum: Value) -> Value {
    // Having the other sign, the offset adds to `z` exactly, unless `z` is so large that `sum` is exact itself.
    let size = b.select(b.slt(b.xor(b.as_int(sum), b.as_int(z)), 0), b.like(sum, BOUNDARY), 2.0 * BOUNDARY);
    let offset = format::with_sign_of(b, b.as_int(size), format::negate(b, z));
    let is_exact = b.fge(b.fabs(z), BOUNDARY * power_of_two(24));
    let moved = b.select(is_exact, b.fadd(sum, offset), b.fma(x, y, b.fadd(z, offset)));
    let steps = b.sub(b.as_int(moved), b.as_int(offset));
    b.bitcast(b.or(b.smax(steps, b.neg(steps)), format::sign(b, sum)), Type::F32)
}

/// The device's fma, but for a fault of those in software: without a product, they may drop an addend of +0.
pub fn device_fma(b: &Builder, x: Value, y: Value, z: Value) -> Value {
    if b.has(Capabilities::SOUND_FLOATS) {
        return b.fma(x, y, z);
    }
    b.select(b.or(b.feq(x, 0.0), b.feq(y, 0.0)), b.fadd(b.fmul(x, y), z), b.fma(x, y, z))
}
