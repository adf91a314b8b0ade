//! The Cholesky factorisation, and systems that it solves.

use blas::Matrices;
use blas::sys::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

use super::prelude::*;

/// The type of the elements, and whether an address is that of a matrix or of a table.
type Kind = (Element, fn(u64) -> Matrix);

/// Square matrices, turned so that the triangle that they fill is the lower one.
fn lower((element, place): Kind, fill: Fill, [n, batch]: [Int; 2], a: u64, lda: Int) -> Result<Matrices> {
    let a = matrices(element, [n, n, batch], place(a), lda)?;
    Ok(if fill.get()? == CUBLAS_FILL_MODE_LOWER { a } else { a.transposed() })
}

typed_routines! {
    #[export(cusolverDnSpotrfBatched = (F32, Matrix::listed), cusolverDnDpotrfBatched = (F64, Matrix::listed))]
    fn potrf_batched(kind: Kind, handle: Handle<Blas>, fill: Fill, n: Int, a: u64, lda: Int, info: u64, batch: Int) {
        let (call, a) = (Call::of(handle)?, lower(kind, fill, [n, batch], a, lda)?);
        call.run(|plan| plan.cholesky(a, columns(info, 1)))
    }

    #[export(cusolverDnSpotrf = F32, cusolverDnDpotrf = F64)]
    fn potrf(
        element: Element, handle: Handle<Blas>, fill: Fill, n: Int, a: u64, lda: Int, _workspace: u64, _len: Int, info: u64,
    ) {
        potrf_batched((element, Matrix::at), handle, fill, n, a, lda, info, 1)
    }

    /// The whole batch has one `info`.
    #[export(cusolverDnSpotrsBatched = (F32, Matrix::listed), cusolverDnDpotrsBatched = (F64, Matrix::listed))]
    fn potrs_batched(
        kind: Kind, handle: Handle<Blas>, fill: Fill, n: Int, sides: Int, a: u64, lda: Int, b: u64, ldb: Int, info: u64,
        batch: Int,
    ) {
        let ((element, place), call) = (kind, Call::of(handle)?);
        let (a, b) = (lower(kind, fill, [n, batch], a, lda)?, matrices(element, [n, sides, batch], place(b), ldb)?);
        succeed(call, info, |plan| plan.solve_cholesky(a, b))
    }

    #[export(cusolverDnSpotrs = F32, cusolverDnDpotrs = F64)]
    fn potrs(
        element: Element, handle: Handle<Blas>, fill: Fill, n: Int, sides: Int, a: u64, lda: Int, b: u64, ldb: Int,
        info: u64,
    ) {
        potrs_batched((element, Matrix::at), handle, fill, n, sides, a, lda, b, ldb, info, 1)
    }
}

api! {
    fn cusolverDnSpotrf_bufferSize(handle: Handle<Blas>, _fill: Fill, _n: i32, _a: u64, _lda: i32, len: Out<i32>) {
        ask_for_elements(handle, len)
    }

    fn cusolverDnXpotrf_bufferSize(
        handle: Handle<Blas>, _parameters: Parameters, _fill: Fill, _n: i64, a_type: DataType, _a: u64, _lda: i64,
        precision: DataType, on_device: Out<usize>, on_host: Out<usize>,
    ) {
        ask_for_bytes(handle, &[a_type, precision], [on_device, on_host])
    }

    fn cusolverDnXpotrf(
        handle: Handle<Blas>, _parameters: Parameters, fill: Fill, n: i64, a_type: DataType, a: u64, lda: i64,
        precision: DataType, _on_device: u64, _device_len: usize, _on_host: u64, _host_len: usize, info: u64,
    ) {
        potrf(real(&[a_type, precision])?, handle, fill, n, a, lda, 0, 0, info)
    }

    fn cusolverDnXpotrs(
        handle: Handle<Blas>, _parameters: Parameters, fill: Fill, n: i64, sides: i64, a_type: DataType, a: u64, lda: i64,
        b_type: DataType, b: u64, ldb: i64, info: u64,
    ) {
        potrs(real(&[a_type, b_type])?, handle, fill, n, sides, a, lda, b, ldb, info)
    }
}
