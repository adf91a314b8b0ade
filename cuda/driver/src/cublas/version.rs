//! The versions that the libraries claim: those of the headers that they follow.

use super::prelude::*;

/// Major, minor and patch.
pub type Version = [u32; 3];

const CUBLAS_12: Version = [12, 9, 2];
const CUBLAS_13: Version = [13, 3, 0];

fn number([major, minor, patch]: Version) -> u32 {
    major * 10_000 + minor * 100 + patch
}

pub unsafe fn property(version: Version, index: usize, value: Out<u32>) -> Result {
    value.set(*version.get(index).ok_or(CUDA_ERROR_INVALID_VALUE)?)
}

api!(
    fn cublasGetVersion_v2(_handle: usize, version: Out<u32>) {
        version.set(number(CUBLAS_13))
    }

    fn cublasGetVersion_v2_12(_handle: usize, version: Out<u32>) {
        version.set(number(CUBLAS_12))
    }

    fn cublasGetProperty(kind: u32, value: Out<u32>) {
        property(CUBLAS_13, kind as usize, value)
    }

    fn cublasGetProperty_12(kind: u32, value: Out<u32>) {
        property(CUBLAS_12, kind as usize, value)
    }
);

#[unsafe(export_name = "ptx2spv_cublasLtGetVersion")]
extern "C" fn cublasLtGetVersion() -> usize {
    number(CUBLAS_13) as usize
}

#[unsafe(export_name = "ptx2spv_cublasLtGetVersion_12")]
extern "C" fn cublasLtGetVersion_12() -> usize {
    number(CUBLAS_12) as usize
}

#[unsafe(export_name = "ptx2spv_cublasGetCudartVersion")]
extern "C" fn cublasGetCudartVersion() -> usize {
    cuda_core::device::DRIVER_VERSION as usize
}

#[unsafe(export_name = "ptx2spv_cublasGetCudartVersion_12")]
extern "C" fn cublasGetCudartVersion_12() -> usize {
    (CUBLAS_12[0] * 1000 + CUBLAS_12[1] * 10) as usize
}
