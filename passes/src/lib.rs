//! The passes from typed PTX to an IR that maps onto SPIR-V.
//!
//! The modules form layers, and each uses only those declared before it.

#![forbid(unsafe_code)]

pub mod util;

pub mod options;
pub mod target;

pub mod descriptor;
pub mod host;
pub mod manifest;
pub mod tensor_map;

pub mod ir;

mod analysis;

mod transform;

pub mod front;

mod convergence;

mod legalise;

mod quirks;

pub mod pipeline;
pub mod screen;
