//! The environment variables that the runtime reads.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::{Error, Result};

/// The names of the environment variables that the runtime and libcuda read. An empty variable counts as unset.
pub mod variables {
    /// Mesa's own. With `true`, it uses the fma instruction of AMD's chips from Vega to RDNA 1, and not a long routine.
    pub const FORCE_FMA: &str = "radeonsi_force_use_fma32";
    /// The device to use: its index, or a part of its name.
    pub const DEVICE: &str = "PTX2SPV_DEVICE";
    /// `1` reports loads, builds and failed calls on standard error.
    pub const LOG: &str = "PTX2SPV_LOG";
    /// `1` sets [`Config::profile`](crate::Config::profile).
    pub const PROFILE: &str = "PTX2SPV_PROFILE";
    /// A folder that gets each module's PTX and each kernel's SPIR-V.
    pub const DUMP: &str = "PTX2SPV_DUMP";
    /// `1` sets [`Config::allow_flushed_subnormals`](crate::Config::allow_flushed_subnormals).
    pub const ALLOW_FLUSHED_SUBNORMALS: &str = "PTX2SPV_ALLOW_FLUSHED_SUBNORMALS";
    /// The folder of the cache.
    pub const CACHE_DIR: &str = "PTX2SPV_CACHE_DIR";
    /// The most that the cache may hold, in MiB. `0` turns it off.
    pub const CACHE_MIB: &str = "PTX2SPV_CACHE_MIB";
    /// Sets [`Config::build_limit`](crate::Config::build_limit), in seconds.
    pub const BUILD_SECONDS: &str = "PTX2SPV_BUILD_SECONDS";
    /// `1` sets [`Config::build_in_process`](crate::Config::build_in_process).
    pub const BUILD_IN_PROCESS: &str = "PTX2SPV_BUILD_IN_PROCESS";
    /// `1` sets [`Config::skip_probes`](crate::Config::skip_probes).
    pub const SKIP_PROBES: &str = "PTX2SPV_SKIP_PROBES";
    /// The compute capability that libcuda reports, as in `8.6`.
    pub const CAPABILITY: &str = "PTX2SPV_CAPABILITY";
    /// The folder of the libraries that nvcc is to link. `ptx2spv exec` sets it.
    pub const LIBRARIES: &str = "PTX2SPV_LIBRARIES";
}

/// The environment as it was when the drivers were loaded. Workers get it, so that they find the same ones.
pub(crate) static ENVIRONMENT: LazyLock<Vec<(OsString, OsString)>> = LazyLock::new(|| env::vars_os().collect());

/// The variables through which a user steers the drivers' compilers, as `NAME=VALUE` in order.
pub(crate) fn compiler_settings() -> Vec<u8> {
    const PREFIXES: [&str; 7] = ["CL_CONFIG_", "IGC_", "POCL_", "RUSTICL_", "AMD_DEBUG", "ACO_DEBUG", "radeonsi_"];
    let settings = ENVIRONMENT.iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
    let steers = |setting: &Vec<u8>| PREFIXES.iter().any(|prefix| setting.starts_with(prefix.as_bytes()));
    BTreeSet::from_iter(settings.filter(steers)).into_iter().flatten().collect()
}

pub(crate) fn path(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub(crate) fn text(variable: &str) -> Option<String> {
    path(variable).map(|value| value.to_string_lossy().into_owned())
}

pub(crate) fn parsed<T>(
    variable: &'static str,
    expected: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    text(variable).map(|value| parse(value.trim()).ok_or(Error::Environment { variable, expected, value })).transpose()
}

pub(crate) fn switch(variable: &'static str) -> Result<bool> {
    let value = parsed(variable, "0 or 1", |value| ["0", "1"].contains(&value).then_some(value == "1"))?;
    Ok(value.unwrap_or(false))
}
