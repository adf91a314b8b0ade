//! Checks and converts the arguments that many routines have.

use blas::Matrices;
use blas::sys::cublasComputeType_t::*;
use blas::sys::cublasOperation_t::{self, CUBLAS_OP_N};
use blas::sys::cudaDataType::*;
use blas::sys::{cublasFillMode_t, cublasSideMode_t};

use super::prelude::*;

pub type Transpose = Raw<cublasOperation_t>;
pub type Side = Raw<cublasSideMode_t>;
pub type Fill = Raw<cublasFillMode_t>;
/// A `cudaDataType`.
pub type DataType = u32;
/// A `cublasComputeType_t`.
pub type ComputeType = u32;

/// Fails, and names the parameter in the log, unless `condition` holds.
pub fn require(condition: bool, parameter: &str) -> Result {
    if condition { Ok(()) } else { Err(CUDA_ERROR_INVALID_VALUE.because(format_args!("{parameter} is invalid"))) }
}

/// Fails unless the combination of types is one of those that are documented.
pub fn require_types(condition: bool) -> Result {
    if condition { Ok(()) } else { Err(CUDA_ERROR_NOT_SUPPORTED.because("these types do not go together")) }
}

pub fn require_sizes(sizes: &[Int]) -> Result {
    require(sizes.iter().all(|&size| size >= 0), "a size")
}

/// A kernel would end the process on a CPU, and spoil the context on a GPU.
pub fn require_present(is_used: bool, matrices: &[Matrix]) -> Result {
    require(!is_used || !matrices.iter().any(|matrix| matrix.is_null()), "a null pointer")
}

/// The matrix of that size which is stored at `place` by columns, or whose transpose is.
pub fn operand(place: Matrix, transpose: Transpose, [rows, columns]: [Int; 2], leading: Int) -> Result<Matrix> {
    if transpose.get()? == CUBLAS_OP_N {
        stored(place, rows, leading)
    } else {
        Ok(stored(place, columns, leading)?.transposed())
    }
}

pub fn stored(place: Matrix, rows: Int, leading: Int) -> Result<Matrix> {
    require(leading >= rows.max(1), "a leading dimension").map(|()| place.column_major(leading))
}

/// A batch that is stored at `place` by columns.
pub fn matrices(element: Element, [m, n, batch]: [Int; 3], place: Matrix, leading: Int) -> Result<Matrices> {
    require_sizes(&[m, n, batch])?;
    let matrices = Matrices { element, m, n, batch, place: stored(place, m, leading)? };
    require_present(!matrices.is_empty(), &[place]).map(|()| matrices)
}

/// A batch of single columns, which are that far apart.
pub fn columns(address: u64, stride: Int) -> Matrix {
    Matrix::at(address).column_major(0).strided(stride)
}

pub fn element(data_type: DataType) -> Result<Element> {
    require(data_type <= CUDA_R_8F_UE5M3 as u32, "a type")?;
    let known = [
        (CUDA_R_64F, F64),
        (CUDA_R_32F, F32),
        (CUDA_R_16F, F16),
        (CUDA_R_16BF, Bf16),
        (CUDA_R_8I, I8),
        (CUDA_R_32I, I32),
    ];
    let found = known.into_iter().find(|&(known, _)| known as u32 == data_type).map(|(_, element)| element);
    found.ok_or_else(|| CUDA_ERROR_NOT_SUPPORTED.explained(format_args!("cudaDataType {data_type} is not implemented")))
}

/// The type of `alpha` and `beta`. The modes that allow less precision are of no use here.
pub fn precision(compute_type: ComputeType) -> Result<Element> {
    let known: [(&[_], _); 4] = [
        (&[CUBLAS_COMPUTE_16F, CUBLAS_COMPUTE_16F_PEDANTIC], F16),
        (
            &[
                CUBLAS_COMPUTE_32F,
                CUBLAS_COMPUTE_32F_PEDANTIC,
                CUBLAS_COMPUTE_32F_FAST_16F,
                CUBLAS_COMPUTE_32F_FAST_16BF,
                CUBLAS_COMPUTE_32F_FAST_TF32,
                CUBLAS_COMPUTE_32F_EMULATED_16BFX9,
            ],
            F32,
        ),
        (&[CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC, CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT], F64),
        (&[CUBLAS_COMPUTE_32I, CUBLAS_COMPUTE_32I_PEDANTIC], I32),
    ];
    let found = known.into_iter().find(|(modes, _)| modes.iter().any(|&mode| mode as u32 == compute_type));
    found.map(|(_, element)| element).ok_or_else(|| CUDA_ERROR_NOT_SUPPORTED.because("no such compute type"))
}

/// The types of a product with that precision.
pub fn product_types(precision: Element, [a, b, c]: [DataType; 3]) -> Result<Types> {
    let (input, output) = (element(a)?, element(c)?);
    let is_documented = matches!(
        (precision, input, output),
        (F16 | F32, F16, F16)
            | (F32, Bf16, Bf16)
            | (F32, F32 | F16 | Bf16 | I8, F32)
            | (F64, F64, F64)
            | (I32, I8, I32)
    );
    require_types(a == b && is_documented).map(|()| Types { input, output })
}

/// The factor at `address`. One on the host is read now.
pub unsafe fn scalar(address: u64, element: Element, is_on_device: bool) -> Result<Scalar> {
    require(address != 0, "the address of a factor")?;
    if is_on_device {
        return Ok(Scalar::on_device(address, element));
    }
    Ok(Scalar::known(element.decode((address as In<u8>).slice(element.bytes() as usize)?)))
}

/// Fails if a product would go through a null pointer.
pub fn require_operands(Product { m, n, k, batch, a, b, output, .. }: Product) -> Result {
    let has_result = m > 0 && n > 0 && batch > 0;
    require_present(has_result, &[output.d])?;
    require_present(has_result && !output.beta.is(0.), &[output.c])?;
    require_present(has_result && k > 0 && !output.alpha.is(0.), &[a, b])
}

/// Batches, each from its address and its stride.
pub fn strided(batches: [(u64, i64); 3]) -> [Matrix; 3] {
    batches.map(|(address, stride)| Matrix::at(address).strided(stride))
}
