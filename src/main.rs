//! The `ptx2spv` command.

mod build;
mod cache;
mod devices;
mod exec;
mod failure;
mod input;
mod inspect;
mod interpose;
mod libraries;
mod output;
mod pytorch;
mod run;
mod settings;
mod summary;
mod translate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::failure::Failure;

/// Translates NVIDIA PTX to SPIR-V, and runs it on OpenCL and Level Zero devices.
#[derive(Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
#[command(after_help = "Exit status: 0 success, 1 invalid or refused input, 2 wrong usage, 3 a failure on the device.")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    translate: translate::Translate,
}

#[derive(Subcommand)]
enum Command {
    /// Parse and type check only
    Check(inspect::Check),
    /// Launch a kernel, and print or save its buffers
    Run(run::Run),
    /// Run a CUDA program, or the compiler that builds one, on our CUDA libraries
    Exec(exec::Exec),
    /// Build kernels for a device ahead of time, into the cache
    Build(build::Build),
    /// Show or clear the cache of device binaries
    Cache(cache::Cache),
    /// List the devices that can run kernels
    Devices,
    /// List the modules and kernels in a file, and say whether a program will run
    List(inspect::List),
    /// Write out the PTX in a fatbin, object file, library or executable
    Extract(inspect::Extract),
}

fn dispatch(cli: Cli) -> Result<(), Failure> {
    match cli.command {
        None => cli.translate.execute(),
        Some(Command::Check(check)) => check.execute(),
        Some(Command::Run(run)) => run.execute(),
        Some(Command::Exec(exec)) => exec.execute(),
        Some(Command::Build(build)) => build.execute(),
        Some(Command::Cache(cache)) => cache.execute(),
        Some(Command::Devices) => devices::execute(),
        Some(Command::List(list)) => list.execute(),
        Some(Command::Extract(extract)) => extract.execute(),
    }
}

fn main() -> ExitCode {
    if std::env::var_os(runtime::variables::FORCE_FMA).is_none() {
        // SAFETY: There is no other thread yet.
        unsafe { std::env::set_var(runtime::variables::FORCE_FMA, "true") };
    }
    dispatch(Cli::parse()).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
