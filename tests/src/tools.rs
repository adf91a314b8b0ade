//! Finds the devices' wrappers and the SPIR-V tools, and installs those that are missing.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::process::succeed;

pub(crate) const PREFIX_VARIABLE: &str = "PTX2SPV_TEST_PREFIX";

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests crate is in the workspace")
}

/// Cargo's target folder.
pub fn build_folder() -> PathBuf {
    repository().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

pub(crate) fn prefix() -> PathBuf {
    env::var_os(PREFIX_VARIABLE).map_or_else(|| build_folder().join("devices"), |given| repository().join(given))
}

/// The path of a program that `scripts/setup-devices.sh` provides.
pub(crate) fn installed(program: &str) -> PathBuf {
    let part = match program {
        "on-intel" | "spirv-val" | "spirv-dis" => "intel",
        "on-pocl" => "pocl",
        "on-llvmpipe" | "on-radeonsi-noop" => "mesa",
        "on-ze-noop" => "neo",
        "clang-19" => "clang",
        "llama-bench" => "llama",
        "ocloc-new" => "igc",
        _ => panic!("scripts/setup-devices.sh does not provide `{program}`"),
    };
    let prefix = prefix();
    let path = prefix.join("bin").join(program);
    if !path.exists() {
        let _lock = lock(&prefix);
        if !path.exists() {
            // Past the test runner's capture, because this takes minutes.
            writeln!(std::io::stderr(), "installing `{part}` under {}", prefix.display()).ok();
            succeed(Command::new(repository().join("scripts/setup-devices.sh")).arg(&prefix).arg(part));
        }
    }
    path
}

/// Keeps other processes from installing, until it is dropped.
fn lock(prefix: &Path) -> File {
    fs::create_dir_all(prefix).expect("the prefix can be created");
    let lock = File::create(prefix.join(".lock")).expect("the prefix is writable");
    lock.lock().expect("the prefix can be locked");
    lock
}

/// The path of NVRTC, NVIDIA's library that compiles CUDA C++ to PTX.
pub fn nvrtc() -> PathBuf {
    let (folder, _lock) = (prefix().join("nvrtc"), lock(&prefix()));
    succeed(Command::new(repository().join("scripts/setup-clients.sh")).arg(&folder).arg("nvidia-cuda-nvrtc-cu12"));
    let locate = "import nvidia.cuda_nvrtc as package; print(package.__path__[0], end='')";
    let package = succeed(Command::new(folder.join("bin/python")).args(["-c", locate]));
    Path::new(OsStr::from_bytes(&package)).join("lib/libnvrtc.so.12")
}

/// A command for `spirv-val`, `spirv-dis`, `ocloc-new`, `clang-19` or `llama-bench`.
pub fn tool(name: &str) -> Command {
    Command::new(installed(name))
}

/// Fails the test unless `spirv-val` accepts the module.
#[track_caller]
pub fn validate(spirv: &[u8]) {
    let mut command = tool("spirv-val");
    let mut child = command.arg("-").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("spirv-val starts");
    child.stdin.take().expect("its input is a pipe").write_all(spirv).expect("spirv-val reads the module");
    let output = child.wait_with_output().expect("spirv-val ends");
    assert!(output.status.success(), "spirv-val refuses the module:\n{}", String::from_utf8_lossy(&output.stderr));
}
