//! The benchmarks. `docs/performance.md` has their current figures.

mod assembly;
mod benchmarks;
mod chart;
mod compile;
mod cpus;
mod features;
mod gpu;
mod run;
mod table;
mod translation;
mod twins;
mod work;

use std::path::PathBuf;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Measures translated kernels against their OpenCL C twins, and the translator itself.
#[derive(Parser)]
enum Command {
    /// Run each kernel and its twin in turn, compare their outputs and print their speeds
    Run(run::Run),
    /// Do that on both CPU devices, and print one table in Markdown
    Cpus(cpus::Cpus),
    /// Time textures, malloc, printf and calls through pointers
    Features(features::Features),
    /// Compile each kernel and its twin for real GPUs, and print what the compilers made of them
    Gpu(gpu::Gpu),
    /// Check that the GPU compilers build every kernel of these modules that translates
    Compile(compile::Compile),
    /// Check in the GPU compilers' assembly that mul.rn and add.rn are not fused, nor float sums reordered
    Contraction,
    /// Check in the GPU compilers' output that kernels see the memory that PTX says they do
    MemoryModel,
    /// Time the translation of these modules, stage by stage, on one thread
    Translate {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        timing: translation::Timing,
    },
    /// Show how translation time grows with the input
    Scaling(translation::Timing),
    /// Translate one file, and print the seconds and the peak megabytes. `scaling` runs this
    #[command(hide = true)]
    TranslateOnce {
        file: PathBuf,
        #[command(flatten)]
        timing: translation::Timing,
    },
    /// Build one file on the default device. `gpu` runs this under Mesa's compiler
    #[command(hide = true)]
    Build(gpu::Build),
    /// Build some kernels of a module on the default device. `compile` runs this under Mesa's compiler
    #[command(hide = true)]
    BuildKernels { file: PathBuf, kernels: Vec<String> },
}

fn main() -> std::process::ExitCode {
    let outcome = match Command::parse() {
        Command::Run(run) => run.execute(),
        Command::Cpus(cpus) => cpus.execute(),
        Command::Features(features) => features.execute(),
        Command::Gpu(gpu) => gpu.execute(),
        Command::Compile(compile) => compile.execute(),
        Command::Contraction => assembly::check_contraction(),
        Command::MemoryModel => assembly::check_memory_model(),
        Command::Translate { files, timing } => timing.files(files),
        Command::Scaling(timing) => timing.scaling(),
        Command::TranslateOnce { file, timing } => timing.once(&file),
        Command::Build(build) => build.execute(),
        Command::BuildKernels { file, kernels } => compile::build_kernels(&file, &kernels),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(1, |()| 0).into()
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

fn number_after(text: &str, label: &str) -> Option<usize> {
    text.split_once(label)?.1.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
