//! A kernel and its variants: one build for each block shape that it is launched with, up to a bound.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use ptx::manifest;

use super::{Built, Module, Variant, max_threads};
use crate::cache::Digest;
use crate::code::Translated;
use crate::compile::{cache_key, is_cached};
use crate::{Context, DeviceInfo, Error, LaunchError, Result};

/// How many block shapes get a build of their own. Further shapes share one that takes any.
const MAX_SHAPES: usize = 8;

/// A kernel of a loaded module, which it keeps alive.
#[derive(Clone)]
pub struct Kernel {
    variants: Arc<Variants>,
    module: Module,
}

/// What the device's compiler made of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Build {
    /// Describes the code that was built.
    pub manifest: manifest::Kernel,
    /// What the compiler said.
    pub log: String,
    /// Whether the binary came from the cache.
    pub cached: bool,
    /// The most threads that a block may have.
    pub max_threads: u32,
}

pub(crate) struct Variants {
    /// For any block shape.
    manifest: manifest::Kernel,
    /// Where the cache would have the build for any block shape.
    general_key: Digest,
    known: Mutex<Known>,
    /// What the launches ask for, where the PTX does not.
    cluster: Option<[u32; 3]>,
    /// The same kernel for each shape of cluster that has been asked for.
    clustered: Mutex<Vec<Arc<Variants>>>,
}

#[derive(Default)]
struct Known {
    /// What these were translated with.
    stack_bytes: u32,
    /// The shared memory that they leave to launches, at the cost of their own speed.
    ceded_bytes: u32,
    shaped: Vec<([u32; 3], Arc<Variant>)>,
    general: Option<Arc<Variant>>,
    /// For cooperative launches whose blocks share workgroups.
    packed: Vec<([u32; 3], Arc<Variant>)>,
}

impl Known {
    fn shaped(&self, block: [u32; 3]) -> Option<Arc<Variant>> {
        self.shaped.iter().find(|(shape, _)| *shape == block).map(|(_, variant)| variant.clone())
    }

    fn add(&mut self, block: [u32; 3], variant: Arc<Variant>) -> Arc<Variant> {
        if self.shaped.len() == MAX_SHAPES {
            self.shaped.remove(0);
        }
        self.shaped.push((block, variant.clone()));
        variant
    }
}

impl Variants {
    pub fn new(module: &Module, name: &str) -> Result<Self> {
        Self::for_cluster(module, name, None)
    }

    fn for_cluster(module: &Module, name: &str, cluster: Option<[u32; 3]>) -> Result<Self> {
        let context = module.context();
        let Translated { code, manifest } = module.code().translate(name, options(context, None, cluster))?;
        let missing = manifest.capabilities - context.device().info().target.capabilities;
        if !missing.is_empty() {
            return Err(Error::MissingCapabilities { kernel: manifest.name, missing });
        }
        Ok(Self {
            manifest,
            general_key: cache_key(context, &code, true),
            known: Mutex::default(),
            cluster,
            clustered: Mutex::default(),
        })
    }
}

impl Kernel {
    pub(crate) fn new(module: Module, variants: Arc<Variants>) -> Self {
        Self { variants, module }
    }

    /// Its name, its parameters and its needs, for any block shape.
    pub fn manifest(&self) -> &manifest::Kernel {
        &self.variants.manifest
    }

    /// The length of its parameters when they are packed into one buffer.
    pub fn parameter_bytes(&self) -> u32 {
        self.manifest()
            .arguments
            .iter()
            .map(|argument| argument.offset.saturating_add(argument.size))
            .max()
            .unwrap_or(0)
    }

    /// The most threads that a block may have, as far as that is known before a [build](Build::max_threads).
    pub fn max_threads(&self) -> u32 {
        let (manifest, device) = (self.manifest(), self.module.context().device().info());
        let required = manifest.required_block.map_or(u32::MAX, |block| block.iter().product());
        max_threads(manifest, device).min(required).min(device.max_threads)
    }

    /// The module that it is part of.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The same kernel, for launches in clusters of this many blocks in each dimension.
    pub fn in_clusters(&self, cluster: [u32; 3]) -> Result<Self> {
        let (manifest, blocks) = (self.manifest(), cluster.into_iter().fold(1, u32::saturating_mul));
        let warps = manifest.required_block.map_or(1, |block| block.iter().product::<u32>().div_ceil(32));
        let limit = manifest.cluster.max_blocks.unwrap_or(u32::MAX).min(manifest::MAX_THREADS / 32 / warps);
        match manifest.cluster.shape {
            Some(required) if required == cluster => return Ok(self.clone()),
            Some(required) => return Err(LaunchError::RequiredCluster { cluster, required }.into()),
            None if !(1..=limit).contains(&blocks) => return Err(LaunchError::ClusterBlocks { cluster, limit }.into()),
            None if !self.module.code().is_ptx() => {
                return Err(Error::Invalid("this code was not translated for clusters"));
            }
            None => {}
        }
        let mut clustered = self.variants.clustered.lock();
        let variants = match clustered.iter().find(|known| known.cluster == Some(cluster)) {
            Some(known) => known,
            None => clustered.push_mut(Arc::new(Variants::for_cluster(&self.module, &manifest.name, Some(cluster))?)),
        };
        Ok(Self::new(self.module.clone(), variants.clone()))
    }

    /// Builds it now for one block shape, or for any, instead of at a launch.
    pub fn build(&self, block: Option<[u32; 3]>) -> Result<Build> {
        block.map(|block| self.check_block(block)).transpose()?;
        let mut known = self.known();
        let ceded_bytes = known.ceded_bytes;
        let variant = match block.filter(|_| self.is_specializable()) {
            Some(block) => match known.shaped(block) {
                Some(variant) => variant,
                None => known.add(block, self.translate(Some(block), ceded_bytes)?),
            },
            None => self.general(&mut known)?,
        };
        drop(known);
        let Built { manifest, log, cached, max_threads, .. } = variant.built()?;
        Ok(Build { manifest: manifest.clone(), log: log.clone(), cached: *cached, max_threads: *max_threads })
    }

    /// Does now whatever building a launch with this block shape would do. That may be none, if the cache has a build
    /// for any shape.
    pub fn prepare(&self, block: [u32; 3]) -> Result<()> {
        self.check_block(block)?;
        self.variant(block)?.built().map(drop)
    }

    /// Starts the build that a launch with this block shape will need, if the context
    /// [builds in the background](crate::Config::build_in_background). What goes wrong shows at that launch.
    pub fn foresee(&self, block: [u32; 3]) {
        if self.module.context().config().build_in_background && self.check_block(block).is_ok() {
            _ = self.variant(block).map(|variant| variant.is_built_in_background());
        }
    }

    /// The variant that serves `block`. It may not be built yet.
    pub(crate) fn variant(&self, block: [u32; 3]) -> Result<Arc<Variant>> {
        let mut known = self.known();
        if let Some(variant) = known.shaped(block) {
            return Ok(variant);
        }
        if !self.is_specializable() {
            return self.general(&mut known);
        }
        // Building ahead of time is for avoiding a wait at the first launch, so such a build serves every shape.
        let has_general = known.general.is_some() || known.shaped.len() == MAX_SHAPES;
        let ceded_bytes = known.ceded_bytes;
        let shaped = if has_general { None } else { Some(self.translate(Some(block), ceded_bytes)?) };
        let general_is_cached = || is_cached(self.module.context(), &self.variants.general_key);
        if shaped.as_ref().is_none_or(|shaped| !shaped.is_cached && general_is_cached()) {
            let general = self.general(&mut known)?;
            // Some compilers take large blocks only when they know the shape.
            if block.iter().product::<u32>() <= general.built()?.max_threads {
                return Ok(general);
            }
        }
        Ok(known.add(block, shaped.map_or_else(|| self.translate(Some(block), ceded_bytes), Ok)?))
    }

    /// Makes later variants leave so much shared memory to launches. Says whether they did not already.
    pub(crate) fn cede_shared_memory(&self, ceded_bytes: u32) -> bool {
        let mut known = self.known();
        let is_more = self.module.code().is_ptx() && ceded_bytes > known.ceded_bytes;
        if is_more {
            *known = Known { stack_bytes: known.stack_bytes, ceded_bytes, ..Known::default() };
        }
        is_more
    }

    pub(crate) fn packed_variant(&self, block: [u32; 3]) -> Result<Arc<Variant>> {
        let packed = &mut self.known().packed;
        if let Some((_, variant)) = packed.iter().find(|(shape, _)| *shape == block) {
            return Ok(variant.clone());
        }
        let options = ptx::Options {
            pack_blocks: true,
            shared_limit: Some(0),
            ..options(self.module.context(), Some(block), None)
        };
        Ok(packed.push_mut((block, Variant::new(self.module.code(), &self.manifest().name, options)?)).1.clone())
    }

    fn check_block(&self, block: [u32; 3]) -> Result<(), LaunchError> {
        check_block(self.manifest(), self.module.context().device().info(), block)
    }

    fn is_specializable(&self) -> bool {
        self.module.code().is_ptx() && self.manifest().required_block.is_none()
    }

    /// Drops the variants that were made for another stack size, and those whose build is worth another try.
    fn known(&self) -> MutexGuard<'_, Known> {
        let stack_bytes = self.module.context().limits().stack_bytes;
        let mut known = self.variants.known.lock();
        if known.stack_bytes != stack_bytes {
            *known = Known { stack_bytes, ..Known::default() };
        }
        let has_failed = |variant: &Variant| matches!(variant.outcome(), Some(Err(_)));
        known.shaped.retain(|(_, variant)| !has_failed(variant));
        known.packed.retain(|(_, variant)| !has_failed(variant));
        known.general.take_if(|variant| has_failed(variant));
        known
    }

    fn general(&self, known: &mut Known) -> Result<Arc<Variant>> {
        match &known.general {
            Some(variant) => Ok(variant.clone()),
            None => Ok(known.general.insert(self.translate(None, known.ceded_bytes)?).clone()),
        }
    }

    fn translate(&self, block: Option<[u32; 3]>, ceded_bytes: u32) -> Result<Arc<Variant>> {
        let mut options = options(self.module.context(), block, self.variants.cluster);
        options.shared_limit = options.shared_limit.map(|bytes| bytes.saturating_sub(ceded_bytes));
        Variant::new(self.module.code(), &self.manifest().name, options)
    }
}

pub(crate) fn fits(sizes: [u32; 3], limits: [u32; 3]) -> bool {
    sizes.into_iter().zip(limits).all(|(size, limit)| (1..=limit).contains(&size))
}

pub(crate) fn check_block(kernel: &manifest::Kernel, device: &DeviceInfo, block: [u32; 3]) -> Result<(), LaunchError> {
    if !fits(block, device.max_block) {
        return Err(LaunchError::Block { block, limit: device.max_block });
    }
    let threads = block.iter().product();
    match kernel.required_block {
        _ if threads > device.max_threads => Err(LaunchError::Threads { threads, limit: device.max_threads }),
        Some(required) if required != block => Err(LaunchError::RequiredBlock { block, required }),
        _ if threads > kernel.max_threads => Err(LaunchError::KernelThreads { threads, limit: kernel.max_threads }),
        _ => Ok(()),
    }
}

fn options(context: &Context, block: Option<[u32; 3]>, cluster: Option<[u32; 3]>) -> ptx::Options {
    let (config, device) = (context.config(), context.device());
    let (own, cycles_per_second) = (device.info().target, device.info().cycles_per_second());
    // No named target knows whether its device's scope is the system's.
    let chosen =
        |target: ptx::Target| device.probes().correct(target.with(own.capabilities & ptx::Capabilities::SYSTEM_SCOPE));
    ptx::Options {
        target: config.target.map_or(own, chosen),
        clock: device
            .probes()
            .ticks_per_second()
            .map(|ticks_per_second| ptx::Clock { ticks_per_second, cycles_per_second }),
        block,
        cluster,
        allow_flushed_subnormals: config.allow_flushed_subnormals,
        stack_bytes: context.limits().stack_bytes,
        shared_limit: Some(device.info().shared_bytes),
        line_info: config.line_info,
        ..ptx::Options::default()
    }
}
