//! cuBLAS and cuBLASLt. They check their arguments, and leave the work to the `blas` crate.
//!
//! Their functions are exported as `ptx2spv_NAME`, like those of the runtime API.

mod arguments;
pub mod entry;
mod factorisations;
mod gemm;
pub mod handle;
mod level1;
mod level2;
mod lt;
mod status;
mod transfer;
mod trsm;
pub mod version;

/// What every chapter uses.
pub mod prelude {
    pub use blas::Element::{self, *};
    pub use blas::sys::cublasStatus_t as Status;
    pub use blas::{Matrix, Output, Product, Scalar, Types};
    pub use cuda_core::error::*;
    pub use cuda_core::handle::Handle;
    pub use cuda_core::stream::Stream;

    pub use super::arguments::*;
    pub use super::entry::{Int, guard};
    pub(crate) use super::entry::{api, routines, typed_routines};
    pub use super::handle::{Blas, Call};
    pub use crate::plain::Raw;
    pub use crate::pointer::{In, Input, Out, Output as _};
}
