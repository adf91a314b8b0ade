//! Kernels: their launches, attributes and occupancy, and the libraries that hold them.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr::null;

use cuda_core::launch::Shape;
use cuda_core::module::{Function, Kernel, Library};
use rt::dim3;
use sys::CUfunction_attribute::{self, *};
use sys::{CUjit_option, CUlibraryOption};

use super::prelude::*;
use super::registry::{function, kernel};
use crate::function::*;
use crate::launch::{Grouping, Pointers, launch};
use crate::library::*;

/// What stands between `<<<` and `>>>`.
type Configuration = (dim3, dim3, usize, Handle<Stream>);

thread_local! {
    /// The latest configuration, and those below it: a launch's arguments may launch kernels too. It has no destructor,
    /// so that static destructors can use it.
    static CONFIGURATIONS: RefCell<(Option<Configuration>, ManuallyDrop<Vec<Configuration>>)> =
        const { RefCell::new((None, ManuallyDrop::new(Vec::new()))) };
}

pub fn shape(grid: dim3, block: dim3, shared_bytes: usize) -> Result<Shape> {
    let [grid, block] = [grid, block].map(|dim3 { x, y, z }| [x, y, z]);
    Ok(Shape { grid, block, shared_bytes: shared_bytes.try_into().map_err(|_| CUDA_ERROR_INVALID_VALUE)? })
}

/// The shape and the grouping of a launch.
unsafe fn configured(config: In<rt::cudaLaunchConfig_t>) -> Result<(Shape, Grouping)> {
    let config = config.get()?;
    let grouping = Grouping::of(config.attrs.cast(), config.numAttrs)?;
    Ok((shape(config.gridDim, config.blockDim, config.dynamicSmemBytes)?, grouping))
}

/// The two APIs number them alike, but for the last.
fn attribute(number: u32) -> Result<Raw<CUfunction_attribute>> {
    let is_mode = number == rt::cudaFuncAttribute::cudaFuncAttributeSharedMemoryMode as u32;
    CUDA_ERROR_INVALID_VALUE.unless(number < rt::cudaFuncAttribute::cudaFuncAttributeMax as u32)?;
    Ok(Raw::new(if is_mode { CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE as u32 } else { number }))
}

api!(
    use at_any_time;

    fn __cudaPushCallConfiguration(grid: dim3, block: dim3, shared_bytes: usize, stream: Handle<Stream>) {
        CONFIGURATIONS.with_borrow_mut(|(top, below)| below.extend(top.replace((grid, block, shared_bytes, stream))));
        Ok(())
    }

    fn __cudaPopCallConfiguration(grid: Out<dim3>, block: Out<dim3>, shared: Out<usize>, stream: Out<Handle<Stream>>) {
        let top = CONFIGURATIONS
            .with_borrow_mut(|(top, below)| top.take().or_else(|| below.pop().inspect(|_| below.shrink_to_fit())));
        let top = top.ok_or(cudaErrorMissingConfiguration)?;
        grid.set(top.0).and(block.set(top.1)).and(shared.set(top.2)).and(stream.set(top.3))
    }

    /// The host asks once and ignores a failure, so the lookup is left to each launch.
    fn __cudaGetKernel(kernel: Out<usize>, entry: usize) {
        kernel.set(entry)
    }
);

api!(
    use in_context;

    #[per_thread("_ptsz")]
    fn cudaLaunchKernel(entry: usize, grid: dim3, block: dim3, list: Pointers, shared: usize, stream: Handle<Stream>) {
        launch(function(entry)?, shape(grid, block, shared)?, Grouping::PLAIN, stream, list, null())
    }

    #[per_thread("_ptsz")]
    fn cudaLaunchCooperativeKernel(
        entry: usize,
        grid: dim3,
        block: dim3,
        list: Pointers,
        shared: usize,
        stream: Handle<Stream>,
    ) {
        launch(function(entry)?, shape(grid, block, shared)?, Grouping::COOPERATIVE, stream, list, null())
    }

    #[per_thread("_ptsz")]
    fn cudaLaunchKernelExC(config: In<rt::cudaLaunchConfig_t>, entry: usize, list: Pointers) {
        let (shape, grouping) = configured(config)?;
        launch(function(entry)?, shape, grouping, handle(config.get()?.stream), list, null())
    }

    fn cudaOccupancyMaxActiveClusters(clusters: Out<u32>, entry: usize, config: In<rt::cudaLaunchConfig_t>) {
        let (shape, grouping) = configured(config)?;
        clusters.set(Function::here(function(entry)?)?.active_clusters(shape, grouping.cluster)?)
    }

    fn cudaOccupancyMaxPotentialClusterSize(blocks: Out<u32>, entry: usize, config: In<rt::cudaLaunchConfig_t>) {
        blocks.set(Function::here(function(entry)?)?.largest_cluster(configured(config)?.0))
    }

    fn cudaGetKernel(found: Out<Handle<Kernel>>, entry: usize) {
        found.set(kernel(entry)?.handle)
    }

    fn cudaGetFuncBySymbol(found: Out<Handle<Function>>, entry: usize) {
        found.set(Function::here(function(entry)?)?.handle)
    }

    fn cudaFuncGetAttributes(attributes: Out<rt::cudaFuncAttributes>, entry: usize) {
        let function = Function::here(function(entry)?)?;
        attributes.set(rt::cudaFuncAttributes {
            sharedSizeBytes: function.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) as usize,
            constSizeBytes: function.attribute(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES) as usize,
            localSizeBytes: function.attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) as usize,
            maxThreadsPerBlock: function.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            numRegs: function.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS),
            ptxVersion: function.attribute(CU_FUNC_ATTRIBUTE_PTX_VERSION),
            binaryVersion: function.attribute(CU_FUNC_ATTRIBUTE_BINARY_VERSION),
            maxDynamicSharedSizeBytes: function.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
            preferredShmemCarveout: function.attribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT),
            clusterDimMustBeSet: function.attribute(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET),
            requiredClusterWidth: function.attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
            requiredClusterHeight: function.attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
            requiredClusterDepth: function.attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH),
            clusterSchedulingPolicyPreference: function
                .attribute(CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE),
            nonPortableClusterSizeAllowed: function.attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
            ..std::mem::zeroed()
        })
    }

    fn cudaFuncSetAttribute(entry: usize, which: u32, value: i32) {
        cuFuncSetAttribute(function(entry)?, attribute(which)?, value)
    }

    fn cudaKernelSetAttributeForDevice(entry: usize, which: u32, value: i32, device: i32) {
        cuKernelSetAttribute(attribute(which)?, value, kernel(entry)?.handle, device)
    }

    fn cudaFuncSetCacheConfig(entry: usize, preference: Raw<sys::CUfunc_cache>) {
        cuFuncSetCacheConfig(function(entry)?, preference)
    }

    fn cudaFuncSetSharedMemConfig(entry: usize, bank_size: Raw<sys::CUsharedconfig>) {
        cuFuncSetSharedMemConfig(function(entry)?, bank_size)
    }

    fn cudaFuncGetName(name: Out<Text>, entry: usize) {
        cuFuncGetName(name, function(entry)?)
    }

    fn cudaFuncGetParamCount(entry: usize, count: Out<usize>) {
        cuFuncGetParamCount(function(entry)?, count)
    }

    fn cudaFuncGetParamInfo(entry: usize, index: usize, offset: Out<usize>, size: Out<usize>) {
        cuFuncGetParamInfo(function(entry)?, index, offset, size)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Out<u32>, entry: usize, threads: i32, shared: u64) {
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function(entry)?, threads, shared)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<u32>,
        entry: usize,
        threads: i32,
        shared: u64,
        flags: u32,
    ) {
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function(entry)?, threads, shared, flags)
    }

    fn cudaOccupancyAvailableDynamicSMemPerBlock(bytes: Out<u64>, entry: usize, blocks: u32, threads: u32) {
        cuOccupancyAvailableDynamicSMemPerBlock(bytes, function(entry)?, blocks, threads)
    }
);

forward! {
    use in_context;

    cudaLibraryLoadData = cuLibraryLoadData(
        library: Out<Handle<Library>>, image: In<u8>, jit_options: In<CUjit_option>, jit_values: Out<usize>,
        jit_count: u32, options: In<CUlibraryOption>, values: In<usize>, count: u32
    );
    cudaLibraryLoadFromFile = cuLibraryLoadFromFile(
        library: Out<Handle<Library>>, file: Text, jit_options: In<CUjit_option>, jit_values: Out<usize>,
        jit_count: u32, options: In<CUlibraryOption>, values: In<usize>, count: u32
    );
    cudaLibraryUnload = cuLibraryUnload(library: Handle<Library>);
    cudaLibraryGetKernel = cuLibraryGetKernel(kernel: Out<Handle<Kernel>>, library: Handle<Library>, name: Text);
    cudaLibraryGetGlobal = cuLibraryGetGlobal(address: Out<u64>, len: Out<u64>, library: Handle<Library>, name: Text);
    cudaLibraryGetManaged = cuLibraryGetManaged(address: Out<u64>, len: Out<u64>, library: Handle<Library>, name: Text);
    cudaLibraryGetKernelCount = cuLibraryGetKernelCount(count: Out<u32>, library: Handle<Library>);
    cudaLibraryEnumerateKernels = cuLibraryEnumerateKernels(
        kernels: Out<Handle<Kernel>>, capacity: u32, library: Handle<Library>
    );
}
