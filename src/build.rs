//! `ptx2spv build`: fills the cache, so that no first launch has to wait for the device's compiler.

use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use runtime::{Context, Device, Error, variables};

use crate::failure::Failure;
use crate::input::Selection;
use crate::output;
use crate::settings::{Settings, block_shape};

#[derive(Args)]
pub struct Build {
    /// PTX text, or fatbins, object files, libraries or executables with PTX in them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Link the files into one module, instead of building each alone
    #[arg(long)]
    link: bool,
    /// Only this kernel; may be repeated
    #[arg(long = "kernel", value_name = "NAME")]
    kernels: Vec<String>,
    /// Build for this block shape, which runs faster than the build for any; may be repeated
    #[arg(long = "block", value_name = "X[,Y,Z]", value_parser = block_shape)]
    blocks: Vec<[u32; 3]>,
    /// An index or part of a line from `ptx2spv devices` [default: $PTX2SPV_DEVICE, or a GPU, or a CPU]
    #[arg(long, value_name = "D")]
    device: Option<String>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    selection: Selection,
}

/// One kernel to build for one block shape, or for any.
struct Job<'a> {
    module: &'a runtime::Module,
    kernel: &'a str,
    block: Option<[u32; 3]>,
}

impl Build {
    pub fn execute(self) -> Result<(), Failure> {
        let cache = crate::cache::find()?;
        if cache.limit() == 0 {
            return Err(Failure::usage(format_args!("{} turns the cache off", variables::CACHE_MIB)));
        }
        cache.prepare().map_err(|error| Failure::io("use", cache.folder(), error))?;
        let device = Device::select(self.device.as_deref())?;
        let context = Context::with_config(&device, self.settings.config()?)?;
        let mut outcomes = Vec::new();
        let mut build = |batch: Vec<ptx::Module>| {
            let modules = batch.into_iter().map(|module| context.load(module)).collect::<Result<Vec<_>, _>>()?;
            outcomes.extend(run(&self.jobs(&modules)?));
            Ok(())
        };
        if self.link {
            build(vec![self.selection.link(&self.files, &self.kernels)?])?;
        } else {
            self.selection.batches(&self.files, &self.kernels, build)?;
        }

        let count = |cached| outcomes.iter().flatten().filter(|&&was| was == cached).count();
        output::print(|out| {
            writeln!(out, "{} built, {} in the cache already, for {device}", count(false), count(true))
        })?;
        let failures = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.as_ref().err()));
        let summary = format!("error: {} of {} builds failed", failures.len(), outcomes.len());
        match failures.iter().any(|failure| matches!(failure, Failure::Device(_))) {
            _ if failures.is_empty() => Ok(()),
            true => Err(Failure::Device(summary)),
            false => Err(Failure::Input(summary)),
        }
    }

    fn jobs<'a>(&self, modules: &'a [runtime::Module]) -> Result<Vec<Job<'a>>, Failure> {
        let names = modules.iter().flat_map(|module| module.kernel_names().into_iter().map(move |name| (module, name)));
        let mut names = Vec::from_iter(names);
        if let Some(name) = self.kernels.iter().find(|wanted| names.iter().all(|(_, name)| name != wanted)) {
            let available = names.iter().map(|(_, name)| name.to_string()).collect();
            return Err(ptx::Error::UnknownKernel { name: name.clone(), available }.into());
        }
        names.retain(|(_, name)| self.kernels.is_empty() || self.kernels.iter().any(|wanted| wanted == name));
        let blocks = if self.blocks.is_empty() { vec![None] } else { self.blocks.iter().copied().map(Some).collect() };
        let jobs =
            blocks.iter().flat_map(|&block| names.iter().map(move |&(module, kernel)| Job { module, kernel, block }));
        Ok(jobs.collect())
    }
}

impl Job<'_> {
    /// Says whether the cache had it already.
    fn run(&self) -> Result<bool, Failure> {
        match self.module.kernel(self.kernel).and_then(|kernel| kernel.build(self.block)) {
            Ok(build) => Ok(build.cached),
            Err(Error::Launch(misfit)) => Err(Failure::usage(format_args!("kernel `{}`: {misfit}", self.kernel))),
            Err(error) => Err(error.into()),
        }
    }
}

/// Runs the jobs on all cores, and reports each failure as it happens.
fn run(jobs: &[Job<'_>]) -> Vec<Result<bool, Failure>> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {eta} {wide_msg}");
    let progress = ProgressBar::new(jobs.len() as u64).with_style(style.unwrap_or(ProgressStyle::default_bar()));
    let next = AtomicUsize::new(0);
    let work = || {
        let outcomes = std::iter::from_fn(|| jobs.get(next.fetch_add(1, Relaxed))).map(|job| {
            progress.set_message(job.kernel.to_owned());
            let outcome = job.run();
            if let Err(Failure::Input(text) | Failure::Usage(text) | Failure::Device(text)) = &outcome {
                progress.suspend(|| writeln!(io::stderr(), "{text}\n")).ok();
            }
            progress.inc(1);
            outcome
        });
        Vec::from_iter(outcomes)
    };
    let outcomes = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        // Some drivers compile on the caller's stack, and recurse deeply.
        let helper = |_| thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, work).ok();
        let helpers = Vec::from_iter((1..cores.min(jobs.len())).filter_map(helper));
        let joined =
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        Vec::from_iter(work().into_iter().chain(joined.flatten()))
    });
    progress.finish_and_clear();
    outcomes
}
