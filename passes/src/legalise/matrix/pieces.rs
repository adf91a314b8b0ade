//! Cuts wide products into those of `mma`: at most two tiles of rows by one of columns.

use crate::ir::{Builder, Function, Op, Product, Value, Values, fold};
use crate::options::Options;

pub fn cut(function: &mut Function, options: &Options) {
    let is_wide = |product: Product| product.row_tiles > 2 || product.column_tiles > 1;
    if !function.has(|op| matches!(*op, Op::Mma { product, .. } if is_wide(product))) {
        return;
    }
    function.rewrite(options, |b, _, inst| match inst.op {
        Op::Mma { product, a, b: y, c } if is_wide(product) => Some(in_pieces(b, product, [a, y, c])),
        Op::Extract { .. } | Op::Convert { .. } => fold::simplify(b, inst.op, inst.ty),
        _ => None,
    });
}

/// Pieces with the same part of A follow one another.
fn in_pieces(b: &Builder, whole: Product, operands: [Value; 3]) -> Value {
    let [left, right, addend] = operands.map(|fragment| b.lanes(fragment));
    let [rows, columns, steps] = whole.tiles();
    let height = 2 - rows % 2;
    let product = Product { row_tiles: height as u8, column_tiles: 1, ..whole };
    let [taken, given] = [product.c, product.d].map(|element| product.accumulator_registers(element));
    let mut results = vec![Values::new(); rows / height * columns];
    for band in 0..rows / height {
        let a = left.chunks(rows).flat_map(|step| &step[band * height..][..height]).copied();
        let a = b.vector(&a.collect::<Values>());
        for (column, y) in right.chunks(steps).enumerate() {
            let piece = column * rows / height + band;
            let (y, c) = (b.vector(y), b.vector(&addend[piece * taken..][..taken]));
            results[piece] = b.lanes(b.emit(Op::Mma { product, a, b: y, c }, product.d.register().by(given)));
        }
    }
    b.vector(&results.into_iter().flatten().collect::<Values>())
}
