//! Kernel launches: with a list of parameters, with a packed buffer, or from a configuration.

use std::sync::Arc;

use cuda_core::hint;
use cuda_core::launch::{Launch, Shape};
use cuda_core::module::Function;
use cuda_core::operation::Operation;
use cuda_core::stream::Stream;
use sys::CUlaunchAttributeID::{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_COOPERATIVE};

use crate::prelude::*;

const NO_CLUSTER: [u32; 3] = [0; 3];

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

pub unsafe fn prepare(function: Arc<Function>, shape: Shape, list: Pointers, extra: Pointers) -> Result<Launch> {
    let parameters = match packed_buffer(extra)? {
        Some(packed) => CUDA_ERROR_INVALID_VALUE.unless(list.is_null()).map(|()| packed.to_vec())?,
        None => {
            let list = list.slice(function.parameters().len())?;
            function.pack(|index, size| list[index].slice(size))?
        }
    };
    Launch::new(function.in_clusters(NO_CLUSTER)?, shape, parameters)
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

/// Which blocks of a launch run at once.
#[derive(Clone, Copy)]
pub struct Grouping {
    pub cluster: [u32; 3],
    is_cooperative: bool,
}

impl Grouping {
    pub const PLAIN: Self = Self { cluster: NO_CLUSTER, is_cooperative: false };
    pub const COOPERATIVE: Self = Self { cluster: NO_CLUSTER, is_cooperative: true };

    /// What a launch's attributes ask for. Fails unless a plain launch honours each of the others.
    pub unsafe fn of(attributes: In<sys::CUlaunchAttribute>, count: u32) -> Result<Self> {
        attributes.slice(count as usize)?.iter().try_fold(Self::PLAIN, |grouping, attribute| {
            match (attribute.id, (&raw const attribute.value).cast::<hint::Value>().get()?) {
                (CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, [x, y, z, ..]) => Ok(Self { cluster: [x, y, z], ..grouping }),
                (CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [flag, ..]) => Ok(Self { is_cooperative: flag != 0, ..grouping }),
                (id, value) => hint::require_harmless(id, &value).map(|()| grouping),
            }
        })
    }
}

pub unsafe fn launch(
    function: Handle<Function>,
    shape: Shape,
    grouping: Grouping,
    stream: Handle<Stream>,
    list: Pointers,
    extra: Pointers,
) -> Result {
    let stream = resolve(stream)?;
    let function = Function::resolve(function, || Ok(stream.context.clone()))?;
    let mut launch = prepare(function.in_clusters(grouping.cluster)?, shape, list, extra)?;
    launch.set_cooperative(grouping.is_cooperative)?;
    stream.enqueue(Operation::Launch(launch))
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
        launch(function, shape, Grouping::PLAIN, stream, list, extra)
    }

    #[per_thread("_ptsz")]
    fn cuLaunchKernelEx(config: In<sys::CUlaunchConfig>, function: Handle<Function>, list: Pointers, extra: Pointers) {
        let config = config.get()?;
        launch(
            function,
            shape!(config),
            Grouping::of(config.attrs, config.numAttrs)?,
            handle(config.hStream),
            list,
            extra,
        )
    }

    #[per_thread("_ptsz")]
    fn cuLaunchCooperativeKernel(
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
    ) {
        let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
        launch(function, shape, Grouping::COOPERATIVE, stream, list, std::ptr::null())
    }

    fn cuOccupancyMaxActiveClusters(clusters: Out<u32>, function: Handle<Function>, config: In<sys::CUlaunchConfig>) {
        let config = config.get()?;
        clusters.set(
            Function::here(function)?
                .active_clusters(shape!(config), Grouping::of(config.attrs, config.numAttrs)?.cluster)?,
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
