//! Kernel launches: with a list of parameters, with a packed buffer, or from a configuration.

use std::sync::Arc;

use cuda_core::hint;
use cuda_core::launch::{Launch, Shape};
use cuda_core::module::Function;
use cuda_core::operation::Operation;
use cuda_core::stream::Stream;

use crate::prelude::*;

pub const NO_CLUSTER: [u32; 3] = [0; 3];

/// A list of pointers, as in `kernelParams` and `extra`.
pub type Pointers = In<In<u8>>;

/// The [`Shape`] in one of the structures that have one.
macro_rules! shape {
    ($of:ident) => {
        cuda_core::launch::Shape {
            grid: [$of.gridDimX, $of.gridDimY, $of.gridDimZ],
            block: [$of.blockDimX, $of.blockDimY, $of.blockDimZ],
            shared_bytes: $of.sharedMemBytes,
        }
    };
}

pub(crate) use shape;

pub unsafe fn operation(function: Arc<Function>, shape: Shape, list: Pointers, extra: Pointers) -> Result<Operation> {
    let parameters = match packed_buffer(extra)? {
        Some(packed) => CUDA_ERROR_INVALID_VALUE.unless(list.is_null()).map(|()| packed.to_vec())?,
        None => {
            let list = list.slice(function.parameters().len())?;
            function.pack(|index, size| list[index].slice(size))?
        }
    };
    Launch::new(function.in_clusters(NO_CLUSTER)?, shape, parameters).map(Operation::Launch)
}

/// Reads `extra`: pairs of a key and a value, up to a key of zero.
unsafe fn packed_buffer<'a>(mut extra: Pointers) -> Result<Option<&'a [u8]>> {
    let (mut buffer, mut size) = (None, None);
    while !extra.is_null() && !extra.get()?.is_null() {
        let value = extra.add(1).get()?;
        match extra.get()?.addr().try_into() {
            Ok(sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) => buffer = Some(value),
            Ok(sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) => size = Some(value.cast::<usize>().get()?),
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        }
        extra = extra.add(2);
    }
    buffer.map(|buffer| buffer.slice(size.ok_or(CUDA_ERROR_INVALID_VALUE)?)).transpose()
}

/// The cluster that a launch's attributes ask for. Fails unless a plain launch honours each of the others.
pub unsafe fn asked_cluster(attributes: In<sys::CUlaunchAttribute>, count: u32) -> Result<[u32; 3]> {
    attributes.slice(count as usize)?.iter().try_fold(NO_CLUSTER, |cluster, attribute| {
        match (attribute.id, (&raw const attribute.value).cast::<hint::Value>().get()?) {
            (sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, [x, y, z, ..]) => Ok([x, y, z]),
            (id, value) => hint::require_harmless(id, &value).map(|()| cluster),
        }
    })
}

pub unsafe fn launch(
    function: Handle<Function>,
    shape: Shape,
    cluster: [u32; 3],
    stream: Handle<Stream>,
    list: Pointers,
    extra: Pointers,
) -> Result {
    let stream = resolve(stream)?;
    let function = Function::resolve(function, || Ok(stream.context.clone()))?;
    stream.enqueue(operation(function.in_clusters(cluster)?, shape, list, extra)?)
}

api!(
    #[per_thread("_ptsz")]
    fn cuLaunchKernel(
        function: Handle<Function>,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: Handle<Stream>,
        list: Pointers,
        extra: Pointers,
    ) {
        let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
        launch(function, shape, NO_CLUSTER, stream, list, extra)
    }

    #[per_thread("_ptsz")]
    fn cuLaunchKernelEx(config: In<sys::CUlaunchConfig>, function: Handle<Function>, list: Pointers, extra: Pointers) {
        let config = config.get()?;
        launch(
            function,
            shape!(config),
            asked_cluster(config.attrs, config.numAttrs)?,
            handle(config.hStream),
            list,
            extra,
        )
    }

    fn cuOccupancyMaxActiveClusters(clusters: Out<u32>, function: Handle<Function>, config: In<sys::CUlaunchConfig>) {
        let config = config.get()?;
        clusters.set(
            Function::here(function)?.active_clusters(shape!(config), asked_cluster(config.attrs, config.numAttrs)?)?,
        )
    }

    fn cuOccupancyMaxPotentialClusterSize(
        blocks: Out<u32>,
        function: Handle<Function>,
        config: In<sys::CUlaunchConfig>,
    ) {
        let config = config.get()?;
        blocks.set(Function::here(function)?.largest_cluster(shape!(config)))
    }
);
