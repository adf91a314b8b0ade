//! The passes that reshape control flow.

pub mod dispatch;
pub mod edges;
pub mod flags;
pub mod loop_entries;
pub mod partings;
pub mod reducible;
