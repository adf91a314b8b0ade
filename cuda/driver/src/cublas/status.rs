//! Statuses and their names, and the functions that refuse.

use std::ffi::CStr;

use blas::sys::cublasStatus_t::{self, *};
use cuda_core::error::*;

use crate::pointer::{Text, text};

const STATUSES: [(cublasStatus_t, &CStr, &CStr); 10] = [
    (CUBLAS_STATUS_SUCCESS, c"CUBLAS_STATUS_SUCCESS", c"success"),
    (CUBLAS_STATUS_NOT_INITIALIZED, c"CUBLAS_STATUS_NOT_INITIALIZED", c"there is no device, or no such handle"),
    (CUBLAS_STATUS_ALLOC_FAILED, c"CUBLAS_STATUS_ALLOC_FAILED", c"out of memory"),
    (CUBLAS_STATUS_INVALID_VALUE, c"CUBLAS_STATUS_INVALID_VALUE", c"invalid argument"),
    (CUBLAS_STATUS_ARCH_MISMATCH, c"CUBLAS_STATUS_ARCH_MISMATCH", c"the device lacks a feature"),
    (CUBLAS_STATUS_MAPPING_ERROR, c"CUBLAS_STATUS_MAPPING_ERROR", c"a copy to or from the device failed"),
    (CUBLAS_STATUS_EXECUTION_FAILED, c"CUBLAS_STATUS_EXECUTION_FAILED", c"a kernel could not be run"),
    (CUBLAS_STATUS_INTERNAL_ERROR, c"CUBLAS_STATUS_INTERNAL_ERROR", c"an internal error in ptx2spv or the driver"),
    (CUBLAS_STATUS_NOT_SUPPORTED, c"CUBLAS_STATUS_NOT_SUPPORTED", c"ptx2spv does not support this on this device"),
    (CUBLAS_STATUS_LICENSE_ERROR, c"CUBLAS_STATUS_LICENSE_ERROR", c"never returned by ptx2spv"),
];

/// Reports that `function` failed.
#[cold]
pub fn report(function: &str, error: Error) -> cublasStatus_t {
    let status = match error.code {
        CUDA_ERROR_NOT_INITIALIZED | CUDA_ERROR_DEINITIALIZED | CUDA_ERROR_NO_DEVICE => CUBLAS_STATUS_NOT_INITIALIZED,
        CUDA_ERROR_OUT_OF_MEMORY => CUBLAS_STATUS_ALLOC_FAILED,
        CUDA_ERROR_INVALID_VALUE => CUBLAS_STATUS_INVALID_VALUE,
        CUDA_ERROR_MAP_FAILED => CUBLAS_STATUS_MAPPING_ERROR,
        CUDA_ERROR_NOT_SUPPORTED => CUBLAS_STATUS_NOT_SUPPORTED,
        CUDA_ERROR_UNKNOWN => CUBLAS_STATUS_INTERNAL_ERROR,
        _ => CUBLAS_STATUS_EXECUTION_FAILED,
    };
    error.report_as(function, &status);
    status
}

/// Stands in for every function that is not implemented.
#[unsafe(export_name = "ptx2spv_refuse_cublas")]
unsafe extern "C" fn refuse(function: Text) -> cublasStatus_t {
    let function = text(function).unwrap_or_default();
    report(&function, crate::refusals::unimplemented(&function))
}

/// The name and the description of a status.
fn texts(number: u32) -> [Text; 2] {
    let known = STATUSES.iter().find(|(status, ..)| *status as u32 == number);
    known.map_or([c"unrecognized status"; 2], |&(_, name, description)| [name, description]).map(CStr::as_ptr)
}

#[unsafe(export_name = "ptx2spv_cublasGetStatusName")]
extern "C" fn cublasGetStatusName(status: u32) -> Text {
    texts(status)[0]
}

#[unsafe(export_name = "ptx2spv_cublasGetStatusString")]
extern "C" fn cublasGetStatusString(status: u32) -> Text {
    texts(status)[1]
}
