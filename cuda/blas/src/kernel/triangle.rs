//! Writes lower triangular matrices out in full, so that products can take them.

use super::grid::{Axis, locate};
use super::{Code, Declare, Generator, Value, parameters};
use crate::{Element, Matrix};

parameters! {
    pub struct TriangleParameters {
        m: T,
        n: T,
        down: Axis<T>,
        across: Axis<T>,
        /// Has the elements below the diagonal. They are zero if it is null.
        lower: Matrix<T>,
        /// A column with the reciprocals of those on the diagonal. They are one if it is null.
        reciprocals: Matrix<T>,
        result: Matrix<T>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Triangle(pub Element);

impl Triangle {
    pub const TILE: [i64; 2] = [32, 8];
}

impl Generator for Triangle {
    type Parameters = TriangleParameters;

    fn name(self) -> String {
        format!("{:?}", self.0)
    }

    fn block(self) -> [i64; 3] {
        [Self::TILE[0], Self::TILE[1], 1]
    }

    fn write(self, code: &Code) {
        let TriangleParameters::<Value<'_>> { m, n, down, across, lower, reciprocals, result } =
            Declare::declare(code, "the");
        let (([down, across], batch), [x, y, _]) = (locate([down, across]), code.thread());
        let (row, column) = (down * Self::TILE[0] + x, across * Self::TILE[1] + y);
        code.when(row.lt(m) & column.lt(n), || {
            let value = row.eq(column).select(code.variable(self.0, 1), 0);
            code.when(row.gt(column) & lower.is_present(), || {
                value.set(lower.view(self.0, batch).part(row, column).load());
            });
            code.when(row.eq(column) & reciprocals.is_present(), || {
                value.set(value / reciprocals.view(self.0, batch).part(row, 0).load());
            });
            result.view(self.0, batch).part(row, column).store(value);
        });
    }
}
