//! A kernel for one block shape or for any, from its translation to its program on the device.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ptx::manifest;

use crate::code::{ModuleCode, Translated};
use crate::compile::{Compiled, cache_key, compile, in_background, is_cached};
use crate::program::Program;
use crate::{DeviceInfo, Error, Result};

pub(crate) struct Variant {
    /// What the build will have, unless that takes a safer form.
    pub planned: manifest::Kernel,
    /// Whether building it needs no compiler.
    pub is_cached: bool,
    code: ModuleCode,
    options: ptx::Options,
    /// Until the build takes it.
    translated: Mutex<Option<Translated>>,
    started: Once,
    built: OnceLock<Result<Built>>,
}

pub(crate) struct Built {
    pub manifest: manifest::Kernel,
    pub program: Program,
    pub max_threads: u32,
    pub log: String,
    pub cached: bool,
    pub duration: Duration,
}

impl Variant {
    /// Translates it.
    pub fn new(code: &ModuleCode, name: &str, options: ptx::Options) -> Result<Arc<Self>> {
        let translated = code.translate(name, options.clone())?;
        Ok(Arc::new(Self {
            planned: translated.manifest.clone(),
            is_cached: is_cached(&code.context, &cache_key(&code.context, &translated.code, true)),
            code: code.clone(),
            options,
            translated: Mutex::new(Some(translated)),
            started: Once::new(),
            built: OnceLock::new(),
        }))
    }

    /// Builds it, or waits for the thread that does.
    pub fn built(&self) -> Result<&Built> {
        self.built.get_or_init(|| self.build()).as_ref().map_err(Error::clone)
    }

    /// Builds it on another thread, if that may save a wait and the context allows it. Says whether that is going on.
    pub fn is_built_in_background(self: &Arc<Self>) -> bool {
        let config = self.code.context.config();
        // Only the compiler knows how large a block it allows for any shape, and a launch must be told at once.
        let is_foreseeable = self.planned.required_block.is_some();
        if self.built.get().is_some()
            || self.is_cached
            || !is_foreseeable
            || !config.build_in_background
            || config.build_in_process
        {
            return false;
        }
        self.started.call_once(|| {
            let variant = self.clone();
            in_background(move || {
                let bug = || Error::Build { kernel: variant.planned.name.clone(), log: "ptx2spv has a bug".into() };
                let build = || panic::catch_unwind(AssertUnwindSafe(|| variant.build()));
                variant.built.get_or_init(|| build().unwrap_or_else(|_| Err(bug())));
            });
        });
        true
    }

    /// Waits for the build in the background.
    pub fn awaited(&self) -> Result<&Built> {
        self.built.wait().as_ref().map_err(Error::clone)
    }

    /// The outcome of its build, if that has ended.
    pub fn outcome(&self) -> Option<&Result<Built>> {
        self.built.get()
    }

    fn build(&self) -> Result<Built> {
        let (context, start, translated) = (&self.code.context, Instant::now(), self.translated.lock().take());
        let Compiled { manifest, program, log, cached } =
            compile(&self.code, &self.planned.name, &self.options, translated)?;
        let allowed = manifest.cluster.block_threads(program.properties().max_threads);
        let max_threads = max_threads(&manifest, context.device().info()).min(allowed);
        let program = Program::new(program, context.memory());
        Ok(Built { manifest, program, max_threads, log, cached, duration: start.elapsed() })
    }
}

/// The most threads that a block may have, whatever the compiler says.
pub(crate) fn max_threads(kernel: &manifest::Kernel, device: &DeviceInfo) -> u32 {
    let room = device.block_local_bytes.and_then(|bytes| bytes.checked_div(kernel.local_bytes.into()));
    let room = room.map(|threads| kernel.cluster.block_threads(threads.try_into().unwrap_or(u32::MAX)));
    room.map_or(kernel.max_threads, |threads| threads.min(kernel.max_threads))
}
