//! What the kernels for products share: their parameters, and which part a block takes.

use super::code::set_all;
use super::grid::{Axis, locate};
use super::output::{Destination, Sum, View};
use super::{Code, Declare, Value, parameters};
use crate::Element::I32;
use crate::{Matrix, Output, Types};

parameters! {
    pub struct ProductParameters {
        m: T,
        n: T,
        k: T,
        down: Axis<T>,
        across: Axis<T>,
        /// The sums are split into this many, and each goes to a matrix of its own.
        splits: Axis<T>,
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
        let ProductParameters::<Value<'a>> { m, n, k, down, across, splits, split_depth, a, b, output } =
            Declare::declare(code, "the");
        let ([down, across, split], batch) = locate([down, across, splits]);
        let (row, column, start) = (down * rows, across * columns, split * split_depth);
        Self {
            rows: (m - row).at_most(rows),
            columns: (n - column).at_most(columns),
            depth: (k - start).min(split_depth),
            a: a.view(types.input, batch).part(row, start),
            b: b.view(types.input, batch).part(column, start),
            destination: output.destination(types, batch * splits.len + split).part(row, column),
        }
    }

    /// Writes a thread's sums to a result whose columns are consecutive. The columns move up through the registers of
    /// the first, so that only its code is needed.
    pub fn write_columns(
        &self,
        (first_row, offsets): (Value<'a>, &[i64]),
        column: impl FnOnce(Value<'a>) -> Value<'a>,
        sums: &[Vec<Value<'a>>],
    ) {
        let (code, destination) = (self.depth.code, self.destination.column_major());
        code.count(0, code.variable(I32, sums.len() as i64), 1, |index| {
            let column = column(index);
            let sum = |(&row, &value)| Sum { row, is_inside: first_row.lt(self.rows - row), value };
            // A branch, since a CPU takes hundreds of cycles to mask a store to a page that it has not touched.
            code.when(column.lt(self.columns), || {
                destination.part(first_row, column).write(&Vec::from_iter(offsets.iter().zip(&sums[0]).map(sum)))
            });
            set_all(&sums.concat(), &sums[1..].concat());
        });
    }
}
