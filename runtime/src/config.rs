//! A context's settings.

use std::path::PathBuf;
use std::time::Duration;

use ptx::Target;
use ptx::host::{heap, print};

use crate::environment::{parsed, path, switch, variables};
use crate::{Addressing, Cache, Error, Printer, Result};

/// How a [`Context`](crate::Context) translates and builds. The default has no cache and writes nothing.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// Translates for this target instead of the device's own, less what has failed the device's probes.
    pub target: Option<Target>,
    /// Gets addresses this way instead of the best that the device has.
    pub addressing: Option<Addressing>,
    /// See [`ptx::Options::allow_flushed_subnormals`].
    pub allow_flushed_subnormals: bool,
    /// See [`ptx::Options::line_info`].
    pub line_info: bool,
    /// The limits that the context starts with.
    pub limits: Limits,
    /// Takes what kernels print.
    pub printer: Printer,
    /// Where device binaries are kept between processes.
    pub cache: Option<Cache>,
    /// A folder that gets each module's PTX and each kernel's SPIR-V.
    pub dump: Option<PathBuf>,
    /// Reports loads and builds on standard error.
    pub log: bool,
    /// The processor time that one build may take, instead of a limit that grows with the kernel's size.
    pub build_limit: Option<Duration>,
    /// Runs the driver's compiler in this process, with no limit and no protection from its crashes.
    pub build_in_process: bool,
    /// Lets a launch return while its kernel is being built, so that the builds of later ones can start. If a build
    /// fails, the next wait says so, and so does every later call on the context.
    pub build_in_background: bool,
    /// Times every launch, and lists the kernels on standard error when the process exits.
    pub profile: bool,
    /// Believes the device's target without [trying it](crate::Device::probed).
    pub skip_probes: bool,
}

/// The sizes of the resources that kernels draw on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The bytes per thread for recursive calls and `alloca`.
    pub stack_bytes: u32,
    /// The bytes that `printf` may write between two synchronisations.
    pub printf_bytes: u64,
    /// The bytes behind `malloc`.
    pub heap_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { stack_bytes: ptx::Options::default().stack_bytes, printf_bytes: 1 << 20, heap_bytes: 8 << 20 }
    }
}

impl Limits {
    /// The most that [`Self::printf_bytes`] may be.
    pub const MAX_PRINTF_BYTES: u64 = print::MAX_CAPACITY as u64;
    /// The most that [`Self::heap_bytes`] may be.
    pub const MAX_HEAP_BYTES: u64 = heap::MAX_GRANULES as u64 * heap::GRANULE_BYTES as u64;

    pub(crate) fn check(&self) -> Result<()> {
        if self.printf_bytes > Self::MAX_PRINTF_BYTES {
            return Err(Error::Invalid("the printf buffer can have at most 1 GiB"));
        }
        if self.heap_bytes > Self::MAX_HEAP_BYTES {
            return Err(Error::Invalid("the heap can have at most 16 GiB"));
        }
        Ok(())
    }
}

impl Config {
    /// The settings that the [`variables`] ask for, with the user's cache.
    pub fn from_env() -> Result<Self> {
        Ok(Self {
            allow_flushed_subnormals: switch(variables::ALLOW_FLUSHED_SUBNORMALS)?,
            cache: Cache::from_env()?.filter(|cache| cache.limit() > 0),
            dump: path(variables::DUMP),
            log: switch(variables::LOG)?,
            build_limit: parsed(variables::BUILD_SECONDS, "a number of seconds above 0", |text| {
                Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|limit| !limit.is_zero())
            })?,
            build_in_process: switch(variables::BUILD_IN_PROCESS)?,
            profile: switch(variables::PROFILE)?,
            skip_probes: switch(variables::SKIP_PROBES)?,
            ..Self::default()
        })
    }
}
