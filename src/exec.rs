//! `ptx2spv exec`: runs a program with our libcuda, libcudart and cuBLAS in the place of NVIDIA's.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use clap::Args;
use runtime::variables;

use crate::failure::Failure;

const SEARCH_PATH: &str = "LD_LIBRARY_PATH";
/// A library that is loaded already serves all who ask for its soname, whatever their `RPATH`.
const PRELOAD: &str = "LD_PRELOAD";
/// Without this option, a program with AddressSanitizer refuses to start after a preloaded library.
const SANITIZER: [&str; 2] = ["ASAN_OPTIONS", "verify_asan_link_order=0"];
/// The name that Cargo gives the library, and the one that linked programs ask for.
pub const LIBRARY: &str = "libcuda.so";
const SONAME: &str = "libcuda.so.1";

#[derive(Args)]
pub struct Exec {
    /// An index or part of a line from `ptx2spv devices` [default: $PTX2SPV_DEVICE, or the first GPU, or a CPU]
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
        let folder = library_folder()?;
        let libraries = complete(&folder).map_err(|error| Failure::io("write the libraries in", &folder, error))?;
        // The list cannot hold a space. The search path can, and no other folder has these names.
        let has_space = folder.as_os_str().as_bytes().contains(&b' ');
        let preloads = libraries.into_iter().map(|name| if has_space { name.into() } else { folder.join(name).into() });
        // The program may change its folder before it loads anything.
        let dump = self.dump.map(|dump| path::absolute(&dump).map_err(|error| Failure::io("use", &dump, error)));
        let settings = [
            (SEARCH_PATH, Some(list([folder.clone().into()].into_iter().chain(env::var_os(SEARCH_PATH))))),
            (PRELOAD, Some(list(env::var_os(PRELOAD).into_iter().chain(preloads)))),
            (SANITIZER[0], Some(list([SANITIZER[1].into()].into_iter().chain(env::var_os(SANITIZER[0]))))),
            (variables::LIBRARIES, Some(folder.clone().into())),
            (variables::CAPABILITY, self.capability),
            (variables::DEVICE, self.device),
            (variables::DUMP, dump.transpose()?.map(PathBuf::into_os_string)),
            (variables::LOG, self.log.then(|| "1".into())),
            (variables::PROFILE, self.profile.then(|| "1".into())),
            (variables::ALLOW_FLUSHED_SUBNORMALS, self.allow_flushed_subnormals.then(|| "1".into())),
        ];
        let settings = settings.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let settings = settings.chain(crate::compilers::environment(&folder.join(SONAME)));
        let error = Command::new(&self.command[0]).args(&self.command[1..]).envs(settings).exec();
        Err(Failure::io("run", self.command[0].as_ref(), error))
    }
}

/// Leaves out empty elements, which in a search path would stand for the current folder.
fn list(elements: impl Iterator<Item = OsString>) -> OsString {
    Vec::from_iter(elements.filter(|element| !element.is_empty())).join(OsStr::new(":"))
}

/// The folder of the library: `lib/ptx2spv` in an unpacked archive, or this program's own in a Cargo build.
pub fn library_folder() -> Result<PathBuf, Failure> {
    let program = env::current_exe().map_err(|error| Failure::io("find", "ptx2spv".as_ref(), error))?;
    let beside = program.parent().unwrap_or(&program);
    let folder = if beside.join(LIBRARY).exists() { beside.to_owned() } else { beside.with_file_name("lib/ptx2spv") };
    if !folder.join(LIBRARY).exists() {
        return Err(Failure::input(format_args!(
            "there is no {LIBRARY} in {folder:?}\n\
             `cargo install` leaves libraries out. In a checkout, use the ptx2spv that `cargo build --release` makes, \
             or unpack the archive from scripts/package.sh."
        )));
    }
    // The search path cannot hold the first three, and nvcc would pass the others to a shell.
    if folder.as_os_str().as_bytes().iter().any(|byte| b":;$`\"\\".contains(byte)) {
        return Err(Failure::input(format_args!("cannot use {folder:?}, as it has one of : ; $ ` \" \\")));
    }
    Ok(folder)
}

/// Adds what Cargo does not make, unless it is there as in an archive. Returns the names to preload.
fn complete(folder: &Path) -> io::Result<Vec<String>> {
    let link = |target: &str, name: &str| match symlink(target, folder.join(name)) {
        Err(error) if !folder.join(name).exists() => Err(error),
        _ => Ok(()),
    };
    let mut preloads = vec!["libptx2spv-cuda.so".to_owned()];
    link(LIBRARY, SONAME).and(link(LIBRARY, &preloads[0]))?;
    for library @ &stubs::Library { major, bytes, .. } in stubs::LIBRARIES {
        let name = format!("libptx2spv-{}-{major}.so", library.name);
        if !fs::read(folder.join(&name)).is_ok_and(|present| present == bytes) {
            let mut file =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempfile_in(folder)?;
            file.write_all(bytes)?;
            file.persist(folder.join(&name))?;
        }
        link(&name, &library.soname())?;
        // The linker takes a shared library for `-lcudart_static` too.
        fs::create_dir_all(folder.join(format!("cuda-{major}")))?;
        for suffix in ["", "_static"] {
            link(&format!("../{name}"), &format!("cuda-{major}/lib{}{suffix}.so", library.name))?;
        }
        preloads.push(name);
    }
    Ok(preloads)
}
