//! Libraries and their kernels.

use std::sync::Arc;

use cuda_core::context::Context;
use cuda_core::device::Device;
use cuda_core::image::from_file;
use cuda_core::module::{DATA, Function, Kernel, Library, Module, Program, VariableKind};
use cuda_core::process;
use sys::{CUfunction_attribute, CUjit_option, CUlibraryOption};

use crate::function;
use crate::image::{Jit, from_memory};
use crate::module::give_variable;
use crate::prelude::*;

unsafe fn load(
    library: Out<Handle<Library>>,
    jit: Jit,
    options: &[CUlibraryOption],
    read: impl FnOnce() -> Result<Arc<Program>>,
) -> Result {
    process::require_ready()?;
    let is_hint = |&option| option == CUlibraryOption::CU_LIBRARY_BINARY_IS_PRESERVED;
    CUDA_ERROR_NOT_SUPPORTED.unless(options.iter().all(is_hint))?;
    library.set_with(|| Ok(Library::load(jit.run(read)?)?.handle))
}

fn current_module(library: Handle<Library>) -> Result<Arc<Module>> {
    library.get()?.module(&*Context::current()?)
}

fn on_device(kernel: Handle<Kernel>, device: i32) -> Result<Handle<Function>> {
    let device = Device::get(device)?;
    Ok(kernel.get()?.on_device(device)?.handle)
}

/// For what is the same on every device.
fn anywhere(kernel: Handle<Kernel>) -> Result<Handle<Function>> {
    on_device(kernel, Context::current().map_or(0, |context| context.device.ordinal))
}

api!(
    fn cuLibraryLoadData(
        library: Out<Handle<Library>>,
        image: In<u8>,
        jit_options: In<CUjit_option>,
        jit_values: Out<usize>,
        jit_count: u32,
        options: In<CUlibraryOption>,
        _values: In<usize>,
        count: u32,
    ) {
        let jit = Jit::new(jit_count, jit_options, jit_values)?;
        load(library, jit, options.slice(count as usize)?, || from_memory(image))
    }

    fn cuLibraryLoadFromFile(
        library: Out<Handle<Library>>,
        file: Text,
        jit_options: In<CUjit_option>,
        jit_values: Out<usize>,
        jit_count: u32,
        options: In<CUlibraryOption>,
        _values: In<usize>,
        count: u32,
    ) {
        let jit = Jit::new(jit_count, jit_options, jit_values)?;
        load(library, jit, options.slice(count as usize)?, || Program::new(from_file(path(file)?)?))
    }

    fn cuLibraryUnload(library: Handle<Library>) {
        library.get()?.unload()
    }

    fn cuLibraryGetKernel(kernel: Out<Handle<Kernel>>, library: Handle<Library>, name: Text) {
        kernel.set(library.get()?.kernel(&text(name)?)?.handle)
    }

    fn cuLibraryGetKernelCount(count: Out<u32>, library: Handle<Library>) {
        count.set(library.get()?.program.kernel_names().count() as u32)
    }

    fn cuLibraryEnumerateKernels(kernels: Out<Handle<Kernel>>, capacity: u32, library: Handle<Library>) {
        let library = library.get()?;
        let mut names = library.program.kernel_names().take(capacity as usize).enumerate();
        names.try_for_each(|(index, name)| kernels.add(index).set(library.kernel(name)?.handle))
    }

    fn cuLibraryGetModule(module: Out<Handle<Module>>, library: Handle<Library>) {
        module.set(current_module(library)?.handle)
    }

    fn cuLibraryGetGlobal(address: Out<u64>, len: Out<u64>, library: Handle<Library>, name: Text) {
        give_variable(&*current_module(library)?, name, DATA, address, len)
    }

    fn cuLibraryGetManaged(address: Out<u64>, len: Out<u64>, library: Handle<Library>, name: Text) {
        give_variable(&*current_module(library)?, name, &[VariableKind::Managed], address, len)
    }

    fn cuKernelGetFunction(function: Out<Handle<Function>>, kernel: Handle<Kernel>) {
        function.set(kernel.get()?.function(&*Context::current()?)?.handle)
    }

    fn cuKernelGetLibrary(library: Out<Handle<Library>>, kernel: Handle<Kernel>) {
        library.set(kernel.get()?.library.handle)
    }

    fn cuKernelGetName(name: Out<Text>, kernel: Handle<Kernel>) {
        name.set(kernel.get()?.name.as_ptr())
    }

    fn cuKernelGetAttribute(
        value: Out<i32>,
        attribute: Raw<CUfunction_attribute>,
        kernel: Handle<Kernel>,
        device: i32,
    ) {
        function::cuFuncGetAttribute(value, attribute, on_device(kernel, device)?)
    }

    fn cuKernelSetAttribute(attribute: Raw<CUfunction_attribute>, value: i32, kernel: Handle<Kernel>, device: i32) {
        function::cuFuncSetAttribute(on_device(kernel, device)?, attribute, value)
    }

    fn cuKernelSetCacheConfig(kernel: Handle<Kernel>, preference: Raw<sys::CUfunc_cache>, device: i32) {
        function::cuFuncSetCacheConfig(on_device(kernel, device)?, preference)
    }

    fn cuKernelGetParamInfo(kernel: Handle<Kernel>, index: usize, offset: Out<usize>, size: Out<usize>) {
        function::cuFuncGetParamInfo(anywhere(kernel)?, index, offset, size)
    }

    fn cuKernelGetParamCount(kernel: Handle<Kernel>, count: Out<usize>) {
        function::cuFuncGetParamCount(anywhere(kernel)?, count)
    }
);
