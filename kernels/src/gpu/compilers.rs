//! Compiles kernels with the real GPU compilers, which need no GPU.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fmt, fs};

use clap::{Args, ValueEnum};
use harness::Device;
use ptx::{Options, Source, Target};
use runtime::{Config, Context};

use super::listing::{self, Listing};
use crate::{Result, benchmarks, number_after, twins};

/// What the runtime passes to Intel's GPU driver, for either kind of kernel.
const INTEL_OPTIONS: &str = "-cl-intel-greater-than-4GB-buffer-required";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Model {
    /// Intel Arc B-series
    Bmg,
    /// Intel Arc A-series
    Dg2,
    /// AMD Radeon RX 7900, through Mesa
    Navi31,
}

impl Model {
    pub fn target(self) -> Target {
        match self {
            Self::Bmg => Target::INTEL_XE2,
            Self::Dg2 => Target::INTEL_GPU,
            Self::Navi31 => Target::AMD_GPU,
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// What a compiler made of a kernel.
pub struct Compiled {
    pub assembly: String,
    pub listing: Listing,
    /// What Intel's compiler tells the driver about the kernel.
    pub metadata: String,
    /// Intel's general registers that are used, or AMD's vector registers that are allocated.
    pub registers: usize,
    pub simd_width: usize,
    /// Bytes on Intel, registers on AMD.
    pub spilled: usize,
}

/// What a GPU's compiler makes of the kernel `name` in `source`: its assembly, and then what it tells the driver.
pub fn compiler_output(model: Model, name: &str, source: &str) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join(name).with_extension("ptx");
    fs::write(&file, source)?;
    let compiled = Build { file, block: vec![64, 1, 1], flush: true }.compile(model)?;
    Ok(compiled.assembly + &compiled.metadata)
}

/// A `.ptx` or `.cl` file with one kernel, which is named like the file, and its block shape if that is known.
#[derive(Args, Clone)]
pub struct Build {
    pub(super) file: PathBuf,
    pub(super) block: Vec<u32>,
    #[arg(long)]
    pub(super) flush: bool,
}

impl Build {
    pub fn execute(self) -> Result {
        let config = Config { allow_flushed_subnormals: self.flush, skip_probes: true, ..Config::default() };
        let context = Context::with_config(&runtime::Device::select(None)?, config)?;
        let kernel = if self.is_ptx() {
            context.load(ptx::Module::new(vec![self.source()?])?)?.kernel(&self.name())?
        } else {
            twins::native(&context, &benchmarks::select(&[self.name()])?[0])?
        };
        kernel.build(self.block[..].try_into().ok())?;
        Ok(())
    }

    fn name(&self) -> String {
        self.file.file_prefix().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn is_ptx(&self) -> bool {
        self.file.extension().is_some_and(|extension| extension == "ptx")
    }

    fn source(&self) -> Result<Source> {
        Ok(Source::new(self.file.to_string_lossy(), fs::read(&self.file)?))
    }

    pub(super) fn compile(&self, model: Model) -> Result<Compiled> {
        let compiled = if model == Model::Navi31 { self.compile_for_amd() } else { self.compile_for_intel(model) }?;
        compiled.ok_or_else(|| format!("the compiler for {model} gave no assembly for {}", self.file.display()).into())
    }

    fn compile_for_intel(&self, model: Model) -> Result<Option<Compiled>> {
        let folder = tempfile::tempdir()?;
        let mut command = if self.is_ptx() {
            let options =
                Options { target: model.target(), block: self.block[..].try_into().ok(), ..Options::default() };
            intel_compiler(model, folder.path(), &ptx::translate(self.source()?, &options)?)?
        } else {
            let mut command = ocloc(model, folder.path(), twins::LANGUAGE);
            command.arg(&self.file);
            command
        };
        command.env("IGC_EnableKernelCostInfo", "1").env("IGC_ShaderDumpEnable", "1");
        output(command.env("IGC_DumpToCustomDir", folder.path()))?;

        // The compiler may try several widths; the `.zeinfo` file says which it kept. Other entries are
        // its own.
        let metadata = last_dump(folder.path(), "", ".zeinfo")?;
        let described = metadata.split_once(&self.name()).map_or("", |(_, rest)| rest);
        let Some(simd_width) = number_after(described, "simd_size:") else { return Ok(None) };
        let assembly = last_dump(folder.path(), &format!("_simd{simd_width}_"), "_0001.asm")?;
        let code = assembly.lines().filter_map(|line| line.split("//").next());
        let words = code.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric()));
        let registers = BTreeSet::from_iter(words.filter_map(|word| word.strip_prefix('r')?.parse::<u8>().ok())).len();
        let spilled = number_after(&assembly, "//.spill size").unwrap_or(0);
        let listing = listing::intel(&assembly, if model == Model::Dg2 { 8 } else { 16 });
        Ok(Some(Compiled { assembly, listing, metadata, registers, simd_width, spilled }))
    }

    fn compile_for_amd(&self) -> Result<Option<Compiled>> {
        let mut command = Device::RadeonsiNoop.command(env::current_exe()?);
        command
            .arg("build")
            .arg(&self.file)
            .args(self.block.iter().map(u32::to_string))
            .args(self.flush.then_some("--flush"));
        command.env("AMD_DEBUG", "cs,nir,asm,stats").env("MESA_SHADER_CACHE_DISABLE", "true");
        Ok(kernel_in_mesa_log(&String::from_utf8_lossy(&output(&mut command)?.stderr), &self.name()))
    }
}

/// Mesa logs shaders of its own too, which the NIR in front of each tells apart. Of a kernel it may compile a general
/// variant, and a shorter one for launches without offsets such as ours.
fn kernel_in_mesa_log(log: &str, name: &str) -> Option<Compiled> {
    let heads = [format!("impl {name} "), format!("impl __wrapped_{name} ")];
    let shaders = log.split("shader: MESA_SHADER_").filter(|shader| heads.iter().any(|head| shader.contains(head)));
    let variants = shaders.filter_map(|shader| {
        let (assembly, _) = shader.split_once("Shader Stats:")?.1.split_once("*** SHADER STATS")?;
        let simd_width = number_after(assembly, "(CS, W")?;
        Some(Compiled {
            assembly: assembly.to_owned(),
            listing: listing::amd(assembly, simd_width),
            metadata: String::new(),
            registers: number_after(assembly, "VGPRS:")?,
            simd_width,
            spilled: number_after(assembly, "Spilled SGPRs:")? + number_after(assembly, "Spilled VGPRs:")?,
        })
    });
    variants.min_by_key(|variant| number_after(&variant.assembly, "Code Size:"))
}

/// Intel's compiler, working in `folder`. Its next argument is the file to compile.
fn ocloc(model: Model, folder: &Path, options: &str) -> Command {
    let mut command = harness::tool("ocloc-new");
    command.current_dir(folder).args(["compile", "-device", &model.to_string(), "-options"]);
    command.arg(format!("{INTEL_OPTIONS} {options}")).arg("-file");
    command
}

/// Intel's compiler, ready to build a translation in `folder`.
pub fn intel_compiler(model: Model, folder: &Path, translation: &ptx::Translation) -> Result<Command> {
    fs::write(folder.join("kernel.spv"), translation.spirv_bytes())?;
    // As the runtime does on a GPU without f64.
    let mut command = ocloc(model, folder, if model == Model::Dg2 { "-cl-fp64-gen-emu" } else { "" });
    command.args(["kernel.spv", "-spirv_input"]);
    Ok(command)
}

pub fn output(command: &mut Command) -> Result<Output> {
    let output = command.output()?;
    let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat();
    if output.status.success() { Ok(output) } else { Err(format!("{}: {command:?}\n{said}", output.status).into()) }
}

/// The contents of the last file, by name, that has `part` in its name and ends in `suffix`.
fn last_dump(folder: &Path, part: &str, suffix: &str) -> Result<String> {
    let names = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let name = names.filter(|name| name.contains(part) && name.ends_with(suffix)).max();
    Ok(fs::read_to_string(folder.join(name.ok_or_else(|| format!("the compiler wrote no {part}*{suffix}"))?))?)
}

#[test]
fn shaders_of_mesa_itself_are_passed_over() {
    let shader = |name: &str, bytes: usize| {
        format!(
            "shader: MESA_SHADER_KERNEL\nimpl __wrapped_{name} {{\nShader Stats: VGPRS: {bytes} Code Size: {bytes} \
             Spilled SGPRs: 0 Spilled VGPRs: 0 (CS, W64)\n*** SHADER STATS ***\n"
        )
    };
    let log = [shader("clear", 4), shader("k", 32), shader("k", 24), shader("k_copy", 8)].concat();
    assert_eq!(kernel_in_mesa_log(&log, "k").map(|kernel| kernel.registers), Some(24));
}
