//! The devices that tests run on.

use std::ffi::OsStr;
use std::process::Command;
use std::{env, fmt};

use crate::tools::{PREFIX_VARIABLE, build_folder, installed, prefix};

const DEVICE_VARIABLE: &str = "PTX2SPV_DEVICE";

/// A device, or a driver that only compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// Intel's OpenCL runtime for CPUs.
    Intel,
    /// PoCL's CPU device.
    Pocl,
    /// Mesa's rusticl on the CPU.
    Llvmpipe,
    /// The machine's first GPU, through the drivers that are installed on it.
    Gpu,
    /// The machine's first GPU, through its Level Zero driver.
    LevelZero,
    /// Mesa's compiler for AMD's navi31. It runs nothing.
    RadeonsiNoop,
    /// Intel's Level Zero driver in capture mode. It runs nothing.
    ZeNoop,
}

impl Device {
    const SELECTABLE: [Self; 6] = [Self::Intel, Self::Pocl, Self::Llvmpipe, Self::Gpu, Self::LevelZero, Self::ZeNoop];

    /// The devices that `PTX2SPV_TEST_DEVICES` names.
    pub fn selected() -> Vec<Self> {
        let names = env::var("PTX2SPV_TEST_DEVICES").unwrap_or("intel,pocl".into());
        names.split(',').map(Self::named).collect()
    }

    /// The inverse of [`Self::name`].
    pub fn named(name: &str) -> Self {
        let device = Self::SELECTABLE.into_iter().find(|device| device.name() == name);
        device.unwrap_or_else(|| panic!("`{name}` is not one of {:?}", Self::SELECTABLE.map(Self::name)))
    }

    /// Its name in `PTX2SPV_TEST_DEVICES` and in the names of tests.
    pub fn name(self) -> &'static str {
        match self {
            Self::Intel => "intel",
            Self::Pocl => "pocl",
            Self::Llvmpipe => "llvmpipe",
            Self::Gpu => "gpu",
            Self::LevelZero => "level-zero",
            Self::RadeonsiNoop => "radeonsi-noop",
            Self::ZeNoop => "ze-noop",
        }
    }

    /// Whether kernels have any effect on it. Where they have none, a test can only check that they build and launch.
    pub fn executes(self) -> bool {
        !matches!(self, Self::RadeonsiNoop | Self::ZeNoop)
    }

    /// Whether `failure` only says that a block is larger than a device that runs nothing would take.
    pub fn excuses(self, failure: &str) -> bool {
        !self.executes()
            && ["but this device takes at most", "but each size must be"].iter().any(|limit| failure.contains(limit))
    }

    /// A command that runs `program` with this device as its default. A hang ends in exit status 124.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("timeout");
        command.arg("--foreground").arg(env::var("PTX2SPV_TEST_TIMEOUT").unwrap_or("600".into()));
        if matches!(self, Self::Gpu | Self::LevelZero) {
            command.env_remove("OCL_ICD_VENDORS");
        } else {
            command.arg(installed(&format!("on-{self}")));
        }
        // The wrappers hide the other OpenCL devices, but not a GPU's Level Zero driver.
        match self {
            Self::Gpu => command.env(DEVICE_VARIABLE, "(GPU,"),
            Self::LevelZero => command.env(DEVICE_VARIABLE, "Level Zero"),
            // The model that it stands for has f64 only by emulation. Nobody reads its capture.
            Self::ZeNoop => command.env(DEVICE_VARIABLE, "Level Zero").envs([
                ("OverrideDefaultFP64Settings", "1"),
                ("IGC_EnableDPEmulation", "1"),
                ("AUBDumpCaptureFileName", "/dev/null"),
            ]),
            _ => command.env(DEVICE_VARIABLE, "OpenCL"),
        };
        command.arg(program).env(PREFIX_VARIABLE, prefix()).env("XDG_CACHE_HOME", build_folder().join("test-cache"));
        command
    }

    /// Like [`Device::command`], where `program` finds the `libcuda.so` that was built for the calling binary.
    pub fn cuda_command(self, program: impl AsRef<OsStr>) -> Command {
        let caller = env::current_exe().expect("the test binary has a path");
        // A device's wrapper sets the search path, so it is extended from inside.
        let mut command = self.command("sh");
        command.args(["-c", r#"LD_LIBRARY_PATH=$0${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$@""#]);
        command.arg(caller.parent().expect("it is in a folder")).arg(program);
        command
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
