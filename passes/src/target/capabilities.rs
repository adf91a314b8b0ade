//! What a device can do.

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

bitflags! {
    /// Optional features of a device. A target lists those that work; a kernel's manifest lists those that it uses.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[serde(transparent)]
    pub struct Capabilities: u32 {
        /// Double precision, in hardware or emulated by the driver.
        const FLOAT64 = 1 << 0;
        /// Atomics on 64-bit integers.
        const INT64_ATOMICS = 1 << 1;
        /// Conversions between f16 and f32 that round to nearest and keep subnormals.
        const FLOAT16_CONVERSIONS = 1 << 2;
        /// f32 arithmetic keeps subnormals.
        const F32_SUBNORMALS = 1 << 3;
        /// Subgroups of 32 consecutive threads, with shuffles and ballots that are right in divergent code.
        const SUBGROUPS_32 = 1 << 4;
        /// Subgroups can shuffle up and down by a constant, and that is much cheaper than a shuffle from any lane.
        const SUBGROUP_SHIFTS = 1 << 12;
        /// A subgroup that waits in a loop does not hold up the other subgroups of its workgroup.
        const INDEPENDENT_SUBGROUPS = 1 << 5;
        /// Atomic addition on f32 in global memory.
        const F32_ATOMIC_ADD = 1 << 6;
        /// Atomic addition on f64 in global memory.
        const F64_ATOMIC_ADD = 1 << 8;
        /// Atomic addition on f32 in shared memory.
        const SHARED_F32_ATOMIC_ADD = 1 << 9;
        /// Atomics and fences may be scoped to the host and other devices.
        const SYSTEM_SCOPE = 1 << 7;
        /// The device's scope serves for the system's: it is the host's processor, or shares no memory with the host.
        const DEVICE_SCOPE_SUFFICES = 1 << 10;
        /// Kernels can read a clock that the whole device shares. [`Options::clock`](crate::options::Options) says how
        /// fast it runs.
        const CLOCK = 1 << 11;
        /// f32 arithmetic flushes every subnormal operand and result, so `.ftz` costs nothing.
        const FLUSHES_F32_SUBNORMALS = 1 << 16;
        /// f32 division and square root are correctly rounded.
        const EXACT_F32_DIVISION = 1 << 17;
        /// f64 division and square root are correctly rounded.
        const EXACT_F64_DIVISION = 1 << 18;
        /// An f64 fma rounds only once, an f64 of any size rounds to the nearest integer, and fma, minimum and maximum
        /// keep the sign of a zero.
        const SOUND_FLOATS = 1 << 19;
        /// The native reciprocal, square roots, exponential and logarithm are as accurate as PTX's `.approx` forms.
        const ACCURATE_NATIVE_MATH = 1 << 20;
        /// Addition, multiplication and fma on f16 and its pairs round once, to nearest. They, the minimum and the
        /// maximum keep subnormals.
        const FLOAT16_ARITHMETIC = 1 << 21;
        /// Dot products of four bytes, by `SPV_KHR_integer_dot_product`.
        const BYTE_DOT_PRODUCTS = 1 << 22;
        /// The driver's vectoriser takes hints by `SPV_KHR_expect_assume`.
        const VECTORISER = 1 << 24;
        /// Code on vectors of 16 lanes becomes the processor's own.
        const CPU_VECTORS = 1 << 25;
        /// Subgroups of 32 have Intel's matrix units for f16 and bytes, by
        /// `SPV_INTEL_subgroup_matrix_multiply_accumulate`.
        const MATRIX_UNITS = 1 << 26;
        /// They also multiply bf16 and tf32, and keep their subnormals.
        const MATRIX_UNITS_FOR_BF16 = 1 << 30;
        /// A kernel can ask for twice the registers, at half the threads. GPUs of Intel's that have no more ignore it.
        const LARGE_REGISTER_FILE = 1 << 31;
        /// Software stands in for the units' instruction, so that any device can test the code around it.
        const SIMULATED_MATRIX_UNITS = 1 << 27;
    }
}

impl Capabilities {
    /// What IEEE 754 asks for, and a driver that uses a CPU's own instructions gives.
    pub const CPU_ARITHMETIC: Self =
        Self::F32_SUBNORMALS.union(Self::EXACT_F32_DIVISION).union(Self::EXACT_F64_DIVISION).union(Self::SOUND_FLOATS);
}
