//! Products of a matrix and a vector, and of two vectors.

use blas::sys::cublasOperation_t::CUBLAS_OP_N;

use super::prelude::*;

const fn mixed(input: Element, output: Element) -> Types {
    Types { input, output }
}

/// `strides` has the matrix's leading dimension, and the strides of the vectors.
unsafe fn multiply(
    types: Types,
    handle: Handle<Blas>,
    transpose: Transpose,
    [rows, columns, batch]: [Int; 3],
    factors: [u64; 2],
    [a, x, y]: [Matrix; 3],
    [lda, incx, incy]: [Int; 3],
) -> Result {
    let call = Call::of(handle)?;
    require_sizes(&[rows, columns, batch])?;
    require(incx != 0 && incy != 0, "a stride")?;
    let [m, k] = if transpose.get()? == CUBLAS_OP_N { [rows, columns] } else { [columns, rows] };
    // Unlike a product of matrices, an empty sum leaves the result as it is.
    if [m, k, batch].contains(&0) {
        return Ok(());
    }
    let a = operand(a, transpose, [m, k], lda)?;
    let output = call.update(factors, types.scale(), y.column(types.output, m, incy))?;
    call.multiply(Product { types, m, n: 1, k, batch, a, b: x.column(types.input, k, incx), output })
}

routines! {
    #[export(cublasSgemv_v2 = F32, cublasDgemv_v2 = F64)]
    fn gemv(
        element: Element, handle: Handle<Blas>, transpose: Transpose, m: Int, n: Int, alpha: u64, a: u64, lda: Int,
        x: u64, incx: Int, beta: u64, y: u64, incy: Int,
    ) {
        let places = [a, x, y].map(Matrix::at);
        multiply(Types::all(element), handle, transpose, [m, n, 1], [alpha, beta], places, [lda, incx, incy])
    }

    #[export(
        cublasSgemvBatched = Types::all(F32), cublasDgemvBatched = Types::all(F64),
        cublasHSHgemvBatched = Types::all(F16), cublasHSSgemvBatched = mixed(F16, F32),
        cublasTSTgemvBatched = Types::all(Bf16), cublasTSSgemvBatched = mixed(Bf16, F32),
    )]
    fn gemv_batched(
        types: Types, handle: Handle<Blas>, transpose: Transpose, m: Int, n: Int, alpha: u64, a: u64, lda: Int,
        x: u64, incx: Int, beta: u64, y: u64, incy: Int, batch: Int,
    ) {
        let places = [a, x, y].map(Matrix::listed);
        multiply(types, handle, transpose, [m, n, batch], [alpha, beta], places, [lda, incx, incy])
    }

    #[export(
        cublasSgemvStridedBatched = Types::all(F32), cublasDgemvStridedBatched = Types::all(F64),
        cublasHSHgemvStridedBatched = Types::all(F16), cublasHSSgemvStridedBatched = mixed(F16, F32),
        cublasTSTgemvStridedBatched = Types::all(Bf16), cublasTSSgemvStridedBatched = mixed(Bf16, F32),
    )]
    fn gemv_strided(
        types: Types, handle: Handle<Blas>, transpose: Transpose, m: Int, n: Int, alpha: u64, a: u64, lda: Int,
        stride_a: i64, x: u64, incx: Int, stride_x: i64, beta: u64, y: u64, incy: Int, stride_y: i64, batch: Int,
    ) {
        let places = strided([(a, stride_a), (x, stride_x), (y, stride_y)]);
        multiply(types, handle, transpose, [m, n, batch], [alpha, beta], places, [lda, incx, incy])
    }

    #[export(cublasSger_v2 = F32, cublasDger_v2 = F64)]
    fn ger(
        element: Element, handle: Handle<Blas>, m: Int, n: Int, alpha: u64, x: u64, incx: Int, y: u64, incy: Int,
        a: u64, lda: Int,
    ) {
        let call = Call::of(handle)?;
        require_sizes(&[m, n])?;
        require(incx != 0 && incy != 0, "a stride")?;
        let output = Output::update(call.scalar(alpha, element)?, Scalar::known(1.), stored(Matrix::at(a), m, lda)?);
        let (a, b) = (Matrix::at(x).column(element, m, incx), Matrix::at(y).column(element, n, incy).transposed());
        call.multiply(Product { types: Types::all(element), m, n, k: 1, batch: 1, a, b, output })
    }
}
