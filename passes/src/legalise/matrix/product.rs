//! The arithmetic of `d = a * b + c` for a lane that has got the words of its rows and columns.

use crate::ir::format::{self, Format};
use crate::ir::{
    Binary, Builder, Element, FloatMode, FloatOp, Op, Product, Round, Routine, Sum, Type, Value, Values, lanes,
};
use crate::target::Capabilities;

/// What the sums of this lane's elements start from. Halves are summed as f32.
pub fn start(b: &Builder, product: Product, addend: &[Value]) -> Values {
    let registers = addend.iter().copied();
    match (product.c, product.sum) {
        (Element::F16, _) => {
            registers.flat_map(|pair| b.split(pair, Type::I16)).map(|half| Format::F16.decode(b, half)).collect()
        }
        (Element::S32, Sum::Saturating) => registers.map(|_| b.i32(0)).collect(),
        _ => registers.collect(),
    }
}

/// Adds the products of the elements of a register of A and one of B.
pub fn accumulate(b: &Builder, product: Product, sum: Value, left: Value, right: Value) -> Value {
    match product.sum {
        Sum::And => b.add(sum, b.popcount(b.and(left, right))),
        Sum::Xor => b.add(sum, b.popcount(b.xor(left, right))),
        Sum::Fused(round) => b.float(FloatOp::Fma, FloatMode { round, ..FloatMode::NEAREST }, &[left, right, sum]),
        Sum::Plain | Sum::Saturating if matches!(product.a, Element::S8 | Element::U8) => {
            b.emit(Op::Dot { left: product.a, right: product.b, first: 0, a: left, b: right, c: sum }, Type::I32)
        }
        Sum::Plain | Sum::Saturating => {
            let variant = u16::from_le_bytes([product.a as u8, product.b as u8]);
            b.call_routine(&DOT_PRODUCT, variant, &[sum, left, right], b.ty(sum))
        }
    }
}

/// The registers of the result.
pub fn finish(b: &Builder, product: Product, addend: &[Value], sums: &[Value]) -> Values {
    let elements = sums.iter().enumerate().map(|(nth, &sum)| match (product.d.format(), product.sum) {
        (None, Sum::Saturating) => b.binary(Binary::SAddSat, addend[nth], sum),
        (None, _) => sum,
        (Some(format), Sum::Saturating) => format.encode(b, finite(b, sum, format), Round::Nearest),
        (Some(format), _) => format.encode(b, sum, Round::Nearest),
    });
    let elements: Values = elements.collect();
    elements.chunks(product.d.per_register() as usize).map(|register| lanes::pack(b, register)).collect()
}

/// The `.satfinite` of halves limits an f32 to the range of `format`, and turns a NaN into zero.
fn finite(b: &Builder, sum: Value, format: Format) -> Value {
    let largest = format::power_of_two(format.bias()) * (2.0 - format::power_of_two(-(format.fraction_bits as i32)));
    b.select(b.is_nan(sum), b.like(sum, 0.0), b.fmin(b.fmax(sum, -largest), largest))
}

/// PTX leaves the order of the additions open, and what becomes of subnormals, so the device's own arithmetic will do.
static DOT_PRODUCT: Routine = Routine {
    name: "dot_product",
    body: |b, variant, params| {
        let types = variant.to_le_bytes().map(|ty| Element::ALL[usize::from(ty)]);
        Some((0..types[0].per_register()).fold(params[0], |sum, nth| {
            let [x, y] = [0, 1].map(|side| element(b, types[side], params[1 + side], nth));
            match (b.ty(sum).is_float(), b.has(Capabilities::SOUND_FLOATS)) {
                (true, true) => b.fma(x, y, sum),
                // An fma in software may drop an addend of +0. The product has few enough bits to need no rounding.
                (true, false) => b.fadd(b.fmul(x, y), sum),
                (false, _) => b.add(sum, b.mul(x, y)),
            }
        }))
    },
};

/// An element of a register, as an f32 or an i32.
fn element(b: &Builder, ty: Element, register: Value, nth: u32) -> Value {
    if let Some(format) = ty.format() {
        return format.decode(b, b.field(register, nth * ty.bits(), Type::int(ty.bits())));
    }
    let at_top = b.shl(register, 32 - (nth + 1) * ty.bits());
    if ty.is_signed_integer() { b.ashr(at_top, 32 - ty.bits()) } else { b.lshr(at_top, 32 - ty.bits()) }
}
