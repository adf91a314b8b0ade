//! Triangular systems.

use cuda_core::error::*;

use super::{Plan, Product, parts};
use crate::kernel::{Axis, Substitute, SubstituteParameters, blocks};
use crate::{Element, Matrix, Output, Scalar, Types};

/// A batch of systems `a x = b`, where `a` has `m` rows and columns and `b` has `n` columns.
#[derive(Clone, Copy, Debug)]
pub struct Triangular {
    pub element: Element,
    pub m: i64,
    pub n: i64,
    pub batch: i64,
    /// Which triangle of `a` is read.
    pub is_lower: bool,
    /// Whether the diagonal is taken for ones, and not read.
    pub has_unit_diagonal: bool,
    pub a: Matrix,
    pub b: Matrix,
}

impl Plan<'_> {
    /// Replaces `b` by `alpha x`.
    pub fn solve(&mut self, system: Triangular, alpha: Scalar) -> Result {
        let Triangular { element, m, n, batch, b, .. } = system;
        if m > 0 && n > 0 && !alpha.is(0.) {
            self.halve(system)?;
        }
        // Scaling comes last, so that a zero on the device also clears what a singular matrix gives.
        if !alpha.is(1.) {
            self.add(Types::all(element), [m, n], batch, b, Output::update(alpha, Scalar::known(0.), b))?;
        }
        Ok(())
    }

    /// Solves for one half of the unknowns, and takes them out of the other half's equations by a product.
    fn halve(&mut self, system: Triangular) -> Result {
        let Triangular { element, m, n, batch, is_lower, a, b, .. } = system;
        if m <= Substitute::MAX_SIZE {
            return self.substitute(system);
        }
        let middle = parts(m / 2, Substitute::MAX_SIZE) * Substitute::MAX_SIZE;
        let [first, second] = if is_lower { [0..middle, middle..m] } else { [middle..m, 0..middle] };
        let [solved, rest] = [&first, &second].map(|rows| Triangular {
            m: rows.end - rows.start,
            a: a.part(element, rows.start, rows.start),
            b: b.part(element, rows.start, 0),
            ..system
        });
        self.halve(solved)?;
        let (a, output) =
            (a.part(element, second.start, first.start), Output::update(Scalar::known(-1.), Scalar::known(1.), rest.b));
        self.multiply(Product {
            types: Types::all(element),
            m: rest.m,
            n,
            k: solved.m,
            batch,
            a,
            b: solved.b,
            output,
        })?;
        self.halve(rest)
    }

    fn substitute(
        &mut self,
        Triangular { element, m, n, batch, is_lower, has_unit_diagonal, mut a, mut b }: Triangular,
    ) -> Result {
        if !is_lower {
            // From the last row and column backwards, it is a lower one.
            a = Matrix { row_stride: -a.row_stride, column_stride: -a.column_stride, ..a.part(element, m - 1, m - 1) };
            b = Matrix { row_stride: -b.row_stride, ..b.part(element, m - 1, 0) };
        }
        let across = Axis::covering(n, Substitute::THREADS);
        let arguments = SubstituteParameters { m, n, across, has_unit_diagonal: has_unit_diagonal.into(), a, b };
        self.launch(Substitute(element), blocks(&[across], batch), arguments)
    }
}
