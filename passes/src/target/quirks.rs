//! What drivers get wrong. The way around each is the file of its name in the `quirks` folder.

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

bitflags! {
    /// Faults of a driver. The way around each is right on every device.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[serde(transparent)]
    pub struct Quirks: u32 {
        /// An acquire invalidates no cache, so a plain load after it may be stale.
        const STALE_LOADS = 1 << 0;
        /// Atomic loads and stores are read-modify-write operations, which host memory does not support.
        const ATOMIC_LOADS_WRITE = 1 << 1;
        /// Allocations are made resident only for a kernel in which the compiler sees an argument or a loaded value
        /// become a pointer.
        const UNSEEN_INDIRECT_ACCESS = 1 << 2;
        /// A load from an address that all threads share runs even if none takes its branch.
        const UNGUARDED_LOADS = 1 << 3;
        /// Atomics of 32 and of 64 bits on the same shared memory do not keep their order.
        const MIXED_SHARED_ATOMICS = 1 << 4;
        /// Rounding a NaN that the compiler knows, or taking its exponential, is undefined.
        const UNDEFINED_NANS = 1 << 5;
        /// A float negation counts as uniform, so after a barrier every thread has the last one's result.
        const UNIFORM_NEGATION = 1 << 6;
        /// Where uniform values meet after a divergent branch, all threads may get the first one's.
        const UNIFORM_JOINS = 1 << 7;
        /// A flag that a loop flips is taken for a counter, and loses its first value.
        const TOGGLED_FLAGS = 1 << 8;
        /// The compiler crashes on a loop's test of a lowest bit, if the result is read after the loop.
        const LOWEST_BIT_TESTS = 1 << 9;
        /// Jump threading makes a loop irreducible, and subgroup operations in it then fail.
        const THREADED_LOOP_ENTRIES = 1 << 10;
        /// Work-items that would exit before their first effect get no place in a subgroup.
        const DROPPED_THREADS = 1 << 11;
        /// The vectoriser gets loops with several entries, latches or exits wrong.
        const TANGLED_LOOPS = 1 << 12;
        /// A vectorised kernel with a few kB of local memory per thread cannot have full blocks.
        const LARGE_FRAMES = 1 << 13;
        /// The compiler ends the process when it meets `OpLogicalNot`.
        const LOGICAL_NOT = 1 << 14;
        /// A value that lives across a barrier may be loaded again behind it.
        const REPEATED_LOADS = 1 << 15;
    }
}

impl Quirks {
    /// Those of Intel's runtime for CPUs.
    pub const INTEL_CPU: Self = Self::MIXED_SHARED_ATOMICS
        .union(Self::UNIFORM_NEGATION)
        .union(Self::UNIFORM_JOINS)
        .union(Self::TOGGLED_FLAGS)
        .union(Self::LOWEST_BIT_TESTS)
        .union(Self::THREADED_LOOP_ENTRIES)
        .union(Self::DROPPED_THREADS)
        .union(Self::TANGLED_LOOPS)
        .union(Self::LARGE_FRAMES);
    /// Those that any of Intel's GPUs has, with any of its drivers.
    pub const INTEL_GPU: Self = Self::ATOMIC_LOADS_WRITE
        .union(Self::UNSEEN_INDIRECT_ACCESS)
        .union(Self::MIXED_SHARED_ATOMICS)
        .union(Self::LOGICAL_NOT);
}
