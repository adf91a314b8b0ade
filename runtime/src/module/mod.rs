//! A module in a context: its variables on the device, and its kernels.

mod kernel;
mod variant;

use std::sync::Arc;

use parking_lot::Mutex;
use ptx::manifest::{self, Manifest, ModuleBlock, VariableKind};
use rustc_hash::FxHashMap;

use self::kernel::Variants;
pub use self::kernel::{Build, Kernel};
pub(crate) use self::kernel::{check_block, fits};
pub(crate) use self::variant::{Built, Variant, max_threads};
use crate::cache::Digest;
use crate::code::{Code, ModuleCode, Origin};
use crate::{Buffer, Context, Error, MemoryKind, Ptx, Result};

/// A loaded module. Clones share its variables. Its launches go on after it is dropped.
#[derive(Clone)]
pub struct Module(Arc<Inner>);

struct Inner {
    code: ModuleCode,
    kernels: Mutex<FxHashMap<String, Arc<Variants>>>,
    block: Option<Buffer>,
}

impl Context {
    /// Allocates and initialises a module's variables. Its kernels are translated when they are needed.
    pub fn load(&self, module: impl Into<Ptx>) -> Result<Module> {
        let module = module.into();
        self.log(format_args!("loading a module of {} kernels", module.kernel_names().count()));
        if self.config().dump.is_some() {
            for source in module.parsed(self)?.sources() {
                self.dump(|| format!("{}.ptx", Digest::of(&[source.bytes()]).short()), source.bytes());
            }
        }
        Module::new(self, Origin::Ptx(module))
    }

    /// Loads code that was translated earlier, or written by hand to the same conventions.
    pub fn load_code(&self, code: Code, manifest: Manifest) -> Result<Module> {
        if manifest.version != manifest::MANIFEST_VERSION {
            return Err(Error::Invalid("the manifest was written by another version of ptx2spv"));
        }
        Module::new(self, Origin::Code(Arc::new(code), Arc::new(manifest)))
    }
}

impl Module {
    fn new(context: &Context, origin: Origin) -> Result<Self> {
        context.status()?;
        let layout = origin.block();
        let block = if layout.variables.is_empty() { None } else { Some(initialized(context, layout)?) };
        let code = ModuleCode { context: context.clone(), origin };
        Ok(Self(Arc::new(Inner { code, kernels: Mutex::default(), block })))
    }

    /// The context that it is loaded in.
    pub fn context(&self) -> &Context {
        &self.code().context
    }

    /// The names of its kernels, in source order.
    pub fn kernel_names(&self) -> Vec<&str> {
        self.code().kernel_names()
    }

    /// Translates a kernel, once, without building it.
    ///
    /// # Errors
    /// If there is no such kernel, or it is refused.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let known = self.0.kernels.lock().get(name).cloned();
        let variants = match known {
            Some(variants) => variants,
            None => {
                let variants = Arc::new(Variants::new(self, name)?);
                self.0.kernels.lock().entry(name.to_owned()).or_insert(variants).clone()
            }
        };
        Ok(Kernel::new(self.clone(), variants))
    }

    /// The device address and the description of a variable.
    pub fn variable(&self, name: &str) -> Option<(u64, &manifest::Variable)> {
        let variable = self.code().origin.block().variables.iter().find(|variable| variable.name == name)?;
        Some((self.block_address() + variable.offset, variable))
    }

    pub(crate) fn code(&self) -> &ModuleCode {
        &self.0.code
    }

    pub(crate) fn block_address(&self) -> u64 {
        self.0.block.as_ref().map_or(0, Buffer::address)
    }
}

fn initialized(context: &Context, layout: &ModuleBlock) -> Result<Buffer> {
    let managed = layout.variables.iter().any(|variable| variable.kind == VariableKind::Managed);
    let kind = if managed { MemoryKind::Shared } else { MemoryKind::Device };
    let block = context.memory().zeroed(kind, layout.size, layout.align)?;
    let image = initial_bytes(layout, block.address()).ok_or(Error::Invalid("the module's variables do not fit"))?;
    context.memory().write(block.address(), &image)?;
    Ok(block)
}

/// The block up to its last initialised byte, or nothing if the layout reaches outside itself.
fn initial_bytes(layout: &ModuleBlock, address: u64) -> Option<Vec<u8>> {
    let mut image = Vec::new();
    let mut place = |offset: u64, bytes: &[u8]| {
        let end = offset.checked_add(bytes.len() as u64).filter(|&end| end <= layout.size)? as usize;
        image.resize(end.max(image.len()), 0);
        image[offset as usize..end].copy_from_slice(bytes);
        Some(())
    };
    for variable in &layout.variables {
        for run in &variable.initial {
            place(variable.offset.checked_add(run.offset)?, &run.bytes)?;
        }
    }
    for relocation in &layout.relocations {
        let value = address.wrapping_add_signed(relocation.target).checked_shr(relocation.shift.into())?;
        place(relocation.offset, value.to_le_bytes().get(..relocation.size.into())?)?;
    }
    Some(image)
}
