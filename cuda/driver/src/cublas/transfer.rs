//! Copies of vectors and matrices between the host and the device.

use cuda_core::copy::{Rows, Transfer};
use cuda_core::operation::Operation;

use super::prelude::*;

/// Copies `columns` runs of `rows` elements. Each side has its address, and the stride from one run to the next.
/// Without a stream it is a synchronous copy.
unsafe fn copy([rows, columns, bytes]: [Int; 3], sides: [(u64, Int); 2], stream: Option<Handle<Stream>>) -> Result {
    require_sizes(&[rows, columns])?;
    require(bytes > 0 && sides.iter().all(|&(_, stride)| stride > 0), "a stride or the size of an element")?;
    let call = Call::on(stream.unwrap_or(Handle::NULL), false)?;
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    let extent = [rows.saturating_mul(bytes) as u64, columns as u64, 1];
    let [from, to] =
        sides.map(|(at, stride)| Rows::any(at).within([0; 3], stride.saturating_mul(bytes) as u64, 0, extent));
    let transfer = || {
        let operation = Operation::Copy(Transfer::new(to?, from?, extent)?);
        if stream.is_some() { call.stream.enqueue(operation) } else { call.stream.complete(operation) }
    };
    transfer().map_err(|error| Error { code: CUDA_ERROR_MAP_FAILED, ..error })
}

routines! {
    #[export(cublasSetVector = None, cublasGetVector = None)]
    fn vector(stream: Option<Handle<Stream>>, n: Int, bytes: Int, x: u64, incx: Int, y: u64, incy: Int) {
        copy([1, n, bytes], [(x, incx), (y, incy)], stream)
    }

    #[export(cublasSetVectorAsync = (), cublasGetVectorAsync = ())]
    fn vector_async(_: (), n: Int, bytes: Int, x: u64, incx: Int, y: u64, incy: Int, stream: Handle<Stream>) {
        vector(Some(stream), n, bytes, x, incx, y, incy)
    }

    #[export(cublasSetMatrix = None, cublasGetMatrix = None)]
    fn matrix(stream: Option<Handle<Stream>>, m: Int, n: Int, bytes: Int, a: u64, lda: Int, b: u64, ldb: Int) {
        copy([m, n, bytes], [(a, lda), (b, ldb)], stream)
    }

    #[export(cublasSetMatrixAsync = (), cublasGetMatrixAsync = ())]
    fn matrix_async(_: (), m: Int, n: Int, bytes: Int, a: u64, lda: Int, b: u64, ldb: Int, stream: Handle<Stream>) {
        matrix(Some(stream), m, n, bytes, a, lda, b, ldb)
    }
}
