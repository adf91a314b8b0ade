//! Factorises a few columns of each matrix of a batch, one after another, with a block for each matrix.

use super::code::{Condition, set_all};
use super::output::View;
use super::{Code, Declare, Generator, Value, parameters};
use crate::Element::{self, *};
use crate::Matrix;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Lu,
    /// Of the lower triangle of a square.
    Cholesky,
    Qr,
}

parameters! {
    pub struct FactoriseParameters {
        /// The row and the column of `a` at which the panel starts.
        first: T,
        m: T,
        /// At most [`Factorise::WIDTH`].
        n: T,
        a: Matrix<T>,
        /// | Method | What this is |
        /// |---|---|
        /// | LU | Gets a column of the pivots' rows, from one. If it is null, no rows are exchanged. |
        /// | Cholesky | What the earlier columns take away from the panel |
        /// | QR | Gets a column of the reflectors' factors |
        extra: Matrix<T>,
        /// Unless it is null or has one already, it gets the number of the first column whose diagonal is unusable.
        status: Matrix<T>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factorise(pub Method, pub Element);

impl Factorise {
    pub const WIDTH: i64 = 32;
    const THREADS: i64 = 128;
}

impl Generator for Factorise {
    type Parameters = FactoriseParameters;

    fn name(self) -> String {
        format!("{:?}_{:?}", self.0, self.1)
    }

    fn block(self) -> [i64; 3] {
        [Self::THREADS, 1, 1]
    }

    fn write(self, code: &Code) {
        let FactoriseParameters::<Value<'_>> { first, m, n, a, extra, status } = Declare::declare(code, "the");
        let (Self(method, element), batch, [thread, ..]) = (self, code.block(), code.thread());
        let (panel, failure) = (a.view(element, batch).part(first, first), code.variable(I64, 0));
        code.count(0, m.min(n), 1, |done| {
            let (step, column) = (Step { thread, m: m - done, n: n - done, a: panel.part(done, done) }, first + done);
            let has_failed = match method {
                Method::Lu => {
                    code.when(extra.is_present(), || {
                        let pivot = step.exchange_rows(panel.part(done, 0), n);
                        step.once(|| extra.view(I32, batch).part(column, 0).store(column + pivot + 1));
                    });
                    step.eliminate()
                }
                Method::Cholesky => step.take_root(done, extra.view(element, batch).part(done, done)),
                Method::Qr => step.reflect(extra.view(element, batch).part(column, 0)),
            };
            failure.set((has_failed & failure.eq(0)).select(column + 1, failure));
            code.barrier();
        });
        code.when(thread.eq(0) & status.is_present(), || {
            let status = status.view(I32, batch);
            code.when(status.load().eq(0), || status.store(failure));
        });
    }
}

/// The part of a panel that is left. Each method finishes its first column, and says whether its diagonal is unusable.
#[derive(Clone, Copy)]
struct Step<'a> {
    thread: Value<'a>,
    m: Value<'a>,
    n: Value<'a>,
    a: View<'a>,
}

impl<'a> Step<'a> {
    /// Swaps the row that has the first largest element with the top one, in `n` columns of `rows`. Gives its index.
    fn exchange_rows(self, rows: View<'a>, n: Value<'a>) -> Value<'a> {
        let code = self.thread.code;
        let [_, pivot] = self.reduce(
            [code.variable(self.a.element, -1), code.variable(I64, 0)],
            |row| [self.a.part(row, 0).load().unary("abs"), row],
            |[size, row], [other, its_row]| {
                let is_better = other.gt(size) | other.eq(size) & its_row.lt(row);
                [is_better.select(other, size), is_better.select(its_row, row)]
            },
        );
        code.when(n.gt(self.thread), || rows.part(0, self.thread).swap(rows.part(pivot, self.thread)));
        code.barrier();
        pivot
    }

    fn eliminate(self) -> Condition<'a> {
        let (a, pivot) = (self.a, self.a.load());
        self.each_lower_row(|row| {
            let multiple = a.part(row, 0).load() / pivot.eq(0).select(pivot.like(1), pivot);
            a.part(row, 0).store(multiple);
            row.code.count(1, self.n, 1, |column| a.part(row, column).subtract(multiple, a.part(0, column).load()));
        });
        pivot.eq(0)
    }

    /// The `done` columns to its left are the part of the factor that `taken` does not account for.
    fn take_root(self, done: Value<'a>, taken: View<'a>) -> Condition<'a> {
        let (code, row, left) = (done.code, self.thread, self.a.part(0, done.unary("neg")));
        let (rest, diagonal) = (code.variable(self.a.element, 0), code.shared(self.a.element, 1));
        code.when(self.m.gt(row), || {
            rest.set(self.a.part(row, 0).load() - taken.part(row, 0).load());
            code.count(0, done, 1, |column| {
                rest.accumulate(left.part(row, column).load().unary("neg"), left.part(0, column).load());
            });
        });
        self.once(|| diagonal.store(&[rest]));
        code.barrier();
        let root = diagonal.load().unary("sqrt.rn");
        code.when(self.m.gt(row), || self.a.part(row, 0).store(row.eq(0).select(root, rest / root)));
        root.eq(0) | root.is_nan()
    }

    /// Makes the Householder reflector that LAPACK would, and applies it to the other columns.
    fn reflect(self, factor: View<'a>) -> Condition<'a> {
        let (a, top, zero) = (self.a, self.a.load(), self.thread.code.variable(self.a.element, 0));
        let below = |row: Value<'a>| row.gt(0).select(a.part(row, 0).load(), 0);
        let sum = |term: &dyn Fn(Value<'a>) -> Value<'a>| self.reduce([zero], |row| [term(row)], |[x], [y]| [x + y])[0];

        let [largest] =
            self.reduce([zero], |row| [below(row).unary("abs")], |[x], [y]| [y.is_nan().select(y, x.max(y))]);
        // Scaled, no square overflows.
        let (is_needed, scale) = (largest.ne(0), largest.max(top.unary("abs")));
        let square = |x: Value<'a>| x * x;
        let norm = scale * sum(&|row| square(a.part(row, 0).load() / scale)).unary("sqrt.rn");
        let diagonal = is_needed.select(top.lt(0).select(norm, norm.unary("neg")), top);
        let (tau, divisor) = (is_needed.select((diagonal - top) / diagonal, 0), is_needed.select(top - diagonal, 1));
        self.each_lower_row(|row| a.part(row, 0).store(a.part(row, 0).load() / divisor));
        self.once(|| {
            a.store(diagonal);
            factor.store(tau);
        });

        let reflector = |row: Value<'a>| row.gt(0).select(a.part(row, 0).load(), 1);
        top.code.count(1, self.n, 1, |column| {
            let weight = tau * sum(&|row| reflector(row) * a.part(row, column).load());
            self.each_row(|row| a.part(row, column).subtract(weight, reflector(row)));
        });
        diagonal.eq(0)
    }

    /// A row has the same thread throughout a step.
    fn each_row(self, body: impl FnOnce(Value<'a>)) {
        self.thread.code.count(0, self.m, Factorise::THREADS, |start| {
            let row = start + self.thread;
            row.code.when(row.lt(self.m), || body(row));
        });
    }

    fn each_lower_row(self, body: impl FnOnce(Value<'a>)) {
        self.each_row(|row| row.code.when(row.gt(0), || body(row)));
    }

    /// In the thread of the top row.
    fn once(self, body: impl FnOnce()) {
        self.thread.code.when(self.thread.eq(0), body);
    }

    /// Merges the states of all rows. Every thread gets the result, and has finished its loads by then.
    fn reduce<const N: usize>(
        self,
        empty: [Value<'a>; N],
        single: impl FnOnce(Value<'a>) -> [Value<'a>; N],
        merge: impl Fn([Value<'a>; N], [Value<'a>; N]) -> [Value<'a>; N],
    ) -> [Value<'a>; N] {
        let code = self.thread.code;
        let [own, all] = [(); 2].map(|()| empty.map(|value| code.variable(value.element, value)));
        let arrays = empty.map(|value| code.shared(value.element, Factorise::THREADS));
        self.each_row(|row| set_all(&own, &merge(own, single(row))));
        arrays.iter().zip(own).for_each(|(array, value)| array.from(self.thread).store(&[value]));
        code.barrier();
        code.count(0, self.m.at_most(Factorise::THREADS), 1, |thread| {
            set_all(&all, &merge(all, arrays.map(|array| array.from(thread).load())));
        });
        code.barrier();
        all
    }
}
