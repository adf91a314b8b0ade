//! Checks that the real GPU compilers take the translation of every kernel in a set of modules.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use clap::Args;
use harness::Device;
use ptx::{Module, Options, Source, Target};
use runtime::{Code, Config, Context};

use crate::gpu::{self, Model};
use crate::{Result, number_after};

/// Starting a compiler costs more than a small kernel, so kernels go to it together up to this much SPIR-V.
const BATCH_WORDS: usize = 100_000;

#[derive(Args)]
pub struct Compile {
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Only these GPUs
    #[arg(long = "gpu", value_delimiter = ',', default_value = "bmg,navi31")]
    models: Vec<Model>,
    /// Keep each outcome in this folder, and skip the kernels whose SPIR-V has one there
    #[arg(long, value_name = "DIR", default_value = "target/gpu-builds")]
    record: PathBuf,
    /// Only the kernels and block shapes that this output of `ptx2spv exec --log` names, each with its time and spills
    #[arg(long, value_name = "LOG")]
    launched: Option<PathBuf>,
}

/// A kernel that translates, and the file for its outcome, which is empty if it builds.
struct Job {
    kernel: String,
    words: usize,
    record: PathBuf,
}

impl Compile {
    pub fn execute(self) -> Result {
        if let Some(log) = &self.launched {
            return self.launched_kernels(&String::from_utf8_lossy(&fs::read(log)?));
        }
        fs::create_dir_all(&self.record)?;
        let mut totals = BTreeMap::new();
        for file in &self.files {
            let Ok(module) = load(file).inspect_err(|_| println!("{}: not translated", file.display())) else {
                continue;
            };
            for &model in &self.models {
                let [built, failed] = self.module(file, &module, model)?;
                let refused = module.kernel_names().count() - built - failed;
                println!("{} for {model}: {built} built, {failed} failed, {refused} not translated", file.display());
                let total: &mut [usize; 2] = totals.entry(model.to_string()).or_default();
                *total = [total[0] + built, total[1] + failed];
            }
        }
        totals.iter().for_each(|(model, [built, failed])| println!("{model}: {built} kernels built, {failed} failed"));
        if totals.values().all(|total| total[1] == 0) { Ok(()) } else { Err("not every kernel builds".into()) }
    }

    fn launched_kernels(&self, log: &str) -> Result {
        let builds = log.lines().filter_map(|line| {
            let (_, line) = line.split_once("ptx2spv: built ").or_else(|| line.split_once("ptx2spv: reloaded "))?;
            Some(line.rsplit_once(" in ")?.0)
        });
        let (mut left, mut failures) = (BTreeSet::from_iter(builds), 0);
        println!("gpu     seconds  spills  kernel");
        for file in &self.files {
            let module = load(file)?;
            for build in left.extract_if(.., |build| module.architecture(kernel_and_block(build).0).is_some()) {
                for &model in &self.models {
                    let start = seconds_of_children()?;
                    match compile(file, &module, model, &[build]) {
                        Ok(spills) => println!("{model:7} {:7.1} {spills:7}  {build}", seconds_of_children()? - start),
                        Err(error) => {
                            println!("{model:7} fails: {build}\n{error}");
                            failures += 1;
                        }
                    }
                }
            }
        }
        match left.first() {
            Some(build) => Err(format!("no file has {build}").into()),
            None if failures > 0 => Err("not every kernel builds".into()),
            None => Ok(()),
        }
    }

    /// How many kernels build, and how many do not.
    fn module(&self, file: &Path, module: &Module, model: Model) -> Result<[usize; 2]> {
        let jobs = Vec::from_iter(module.kernel_names().filter_map(|kernel| self.job(module, kernel, model)));
        let mut pending = jobs.iter().filter(|job| !job.record.exists()).peekable();
        while let Some(first) = pending.next() {
            let (mut batch, mut words) = (vec![first], first.words);
            while let Some(job) = pending.next_if(|job| words + job.words <= BATCH_WORDS) {
                words += job.words;
                batch.push(job);
            }
            settle(file, module, model, &batch)?;
        }
        let mut counts = [0, 0];
        for job in &jobs {
            let failed = job.record.metadata()?.len() > 0;
            counts[usize::from(failed)] += 1;
            if failed {
                println!("{} fails for {model}: see {}", job.kernel, job.record.display());
            }
        }
        Ok(counts)
    }

    fn job(&self, module: &Module, kernel: &str, model: Model) -> Option<Job> {
        let spirv = translate(module, model.target(), &[kernel]).ok()?.spirv;
        let mut hasher = DefaultHasher::new();
        spirv.hash(&mut hasher);
        let record = self.record.join(format!("{model}-{:016x}", hasher.finish()));
        Some(Job { kernel: kernel.into(), words: spirv.len(), record })
    }
}

fn load(file: &Path) -> Result<Module> {
    Ok(Module::new(vec![Source::new(file.to_string_lossy(), fs::read(file)?)])?)
}

/// Reads a kernel's name, which the runtime's words for a block shape may follow.
fn kernel_and_block(build: &str) -> (&str, Option<[u32; 3]>) {
    let (name, shape) = build.split_once(' ').unwrap_or((build, ""));
    let sizes = shape.split(|c: char| !c.is_ascii_digit()).filter_map(|size| size.parse().ok());
    (name, Vec::from_iter(sizes).try_into().ok())
}

/// All get the block shape of the first.
fn translate(module: &Module, target: Target, builds: &[&str]) -> Result<ptx::Translation> {
    let kernels = builds.iter().map(|build| kernel_and_block(build).0.to_owned()).collect();
    let block = builds.first().and_then(|build| kernel_and_block(build).1);
    Ok(module.translate(&Options { target, kernels, block, ..Options::default() })?.complete()?)
}

/// Records the outcome of each job. If they fail together, each is tried alone.
fn settle(file: &Path, module: &Module, model: Model, jobs: &[&Job]) -> Result {
    match (compile(file, module, model, &Vec::from_iter(jobs.iter().map(|job| job.kernel.as_str()))), jobs) {
        (Ok(_), _) => jobs.iter().try_for_each(|job| Ok(fs::write(&job.record, "")?)),
        (Err(error), [job]) => Ok(fs::write(&job.record, error.to_string())?),
        (Err(_), _) => jobs.iter().try_for_each(|&job| settle(file, module, model, &[job])),
    }
}

/// Gives the most vector registers that the compiler says it has spilled.
fn compile(file: &Path, module: &Module, model: Model, builds: &[&str]) -> Result<usize> {
    let folder = tempfile::tempdir()?;
    let mut command: Command;
    if model == Model::Navi31 {
        command = Device::RadeonsiNoop.command(env::current_exe()?);
        command.arg("build-kernels").arg(file).args(builds).env("RUSTICL_DEBUG", "program,no_variants");
        // Without `asm` it gives no statistics.
        command.env("AMD_DEBUG", "cs,asm,stats").env("MESA_SHADER_CACHE_DISABLE", "true");
    } else {
        command = gpu::intel_compiler(model, folder.path(), &translate(module, model.target(), builds)?)?;
    }
    let output = gpu::output(&mut command)?;
    let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat();
    let spills = |line| number_after(line, "spilled around").or_else(|| number_after(line, "Spilled VGPRs:"));
    Ok(said.lines().filter_map(spills).max().unwrap_or(0))
}

/// The processor time of the child processes that have ended.
fn seconds_of_children() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/stat")?;
    let after_name = status.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(after_name.skip(13).take(2).map(str::parse::<f64>).sum::<std::result::Result<f64, _>>()? / 100.0)
}

/// Builds these kernels of a file on the default device.
pub fn build_kernels(file: &Path, builds: &[String]) -> Result {
    let config = Config { build_in_process: true, ..Config::default() };
    let context = Context::with_config(&runtime::Device::select(None)?, config)?;
    let (module, target) = (load(file)?, context.device().info().target);
    for build in builds {
        let mut translation = translate(&module, target, &[build])?;
        // Only the compiler is on trial, and the device may lack memory for managed variables.
        translation.manifest.module_block = Default::default();
        let code = context.load_code(Code::Spirv(translation.spirv_bytes()), translation.manifest)?;
        code.kernel(kernel_and_block(build).0)?.build(None)?;
    }
    Ok(())
}
