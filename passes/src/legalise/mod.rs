//! Builds what the target lacks from what it has.

pub mod dot;
pub mod float;
mod fuse;
pub mod half;
pub mod matrix;
