//! The functions that are exported only to refuse.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};

use cuda_core::error::*;
use parking_lot::Mutex;

use crate::unsupported;

/// The error of a function that is not implemented. Each names itself once.
pub fn unimplemented(function: &str) -> Error {
    static NAMED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let error = CUDA_ERROR_NOT_SUPPORTED.because(format_args!("{function} is not implemented"));
    Error { urgent: NAMED.lock().insert(function.into()), ..error }
}

/// Tells `ptx2spv list` whether a function of the driver API is one of them.
#[unsafe(no_mangle)]
unsafe extern "C" fn ptx2spv_refuses(name: *const c_char) -> bool {
    let name = CStr::from_ptr(name).to_string_lossy();
    let name = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
    unsupported::ENTRIES.iter().any(|entry| entry.name == name)
}
