//! Each thread's last error, the names of errors, and the functions that refuse.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CString;

use parking_lot::Mutex;

use super::prelude::*;

const UNRECOGNIZED: Text = c"unrecognized error code".as_ptr();

thread_local! {
    static LAST: Cell<cudaError> = const { Cell::new(cudaSuccess) };
}

/// Reports that `function` failed, and remembers it.
#[cold]
pub fn record(function: &str, error: Error) -> cudaError {
    // The two APIs give the errors that they share the same numbers.
    let code = error.runtime_code.or(Raw::new(error.code as u32).get().ok()).unwrap_or(cudaErrorUnknown);
    error.report_as(function, &code);
    if code != cudaErrorNotReady {
        LAST.set(code);
    }
    code
}

/// Stands in for every function that is not implemented.
#[unsafe(export_name = "ptx2spv_refuse")]
unsafe extern "C" fn refuse(function: Text) -> cudaError {
    let function = text(function).unwrap_or_default();
    record(&function, crate::refusals::unimplemented(&function))
}

#[unsafe(export_name = "ptx2spv_cudaGetLastError")]
extern "C" fn cudaGetLastError() -> cudaError {
    LAST.replace(cudaSuccess)
}

#[unsafe(export_name = "ptx2spv_cudaPeekAtLastError")]
extern "C" fn cudaPeekAtLastError() -> cudaError {
    LAST.get()
}

#[unsafe(export_name = "ptx2spv_cudaGetErrorName")]
extern "C" fn cudaGetErrorName(code: Raw<cudaError>) -> Text {
    static NAMES: Mutex<BTreeMap<cudaError, CString>> = Mutex::new(BTreeMap::new());
    let spell = |code: &cudaError| CString::new(format!("{code:?}")).unwrap_or_default();
    code.get().map_or(UNRECOGNIZED, |code| NAMES.lock().entry(code).or_insert_with_key(spell).as_ptr())
}

#[unsafe(export_name = "ptx2spv_cudaGetErrorString")]
extern "C" fn cudaGetErrorString(code: Raw<cudaError>) -> Text {
    let Ok(known) = code.get() else { return UNRECOGNIZED };
    match known {
        cudaErrorInvalidConfiguration => c"invalid configuration argument".as_ptr(),
        cudaErrorInvalidPitchValue => c"invalid pitch argument".as_ptr(),
        cudaErrorInvalidSymbol => c"invalid device symbol".as_ptr(),
        cudaErrorInvalidChannelDescriptor => c"invalid channel descriptor".as_ptr(),
        cudaErrorInvalidMemcpyDirection => c"invalid direction for a copy".as_ptr(),
        cudaErrorMissingConfiguration => c"the kernel was called without a configuration".as_ptr(),
        cudaErrorInvalidDeviceFunction => c"invalid device function".as_ptr(),
        _ => Raw::new(known as u32).get().map_or_else(|_| cudaGetErrorName(code), |shared| describe(shared).as_ptr()),
    }
}
