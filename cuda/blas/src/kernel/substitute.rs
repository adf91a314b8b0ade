//! Solves a small lower triangular system in place, with one thread for each right-hand side.

use super::grid::{Axis, locate};
use super::{Code, Declare, Generator, Value, parameters};
use crate::Element::{self, I32};
use crate::Matrix;

parameters! {
    pub struct SubstituteParameters {
        /// At most [`Substitute::MAX_SIZE`].
        m: T,
        n: T,
        across: Axis<T>,
        has_unit_diagonal: T,
        a: Matrix<T>,
        b: Matrix<T>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Substitute(pub Element);

impl Substitute {
    pub const MAX_SIZE: i64 = 32;
    pub const THREADS: i64 = 64;
}

impl Generator for Substitute {
    type Parameters = SubstituteParameters;

    fn name(self) -> String {
        format!("{:?}", self.0)
    }

    fn block(self) -> [i64; 3] {
        [Self::THREADS, 1, 1]
    }

    fn write(self, code: &Code) {
        let SubstituteParameters::<Value<'_>> { m, n, across, has_unit_diagonal, a, b } = Declare::declare(code, "the");
        let (([across], batch), [x, ..]) = (locate([across]), code.thread());
        let column = across * Self::THREADS + x;
        let (a, b) = (a.view(self.0, batch), b.view(self.0, batch).part(0, column));
        let solved = code.shared(self.0, Self::MAX_SIZE * Self::THREADS).from(x);
        code.when(column.lt(n), || {
            code.count(0, m.to(I32), 1, |row| {
                let rest = b.part(row, 0).load();
                code.count(0, row, 1, |earlier| {
                    rest.accumulate(
                        a.part(row, earlier).load().unary("neg"),
                        solved.from(earlier * Self::THREADS).load(),
                    );
                });
                code.when(has_unit_diagonal.eq(0), || rest.set(rest / a.part(row, row).load()));
                solved.from(row * Self::THREADS).store(&[rest]);
                b.part(row, 0).store(rest);
            });
        });
    }
}
