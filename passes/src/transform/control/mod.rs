//! The passes that reshape control flow.

pub mod chains;
pub mod dispatch;
pub mod edges;
pub mod reducible;
