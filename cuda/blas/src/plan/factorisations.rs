//! LU, Cholesky and QR factorisations in LAPACK's formats, and what is done with them. One kernel factorises a narrow
//! panel, and products and triangular systems do the rest.
//!
//! A status is an `i32` for each matrix, and may be null. It becomes zero, or the number from one of the first column
//! that shows the matrix to be singular, or not positive definite.

use std::ops::Range;

use cuda_core::error::*;

use super::{Plan, Product, Triangular, axes, parts};
use crate::kernel::{
    Axis, Exchange, ExchangeParameters, Factorise, FactoriseParameters, Method, Triangle, TriangleParameters, blocks,
};
use crate::{Element, Matrix, Output, Scalar, Types};

const WIDTH: i64 = Factorise::WIDTH;

/// A batch of matrices with `m` rows and `n` columns.
#[derive(Clone, Copy, Debug)]
pub struct Matrices {
    pub element: Element,
    pub m: i64,
    pub n: i64,
    pub batch: i64,
    pub place: Matrix,
}

impl Matrices {
    pub fn transposed(self) -> Self {
        Self { m: self.n, n: self.m, place: self.place.transposed(), ..self }
    }

    pub fn is_empty(self) -> bool {
        [self.m, self.n, self.batch].contains(&0)
    }

    fn part(self, rows: Range<i64>, columns: Range<i64>) -> Self {
        let place = self.place.part(self.element, rows.start, columns.start);
        Self { m: rows.end - rows.start, n: columns.end - columns.start, place, ..self }
    }

    fn columns(self, columns: Range<i64>) -> Self {
        self.part(0..self.m, columns)
    }

    /// The systems that have the lower triangle of this on the left.
    fn lower(self, b: Self) -> Triangular {
        let Self { element, m, n, batch, place: b } = b;
        Triangular { element, m, n, batch, is_lower: true, has_unit_diagonal: false, a: self.place, b }
    }

    fn upper(self, b: Self) -> Triangular {
        Triangular { is_lower: false, ..self.lower(b) }
    }
}

/// The columns of each panel.
fn panels(n: i64) -> impl DoubleEndedIterator<Item = Range<i64>> {
    (0..parts(n, WIDTH)).map(move |index| index * WIDTH..n.min((index + 1) * WIDTH))
}

impl Plan<'_> {
    /// `pivots` has a column of `i32` for each matrix. If it is null, no rows are exchanged.
    pub fn lu(&mut self, a: Matrices, pivots: Matrix, status: Matrix) -> Result {
        self.clear(status, a.batch)?;
        self.eliminate(a, 0..a.n, pivots, status)
    }

    /// Solves for `b` in place, with the factorised matrix or its transpose.
    pub fn solve_lu(&mut self, factors: Matrices, pivots: Matrix, is_transposed: bool, b: Matrices) -> Result {
        let unit = |system| Triangular { has_unit_diagonal: true, ..system };
        if is_transposed {
            self.divide(factors.transposed().lower(b))?;
            self.divide(unit(factors.transposed().upper(b)))?;
            self.exchange(b, [b.m - 1, b.m, -1], pivots)
        } else {
            self.exchange(b, [0, b.m, 1], pivots)?;
            self.divide(unit(factors.lower(b)))?;
            self.divide(factors.upper(b))
        }
    }

    /// Reads and writes only the lower triangle.
    pub fn cholesky(&mut self, a: Matrices, status: Matrix) -> Result {
        self.clear(status, a.batch)?;
        let taken = self.scratch(a, [a.n.min(WIDTH); 2])?;
        for columns @ Range { start, end } in panels(a.n) {
            let [square, below] = [start..end, end..a.n].map(|rows| a.part(rows, columns.clone()));
            let [left, below_left] = [start..end, end..a.n].map(|rows| a.part(rows, 0..start));
            self.product([1., 0.], left, left.transposed(), taken.place)?;
            self.factorise(Method::Cholesky, Matrices { m: end, ..a }, columns, taken.place, status)?;
            self.product([-1., 1.], below_left, left.transposed(), below.place)?;
            self.divide(square.lower(below.transposed()))?;
        }
        Ok(())
    }

    pub fn solve_cholesky(&mut self, factor: Matrices, b: Matrices) -> Result {
        self.divide(factor.lower(b))?;
        self.divide(factor.transposed().upper(b))
    }

    /// `tau` gets a column of the reflectors' factors for each matrix.
    pub fn qr(&mut self, a: Matrices, tau: Matrix, status: Matrix) -> Result {
        self.clear(status, a.batch)?;
        let room = self.room(a.columns(0..a.m.min(a.n)), a.n - a.m.min(a.n).min(WIDTH))?;
        for columns @ Range { end, .. } in panels(a.m.min(a.n)) {
            self.factorise(Method::Qr, a, columns.clone(), tau, status)?;
            self.reflect_by_panel(a, tau, columns, true, a.columns(end..a.n), room)?;
        }
        Ok(())
    }

    /// Multiplies `c` from the left by the Q of these reflectors, or by its transpose.
    pub fn reflect(&mut self, reflectors: Matrices, tau: Matrix, is_transposed: bool, c: Matrices) -> Result {
        let (room, mut panels) = (self.room(reflectors, c.n)?, panels(reflectors.n));
        while let Some(columns) = if is_transposed { panels.next() } else { panels.next_back() } {
            self.reflect_by_panel(reflectors, tau, columns, is_transposed, c, room)?;
        }
        Ok(())
    }

    /// Replaces `a` by the first columns of the Q of its first `k` reflectors.
    pub fn expand(&mut self, a: Matrices, k: i64, tau: Matrix) -> Result {
        let reflectors = self.scratch(a, [a.m, k])?;
        self.triangle(a.place, Matrix::default(), reflectors)?;
        self.triangle(Matrix::default(), Matrix::default(), a)?;
        self.reflect(reflectors, tau, false, a)
    }

    /// Leaves the solutions in the first rows of `b`, and the factorisation in `a`, which is not wide.
    pub fn least_squares(&mut self, a: Matrices, b: Matrices, status: Matrix) -> Result {
        let tau = self.scratch(a, [a.n, 1])?.place;
        self.qr(a, tau, status)?;
        self.reflect(a, tau, true, b)?;
        self.divide(a.upper(Matrices { m: a.n, ..b }))
    }

    /// Sets that many statuses to zero.
    pub fn clear(&mut self, status: Matrix, batch: i64) -> Result {
        let (zero, batch) = (Scalar::known(0.), if status.is_null() { 0 } else { batch });
        self.add(Types::all(Element::F32), [1, 1], batch, status, Output::update(zero, zero, status))
    }

    /// Factorises these columns, which the earlier ones have been taken out of. It exchanges rows only within them.
    fn eliminate(&mut self, a: Matrices, columns: Range<i64>, pivots: Matrix, status: Matrix) -> Result {
        let Range { start, end } = columns;
        if end - start <= WIDTH {
            return self.factorise(Method::Lu, a, columns, pivots, status);
        }
        let middle = a.m.min(start + parts((end - start) / 2, WIDTH) * WIDTH);
        let [square, right] = [start..middle, middle..end].map(|columns| a.part(start..middle, columns));
        let [below, rest] = [start..middle, middle..end].map(|columns| a.part(middle..a.m, columns));
        self.eliminate(a, start..middle, pivots, status)?;
        self.exchange(a.columns(middle..end), [start, square.m, 1], pivots)?;
        self.divide(Triangular { has_unit_diagonal: true, ..square.lower(right) })?;
        if !rest.is_empty() {
            self.product([-1., 1.], below, right, rest.place)?;
            self.eliminate(a, middle..end, pivots, status)?;
            self.exchange(a.columns(start..middle), [middle, rest.m.min(rest.n), 1], pivots)?;
        }
        Ok(())
    }

    /// The memory that it takes to apply a panel of these reflectors to `n` columns.
    fn room(&mut self, reflectors: Matrices, n: i64) -> Result<[Matrices; 3]> {
        let width = if n == 0 { 0 } else { reflectors.n.min(WIDTH) };
        let [v, l, w] = [[reflectors.m, width], [width; 2], [width, n]].map(|size| self.scratch(reflectors, size));
        Ok([v?, l?, w?])
    }

    /// The reflectors `v` multiply to `1 - v inverse(l') v'`, where `l` is the lower triangle of `v' v` with the
    /// reciprocals of `tau` on its diagonal. A reflector whose `tau` is zero drops out, by a division by infinity.
    fn reflect_by_panel(
        &mut self,
        reflectors: Matrices,
        tau: Matrix,
        Range { start, end }: Range<i64>,
        is_transposed: bool,
        c: Matrices,
        [v, l, w]: [Matrices; 3],
    ) -> Result {
        if c.is_empty() {
            return Ok(());
        }
        let (width, c) = (end - start, c.part(start..c.m, 0..c.n));
        let [v, l, w] = [v.part(0..c.m, 0..width), l.part(0..width, 0..width), w.part(0..width, 0..c.n)];
        self.triangle(reflectors.place.part(c.element, start, start), Matrix::default(), v)?;
        self.product([1., 0.], v.transposed(), v, l.place)?;
        self.triangle(l.place, tau.part(c.element, start, 0), l)?;
        self.product([1., 0.], v.transposed(), c, w.place)?;
        self.divide(if is_transposed { l.lower(w) } else { l.transposed().upper(w) })?;
        self.product([-1., 1.], v, w, c.place)
    }

    /// A batch like `other` in all but size.
    fn scratch(&mut self, other: Matrices, [m, n]: [i64; 2]) -> Result<Matrices> {
        let len = [m, n, other.batch].into_iter().fold(other.element.bytes(), i64::saturating_mul);
        let address = if len == 0 { 0 } else { (self.allocate)(len as u64)? };
        Ok(Matrices { m, n, place: Matrix::at(address).column_major(m).strided(m * n), ..other })
    }

    fn divide(&mut self, system: Triangular) -> Result {
        self.solve(system, Scalar::known(1.))
    }

    /// `c = alpha a b + beta c`
    fn product(&mut self, [alpha, beta]: [f64; 2], a: Matrices, b: Matrices, c: Matrix) -> Result {
        let (types, output) = (Types::all(a.element), Output::update(Scalar::known(alpha), Scalar::known(beta), c));
        self.multiply(Product { types, m: a.m, n: b.n, k: a.n, batch: a.batch, a: a.place, b: b.place, output })
    }

    fn factorise(&mut self, method: Method, a: Matrices, columns: Range<i64>, extra: Matrix, status: Matrix) -> Result {
        let (first, n) = (columns.start, columns.end - columns.start);
        let arguments = FactoriseParameters { first, m: a.m - first, n, a: a.place, extra, status };
        self.launch(Factorise(method, a.element), if a.is_empty() { 0 } else { a.batch }, arguments)
    }

    fn exchange(&mut self, a: Matrices, [first, len, step]: [i64; 3], pivots: Matrix) -> Result {
        let across = Axis::covering(if pivots.is_null() { 0 } else { a.n }, Exchange::THREADS);
        let arguments = ExchangeParameters { first, len, step, n: a.n, across, pivots, a: a.place };
        self.launch(Exchange(a.element), blocks(&[across], a.batch), arguments)
    }

    fn triangle(&mut self, lower: Matrix, reciprocals: Matrix, result: Matrices) -> Result {
        let Matrices { element, m, n, batch, place: result } = result;
        let [down, across] = axes([m, n], Triangle::TILE);
        let arguments = TriangleParameters { m, n, down, across, lower, reciprocals, result };
        self.launch(Triangle(element), blocks(&[down, across], batch), arguments)
    }
}
