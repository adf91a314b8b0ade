//! Triangular systems.

use blas::Triangular;
use blas::sys::cublasDiagType_t::{self, CUBLAS_DIAG_UNIT};
use blas::sys::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;
use blas::sys::cublasOperation_t::CUBLAS_OP_N;
use blas::sys::cublasSideMode_t::CUBLAS_SIDE_LEFT;

use super::prelude::*;

type Diagonal = Raw<cublasDiagType_t>;

/// `b` has `m` rows and `n` columns.
unsafe fn solve(
    call: Call,
    element: Element,
    (is_left, fill, transpose, diagonal): (bool, Fill, Transpose, Diagonal),
    [m, n, batch]: [Int; 3],
    alpha: Result<Scalar>,
    (a, lda): (Matrix, Int),
    b: Matrix,
) -> Result {
    require_sizes(&[m, n, batch])?;
    // `x a = b` is the transpose of a system with its matrix on the left.
    let (m, n, b) = if is_left { (m, n, b) } else { (n, m, b.transposed()) };
    let (a, is_lower) = (stored(a, m, lda)?, fill.get()? == CUBLAS_FILL_MODE_LOWER);
    let (a, is_lower) =
        if (transpose.get()? == CUBLAS_OP_N) == is_left { (a, is_lower) } else { (a.transposed(), !is_lower) };
    let has_unit_diagonal = diagonal.get()? == CUBLAS_DIAG_UNIT;
    if [m, n, batch].contains(&0) {
        return Ok(());
    }
    let alpha = alpha?;
    require_present(true, &[b]).and(require_present(!alpha.is(0.), &[a]))?;
    call.run(|plan| plan.solve(Triangular { element, m, n, batch, is_lower, has_unit_diagonal, a, b }, alpha))
}

routines! {
    #[export(cublasStrsm_v2 = F32, cublasDtrsm_v2 = F64)]
    fn trsm(
        element: Element, handle: Handle<Blas>, side: Side, fill: Fill, transpose: Transpose, diagonal: Diagonal,
        m: Int, n: Int, alpha: u64, a: u64, lda: Int, b: u64, ldb: Int,
    ) {
        trsm_batched((element, Matrix::at), handle, side, fill, transpose, diagonal, m, n, alpha, a, lda, b, ldb, 1)
    }

    #[export(cublasStrsmBatched = (F32, Matrix::listed), cublasDtrsmBatched = (F64, Matrix::listed))]
    fn trsm_batched(
        kind: (Element, fn(u64) -> Matrix), handle: Handle<Blas>, side: Side, fill: Fill, transpose: Transpose,
        diagonal: Diagonal, m: Int, n: Int, alpha: u64, a: u64, lda: Int, b: u64, ldb: Int, batch: Int,
    ) {
        let ((element, place), call) = (kind, Call::of(handle)?);
        let (form, alpha) = ((side.get()? == CUBLAS_SIDE_LEFT, fill, transpose, diagonal), call.scalar(alpha, element));
        solve(call, element, form, [m, n, batch], alpha, (place(a), lda), stored(place(b), m, ldb)?)
    }

    #[export(cublasStrsv_v2 = F32, cublasDtrsv_v2 = F64)]
    fn trsv(
        element: Element, handle: Handle<Blas>, fill: Fill, transpose: Transpose, diagonal: Diagonal, n: Int,
        a: u64, lda: Int, x: u64, incx: Int,
    ) {
        let (call, x) = (Call::of(handle)?, Matrix::at(x).column(element, n, incx));
        require(incx != 0, "the stride")?;
        solve(call, element, (true, fill, transpose, diagonal), [n, 1, 1], Ok(Scalar::known(1.)), (Matrix::at(a), lda), x)
    }
}
