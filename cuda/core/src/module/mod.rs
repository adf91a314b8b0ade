//! Modules: code that is loaded in one context.

mod cluster;
mod function;
mod library;

use std::sync::Arc;

use parking_lot::Mutex;
pub use ptx::manifest::VariableKind;
use ptx::{Packed, Source};
use rustc_hash::FxHashMap;

pub use self::function::Function;
use self::function::Settings;
pub use self::library::{Kernel, Library};
use crate::context::Context;
use crate::device::Device;
use crate::error::*;
use crate::handle::{Handle, Object};

/// Valid PTX, and what the caller has set for its kernels. A library's modules share one.
pub struct Program {
    ptx: runtime::Ptx,
    /// By the ordinal of the device and the name of the kernel.
    settings: Mutex<FxHashMap<(i32, String), Arc<Settings>>>,
}

impl Program {
    pub fn new(sources: Vec<Source>) -> Result<Arc<Self>> {
        Ok(Self::of(Device::get(0)?.root.read(sources)?))
    }

    pub fn packed(modules: Vec<Packed<'_>>) -> Result<Arc<Self>> {
        Ok(Self::of(Device::get(0)?.root.read_packed(modules)?))
    }

    fn of(ptx: runtime::Ptx) -> Arc<Self> {
        Arc::new(Self { ptx, settings: Mutex::default() })
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.ptx.kernel_names()
    }
}

pub struct Module {
    pub handle: Handle<Self>,
    pub program: Arc<Program>,
    pub(crate) runtime: runtime::Module,
    device: &'static Device,
    in_library: bool,
}

impl Object for Module {}

/// The variables that hold data, and not a texture or a surface.
pub const DATA: &[VariableKind] = &[VariableKind::Global, VariableKind::Managed, VariableKind::Const];

impl Module {
    pub fn load(context: &Context, program: Arc<Program>) -> Result<Arc<Self>> {
        Self::new(context.device, Some(context), program, false)
    }

    /// Without a context, it only serves queries.
    fn new(
        device: &'static Device,
        context: Option<&Context>,
        program: Arc<Program>,
        in_library: bool,
    ) -> Result<Arc<Self>> {
        let runtime = context.map_or(&device.root, |context| &context.runtime).load(program.ptx.clone())?;
        let (handle, parent) = (Handle::reserve(), context.map_or(Handle::NULL, |context| context.handle));
        handle.assign(parent, Self { handle, program, runtime, device, in_library })
    }

    pub fn unload(&self) -> Result {
        CUDA_ERROR_NOT_PERMITTED.unless(!self.in_library)?;
        // Unloading brings out what kernels have printed. A fault shows at the next wait.
        _ = self.runtime.context().synchronize_streams();
        self.handle.destroy()
    }

    /// Translates the kernel when it is first asked for.
    pub fn function(&self, name: &str) -> Result<Arc<Function>> {
        self.handle.member(name, |handle| Function::new(handle, self, name))
    }

    /// The address and the size of a variable of one of those `kinds`.
    pub fn variable(&self, name: &str, kinds: &[VariableKind]) -> Result<[u64; 2]> {
        let found = self.runtime.variable(name).filter(|(_, variable)| kinds.contains(&variable.kind));
        Ok(found.map(|(address, variable)| [address, variable.size]).ok_or(CUDA_ERROR_NOT_FOUND)?)
    }
}
