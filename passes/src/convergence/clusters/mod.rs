//! Clusters. No API promises that two workgroups run at once, so the blocks of a cluster are one workgroup.

pub mod barriers;
mod warpgroups;
pub mod workgroup;
