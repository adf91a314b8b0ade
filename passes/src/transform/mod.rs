//! Passes from IR to IR that every target needs, or that only make code better.

pub mod calls;
pub mod cleanup;
pub mod control;
pub mod cooperative;
pub mod memory;
pub mod opaque;
pub mod optimise;
pub mod ssa;
