//! Modules.

use std::sync::Arc;

use cuda_core::context::Context;
use cuda_core::image::from_file;
use cuda_core::module::{DATA, Function, Module, Program, VariableKind};
use sys::{CUjit_option, CUmoduleLoadingMode};

use crate::image::{Jit, from_memory};
use crate::prelude::*;

unsafe fn load(module: Out<Handle<Module>>, jit: &Jit, read: impl FnOnce() -> Result<Arc<Program>>) -> Result {
    let context = Context::current()?;
    module.set_with(|| Ok(Module::load(&context, jit.run(read)?)?.handle))
}

pub unsafe fn give_variable(
    module: &Module,
    name: Text,
    kinds: &[VariableKind],
    address: Out<u64>,
    len: Out<u64>,
) -> Result {
    CUDA_ERROR_INVALID_VALUE.unless(!address.is_null() || !len.is_null())?;
    let [start, size] = module.variable(&text(name)?, kinds)?;
    address.set_if_wanted(start);
    len.set_if_wanted(size);
    Ok(())
}

api!(
    fn cuModuleLoad(module: Out<Handle<Module>>, file: Text) {
        load(module, &Jit::DEFAULT, || Program::new(from_file(path(file)?)?))
    }

    fn cuModuleLoadData(module: Out<Handle<Module>>, image: In<u8>) {
        load(module, &Jit::DEFAULT, || from_memory(image))
    }

    fn cuModuleLoadDataEx(
        module: Out<Handle<Module>>,
        image: In<u8>,
        count: u32,
        options: In<CUjit_option>,
        values: Out<usize>,
    ) {
        load(module, &Jit::new(count, options, values)?, || from_memory(image))
    }

    fn cuModuleLoadFatBinary(module: Out<Handle<Module>>, image: In<u8>) {
        cuModuleLoadData(module, image)
    }

    fn cuModuleUnload(module: Handle<Module>) {
        module.get()?.unload()
    }

    fn cuModuleGetFunction(function: Out<Handle<Function>>, module: Handle<Module>, name: Text) {
        let module = module.get()?;
        function.set_with(|| Ok(module.function(&text(name)?)?.handle))
    }

    fn cuModuleGetFunctionCount(count: Out<u32>, module: Handle<Module>) {
        count.set(module.get()?.program.kernel_names().count() as u32)
    }

    fn cuModuleEnumerateFunctions(functions: Out<Handle<Function>>, capacity: u32, module: Handle<Module>) {
        let module = module.get()?;
        let mut names = module.program.kernel_names().take(capacity as usize).enumerate();
        names.try_for_each(|(index, name)| functions.add(index).set(module.function(name)?.handle))
    }

    #[since(3020)]
    fn cuModuleGetGlobal_v2(address: Out<u64>, len: Out<u64>, module: Handle<Module>, name: Text) {
        give_variable(&*module.get()?, name, DATA, address, len)
    }

    fn cuModuleGetLoadingMode(mode: Out<CUmoduleLoadingMode>) {
        mode.set(CUmoduleLoadingMode::CU_MODULE_LAZY_LOADING)
    }
);
