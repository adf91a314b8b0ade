//! What CUDA's APIs have in common, as a Rust library over the `runtime` crate. A C library on top of it only checks
//! pointers and converts, and all that are linked with one copy of it share its devices, contexts and handles.
//!
//! The only `unsafe` functions are those that take an address on trust: of host memory, or for a kernel.

pub mod attribute;
pub mod context;
pub mod copy;
pub mod device;
pub mod error;
pub mod event;
pub mod fill;
pub mod graph;
pub mod graph_memory;
pub mod handle;
pub mod hint;
pub mod image;
pub mod launch;
pub mod link;
pub mod memory;
pub mod module;
pub mod occupancy;
pub mod operation;
mod order;
pub mod pool;
pub mod process;
pub mod stream;
pub mod tensor_map;
pub mod texture;
pub mod value;

/// The driver API's types and constants. Its functions are never called.
pub use cudarc::driver::sys;
/// The same of the runtime API.
pub use cudarc::runtime::sys as runtime_sys;
pub use runtime::variables;
