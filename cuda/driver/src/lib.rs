//! `libcuda.so.1`: the documented CUDA driver API. It checks pointers, converts, and calls `cuda_core`. The runtime
//! API is on top of it, in [`cudart`], and so are [`cublas`] and [`cusolver`].
//!
//! Each file is one chapter of the API, whose functions [`api!`](entry::api) exports under their C names. They and
//! their helpers are all `unsafe` for one reason: each pointer must be null or as valid as the API documents for that
//! parameter. Objects arrive as handles, which are looked up and never dereferenced.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the API fixes the names and the signatures")]
#![allow(unsafe_op_in_unsafe_fn, reason = "every function passes on its caller's one promise")]

mod context;
mod copy;
mod cublas;
mod cudart;
mod cusolver;
mod device;
mod entry;
mod event;
mod export_table;
mod fill;
mod function;
mod graph;
mod image;
mod interpose;
mod launch;
mod library;
mod link;
mod lookup;
mod memory;
mod module;
mod plain;
mod pointer;
mod pool;
mod refusals;
mod stream;
mod tensor_map;
mod texture;
mod unsupported;

/// What every chapter uses.
mod prelude {
    pub use cuda_core::error::*;
    pub use cuda_core::handle::Handle;
    pub use cuda_core::sys;

    pub(crate) use crate::entry::{api, resolve};
    pub use crate::plain::Raw;
    pub use crate::pointer::*;
}
