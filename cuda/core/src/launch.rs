//! Kernel launches.

use std::sync::Arc;

pub use runtime::Launch as Shape;

use crate::error::*;
use crate::module::Function;

/// A checked launch, with its own copy of the parameters.
#[derive(Clone)]
pub struct Launch {
    function: Arc<Function>,
    shape: Shape,
    parameters: Vec<u8>,
    is_cooperative: bool,
}

impl Launch {
    /// `parameters` has each at its offset, as from [`Function::pack`].
    ///
    /// # Safety
    /// What [`runtime::Stream::launch`] requires holds whenever the launch runs.
    pub unsafe fn new(function: Arc<Function>, shape: Shape, mut parameters: Vec<u8>) -> Result<Self> {
        shape.check(&function.kernel).map_err(runtime::Error::from)?;
        if shape.shared_bytes > function.max_dynamic_shared() {
            let reason = "the dynamic shared memory is more than the function's MAX_DYNAMIC_SHARED_SIZE_BYTES";
            return Err(CUDA_ERROR_INVALID_VALUE.because(reason));
        }
        let len = function.kernel.parameter_bytes() as usize;
        CUDA_ERROR_INVALID_VALUE.unless(parameters.len() >= len)?;
        parameters.truncate(len);
        Ok(Self { function, shape, parameters, is_cooperative: false })
    }

    /// A cooperative launch may have as many blocks as its occupancy gives the device.
    pub fn set_cooperative(&mut self, is_cooperative: bool) -> Result {
        let Shape { grid, block, shared_bytes } = self.shape;
        if is_cooperative {
            let blocks = grid.map(u64::from).iter().product();
            let each = self.function.active_blocks(block.iter().product(), shared_bytes.into());
            let limit = each * self.function.device.info().compute_units;
            if blocks > limit.into() {
                return Err(runtime::Error::from(runtime::LaunchError::Cooperative { blocks, limit }).into());
            }
        }
        self.is_cooperative = is_cooperative;
        Ok(())
    }

    pub fn is_cooperative(&self) -> bool {
        self.is_cooperative
    }

    /// Takes the function, the shape and the parameters of `new`, and keeps its attributes, as a graph's node does.
    pub(crate) fn update(&mut self, mut new: Self) -> Result {
        new.function = new.function.in_clusters(self.function.asked_cluster)?;
        new.shape.check(&new.function.kernel).map_err(runtime::Error::from)?;
        new.set_cooperative(self.is_cooperative)?;
        // In place, since programs ask for a node's parameters once, and then set them from those addresses each time.
        self.parameters.clone_from(&new.parameters);
        (self.function, self.shape) = (new.function, new.shape);
        Ok(())
    }

    pub fn function(&self) -> &Function {
        &self.function
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The bytes of each parameter.
    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.function.parameters().iter().map(|at| &self.parameters[at.offset as usize..][..at.size as usize])
    }

    pub(crate) fn run(&self, stream: &runtime::Stream) -> Result {
        let launch =
            if self.is_cooperative { runtime::Stream::launch_cooperative } else { runtime::Stream::launch_packed };
        // SAFETY: The promise of whoever made it.
        Ok(unsafe { launch(stream, &self.function.kernel, &self.shape, &self.parameters) }?)
    }
}

impl Function {
    /// Lays its parameters out in one buffer. `value` is told each one's index and size, and gives that many bytes.
    pub fn pack<'a>(&self, value: impl Fn(usize, usize) -> Result<&'a [u8]>) -> Result<Vec<u8>> {
        let mut packed = vec![0; self.kernel.parameter_bytes() as usize];
        for (index, parameter) in self.parameters().iter().enumerate() {
            let (offset, size) = (parameter.offset as usize, parameter.size as usize);
            packed[offset..][..size].copy_from_slice(value(index, size)?);
        }
        Ok(packed)
    }
}
