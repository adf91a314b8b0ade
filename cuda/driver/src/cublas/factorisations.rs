//! Factorisations of batches of matrices. An `info` that is on the host only ever reports success.

use blas::sys::cublasOperation_t::CUBLAS_OP_N;

use super::prelude::*;

typed_routines! {
    #[export(cublasSgetrfBatched = F32, cublasDgetrfBatched = F64)]
    fn getrf(element: Element, handle: Handle<Blas>, n: Int, a: u64, lda: Int, pivots: u64, info: u64, batch: Int) {
        let (call, a) = (Call::of(handle)?, matrices(element, [n, n, batch], Matrix::listed(a), lda)?);
        call.run(|plan| plan.lu(a, columns(pivots, n), columns(info, 1)))
    }

    #[export(cublasSgetrsBatched = F32, cublasDgetrsBatched = F64)]
    fn getrs(
        element: Element, handle: Handle<Blas>, transpose: Transpose, n: Int, sides: Int, a: u64, lda: Int, pivots: u64,
        b: u64, ldb: Int, info: Out<i32>, batch: Int,
    ) {
        let (call, is_transposed) = (Call::of(handle)?, transpose.get()? != CUBLAS_OP_N);
        let a = matrices(element, [n, n, batch], Matrix::listed(a), lda)?;
        let b = matrices(element, [n, sides, batch], Matrix::listed(b), ldb)?;
        info.set(0)?;
        call.run(|plan| plan.solve_lu(a, columns(pivots, n), is_transposed, b))
    }

    #[export(cublasSgeqrfBatched = F32, cublasDgeqrfBatched = F64)]
    fn geqrf(
        element: Element, handle: Handle<Blas>, m: Int, n: Int, a: u64, lda: Int, tau: u64, info: Out<i32>, batch: Int,
    ) {
        let (call, a) = (Call::of(handle)?, matrices(element, [m, n, batch], Matrix::listed(a), lda)?);
        let tau = matrices(element, [m.min(n), 1, batch], Matrix::listed(tau), lda)?;
        info.set(0)?;
        call.run(|plan| plan.qr(a, tau.place, Matrix::default()))
    }

    #[export(cublasSgelsBatched = F32, cublasDgelsBatched = F64)]
    fn gels(
        element: Element, handle: Handle<Blas>, transpose: Transpose, m: Int, n: Int, sides: Int, a: u64, lda: Int,
        b: u64, ldb: Int, info: Out<i32>, statuses: u64, batch: Int,
    ) {
        let (call, a) = (Call::of(handle)?, matrices(element, [m, n, batch], Matrix::listed(a), lda)?);
        let b = matrices(element, [m, sides, batch], Matrix::listed(b), ldb)?;
        if transpose.get()? != CUBLAS_OP_N || m < n {
            return Err(CUDA_ERROR_NOT_SUPPORTED.because("the matrices are transposed or wide"));
        }
        info.set(0)?;
        call.run(|plan| plan.least_squares(a, b, columns(statuses, 1)))
    }
}
