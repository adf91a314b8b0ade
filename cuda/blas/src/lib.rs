//! Dense linear algebra on `cuda_core`. A [`Plan`] turns a routine into launches of a few kernels, whose PTX is
//! generated here and translated like any other.
//!
//! Routines check nothing: that is for the API above them. The only `unsafe` function is [`run`].

mod element;
mod kernel;
mod launch;
mod machine;
mod operands;
mod plan;

/// The types and constants of cuBLAS. Its functions are never called.
pub use cudarc::cublas::sys;
/// The same of cuBLASLt.
pub use cudarc::cublaslt::sys as lt_sys;

pub use self::element::Element;
pub use self::kernel::{Elementwise, Kernel, Reduction};
pub use self::launch::run;
pub use self::machine::{Machine, Style};
pub use self::operands::{Activation, Matrix, Output, Scalar, Types, Vector};
pub use self::plan::{Matrices, Plan, Product, Step, Triangular};
