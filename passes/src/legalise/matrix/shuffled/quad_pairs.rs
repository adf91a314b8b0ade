//! `mma.m8n8k4` on halves, which has no tiles. Each pair of quads, lanes `4 * n..` and `16 + 4 * n..`, computes a
//! product of its own; its eight lanes are called members here.

use super::{Fragments, Offer};
use crate::ir::format::Format;
use crate::ir::{Builder, Element, Product, Type, Value, Values};
use crate::legalise::matrix::product::{finish, start};

pub fn multiply(b: &Builder, product: Product, [a_by_rows, b_by_columns]: [bool; 2], fragments: &Fragments) -> Values {
    let converts = product.c != product.d;
    let [left, right, addend] = Offer::all(b, [&fragments.a, &fragments.b, if converts { &fragments.c } else { &[] }]);
    let member = b.or(b.and(b.lane(), 3), b.and(b.lshr(b.lane(), 2), 4));

    // The rows and the columns in which this lane has results, and which of them each result is in.
    let (rows, columns, places): (Values, Values, [_; 8]) = if product.d == Element::F16 {
        ([member][..].into(), (0..8).map(|column| b.i32(column)).collect(), std::array::from_fn(|nth| (0, nth)))
    } else {
        let rows = [0, 2].map(|row| b.or(b.and(member, 5), row));
        let columns = [0, 1, 4, 5].map(|column| b.or(b.and(member, 2), column));
        (rows[..].into(), columns[..].into(), std::array::from_fn(|nth| (nth / 2 % 2, nth / 4 * 2 + nth % 2)))
    };
    let start = match converts {
        true => places.iter().map(|&(row, column)| half(b, addend, 4, rows[row], columns[column])).collect(),
        false => start(b, product, &fragments.c),
    };
    let sums = b.count(4, start, |k, sums| {
        // A member holds either a whole line, or one `k` of the four lines of its quad.
        let elements = |offer, lines: &Values, whole_lines: bool| -> Values {
            let element = |&line: &Value| match whole_lines {
                true => half(b, offer, 2, line, k),
                false => half(b, offer, 2, b.or(b.and(line, 4), k), b.and(line, 3)),
            };
            lines.iter().map(element).collect()
        };
        let (x, y) = (elements(left, &rows, a_by_rows), elements(right, &columns, b_by_columns));
        places.iter().zip(sums).map(|(&(row, column), sum)| b.fma(x[row], y[column], sum)).collect()
    });
    finish(b, product, &fragments.c, &sums)
}

/// Half number `index` in a member's `registers`, as an f32.
fn half(b: &Builder, offer: Offer, registers: usize, member: Value, index: Value) -> Value {
    let lane = b.or(b.and(b.lane(), 12), b.or(b.and(member, 3), b.shl(b.and(member, 4), 2)));
    let register = (1..registers).fold(offer.read(b, 0, lane), |found, nth| {
        b.select(b.eq(b.lshr(index, 1), nth), offer.read(b, nth, lane), found)
    });
    Format::F16.decode(b, b.zext(b.lshr(register, b.shl(b.and(index, 1), 4)), Type::I16))
}
