//! The LU factorisation, and systems that it solves.

use blas::sys::cublasOperation_t::CUBLAS_OP_N;

use super::prelude::*;

api!(
    fn cusolverDnSgetrf_bufferSize(handle: Handle<Blas>, _m: i32, _n: i32, _a: u64, _lda: i32, len: Out<i32>) {
        ask_for_elements(handle, len)
    }
);

typed_routines! {
    #[export(cusolverDnSgetrf = F32, cusolverDnDgetrf = F64)]
    fn getrf(
        element: Element, handle: Handle<Blas>, m: Int, n: Int, a: u64, lda: Int, _workspace: u64, pivots: u64, info: u64,
    ) {
        let (call, a) = (Call::of(handle)?, matrices(element, [m, n, 1], Matrix::at(a), lda)?);
        call.run(|plan| plan.lu(a, columns(pivots, 0), columns(info, 0)))
    }

    #[export(cusolverDnSgetrs = F32, cusolverDnDgetrs = F64)]
    fn getrs(
        element: Element, handle: Handle<Blas>, transpose: Transpose, n: Int, sides: Int, a: u64, lda: Int, pivots: u64,
        b: u64, ldb: Int, info: u64,
    ) {
        let (call, is_transposed) = (Call::of(handle)?, transpose.get()? != CUBLAS_OP_N);
        let a = matrices(element, [n, n, 1], Matrix::at(a), lda)?;
        let b = matrices(element, [n, sides, 1], Matrix::at(b), ldb)?;
        succeed(call, info, |plan| plan.solve_lu(a, columns(pivots, 0), is_transposed, b))
    }
}
