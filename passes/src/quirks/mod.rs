//! The way around each [fault of a driver](crate::target::Quirks), in a file of its name. The pipeline takes it only
//! for a target that has the quirk.

pub mod atomic_loads_write;
pub mod dropped_threads;
pub mod large_frames;
pub mod logical_not;
pub mod lowest_bit_tests;
pub mod mixed_shared_atomics;
pub mod repeated_loads;
pub mod stale_loads;
pub mod tangled_loops;
pub mod threaded_loop_entries;
pub mod toggled_flags;
pub mod undefined_nans;
pub mod unguarded_loads;
pub mod uniform_joins;
pub mod uniform_negation;
pub mod unseen_indirect_access;
