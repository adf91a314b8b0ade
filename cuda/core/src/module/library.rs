//! Libraries: code that belongs to no context, and is loaded into each one that uses it.

use std::ffi::CString;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Function, Module, Program};
use crate::context::Context;
use crate::device::Device;
use crate::error::*;
use crate::handle::{Handle, Object, ROOT};

pub struct Library {
    pub handle: Handle<Self>,
    pub program: Arc<Program>,
    modules: Mutex<FxHashMap<Place, Handle<Module>>>,
}

/// The ordinal of a device, and the id of the context that owns the module, if one does.
type Place = (i32, Option<u64>);

impl Object for Library {
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

pub struct Kernel {
    pub handle: Handle<Self>,
    pub library: Arc<Library>,
    pub name: CString,
    /// The function that was last asked for, with the id of its context.
    latest: Mutex<(u64, Weak<Function>)>,
}

impl Object for Kernel {}

impl Library {
    pub fn load(program: Arc<Program>) -> Result<Arc<Self>> {
        let handle = Handle::reserve();
        handle.assign(ROOT, Self { handle, program, modules: Mutex::default() })
    }

    pub fn unload(&self) -> Result {
        std::mem::take(&mut *self.modules.lock()).into_values().for_each(|module| _ = module.forget());
        self.handle.destroy()
    }

    pub fn module(&self, context: &Context) -> Result<Arc<Module>> {
        self.module_on(context.device, Some(context))
    }

    pub fn kernel(self: &Arc<Self>, name: &str) -> Result<Arc<Kernel>> {
        self.handle.member(name, |handle| {
            CUDA_ERROR_NOT_FOUND.unless(self.program.kernel_names().any(|known| known == name))?;
            Ok(Kernel {
                handle,
                library: self.clone(),
                name: CString::new(name).unwrap_or_default(),
                latest: Mutex::default(),
            })
        })
    }

    fn module_on(&self, device: &'static Device, context: Option<&Context>) -> Result<Arc<Module>> {
        let mut modules = self.modules.lock();
        let slot = modules.entry((device.ordinal, context.map(|context| context.id))).or_insert(Handle::NULL);
        match slot.find() {
            Some(module) => Ok(module),
            None => Module::new(device, context, self.program.clone(), true).inspect(|module| *slot = module.handle),
        }
    }
}

impl Kernel {
    pub fn function(&self, context: &Context) -> Result<Arc<Function>> {
        if let (id, function) = &*self.latest.lock()
            && let Some(function) = function.upgrade().filter(|_| *id == context.id)
        {
            return Ok(function);
        }
        let function = self.library.module(context)?.function(&self.name.to_string_lossy())?;
        *self.latest.lock() = (context.id, Arc::downgrade(&function));
        Ok(function)
    }

    /// A function that answers for it on `device`, whether or not a context is current there.
    pub fn on_device(&self, device: &'static Device) -> Result<Arc<Function>> {
        let context = Context::current().ok().filter(|context| context.device.ordinal == device.ordinal);
        self.library.module_on(device, context.as_deref())?.function(&self.name.to_string_lossy())
    }
}
