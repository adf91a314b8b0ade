//! The QR factorisation, and products with its Q.

use blas::sys::cublasOperation_t::CUBLAS_OP_N;
use blas::sys::cublasSideMode_t::CUBLAS_SIDE_LEFT;

use super::prelude::*;

/// The factors of `k` reflectors.
fn factors(tau: u64, k: Int) -> Result<Matrix> {
    require(k == 0 || tau != 0, "a null pointer").map(|()| columns(tau, 0))
}

typed_routines! {
    #[export(cusolverDnSgeqrf = F32, cusolverDnDgeqrf = F64)]
    fn geqrf(
        element: Element, handle: Handle<Blas>, m: Int, n: Int, a: u64, lda: Int, tau: u64, _workspace: u64, _len: Int,
        info: u64,
    ) {
        let (call, a) = (Call::of(handle)?, matrices(element, [m, n, 1], Matrix::at(a), lda)?);
        succeed(call, info, |plan| plan.qr(a, factors(tau, m.min(n))?, Matrix::default()))
    }

    #[export(cusolverDnSorgqr = F32, cusolverDnDorgqr = F64)]
    fn orgqr(
        element: Element, handle: Handle<Blas>, m: Int, n: Int, k: Int, a: u64, lda: Int, tau: u64, _workspace: u64,
        _len: Int, info: u64,
    ) {
        let (call, a) = (Call::of(handle)?, matrices(element, [m, n, 1], Matrix::at(a), lda)?);
        require([0, k, n, m].is_sorted(), "a size")?;
        succeed(call, info, |plan| plan.expand(a, k, factors(tau, k)?))
    }

    #[export(cusolverDnSormqr = F32, cusolverDnDormqr = F64)]
    fn ormqr(
        element: Element, handle: Handle<Blas>, side: Side, transpose: Transpose, m: Int, n: Int, k: Int, a: u64,
        lda: Int, tau: u64, c: u64, ldc: Int, _workspace: u64, _len: Int, info: u64,
    ) {
        let (call, c) = (Call::of(handle)?, matrices(element, [m, n, 1], Matrix::at(c), ldc)?);
        // `c q` is the transpose of `q' c'`.
        let (is_left, is_plain) = (side.get()? == CUBLAS_SIDE_LEFT, transpose.get()? == CUBLAS_OP_N);
        let c = if is_left { c } else { c.transposed() };
        let reflectors = matrices(element, [c.m, k, 1], Matrix::at(a), lda)?;
        require(k <= c.m, "a size")?;
        succeed(call, info, |plan| plan.reflect(reflectors, factors(tau, k)?, is_left != is_plain, c))
    }
}

api! {
    fn cusolverDnSgeqrf_bufferSize(handle: Handle<Blas>, _m: i32, _n: i32, _a: u64, _lda: i32, len: Out<i32>) {
        ask_for_elements(handle, len)
    }

    fn cusolverDnSorgqr_bufferSize(
        handle: Handle<Blas>, _m: i32, _n: i32, _k: i32, _a: u64, _lda: i32, _tau: u64, len: Out<i32>,
    ) {
        ask_for_elements(handle, len)
    }

    fn cusolverDnSormqr_bufferSize(
        handle: Handle<Blas>, _side: Side, _transpose: Transpose, _m: i32, _n: i32, _k: i32, _a: u64, _lda: i32,
        _tau: u64, _c: u64, _ldc: i32, len: Out<i32>,
    ) {
        ask_for_elements(handle, len)
    }

    fn cusolverDnXgeqrf_bufferSize(
        handle: Handle<Blas>, _parameters: Parameters, _m: i64, _n: i64, a_type: DataType, _a: u64, _lda: i64,
        tau_type: DataType, _tau: u64, precision: DataType, on_device: Out<usize>, on_host: Out<usize>,
    ) {
        ask_for_bytes(handle, &[a_type, tau_type, precision], [on_device, on_host])
    }

    fn cusolverDnXgeqrf(
        handle: Handle<Blas>, _parameters: Parameters, m: i64, n: i64, a_type: DataType, a: u64, lda: i64,
        tau_type: DataType, tau: u64, precision: DataType, _on_device: u64, _device_len: usize, _on_host: u64,
        _host_len: usize, info: u64,
    ) {
        geqrf(real(&[a_type, tau_type, precision])?, handle, m, n, a, lda, tau, 0, 0, info)
    }
}
