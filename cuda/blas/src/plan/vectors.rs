//! Routines on vectors.

use cuda_core::error::*;

use super::{Plan, parts};
use crate::kernel::{Map, MapParameters, Reduce, ReduceParameters};
use crate::{Element, Elementwise, Reduction, Scalar, Vector};

/// A block reduces a multiple of this many elements.
const STRETCH: i64 = 4096;

impl Plan<'_> {
    /// A routine ignores the factors and the vector that it has no use for.
    pub fn map(
        &mut self,
        routine: Elementwise,
        element: Element,
        n: i64,
        factors: [Scalar; 2],
        [x, y]: [Vector; 2],
    ) -> Result {
        let [alpha, beta] = factors.map(|factor| factor.encoded(element.widened()));
        let kernel = Map { routine, element, is_dense: self.is_dense([x, y]) };
        self.launch(kernel, parts(n, Map::THREADS), MapParameters { n, alpha, beta, x, y })
    }

    /// `result` gives the type and the address of the result.
    pub fn reduce(
        &mut self,
        routine: Reduction,
        element: Element,
        n: i64,
        [x, y]: [Vector; 2],
        result: (Element, u64),
    ) -> Result {
        // A CPU runs each vector of threads to its end, so more would read the stretch in several passes.
        let threads = if self.machine.is_cpu() { 16 } else { 256 };
        let kernel = Reduce { routine, element, result: result.0, is_dense: self.is_dense([x, y]), threads };
        let stretch = parts(parts(n, STRETCH), (4 * self.machine.blocks).max(256)).max(1) * STRETCH;
        let mut last = ReduceParameters { n, stretch, x, y, earlier: 0, states: 0, result: result.1 as i64 };
        if n > stretch {
            let blocks = parts(n, stretch);
            let states = (self.allocate)((blocks * Reduce::STATE_BYTES) as u64)? as i64;
            self.launch(kernel, blocks, ReduceParameters { states, result: 0, ..last })?;
            last = ReduceParameters { n: 0, earlier: blocks, states, ..last };
        }
        self.launch(kernel, 1, last)
    }

    /// Only a CPU gains by a kernel that knows its strides.
    fn is_dense(&self, vectors: [Vector; 2]) -> bool {
        self.machine.is_cpu() && vectors.iter().all(|vector| vector.stride == 1)
    }
}
