//! What the kernels for products share: their parameters, and which part a block takes.

use super::output::{Destination, View};
use super::{Code, Declare, Value, parameters};
use crate::{Matrix, Output, Types};

parameters! {
    pub struct ProductParameters {
        m: T,
        n: T,
        k: T,
        /// The sums are split into this many, and each goes to a matrix of its own.
        splits: T,
        /// How much of `k` a split has.
        split_depth: T,
        a: Matrix<T>,
        /// Transposed, so that it has `k` columns too.
        b: Matrix<T>,
        output: Output<T>,
    }
}

/// Which elements of a factor are consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Those that go into different sums.
    Across,
    /// Those that go into one.
    Deep,
}

impl Order {
    /// Tells the compiler of this order.
    pub(super) fn of(self, factor: View<'_>) -> View<'_> {
        match self {
            Self::Across => factor.column_major(),
            Self::Deep => factor.transposed().column_major().transposed(),
        }
    }
}

/// A block's part of a product.
pub struct Share<'a> {
    /// The size of its tile, which is smaller at an edge.
    pub rows: Value<'a>,
    pub columns: Value<'a>,
    pub depth: Value<'a>,
    pub a: View<'a>,
    pub b: View<'a>,
    pub destination: Destination<'a>,
}

impl<'a> Share<'a> {
    pub fn of_block(code: &'a Code, types: Types, [rows, columns]: [i64; 2]) -> Self {
        let ProductParameters::<Value<'a>> { m, n, k, splits, split_depth, a, b, output } =
            Declare::declare(code, "the");
        let ([down, across, split], batch) = code.block([m.parts(rows), n.parts(columns), splits]);
        let (row, column, start) = (down * rows, across * columns, split * split_depth);
        Self {
            rows: (m - row).at_most(rows),
            columns: (n - column).at_most(columns),
            depth: (k - start).min(split_depth),
            a: a.view(types.input, batch).part(row, start),
            b: b.view(types.input, batch).part(column, start),
            destination: output.destination(types, batch * splits + split).part(row, column),
        }
    }
}
