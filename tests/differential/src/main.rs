//! Runs the differential tests on any device, and prints a table of the results.

use std::error::Error;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use clap::{Parser, ValueEnum};
use differential::instructions::Selection;
use differential::programs::{self, Kind, Program};
use differential::{Backend, Report, Runner, cpp, worker};
use harness::Device;

/// How many programs of each kind run when no tests are named.
const PROGRAMS: u64 = 100;

/// Compares devices with the reference interpreter. If no tests are named, it runs all instructions and 100 programs
/// of each kind.
#[derive(Parser)]
#[command(name = "differential")]
struct Arguments {
    /// Where to run
    #[arg(long, value_delimiter = ',', default_value = "gpu")]
    device: Vec<DeviceName>,
    /// Translate for this target instead of the device's own, as in portable or intel-gpu
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// Test every instruction, or those that match: families, forms or opcodes, as in float,CvtPair,cvt.rz.f16,.bf16
    #[arg(long, value_delimiter = ',', num_args = 0..=1, value_name = "PATTERNS")]
    instructions: Option<Vec<String>>,
    /// Try every combination of an instruction's modifiers, and more inputs
    #[arg(long)]
    thorough: bool,
    /// Leave out what needs a newer architecture than sm_N
    #[arg(long, value_name = "N")]
    sm: Option<u16>,
    /// Run N random programs whose threads work alone
    #[arg(long, value_name = "N")]
    programs: Option<u64>,
    /// Run N random programs with warp operations and barriers
    #[arg(long, value_name = "N")]
    warp_programs: Option<u64>,
    /// Run N random programs whose threads all start from the same numbers
    #[arg(long, value_name = "N", alias = "alike-programs")]
    uniform_programs: Option<u64>,
    /// Run N such programs that are short and use few registers
    #[arg(long, value_name = "N", alias = "lean-programs")]
    short_uniform_programs: Option<u64>,
    /// Run N random programs of f32 arithmetic near the subnormals
    #[arg(long, value_name = "N")]
    float_programs: Option<u64>,
    /// Compare N random CUDA C++ kernels, compiled by NVRTC with and without -G, with the host
    #[arg(long, value_name = "N")]
    cpp_kernels: Option<u64>,
    /// The seed of the first program, and of the instructions' inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Reduce the first N programs of each kind that fail
    #[arg(long, value_name = "N", default_value_t = 2)]
    reduce: u32,
    /// Write the tests' PTX into this folder, and run nothing
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// Write a record of the first device's results for the instructions, and run nothing else
    #[arg(long, value_name = "FILE", conflicts_with = "save")]
    record: Option<PathBuf>,
    #[arg(long, hide = true)]
    worker: Option<Worker>,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceName {
    /// The machine's first GPU, or the device that PTX2SPV_DEVICE names
    Gpu,
    /// The machine's first GPU, through Level Zero
    LevelZero,
    /// Intel's Level Zero driver in capture mode: tests are built and launched, but not run
    ZeNoop,
    /// Intel's OpenCL runtime for CPUs
    Intel,
    /// PoCL's CPU device
    Pocl,
    /// PoCL's CPU device, flushing subnormals; tests that use f64 are left out
    PoclFlushing,
    /// Mesa's rusticl on the CPU
    Llvmpipe,
    /// NVIDIA's driver, with no translation, to check the interpreter
    Cuda,
}

#[derive(Clone, Copy, ValueEnum)]
enum Worker {
    Translated,
    Cuda,
}

impl From<DeviceName> for Backend {
    fn from(name: DeviceName) -> Self {
        match name {
            DeviceName::Gpu => Self::Translated(Device::Gpu),
            DeviceName::LevelZero => Self::Translated(Device::LevelZero),
            DeviceName::ZeNoop => Self::Translated(Device::ZeNoop),
            DeviceName::Intel => Self::Translated(Device::Intel),
            DeviceName::Pocl => Self::Translated(Device::Pocl),
            DeviceName::Llvmpipe => Self::Translated(Device::Llvmpipe),
            DeviceName::PoclFlushing => Self::Flushing,
            DeviceName::Cuda => Self::Cuda,
        }
    }
}

impl Arguments {
    fn names_no_tests(&self) -> bool {
        self.instructions.is_none()
            && self.cpp_kernels.is_none()
            && Kind::ALL.into_iter().all(|kind| self.count(kind).is_none())
    }

    fn count(&self, kind: Kind) -> Option<u64> {
        match kind {
            Kind::Threads => self.programs,
            Kind::Warps => self.warp_programs,
            Kind::Uniform => self.uniform_programs,
            Kind::ShortUniform => self.short_uniform_programs,
            Kind::Floats => self.float_programs,
        }
    }

    fn selection(&self) -> Option<Selection> {
        let patterns = self.instructions.clone().or(self.names_no_tests().then(Vec::new))?;
        Some(Selection { patterns, thorough: self.thorough, seed: self.seed, newest: self.sm })
    }

    fn seeds(&self) -> [(Kind, Range<u64>); Kind::ALL.len()] {
        let default = if self.names_no_tests() { PROGRAMS } else { 0 };
        Kind::ALL.map(|kind| (kind, self.first_seeds(self.count(kind).unwrap_or(default))))
    }

    fn first_seeds(&self, count: u64) -> Range<u64> {
        self.seed..self.seed.saturating_add(count)
    }

    fn save(&self, folder: &Path) -> Result<(), Box<dyn Error>> {
        fs::create_dir_all(folder)?;
        for (index, case) in self.selection().iter().flat_map(Selection::cases).enumerate() {
            fs::write(folder.join(format!("instructions-{index}.ptx")), case.ptx)?;
        }
        for (kind, seeds) in self.seeds() {
            for seed in seeds {
                fs::write(
                    folder.join(format!("{kind:?}-{seed}.ptx").to_lowercase()),
                    Program::new(kind, seed).case().ptx,
                )?;
            }
        }
        cpp::save(self.first_seeds(self.cpp_kernels.unwrap_or(0)), folder)
    }

    fn run(&self) -> Result<(), Box<dyn Error>> {
        let (program, mut report) = (env::current_exe()?, Report::default());
        let mut runners = self
            .device
            .iter()
            .map(|&name| Runner::new(&program, name.into(), self.target.as_deref()))
            .collect::<Result<Vec<_>, _>>()?;
        match (&self.record, self.selection()) {
            (Some(file), Some(selection)) => fs::write(file, selection.record(&mut runners[0], &mut report))?,
            _ => self.compare(&mut runners, &mut report),
        }
        print!("{report}");
        Ok(report.verdict()?)
    }

    fn compare(&self, runners: &mut [Runner], report: &mut Report) {
        self.selection().inspect(|selection| selection.run(runners, report));
        for (kind, seeds) in self.seeds() {
            programs::run(kind, seeds, self.reduce, runners, report);
        }
        cpp::run(self.first_seeds(self.cpp_kernels.unwrap_or(0)), self.reduce, runners, report);
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let result = match (arguments.worker, &arguments.save) {
        (Some(Worker::Translated), _) => worker::serve_translated(arguments.target.as_deref()),
        (Some(Worker::Cuda), _) => worker::serve_cuda(),
        (None, Some(folder)) => arguments.save(folder),
        (None, None) => arguments.run(),
    };
    result.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
