//! `d = a * b + c` on fragments that are made of tiles.

use super::{Fragments, Offer};
use crate::ir::{Builder, Product, Value, Values};
use crate::legalise::matrix::product::{accumulate, finish, start};

pub fn multiply(b: &Builder, product: Product, fragments: &Fragments) -> Values {
    let [row_tiles, _, steps] = product.tiles();
    let [left, right] = Offer::all(b, [&fragments.a, &fragments.b]);
    let (row, columns) = sources(b);
    let sums = b.count(4, start(b, product, &fragments.c), |part, mut sums| {
        // Unrolled, the parts' shuffles would all be live at once.
        b.keep_rolled();
        let (row, columns) = (b.add(row, part), columns.map(|column| b.add(column, part)));
        for step in 0..steps {
            let rows: Values = (0..row_tiles).map(|tile| left.read(b, step * row_tiles + tile, row)).collect();
            for (tile, sums) in sums.chunks_mut(2 * row_tiles).enumerate() {
                let columns = columns.map(|column| right.read(b, tile * steps + step, column));
                for (nth, sum) in sums.iter_mut().enumerate() {
                    *sum = accumulate(b, product, *sum, rows[nth / 2], columns[nth % 2]);
                }
            }
        }
        sums
    });
    finish(b, product, &fragments.c, &sums)
}

/// The first of the four lanes that hold this lane's row of A, and the same for its two columns of B.
pub fn sources(b: &Builder) -> (Value, [Value; 2]) {
    let (line, part) = b.place_in_tile();
    let first_column = b.shl(part, 3);
    (b.shl(line, 2), [first_column, b.add(first_column, 4)])
}
