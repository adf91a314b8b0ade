//! The fatbins, kernels and variables that nvcc's host code registers. A fatbin is read when it is first used.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use cuda_core::module::{DATA, Function, Kernel, Library, VariableKind};
use cuda_core::{device, process};
use parking_lot::{Mutex, RwLock};

use super::entry::{guard, in_context};
use super::prelude::*;
use crate::image::{Wrapper, container_bytes, from_memory};

struct Fatbin {
    /// The address of its [`Wrapper`], which is also its handle.
    wrapper: usize,
    library: OnceLock<Result<Arc<Library>>>,
    /// For each managed variable, where the host keeps its address, and its name.
    managed: Mutex<Vec<(usize, Arc<str>)>>,
}

#[derive(Clone)]
struct Symbol {
    fatbin: Arc<Fatbin>,
    name: Arc<str>,
    /// A kernel's handle, once it has been looked up.
    found: OnceLock<Handle<Kernel>>,
}

type Symbols = RwLock<BTreeMap<usize, Symbol>>;

static FATBINS: RwLock<BTreeMap<usize, Arc<Fatbin>>> = RwLock::new(BTreeMap::new());
/// By the address that stands for each on the host.
static KERNELS: Symbols = RwLock::new(BTreeMap::new());
static VARIABLES: Symbols = RwLock::new(BTreeMap::new());

impl Fatbin {
    unsafe fn library(&self) -> Result<&Arc<Library>> {
        process::require_ready()?;
        self.library.get_or_init(|| Library::load(from_memory(self.wrapper as _)?)).as_ref().map_err(Error::clone)
    }

    /// Reads only headers. What is damaged is reported when it is used.
    unsafe fn note_ptx(&self) {
        let read = |container| ptx::fatbin::read(container_bytes(container).ok()?).ok();
        let containers = Wrapper::containers(self.wrapper as _).unwrap_or_default();
        for container in containers.into_iter().filter_map(read).flatten() {
            container.ptx(device::architecture()).inspect(|image| device::note_ptx(image.architecture.sm));
        }
    }

    /// Tells the host where the managed variables are. From then on it names them by those addresses.
    unsafe fn bind_managed(self: &Arc<Self>) -> Result {
        for (pointer, name) in self.managed.lock().iter() {
            let [address, _] =
                self.library()?.module(&*Context::current()?)?.variable(name, &[VariableKind::Managed])?;
            (*pointer as Out<u64>).set(address)?;
            VARIABLES
                .write()
                .insert(address as usize, Symbol { fatbin: self.clone(), name: name.clone(), found: OnceLock::new() });
        }
        Ok(())
    }
}

/// Gives the managed variables that are in use new memory, after a reset has taken theirs.
pub unsafe fn rebind_managed() -> Result {
    FATBINS.read().values().filter(|fatbin| fatbin.library.get().is_some()).try_for_each(|fatbin| fatbin.bind_managed())
}

/// The kernel that a host function stands for. The API takes a kernel's own handle in its place.
pub unsafe fn kernel(entry: usize) -> Result<Arc<Kernel>> {
    let symbol = KERNELS.read().get(&entry).cloned();
    match symbol {
        Some(Symbol { fatbin, name, .. }) => fatbin.library()?.kernel(&name),
        None => Ok(Handle::from_number(entry).find().ok_or(cudaErrorInvalidDeviceFunction)?),
    }
}

/// Like [`kernel`], in the form that the driver's functions take.
pub unsafe fn function(entry: usize) -> Result<Handle<Function>> {
    if let Some(found) = KERNELS.read().get(&entry).and_then(|symbol| symbol.found.get()) {
        return Ok(found.cast());
    }
    let own = Handle::<Function>::from_number(entry);
    let remember = |kernel: Arc<Kernel>| {
        KERNELS.read().get(&entry).inspect(|symbol| _ = symbol.found.set(kernel.handle));
        kernel.handle.cast()
    };
    kernel(entry).map(remember).or_else(|error| own.find().map(|_| own).ok_or(error))
}

/// The inverse of [`function`].
pub fn entry(function: &Function) -> Result<usize> {
    let (program, name) = (function.module.get()?.program.clone(), function.name.to_string_lossy());
    let is_it = |symbol: &Symbol| {
        let library = symbol.fatbin.library.get();
        *symbol.name == *name && matches!(library, Some(Ok(library)) if Arc::ptr_eq(&library.program, &program))
    };
    Ok(KERNELS.read().iter().find(|(_, symbol)| is_it(symbol)).map_or(function.handle.number(), |(&entry, _)| entry))
}

/// The address and the size of a variable in the current context.
pub unsafe fn variable(symbol: usize) -> Result<[u64; 2]> {
    let Symbol { fatbin, name, .. } = VARIABLES.read().get(&symbol).cloned().ok_or(cudaErrorInvalidSymbol)?;
    let module = fatbin.library()?.module(&*Context::current()?)?;
    module.variable(&name, DATA).map_err(|_| cudaErrorInvalidSymbol.into())
}

/// The linker merges a template's host functions, so several fatbins may register one. The first stays.
unsafe fn register(symbols: &Symbols, fatbin: usize, address: usize, name: Text) {
    let fatbin = FATBINS.read().get(&fatbin).cloned();
    if let (Some(fatbin), Ok(name)) = (fatbin, text(name)) {
        symbols.write().entry(address).or_insert(Symbol { fatbin, name: name.into(), found: OnceLock::new() });
    }
}

// These run before `main` and after it, so they open no device. They ignore their further arguments.

#[unsafe(export_name = "ptx2spv___cudaRegisterFatBinary")]
unsafe extern "C" fn register_fatbin(wrapper: usize) -> usize {
    let fatbin = Fatbin { wrapper, library: OnceLock::new(), managed: Mutex::default() };
    fatbin.note_ptx();
    FATBINS.write().insert(wrapper, Arc::new(fatbin));
    wrapper
}

#[unsafe(export_name = "ptx2spv___cudaRegisterFatBinaryEnd")]
extern "C" fn end_fatbin() {}

#[unsafe(export_name = "ptx2spv___cudaRegisterFunction")]
unsafe extern "C" fn register_kernel(fatbin: usize, entry: usize, _: Text, name: Text) {
    register(&KERNELS, fatbin, entry, name);
}

#[unsafe(export_name = "ptx2spv___cudaRegisterVar")]
unsafe extern "C" fn register_variable(fatbin: usize, shadow: usize, _: Text, name: Text) {
    register(&VARIABLES, fatbin, shadow, name);
}

#[unsafe(export_name = "ptx2spv___cudaRegisterManagedVar")]
unsafe extern "C" fn register_managed(fatbin: usize, pointer: usize, _: Text, name: Text) {
    register(&VARIABLES, fatbin, pointer, name);
    if let (Some(fatbin), Ok(name)) = (FATBINS.read().get(&fatbin), text(name)) {
        fatbin.managed.lock().push((pointer, name.into()));
    }
}

#[unsafe(export_name = "ptx2spv___cudaUnregisterFatBinary")]
extern "C" fn unregister_fatbin(wrapper: usize) {
    let Some(fatbin) = FATBINS.write().remove(&wrapper) else { return };
    for symbols in [&KERNELS, &VARIABLES] {
        symbols.write().retain(|_, symbol| symbol.fatbin.wrapper != wrapper);
    }
    if let (Some(Ok(library)), Ok(())) = (fatbin.library.get(), process::require_ready()) {
        _ = library.unload();
    }
}

/// The host calls this before it first touches a managed variable.
#[unsafe(export_name = "ptx2spv___cudaInitModule")]
unsafe extern "C" fn initialize_module(wrapper: usize) -> bool {
    let fatbin = FATBINS.read().get(&wrapper).cloned();
    let bind = || in_context().and_then(|()| fatbin.ok_or(CUDA_ERROR_INVALID_HANDLE)?.bind_managed());
    // The program cannot see the code, and is about to use a null pointer.
    guard("__cudaInitModule", Stream::LEGACY, || bind().map_err(|error| Error { urgent: true, ..error })) == cudaSuccess
}
