//! Says who asks for the private tables of NVIDIA's driver, and what to do about it.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use crate::prelude::*;

/// NVIDIA's libraries that users cannot rebuild, by the start of their files' names.
const CLOSED_LIBRARIES: [(&str, &str); 8] = [
    ("libcudnn", "cuDNN"),
    ("libcudss", "cuDSS"),
    ("libcufft", "cuFFT"),
    ("libcupti", "CUPTI"),
    ("libcurand", "cuRAND"),
    ("libcusolver", "cuSOLVER"),
    ("libcusparse", "cuSPARSE"),
    ("libnccl", "NCCL"),
];

/// Why `cuGetExportTable` fails. A static libcudart calls it first, and then tells its user only "not supported".
pub fn refusal() -> Error {
    let caller = caller().unwrap_or("the program".into());
    // These only look for the driver's cache, and do without.
    let name = caller.rsplit('/').next().unwrap_or_default();
    if ["libnvrtc", "libnvJitLink", "libnvvm", "nvlink"].iter().any(|compiler| name.starts_with(compiler)) {
        return CUDA_ERROR_NOT_SUPPORTED.into();
    }
    if let Some((_, library)) = CLOSED_LIBRARIES.iter().find(|(file, _)| name.starts_with(file)) {
        return CUDA_ERROR_NOT_SUPPORTED
            .explained(format_args!("{library} needs NVIDIA's own driver, and ptx2spv has no replacement for it"));
    }
    if caller.contains("/libcudart") {
        let advice =
            "is NVIDIA's own libcudart, which needs NVIDIA's own driver; have the program load libcudart.so by name";
        return CUDA_ERROR_NOT_SUPPORTED.explained(format_args!("{} {advice}", ptx::escaped(&caller)));
    }
    CUDA_ERROR_NOT_SUPPORTED.explained(format_args!(
        "{} has NVIDIA's libcudart linked in statically, which needs NVIDIA's own driver; rebuild it with `nvcc -cudart \
         shared` or CMAKE_CUDA_RUNTIME_LIBRARY=Shared, or use a build that links libcudart.so",
        ptx::escaped(&caller)
    ))
}

/// The file of the nearest code on the stack that is not ours.
fn caller() -> Option<String> {
    let mut frames = [null_mut(); 16];
    // SAFETY: The buffer has that many elements.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let own = file_of(caller as *const c_void)?;
    frames[..depth as usize].iter().filter_map(|&frame| file_of(frame)).find(|file| *file != own)
}

fn file_of(address: *const c_void) -> Option<String> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and on success has filled in the name of a loaded file.
    unsafe {
        let found = libc::dladdr(address, info.as_mut_ptr()) != 0;
        found.then(|| CStr::from_ptr(info.assume_init().dli_fname).to_string_lossy().into_owned())
    }
}
