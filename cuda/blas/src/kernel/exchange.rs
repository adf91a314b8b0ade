//! Swaps the rows of matrices as the pivots of an LU factorisation say, with one thread for each column.

use super::grid::{Axis, locate};
use super::{Code, Declare, Generator, Value, parameters};
use crate::Element::{self, I32};
use crate::Matrix;

parameters! {
    pub struct ExchangeParameters {
        /// It takes `len` rows, from `first` in steps of `step`.
        first: T,
        len: T,
        step: T,
        n: T,
        across: Axis<T>,
        /// A column with each row's partner, counted from one.
        pivots: Matrix<T>,
        a: Matrix<T>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exchange(pub Element);

impl Exchange {
    pub const THREADS: i64 = 64;
}

impl Generator for Exchange {
    type Parameters = ExchangeParameters;

    fn name(self) -> String {
        format!("{:?}", self.0)
    }

    fn block(self) -> [i64; 3] {
        [Self::THREADS, 1, 1]
    }

    fn write(self, code: &Code) {
        let ExchangeParameters::<Value<'_>> { first, len, step, n, across, pivots, a } = Declare::declare(code, "the");
        let (([across], batch), [x, ..]) = (locate([across]), code.thread());
        let column = across * Self::THREADS + x;
        let (pivots, a) = (pivots.view(I32, batch), a.view(self.0, batch).part(0, column));
        code.count(0, len, 1, |done| {
            let row = first + done * step;
            let partner = pivots.part(row, 0).load() - 1;
            code.when(column.lt(n), || a.part(row, 0).swap(a.part(partner, 0)));
        });
    }
}
