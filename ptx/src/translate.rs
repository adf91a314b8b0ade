//! Drives the passes and the emitter over a module's kernels.

use std::sync::mpsc;
use std::thread;

use passes::front::link::Symbol;
use passes::ir::Program;
use passes::manifest::{MANIFEST_VERSION, Manifest};
use passes::pipeline;
use passes::screen::screen;
use ptx_parser::FunctionId;
use spirv_emit::Emitter;

use crate::module::locate;
use crate::{Error, Module, Options};

/// A SPIR-V module, and how to launch its kernels.
#[derive(Clone, Debug)]
pub struct Translation {
    /// The module's words.
    pub spirv: Vec<u32>,
    /// Describes the kernels in `spirv`.
    pub manifest: Manifest,
    /// The kernels that were asked for and are not in `spirv`.
    pub refused: Vec<Refusal>,
}

/// A kernel that could not be translated.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// Its name.
    pub kernel: String,
    /// Why not.
    pub error: Error,
}

impl Translation {
    /// The contents of a `.spv` file.
    pub fn spirv_bytes(&self) -> Vec<u8> {
        self.spirv.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// The SPIR-V as text.
    pub fn disassemble(&self) -> String {
        spirv_emit::disassemble(&self.spirv)
    }

    /// The manifest as JSON.
    pub fn manifest_json(&self) -> String {
        serde_json::to_string_pretty(&self.manifest).expect("a manifest has no map keys or failing fields")
    }

    /// Insists that no kernel was refused.
    ///
    /// # Errors
    /// With the reasons for all refusals. One that several kernels share is given once.
    pub fn complete(self) -> Result<Self, Error> {
        if self.refused.is_empty() {
            return Ok(self);
        }
        let mut seen = rustc_hash::FxHashSet::default();
        let reasons = self.refused.iter().flat_map(|refusal| refusal.error.diagnostics());
        Err(Error::new(reasons.filter(|reason| seen.insert(*reason)).cloned()))
    }
}

impl Module {
    /// Translates the kernels that `options` asks for. Each is refused on its own, and the others stay usable.
    ///
    /// # Errors
    /// If `options` names a kernel that does not exist.
    pub fn translate(&self, options: &Options) -> Result<Translation, Error> {
        let mut emitter = Emitter::new(&self.linked, options);
        let (mut kernels, mut refused) = (Vec::new(), Vec::new());
        let selected = self.select(&options.kernels)?;
        in_order(
            &selected,
            |&kernel| self.run_passes(kernel, options),
            |&kernel, outcome| match outcome {
                Ok(program) => kernels.push(emitter.add(program)),
                Err(error) => refused.push(self.refusal(kernel, error)),
            },
        );
        let manifest = Manifest { version: MANIFEST_VERSION, kernels, module_block: self.block().clone() };
        Ok(Translation { spirv: emitter.finish(), manifest, refused })
    }

    /// The kernels that [`Self::translate`] refuses with the default options. This is several times as fast.
    pub fn refusals(&self) -> Vec<Refusal> {
        let mut refused = Vec::new();
        in_order(
            &self.linked.kernels,
            |&kernel| screen(&self.linked, kernel).map_err(|diagnostic| locate(self.sources(), diagnostic)),
            |&kernel, outcome| refused.extend(outcome.err().map(|error| self.refusal(kernel, error))),
        );
        refused
    }

    /// The IR of the kernels that `options` asks for, after all passes.
    ///
    /// # Errors
    /// If one of them does not exist or is refused.
    pub fn print_ir(&self, options: &Options) -> Result<String, Error> {
        let kernels = self.select(&options.kernels)?.into_iter();
        kernels.map(|kernel| Ok(self.run_passes(kernel, options)?.to_string())).collect()
    }

    fn refusal(&self, kernel: Symbol<FunctionId>, error: Error) -> Refusal {
        Refusal { kernel: self.linked.function_name(kernel).to_owned(), error }
    }

    fn run_passes(&self, kernel: Symbol<FunctionId>, options: &Options) -> Result<Program, Error> {
        pipeline::translate(&self.linked, kernel, options, |_, _| {})
            .map_err(|diagnostic| locate(self.sources(), diagnostic))
    }
}

/// Runs `work` on all cores, and hands the results to `consume` in order. No worker gets far ahead, so that few
/// results are in memory at once.
fn in_order<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync, mut consume: impl FnMut(&T, R)) {
    let workers =
        if items.len() > 1 { thread::available_parallelism().map_or(1, usize::from).min(items.len()) } else { 1 };
    if workers == 1 {
        return items.iter().for_each(|item| consume(item, work(item)));
    }
    thread::scope(|scope| {
        let start = |worker| {
            let ((sender, results), work) = (mpsc::sync_channel(2), &work);
            scope.spawn(move || {
                items.iter().skip(worker).step_by(workers).try_for_each(|item| sender.send(work(item)).ok())
            });
            results
        };
        let results: Vec<_> = (0..workers).map(start).collect();
        let received = results.iter().cycle().map_while(|results| results.recv().ok());
        items.iter().zip(received).for_each(|(item, result)| consume(item, result));
    });
}
