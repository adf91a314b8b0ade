//! Builds each [`Op::Dot`] from the device's dot product, or from multiplications and additions.
//!
//! Guarantees that none is left.

use crate::ir::{Element, Function, Op, Type};
use crate::options::Options;
use crate::target::Capabilities;

/// Runs the pass.
pub fn expand(function: &mut Function, options: &Options) {
    if !function.has(|op| matches!(op, Op::Dot { .. })) {
        return;
    }
    // A CPU's driver does better with the plain products.
    let is_native = options.target.has(Capabilities::BYTE_DOT_PRODUCTS) && !options.target.is_vectorised();
    function.rewrite(options, |b, _, inst| {
        let Op::Dot { left, right, first, a: x, b: y, c } = inst.op else { return None };
        // With elements of 16 bits, moving the bytes into place would cost more than the two products do.
        if is_native && [left, right].map(Element::bits) == [8; 2] {
            let [(a_signed, x), (b_signed, y)] = match [left, right].map(Element::is_signed_integer) {
                [false, true] => [(true, y), (false, x)],
                [left, right] => [(left, x), (right, y)],
            };
            return Some(b.add(b.emit(Op::ByteDot { a_signed, b_signed, a: x, b: y }, Type::I32), c));
        }
        let element = |ty: Element, register, nth| {
            b.resize(b.field(register, nth * ty.bits(), Type::int(ty.bits())), Type::I32, ty.is_signed_integer())
        };
        let term = |nth| b.mul(element(left, x, nth), element(right, y, u32::from(first) + nth));
        Some((0..left.per_register()).fold(c, |sum, nth| b.add(sum, term(nth))))
    });
}
