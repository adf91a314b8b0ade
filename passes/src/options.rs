//! The choices that a caller has.

use std::num::NonZeroU64;

use crate::target::Target;

/// How to translate. The defaults give PTX's result, and work around every known quirk.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// The devices that the code must be right on.
    pub target: Target,
    /// The kernels to translate; all of them if empty.
    pub kernels: Vec<String>,
    /// Specialises the kernels on this block shape, which every launch must then have.
    pub block: Option<[u32; 3]>,
    /// Specialises the kernels on clusters of this many blocks in each dimension, which every launch must then have.
    pub cluster: Option<[u32; 3]>,
    /// With a `block` of one warp, makes each workgroup run [several blocks](crate::host::grid::PACKED_BLOCKS) of a
    /// cooperative launch. The workgroups then lie along `x`.
    pub pack_blocks: bool,
    /// Lets a device that flushes f32 subnormals do so, which is faster and not what PTX defines.
    pub allow_flushed_subnormals: bool,
    /// The bytes per thread for recursive calls and `alloca`.
    pub stack_bytes: u32,
    /// The bytes of shared memory that a block can have, less the dynamic part of a launch. Matrix operations are
    /// faster if there is some to spare. By default it is what the target's devices commonly have.
    pub shared_limit: Option<u32>,
    /// Turns `.loc` into `OpLine`.
    pub line_info: bool,
    /// The device's clock, for `%globaltimer` and `%clock`. Without one they only count.
    pub clock: Option<Clock>,
}

/// A clock that kernels read by `SPV_KHR_shader_clock`, at the scope of the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Clock {
    /// How often it advances.
    pub ticks_per_second: NonZeroU64,
    /// How often `%clock` is to advance: the clock rate that the host reports.
    pub cycles_per_second: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: Target::default(),
            kernels: Vec::new(),
            block: None,
            pack_blocks: false,
            cluster: None,
            allow_flushed_subnormals: false,
            stack_bytes: 4096,
            shared_limit: None,
            line_info: false,
            clock: None,
        }
    }
}
