//! Builds SSA form from mutable variables, and repairs it after edges have been cut.

pub mod dominance;
pub mod repair;
pub mod variables;
