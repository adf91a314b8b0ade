//! `ptx2spv exec`: runs a program with our libcuda, libcudart, cuBLAS and cuSOLVER in the place of NVIDIA's.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use clap::Args;
use runtime::variables;

use crate::failure::Failure;
use crate::{libraries, pytorch};

const SEARCH_PATH: &str = "LD_LIBRARY_PATH";
/// glibc ignores an auditor whose path has 255 bytes.
const LONGEST_FOLDER: usize = 240;

#[derive(Args)]
pub struct Exec {
    /// An index or part of a line from `ptx2spv devices` [default: $PTX2SPV_DEVICE, or a GPU, or a CPU]
    #[arg(long, value_name = "D")]
    device: Option<OsString>,
    /// The compute capability that the program sees [default: 8.9, or that of its PTX if that is older]
    #[arg(long, value_name = "X.Y")]
    capability: Option<OsString>,
    /// Report loads, builds and failed calls on standard error
    #[arg(long)]
    log: bool,
    /// List the kernels by their time on standard error when the program exits
    #[arg(long)]
    profile: bool,
    /// Write each module's PTX and each kernel's SPIR-V into this folder
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Let a device that flushes f32 subnormals do so: faster, and not what PTX defines
    #[arg(long)]
    allow_flushed_subnormals: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Exec {
    /// Becomes the program, and so returns only if it cannot start.
    pub fn execute(self) -> Result<(), Failure> {
        let folder = libraries::folder()?;
        check(&folder)?;
        let plug_ins = libraries::complete(&folder).and_then(|()| pytorch::install(&folder));
        let plug_ins = plug_ins.map_err(|error| Failure::io("write the libraries in", &folder, error))?;
        // The program may change its folder before it loads anything.
        let dump = self.dump.map(|dump| path::absolute(&dump).map_err(|error| Failure::io("use", &dump, error)));
        let settings = [
            prepend(SEARCH_PATH, &folder),
            prepend(pytorch::SEARCH_PATH, &plug_ins),
            (pytorch::PREFER_CUSOLVER, Some("1".into())),
            (variables::LIBRARIES, Some(folder.clone().into())),
            (variables::CAPABILITY, self.capability),
            (variables::DEVICE, self.device),
            (variables::DUMP, dump.transpose()?.map(PathBuf::into_os_string)),
            (variables::LOG, self.log.then(|| "1".into())),
            (variables::PROFILE, self.profile.then(|| "1".into())),
            (variables::ALLOW_FLUSHED_SUBNORMALS, self.allow_flushed_subnormals.then(|| "1".into())),
        ];
        let settings = settings.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let settings = settings.chain(crate::interpose::environment(&folder.join(libraries::SONAME)));
        let error = Command::new(&self.command[0]).args(&self.command[1..]).envs(settings).exec();
        Err(Failure::io("run", self.command[0].as_ref(), error))
    }
}

/// Puts a folder first in a search path. An empty element would stand for the current folder.
fn prepend(variable: &'static str, folder: &Path) -> (&'static str, Option<OsString>) {
    let inherited = env::var_os(variable).filter(|list| !list.is_empty());
    (variable, Some(Vec::from_iter([folder.into()].into_iter().chain(inherited)).join(OsStr::new(":"))))
}

fn check(folder: &Path) -> Result<(), Failure> {
    let bytes = folder.as_os_str().as_bytes();
    // The search path cannot hold the first three, and nvcc would pass the others to a shell.
    if bytes.iter().any(|byte| b":;$`\"\\".contains(byte)) {
        return Err(Failure::input(format_args!("cannot use {folder:?}, as it has one of : ; $ ` \" \\")));
    } else if bytes.len() > LONGEST_FOLDER {
        return Err(Failure::input(format_args!("cannot use {folder:?}, as it is longer than {LONGEST_FOLDER} bytes")));
    }
    Ok(())
}
