//! The part of cuSOLVER that factorises dense matrices. Its handle is one of cuBLAS, and it too leaves the work to the
//! `blas` crate, which takes the memory that it needs.

mod cholesky;
mod handle;
mod lu;
mod qr;
mod status;

/// What every chapter uses.
mod prelude {
    pub use super::handle::{Parameters, ask_for_bytes, ask_for_elements, real, succeed};
    pub use super::status::{Status, guard};
    pub(crate) use crate::cublas::prelude::*;
}
