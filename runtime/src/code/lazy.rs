//! PTX that is unpacked and parsed only if the cache lacks something that is wanted of it.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use ptx::manifest::{self, ModuleBlock};
use ptx::{Packed, Source};
use serde::{Deserialize, Serialize};

use super::memo::Memo;
use crate::cache::Digest;
use crate::{Context, Result};

/// Valid PTX that any context can [load](Context::load). Clones share it.
#[derive(Clone)]
pub struct Ptx(Arc<Inner>);

struct Inner {
    outline: Outline,
    digest: OnceLock<Digest>,
    text: Text,
}

/// All that is needed to load a module.
#[derive(Serialize, Deserialize)]
struct Outline {
    /// Each one's name and architecture.
    kernels: Vec<(String, u32)>,
    block: ModuleBlock,
}

enum Text {
    Parsed(Arc<ptx::Module>),
    Unread(Unread, Box<OnceLock<Result<ptx::Module>>>),
}

#[derive(Clone)]
enum Unread {
    Plain(Vec<Source>),
    Packed(Vec<Packed<'static>>),
}

impl Context {
    /// Like [`ptx::Module::new`], but PTX that the cache knows to be valid is not parsed.
    pub fn read(&self, sources: Vec<Source>) -> Result<Ptx> {
        Ptx::new(self, Unread::Plain(sources))
    }

    /// Like [`Context::read`], and nor is it unpacked then.
    pub fn read_packed(&self, modules: Vec<Packed<'_>>) -> Result<Ptx> {
        Ptx::new(self, Unread::Packed(modules.into_iter().map(Packed::into_owned).collect()))
    }
}

impl Unread {
    fn digest(&self) -> Digest {
        match self {
            Self::Plain(sources) => digest(sources),
            Self::Packed(modules) => {
                let names = String::from_iter(modules.iter().map(Packed::name));
                let stored = modules.iter().map(|module| module.image.stored());
                Digest::of(&Vec::from_iter([b"packed", names.as_bytes()].into_iter().chain(stored)))
            }
        }
    }

    fn parse(self, context: &Context) -> Result<ptx::Module> {
        let start = Instant::now();
        let module = ptx::Module::new(match self {
            Self::Plain(sources) => sources,
            Self::Packed(modules) => modules.iter().map(Packed::unpack).collect::<Result<_, _>>()?,
        })?;
        let bytes: usize = module.sources().iter().map(|source| source.bytes().len()).sum();
        context.log(format_args!("parsed {bytes} bytes of PTX in {:.1?}", start.elapsed()));
        Ok(module)
    }
}

fn digest(sources: &[Source]) -> Digest {
    Digest::of(&Vec::from_iter(sources.iter().flat_map(|source| [source.name().as_bytes(), source.bytes()])))
}

impl Ptx {
    fn new(context: &Context, unread: Unread) -> Result<Self> {
        let digest = OnceLock::new();
        let memo = Memo::new(context, || *digest.get_or_init(|| unread.digest()), "outline");
        let (outline, text) = match memo.as_ref().and_then(Memo::recall) {
            Some((outline, _)) => (outline, Text::Unread(unread, Box::default())),
            None => {
                let module = unread.parse(context)?;
                let outline = Outline::of(&module);
                memo.inspect(|memo| memo.keep(&outline, &[]));
                (outline, Text::Parsed(module.into()))
            }
        };
        Ok(Self(Arc::new(Inner { outline, digest, text })))
    }

    /// The names of the kernels, in source order.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.0.outline.kernels.iter().map(|(name, _)| name.as_str())
    }

    /// See [`ptx::Module::architecture`].
    pub fn architecture(&self, kernel: &str) -> Option<u32> {
        self.0.outline.kernels.iter().find(|(name, _)| name == kernel).map(|&(_, architecture)| architecture)
    }

    /// The memory that holds the module's variables.
    pub fn block(&self) -> &ModuleBlock {
        &self.0.outline.block
    }

    pub(crate) fn parsed(&self, context: &Context) -> Result<&ptx::Module> {
        match &self.0.text {
            Text::Parsed(module) => Ok(module),
            Text::Unread(unread, parsed) => {
                parsed.get_or_init(|| unread.clone().parse(context)).as_ref().map_err(Clone::clone)
            }
        }
    }

    /// The SPIR-V of one kernel, and how to launch it.
    pub(crate) fn translate(
        &self,
        context: &Context,
        name: &str,
        options: ptx::Options,
    ) -> Result<(manifest::Kernel, Vec<u8>)> {
        let options = ptx::Options { kernels: vec![name.to_owned()], ..options };
        let memo = Memo::new(context, || self.digest(), &format!("{options:?}"));
        if let Some(recalled) = memo.as_ref().and_then(Memo::recall) {
            return Ok(recalled);
        }
        let (module, start) = (self.parsed(context)?, Instant::now());
        let mut translation = module.translate(&options)?.complete()?;
        let (manifest, spirv) = (translation.manifest.kernels.remove(0), translation.spirv_bytes());
        context.log(format_args!("translated {name} in {:.1?}", start.elapsed()));
        memo.inspect(|memo| memo.keep(&manifest, &spirv));
        Ok((manifest, spirv))
    }

    fn digest(&self) -> Digest {
        *self.0.digest.get_or_init(|| match &self.0.text {
            Text::Parsed(module) => digest(module.sources()),
            Text::Unread(unread, _) => unread.digest(),
        })
    }
}

impl Outline {
    fn of(module: &ptx::Module) -> Self {
        let kernels = module.kernel_names().filter_map(|name| Some((name.to_owned(), module.architecture(name)?)));
        Self { kernels: kernels.collect(), block: module.block().clone() }
    }
}

impl From<Arc<ptx::Module>> for Ptx {
    fn from(module: Arc<ptx::Module>) -> Self {
        Self(Arc::new(Inner { outline: Outline::of(&module), digest: OnceLock::new(), text: Text::Parsed(module) }))
    }
}

impl From<ptx::Module> for Ptx {
    fn from(module: ptx::Module) -> Self {
        Arc::new(module).into()
    }
}
