//! Products and sums of matrices.

use blas::sys::cublasGemmAlgo_t::*;

use super::prelude::*;

/// The shapes of a product's matrices.
struct Sizes {
    transposes: [Transpose; 2],
    m: Int,
    n: Int,
    k: Int,
    leading: [Int; 3],
    batch: Int,
}

/// The type of the factors `alpha` and `beta`, and those of the matrices.
type Precision = Result<(Element, Types)>;

fn uniform(element: Element) -> Precision {
    Ok((element, Types::all(element)))
}

/// There is one algorithm, by whatever name.
fn mixed(data_types: [DataType; 3], compute_type: ComputeType, algorithm: i32) -> Precision {
    let is_named = (CUBLAS_GEMM_DFALT as i32..=CUBLAS_GEMM_ALGO23 as i32).contains(&algorithm)
        || (CUBLAS_GEMM_DEFAULT_TENSOR_OP as i32..=CUBLAS_GEMM_ALGO15_TENSOR_OP as i32).contains(&algorithm)
        || algorithm == CUBLAS_GEMM_AUTOTUNE as i32;
    require(is_named, "the algorithm")?;
    // Programs from before CUDA 11 give a type of data.
    let is_data_type = compute_type < blas::sys::cublasComputeType_t::CUBLAS_COMPUTE_16F as u32;
    let precision = if is_data_type { element(compute_type) } else { precision(compute_type) }?;
    Ok((precision, product_types(precision, data_types)?))
}

unsafe fn multiply(
    handle: Handle<Blas>,
    precision: Precision,
    sizes: Sizes,
    factors: [u64; 2],
    [a, b, c]: [Matrix; 3],
) -> Result {
    let (call, Sizes { transposes, m, n, k, leading: [lda, ldb, ldc], batch }) = (Call::of(handle)?, sizes);
    require_sizes(&[m, n, k, batch])?;
    let (a, b, c) =
        (operand(a, transposes[0], [m, k], lda)?, operand(b, transposes[1], [k, n], ldb)?, stored(c, m, ldc)?);
    let (precision, types) = precision?;
    if [m, n, batch].contains(&0) {
        return Ok(());
    }
    call.multiply(Product { types, m, n, k, batch, a, b, output: call.update(factors, precision, c)? })
}

routines! {
    #[export(cublasSgemm_v2 = F32, cublasDgemm_v2 = F64, cublasHgemm = F16)]
    fn gemm(
        element: Element, handle: Handle<Blas>, transpose_a: Transpose, transpose_b: Transpose, m: Int, n: Int, k: Int,
        alpha: u64, a: u64, lda: Int, b: u64, ldb: Int, beta: u64, c: u64, ldc: Int,
    ) {
        let sizes = Sizes { transposes: [transpose_a, transpose_b], m, n, k, leading: [lda, ldb, ldc], batch: 1 };
        multiply(handle, uniform(element), sizes, [alpha, beta], [a, b, c].map(Matrix::at))
    }

    #[export(cublasSgemmBatched = F32, cublasDgemmBatched = F64, cublasHgemmBatched = F16)]
    fn gemm_batched(
        element: Element, handle: Handle<Blas>, transpose_a: Transpose, transpose_b: Transpose, m: Int, n: Int, k: Int,
        alpha: u64, a: u64, lda: Int, b: u64, ldb: Int, beta: u64, c: u64, ldc: Int, batch: Int,
    ) {
        let sizes = Sizes { transposes: [transpose_a, transpose_b], m, n, k, leading: [lda, ldb, ldc], batch };
        multiply(handle, uniform(element), sizes, [alpha, beta], [a, b, c].map(Matrix::listed))
    }

    #[export(cublasSgemmStridedBatched = F32, cublasDgemmStridedBatched = F64, cublasHgemmStridedBatched = F16)]
    fn gemm_strided(
        element: Element, handle: Handle<Blas>, transpose_a: Transpose, transpose_b: Transpose, m: Int, n: Int, k: Int,
        alpha: u64, a: u64, lda: Int, stride_a: i64, b: u64, ldb: Int, stride_b: i64,
        beta: u64, c: u64, ldc: Int, stride_c: i64, batch: Int,
    ) {
        let sizes = Sizes { transposes: [transpose_a, transpose_b], m, n, k, leading: [lda, ldb, ldc], batch };
        multiply(handle, uniform(element), sizes, [alpha, beta], strided([(a, stride_a), (b, stride_b), (c, stride_c)]))
    }

    #[export(cublasSgemmEx = F32)]
    fn gemm_typed(
        element: Element, handle: Handle<Blas>, transpose_a: Transpose, transpose_b: Transpose, m: Int, n: Int, k: Int,
        alpha: u64, a: u64, a_type: DataType, lda: Int, b: u64, b_type: DataType, ldb: Int,
        beta: u64, c: u64, c_type: DataType, ldc: Int,
    ) {
        let sizes = Sizes { transposes: [transpose_a, transpose_b], m, n, k, leading: [lda, ldb, ldc], batch: 1 };
        let precision = product_types(element, [a_type, b_type, c_type]).map(|types| (element, types));
        multiply(handle, precision, sizes, [alpha, beta], [a, b, c].map(Matrix::at))
    }

    #[export(cublasGemmEx = Matrix::at)]
    fn gemm_mixed(
        place: fn(u64) -> Matrix, handle: Handle<Blas>, transpose_a: Transpose, transpose_b: Transpose, m: Int, n: Int,
        k: Int, alpha: u64, a: u64, a_type: DataType, lda: Int, b: u64, b_type: DataType, ldb: Int,
        beta: u64, c: u64, c_type: DataType, ldc: Int, compute_type: ComputeType, algorithm: i32,
    ) {
        gemm_mixed_batched(
            place, handle, transpose_a, transpose_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type,
            ldc, 1, compute_type, algorithm,
        )
    }

    #[export(cublasGemmBatchedEx = Matrix::listed)]
    fn gemm_mixed_batched(
        place: fn(u64) -> Matrix, handle: Handle<Blas>, transpose_a: Transpose, transpose_b: Transpose, m: Int, n: Int,
        k: Int, alpha: u64, a: u64, a_type: DataType, lda: Int, b: u64, b_type: DataType, ldb: Int,
        beta: u64, c: u64, c_type: DataType, ldc: Int, batch: Int, compute_type: ComputeType, algorithm: i32,
    ) {
        let sizes = Sizes { transposes: [transpose_a, transpose_b], m, n, k, leading: [lda, ldb, ldc], batch };
        let precision = mixed([a_type, b_type, c_type], compute_type, algorithm);
        multiply(handle, precision, sizes, [alpha, beta], [a, b, c].map(place))
    }

    #[export(cublasGemmStridedBatchedEx = ())]
    fn gemm_mixed_strided(
        _: (), handle: Handle<Blas>, transpose_a: Transpose, transpose_b: Transpose, m: Int, n: Int, k: Int,
        alpha: u64, a: u64, a_type: DataType, lda: Int, stride_a: i64, b: u64, b_type: DataType, ldb: Int,
        stride_b: i64, beta: u64, c: u64, c_type: DataType, ldc: Int, stride_c: i64, batch: Int,
        compute_type: ComputeType, algorithm: i32,
    ) {
        let sizes = Sizes { transposes: [transpose_a, transpose_b], m, n, k, leading: [lda, ldb, ldc], batch };
        let precision = mixed([a_type, b_type, c_type], compute_type, algorithm);
        multiply(handle, precision, sizes, [alpha, beta], strided([(a, stride_a), (b, stride_b), (c, stride_c)]))
    }

    #[export(cublasSgeam = F32, cublasDgeam = F64)]
    fn geam(
        element: Element, handle: Handle<Blas>, transpose_a: Transpose, transpose_b: Transpose, m: Int, n: Int,
        alpha: u64, a: u64, lda: Int, beta: u64, b: u64, ldb: Int, c: u64, ldc: Int,
    ) {
        let (call, [a, b, c]) = (Call::of(handle)?, [a, b, c].map(Matrix::at));
        require_sizes(&[m, n])?;
        let (a, b) = (operand(a, transpose_a, [m, n], lda)?, operand(b, transpose_b, [m, n], ldb)?);
        let output = Output { d: stored(c, m, ldc)?, ..call.update([alpha, beta], element, b)? };
        for term in [a, b] {
            let is_alike = (term.row_stride, term.column_stride) == (1, ldc);
            require(term.address != c.address || is_alike, "the layout of a term that is also the result")?;
        }
        let types = Types::all(element);
        require_operands(Product { types, m, n, k: 1, batch: 1, a, b: a, output })?;
        call.run(|plan| plan.add(types, [m, n], 1, a, output))
    }
}
