//! Statuses, and the functions that refuse.

use super::prelude::*;
use crate::pointer::{Text, text};

/// The part of `cusolverStatus_t` that is returned.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
#[allow(non_camel_case_types, clippy::enum_variant_names, reason = "messages show the API's names")]
pub enum Status {
    CUSOLVER_STATUS_SUCCESS = 0,
    CUSOLVER_STATUS_NOT_INITIALIZED = 1,
    CUSOLVER_STATUS_ALLOC_FAILED = 2,
    CUSOLVER_STATUS_INVALID_VALUE = 3,
    CUSOLVER_STATUS_EXECUTION_FAILED = 6,
    CUSOLVER_STATUS_INTERNAL_ERROR = 7,
    CUSOLVER_STATUS_NOT_SUPPORTED = 9,
}

pub fn guard(function: &str, body: impl FnOnce() -> Result) -> Status {
    use Status::*;
    let Err(error) = crate::entry::contain(Stream::LEGACY, body) else { return CUSOLVER_STATUS_SUCCESS };
    let status = match error.code {
        CUDA_ERROR_NOT_INITIALIZED | CUDA_ERROR_DEINITIALIZED | CUDA_ERROR_NO_DEVICE => CUSOLVER_STATUS_NOT_INITIALIZED,
        CUDA_ERROR_OUT_OF_MEMORY => CUSOLVER_STATUS_ALLOC_FAILED,
        CUDA_ERROR_INVALID_VALUE => CUSOLVER_STATUS_INVALID_VALUE,
        CUDA_ERROR_NOT_SUPPORTED => CUSOLVER_STATUS_NOT_SUPPORTED,
        CUDA_ERROR_UNKNOWN => CUSOLVER_STATUS_INTERNAL_ERROR,
        _ => CUSOLVER_STATUS_EXECUTION_FAILED,
    };
    error.report_as(function, &status);
    status
}

/// Stands in for every function that is not implemented.
#[unsafe(export_name = "ptx2spv_refuse_cusolver")]
unsafe extern "C" fn refuse(function: Text) -> Status {
    let function = text(function).unwrap_or_default();
    guard(&function, || Err(crate::refusals::unimplemented(&function)))
}
