//! The unit's instruction in software. It knows only what [`Role`](crate::ir::Role) says: it lays the unit's registers
//! out on the stage, and reads them as the unit would.

use crate::ir::{Builder, Element, Product, Sum, Type, Value};
use crate::legalise::matrix::product::accumulate;
use crate::legalise::matrix::stage::Stage;

const REGISTER_BYTES: usize = 64;
const LINE_BYTES: usize = 32;
const RIGHT: usize = 8 * REGISTER_BYTES;

pub fn simulate(b: &Builder, stage: Stage, [left, right]: [Element; 2], [x, y, addend]: [Value; 3]) -> Value {
    for (start, operand) in [(0, x), (RIGHT, y)] {
        let bytes = b.ty(operand).element().bytes() as usize;
        for (nth, component) in b.lanes(operand).into_iter().enumerate() {
            stage.write(b, b.mul(b.lane(), bytes), start + 32 * bytes * nth, component);
        }
    }
    b.stay_together();
    let c = if b.ty(addend).is_float() { Element::F32 } else { Element::S32 };
    let product = Product { row_tiles: 2, column_tiles: 1, steps: 2, a: left, b: right, c, d: c, sum: Sum::Plain };
    let (row, high) = (b.and(b.lane(), 15), b.lshr(b.lane(), 4));
    b.vector(&b.count(8, b.lanes(addend), |word, sums| {
        b.keep_rolled();
        let x = stage.read(b, b.add(b.shl(row, 2), b.mul(word, REGISTER_BYTES)), 0, Type::I32);
        let column = b.add(b.mul(high, LINE_BYTES), b.shl(word, 2));
        let y = |nth| stage.read(b, column, RIGHT + 2 * LINE_BYTES * nth, Type::I32);
        sums.into_iter().enumerate().map(|(nth, sum)| accumulate(b, product, sum, x, y(nth))).collect()
    }))
}
