//! Error codes, and what gets said on standard error. It is meant to be imported whole.

use std::ffi::CStr;
use std::fmt::{Debug, Display};
use std::io::Write;
use std::sync::LazyLock;

use parking_lot::Mutex;
use ptx::fatbin::FatbinError;
use runtime::{DriverFailure, FaultKind, LaunchError};

use crate::runtime_sys::cudaError;
pub use crate::sys::CUresult::{self, *};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// The ways to fail with a code.
pub trait Fail: Into<Error> {
    /// Fails with this code unless `condition` holds.
    fn unless(self, condition: bool) -> Result {
        if condition { Ok(()) } else { Err(self.into()) }
    }

    /// An error whose reason goes to the log.
    fn because(self, reason: impl Display) -> Error {
        Error { reason: reason.to_string().into(), ..self.into() }
    }

    /// An error whose reason the user needs to see, because the code cannot convey it.
    fn explained(self, reason: impl Display) -> Error {
        Error { urgent: true, ..self.because(reason) }
    }
}

impl Fail for CUresult {}

impl Fail for cudaError {}

#[derive(Clone, Debug)]
pub struct Error {
    pub code: CUresult,
    /// The runtime API's code, where that is more precise.
    pub runtime_code: Option<cudaError>,
    pub reason: Box<str>,
    /// Whether the reason goes to standard error even without the log.
    pub urgent: bool,
}

impl Error {
    /// Says why `function` failed, if anybody needs to know.
    #[cold]
    pub fn report(self, function: &str) -> CUresult {
        self.report_as(function, &self.code);
        self.code
    }

    /// Like [`Error::report`], under the code that the caller will see.
    pub fn report_as(&self, function: &str, code: &dyn Debug) {
        static LOG: LazyLock<bool> = LazyLock::new(|| runtime::Config::from_env().is_ok_and(|config| config.log));
        static LAST_URGENT: Mutex<String> = Mutex::new(String::new());
        // A sticky error comes back from every call, and is news only once.
        let is_news = || *std::mem::replace(&mut *LAST_URGENT.lock(), self.reason.to_string()) != *self.reason;
        if self.urgent && is_news() || *LOG && self.code != CUDA_ERROR_NOT_READY {
            let separator = if self.reason.is_empty() {
                ""
            } else if self.reason.contains('\n') {
                ":\n"
            } else {
                ": "
            };
            _ = writeln!(std::io::stderr(), "ptx2spv: {function}: {code:?}{separator}{}", self.reason);
        }
    }
}

impl From<CUresult> for Error {
    fn from(code: CUresult) -> Self {
        Self { code, runtime_code: None, reason: Box::default(), urgent: false }
    }
}

impl From<cudaError> for Error {
    fn from(code: cudaError) -> Self {
        Self { runtime_code: Some(code), ..CUDA_ERROR_INVALID_VALUE.into() }
    }
}

impl From<ptx::Error> for Error {
    fn from(error: ptx::Error) -> Self {
        match &error {
            ptx::Error::UnknownKernel { .. } => CUDA_ERROR_NOT_FOUND.because(error),
            ptx::Error::Fatbin { cause: FatbinError::MachineCodeOnly, .. } => {
                CUDA_ERROR_NO_BINARY_FOR_GPU.explained(error)
            }
            ptx::Error::Fatbin { .. } => CUDA_ERROR_INVALID_IMAGE.explained(error),
            ptx::Error::Unsupported(_) => CUDA_ERROR_NOT_SUPPORTED.explained(error),
            _ => CUDA_ERROR_INVALID_PTX.explained(error),
        }
    }
}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Self {
        use runtime::Error::*;
        match error {
            Ptx(error) => error.into(),
            NoDevice(_) | UnknownDevice { .. } => CUDA_ERROR_NO_DEVICE.explained(error),
            Environment { .. } => CUDA_ERROR_INVALID_VALUE.explained(error),
            MissingCapabilities { .. } => CUDA_ERROR_NOT_SUPPORTED.explained(error),
            Unsupported(_) => CUDA_ERROR_NOT_SUPPORTED.because(error),
            Build { .. } => CUDA_ERROR_INVALID_PTX.explained(error),
            Launch(LaunchError::Resources { .. }) => CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES.because(error),
            Launch(LaunchError::Cooperative { .. }) => CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE.because(error),
            Launch(LaunchError::Grid { .. } | LaunchError::Block { .. } | LaunchError::Threads { .. }) => {
                cudaError::cudaErrorInvalidConfiguration.because(error)
            }
            Launch(
                LaunchError::RequiredCluster { .. }
                | LaunchError::NoCluster
                | LaunchError::ClusterBlocks { .. }
                | LaunchError::ClusterGrid { .. },
            ) => CUDA_ERROR_INVALID_CLUSTER_SIZE.because(error),
            Launch(LaunchError::ClusterResources { .. }) => CUDA_ERROR_INVALID_CLUSTER_SIZE.explained(error),
            Launch(_) | OutOfRange { .. } | Invalid(_) => CUDA_ERROR_INVALID_VALUE.because(error),
            OutOfMemory { .. } => CUDA_ERROR_OUT_OF_MEMORY.because(error),
            Foreign => CUDA_ERROR_INVALID_HANDLE.because(error),
            Driver { cause: DriverFailure::OutOfMemory, .. } => CUDA_ERROR_OUT_OF_MEMORY.because(error),
            Driver { cause: DriverFailure::Execution, .. } => CUDA_ERROR_LAUNCH_FAILED.explained(error),
            Driver { .. } => CUDA_ERROR_UNKNOWN.explained(error),
            Fault(fault) => match fault.kind {
                FaultKind::BadFunctionPointer => CUDA_ERROR_INVALID_PC.explained(fault),
                FaultKind::Trap | FaultKind::Breakpoint => CUDA_ERROR_LAUNCH_FAILED.explained(fault),
                FaultKind::SurfaceBounds => CUDA_ERROR_ILLEGAL_ADDRESS.explained(fault),
                FaultKind::AbsentBlocks => CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE.explained(fault),
                FaultKind::Assertion => CUDA_ERROR_ASSERT.explained(fault),
                FaultKind::StackOverflow => CUDA_ERROR_HARDWARE_STACK_ERROR.explained(fault),
            },
        }
    }
}

/// What a code means here. Where programs search the text for some words, it has those.
pub fn describe(code: CUresult) -> &'static CStr {
    match code {
        CUDA_SUCCESS => c"no error",
        CUDA_ERROR_INVALID_VALUE => c"invalid argument",
        CUDA_ERROR_OUT_OF_MEMORY => c"out of memory",
        CUDA_ERROR_NOT_INITIALIZED => c"CUDA is not initialised in this process",
        CUDA_ERROR_DEINITIALIZED => c"the process is exiting",
        CUDA_ERROR_NO_DEVICE => c"no usable OpenCL or Level Zero device",
        CUDA_ERROR_INVALID_DEVICE => c"invalid device ordinal",
        CUDA_ERROR_INVALID_IMAGE => c"the module image is damaged",
        CUDA_ERROR_INVALID_CONTEXT => c"no valid context",
        CUDA_ERROR_NO_BINARY_FOR_GPU => c"the module image holds no PTX",
        CUDA_ERROR_UNSUPPORTED_LIMIT => c"the device has no such limit",
        CUDA_ERROR_PEER_ACCESS_UNSUPPORTED => c"there is no peer device",
        CUDA_ERROR_INVALID_PTX => c"the PTX could not be translated",
        CUDA_ERROR_FILE_NOT_FOUND => c"the file cannot be read",
        CUDA_ERROR_OPERATING_SYSTEM => c"a call of the operating system failed",
        CUDA_ERROR_INVALID_HANDLE => c"invalid handle",
        CUDA_ERROR_ILLEGAL_STATE => c"the object is not in a state for this call",
        CUDA_ERROR_NOT_FOUND => c"no such name",
        CUDA_ERROR_NOT_READY => c"the work is not done yet",
        CUDA_ERROR_ILLEGAL_ADDRESS => c"a kernel reached outside a surface",
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => c"the device cannot run so large a block of this kernel",
        CUDA_ERROR_PEER_ACCESS_NOT_ENABLED => c"peer access is not enabled",
        CUDA_ERROR_CONTEXT_IS_DESTROYED => c"the context has been destroyed",
        CUDA_ERROR_ASSERT => c"device-side assert triggered",
        CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED => c"the host memory is registered already",
        CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED => c"the host memory is not registered",
        CUDA_ERROR_HARDWARE_STACK_ERROR => c"a kernel overflowed its stack",
        CUDA_ERROR_INVALID_PC => c"a kernel called through a bad function pointer",
        CUDA_ERROR_LAUNCH_FAILED => c"a kernel trapped, or the device failed",
        CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE => c"too many blocks in a cooperative launch",
        CUDA_ERROR_NOT_PERMITTED => c"operation not permitted",
        CUDA_ERROR_NOT_SUPPORTED => c"ptx2spv does not support this on this device",
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED => c"the call is not allowed during capture",
        CUDA_ERROR_STREAM_CAPTURE_INVALIDATED => c"an earlier error has spoilt the capture",
        CUDA_ERROR_STREAM_CAPTURE_MERGE => c"the call would merge two captures",
        CUDA_ERROR_STREAM_CAPTURE_UNMATCHED => c"the capture began on another stream",
        CUDA_ERROR_STREAM_CAPTURE_UNJOINED => c"a stream has not rejoined the capture's first",
        CUDA_ERROR_STREAM_CAPTURE_ISOLATION => c"captured work cannot depend on work outside its capture",
        CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => c"the default stream would wait for a stream that is being captured",
        CUDA_ERROR_CAPTURED_EVENT => c"the event was last recorded during capture",
        CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD => c"the capture began on another thread",
        CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE => c"the graphs differ in more than their parameters",
        CUDA_ERROR_UNKNOWN => c"an internal error in ptx2spv or the device's driver",
        _ => c"never returned by ptx2spv",
    }
}
