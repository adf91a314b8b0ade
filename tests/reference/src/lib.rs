//! A reference interpreter for PTX, written from the manual.
//!
//! It shares the parser, name resolution and the encoding of tensor maps with the translator, and nothing else. Where
//! PTX leaves a result open, such as the payload of a NaN or the error of an approximation, a [`Value`] describes every
//! result that is allowed.
//!
//! ```
//! use reference::{Argument, Launch, Schedule};
//!
//! let ptx = ".version 8.0 .target sm_80 .address_size 64
//!     .entry k(.param .u64 out) {
//!         .reg .b64 p; .reg .f32 x;
//!         ld.param.u64 p, [out]; rcp.approx.f32 x, 4.0; st.f32 [p], x;
//!     }";
//! let launch = Launch { grid: [1; 3], block: [1; 3], shared: 0, arguments: vec![Argument::Buffer(vec![0; 4])] };
//! let outcome = reference::run(ptx, "k", &launch, Schedule::Forward).unwrap();
//! assert_eq!(outcome.mismatches(0, &0.25f32.next_up().to_le_bytes()).count(), 0);
//! assert_eq!(outcome.mismatches(0, &0.26f32.to_le_bytes()).count(), 1);
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod block;
mod format;
mod instructions;
mod memory;
mod operands;
mod program;
mod thread;
mod value;

use std::ops::Range;

pub use format::Format;
pub use memory::little_endian;
pub use value::Value;

use crate::block::Block;
use crate::memory::Region;
use crate::program::Program;

/// How a kernel is started.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The number of blocks in each dimension.
    pub grid: [u32; 3],
    /// The number of threads in each dimension of a block.
    pub block: [u32; 3],
    /// The bytes of dynamic shared memory.
    pub shared: u32,
    /// One for each parameter.
    pub arguments: Vec<Argument>,
}

/// What a parameter is given.
#[derive(Clone, Debug)]
pub enum Argument {
    /// These bytes.
    Value(Vec<u8>),
    /// The address of global memory that starts with these bytes.
    Buffer(Vec<u8>),
}

/// The order in which a block's threads take turns. A program without races gives the same result under both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// From the first thread to the last.
    Forward,
    /// From the last thread to the first.
    Backward,
}

/// Why a kernel has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The text is not valid PTX, or does not fit the launch.
    #[error("invalid: {0}")]
    Invalid(String),
    /// The kernel traps, hangs, or does something that PTX leaves undefined.
    #[error("undefined: {0}")]
    Undefined(String),
    /// The kernel is beyond the interpreter.
    #[error("not interpreted: {0}")]
    Unsupported(String),
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// The buffers after a kernel has run.
pub struct Outcome {
    global: Region,
    buffers: Vec<Range<u64>>,
    /// The first instruction that computed with a value that PTX leaves open. From there on, the outcome is one that
    /// PTX allows, but no longer describes all of them.
    pub guess: Option<String>,
}

/// A place in a buffer whose contents PTX does not allow.
#[derive(Clone, Copy, Debug)]
pub struct Mismatch {
    /// From the start of the buffer.
    pub offset: usize,
    /// In bytes.
    pub size: usize,
}

impl Outcome {
    /// One allowed result for a buffer. Only buffers are counted, not other arguments.
    pub fn buffer(&self, index: usize) -> &[u8] {
        self.global.bytes(self.buffers[index].clone())
    }

    /// What is allowed in `size` bytes of a buffer.
    ///
    /// # Panics
    /// If they are not aligned, or not in the buffer.
    pub fn value(&self, index: usize, offset: usize, size: usize) -> Value {
        self.global.load(self.buffers[index].start + offset as u64, size).expect("the value is in the buffer")
    }

    /// Where `actual` is not an allowed result for a buffer.
    pub fn mismatches<'a>(&'a self, index: usize, actual: &'a [u8]) -> impl Iterator<Item = Mismatch> + 'a {
        self.global.mismatches(self.buffers[index].clone(), actual).into_iter()
    }
}

/// Runs a kernel. Its blocks run one after the other, or those of a `.reqnctapercluster` together.
///
/// # Errors
/// If the kernel is invalid, has no defined result, or uses textures, `printf`, `wmma`, `movmatrix` or an `mma` without
/// scale factors.
pub fn run(ptx: &str, kernel: &str, launch: &Launch, schedule: Schedule) -> Result<Outcome> {
    let (program, mut memory, buffers) = Program::load(ptx, kernel, launch)?;
    let mut guess = None;
    if (0..3).any(|axis| !launch.grid[axis].is_multiple_of(program.cluster()[axis])) {
        return Err(Error::Invalid("the clusters do not divide the grid".into()));
    }
    for index in 0..launch.grid.iter().product::<u32>() / program.cluster().iter().product::<u32>() {
        Block::new(&program, launch, &mut memory, index, &mut guess).run(schedule)?;
    }
    Ok(Outcome { global: memory.global, buffers, guess })
}
