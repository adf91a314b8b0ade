//! Facts about the IR that passes ask for. None of these changes anything.

pub mod addresses;
pub mod budget;
pub mod call_graph;
pub mod dependence;
pub mod first_lane;
pub mod frontiers;
pub mod lane_strides;
pub mod loops;
pub mod thread_ranges;
pub mod uniformity;
