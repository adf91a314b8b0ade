//! The CUDA runtime API. It is in the same file as the driver API, so that a process has one state for both.
//!
//! Its functions are exported as `ptx2spv_NAME`. The libraries of the `stubs` package give them their versioned names.
//! Where CUDA 12 and 13 mean different functions by one name, the older one here ends in `_12`.

mod copy;
mod device;
mod entry;
mod error;
mod graph;
mod launch;
mod memory;
mod properties;
mod registry;
mod stream;
mod texture;

pub use self::entry::in_context;

/// What every chapter uses.
mod prelude {
    pub use cuda_core::context::Context;
    pub use cuda_core::device::Device;
    pub use cuda_core::error::*;
    pub use cuda_core::handle::Handle;
    pub use cuda_core::runtime_sys::cudaError::*;
    pub use cuda_core::runtime_sys::{self as rt, cudaError};
    pub use cuda_core::stream::Stream;
    pub use cuda_core::sys;

    pub(super) use super::entry::{api, forward};
    pub(crate) use crate::entry::resolve;
    pub use crate::plain::Raw;
    pub use crate::pointer::*;
}
