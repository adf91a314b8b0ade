//! A module's code: PTX that is translated kernel by kernel, or code that needs no translation.

mod lazy;
mod memo;

use std::sync::Arc;

use ptx::manifest::{self, Manifest, ModuleBlock};

pub use self::lazy::Ptx;
use crate::backend::Input;
use crate::{Context, Result};

/// Kernels that need no translation.
#[derive(Clone, Debug)]
pub enum Code {
    /// The bytes of a SPIR-V module.
    Spirv(Vec<u8>),
    /// OpenCL C, which only OpenCL devices take. It lets native kernels run beside translated ones.
    OpenClC {
        /// The source.
        text: String,
        /// Compiler options, beside those that translated kernels get.
        options: String,
    },
}

impl Code {
    /// OpenCL C has its own options to say whether it is optimised.
    pub(crate) fn input(&self, optimise: bool) -> Input<'_> {
        match self {
            Self::Spirv(code) => Input::Spirv { code, optimise },
            Self::OpenClC { text, options } => Input::OpenClC { text, options },
        }
    }

    /// Its bytes, and the options if they are OpenCL C.
    pub(crate) fn parts(&self) -> (&[u8], Option<&str>) {
        match self {
            Self::Spirv(bytes) => (bytes, None),
            Self::OpenClC { text, options } => (text.as_bytes(), Some(options)),
        }
    }
}

#[derive(Clone)]
pub(crate) enum Origin {
    Ptx(Ptx),
    Code(Arc<Code>, Arc<Manifest>),
}

/// The code for one kernel, and how to launch it.
pub(crate) struct Translated {
    pub code: Arc<Code>,
    pub manifest: manifest::Kernel,
}

impl Origin {
    pub fn block(&self) -> &ModuleBlock {
        match self {
            Self::Ptx(module) => module.block(),
            Self::Code(_, manifest) => &manifest.module_block,
        }
    }
}

/// A module's code, and the context that it is built for.
#[derive(Clone)]
pub(crate) struct ModuleCode {
    pub context: Context,
    pub origin: Origin,
}

impl ModuleCode {
    pub fn kernel_names(&self) -> Vec<&str> {
        match &self.origin {
            Origin::Ptx(module) => module.kernel_names().collect(),
            Origin::Code(_, manifest) => manifest.kernels.iter().map(|kernel| kernel.name.as_str()).collect(),
        }
    }

    /// Whether [`Self::translate`] heeds its options.
    pub fn is_ptx(&self) -> bool {
        matches!(self.origin, Origin::Ptx(_))
    }

    pub fn translate(&self, name: &str, options: ptx::Options) -> Result<Translated> {
        let (code, manifest) = match &self.origin {
            Origin::Ptx(module) => {
                let (manifest, spirv) = module.translate(&self.context, name, options)?;
                (Arc::new(Code::Spirv(spirv)), Some(manifest))
            }
            Origin::Code(code, manifest) => {
                (code.clone(), manifest.kernels.iter().find(|kernel| kernel.name == name).cloned())
            }
        };
        let manifest = manifest.ok_or_else(|| ptx::Error::UnknownKernel {
            name: name.to_owned(),
            available: self.kernel_names().into_iter().map(str::to_owned).collect(),
        })?;
        Ok(Translated { code, manifest })
    }
}
