//! Chooses the kernels of a routine, and their grids. It needs no device.

mod factorisations;
mod product;
mod triangular;
mod vectors;

use cuda_core::error::*;

pub use self::factorisations::Matrices;
pub use self::product::Product;
pub use self::triangular::Triangular;
use crate::kernel::{Axis, Generator, Pack};
use crate::{Kernel, Machine};

/// Launches that run in order.
pub struct Plan<'a> {
    machine: Machine,
    allocate: &'a mut dyn FnMut(u64) -> Result<u64>,
    pub steps: Vec<Step>,
}

/// A launch, whose grid has one dimension.
pub struct Step {
    pub kernel: Kernel,
    pub blocks: u32,
    pub parameters: Vec<u8>,
}

impl<'a> Plan<'a> {
    /// `allocate` gives the address of that many bytes on the device, which last until the launches are done.
    pub fn new(machine: Machine, allocate: &'a mut dyn FnMut(u64) -> Result<u64>) -> Self {
        Self { machine, allocate, steps: Vec::new() }
    }

    fn launch<G: Generator + Into<Kernel>>(&mut self, kernel: G, blocks: i64, arguments: G::Parameters) -> Result {
        let too_many = || CUDA_ERROR_NOT_SUPPORTED.explained("the operands need more blocks than a grid can have");
        let blocks = i32::try_from(blocks).map_err(|_| too_many())? as u32;
        if blocks > 0 {
            let mut parameters = Vec::new();
            arguments.pack(&mut parameters);
            self.steps.push(Step { kernel: kernel.into(), blocks, parameters });
        }
        Ok(())
    }
}

/// The blocks that it takes to cover a matrix with tiles.
fn axes([m, n]: [i64; 2], [rows, columns]: [i64; 2]) -> [Axis; 2] {
    [Axis::covering(m, rows), Axis::covering(n, columns)]
}

/// How many parts of `size` it takes to cover `len`.
fn parts(len: i64, size: i64) -> i64 {
    (len as u64).div_ceil(size as u64) as i64
}
