//! What the translation knows of a device: what it can do, what its driver gets wrong, and what makes it fast.

mod capabilities;
mod quirks;

use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use self::capabilities::Capabilities;
pub use self::quirks::Quirks;

/// The kind of machine that code is shaped for. It changes no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tuning {
    /// Threads run side by side, as on a GPU.
    Simt,
    /// The driver turns threads into the lanes of a CPU's vectors.
    Vectorised,
}

/// A class of devices. Code for a target is right on every device that has its capabilities and no further quirks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// The features that the translation may use.
    pub capabilities: Capabilities,
    /// The faults that it must work around.
    pub quirks: Quirks,
    /// What it optimises for.
    pub tuning: Tuning,
}

impl Target {
    /// Relies on nothing that a known device gets wrong.
    pub const PORTABLE: Self = Self {
        capabilities: Capabilities::FLOAT64
            .union(Capabilities::INT64_ATOMICS)
            .union(Capabilities::DEVICE_SCOPE_SUFFICES),
        quirks: Quirks::all(),
        tuning: Tuning::Simt,
    };
    /// Intel's OpenCL runtime for CPUs.
    pub const INTEL_CPU: Self = Self { quirks: Quirks::INTEL_CPU, tuning: Tuning::Vectorised, ..Self::PORTABLE }
        .with(Capabilities::FLOAT16_CONVERSIONS)
        .with(Capabilities::FLOAT16_ARITHMETIC)
        .with(Capabilities::BYTE_DOT_PRODUCTS)
        .with(Capabilities::F32_ATOMIC_ADD)
        .with(Capabilities::F64_ATOMIC_ADD)
        .with(Capabilities::SHARED_F32_ATOMIC_ADD)
        .with(Capabilities::SYSTEM_SCOPE)
        .with(Capabilities::CPU_ARITHMETIC)
        .with(Capabilities::VECTORISER)
        .with(Capabilities::CPU_VECTORS)
        .with(Capabilities::SUBGROUPS_32);
    /// Intel GPUs, through OpenCL or Level Zero.
    pub const INTEL_GPU: Self = Self { quirks: Quirks::INTEL_GPU, tuning: Tuning::Simt, ..Self::INTEL_CPU }
        .with(Capabilities::SUBGROUP_SHIFTS)
        .without(Capabilities::VECTORISER)
        .without(Capabilities::CPU_VECTORS)
        .with(Capabilities::LARGE_REGISTER_FILE)
        .without(Capabilities::F64_ATOMIC_ADD)
        .without(Capabilities::SHARED_F32_ATOMIC_ADD)
        .without(Capabilities::DEVICE_SCOPE_SUFFICES)
        .without(Capabilities::EXACT_F32_DIVISION);
    /// Intel's GPUs from Xe2 on: Arc B-series, Lunar Lake and Panther Lake.
    pub const INTEL_XE2: Self = Self::INTEL_GPU
        .with_quirks(Quirks::INTEL_GPU.difference(Quirks::MIXED_SHARED_ATOMICS))
        .with(Capabilities::F64_ATOMIC_ADD)
        .with(Capabilities::MATRIX_UNITS)
        .with(Capabilities::MATRIX_UNITS_FOR_BF16);
    /// AMD GPUs, through Mesa.
    pub const AMD_GPU: Self = Self { quirks: Quirks::STALE_LOADS, ..Self::PORTABLE }
        .with(Capabilities::SUBGROUPS_32)
        .with(Capabilities::FLOAT16_CONVERSIONS)
        .with(Capabilities::FLOAT16_ARITHMETIC)
        .with(Capabilities::BYTE_DOT_PRODUCTS)
        .with(Capabilities::SHARED_F32_ATOMIC_ADD)
        .with(Capabilities::FLUSHES_F32_SUBNORMALS)
        .with(Capabilities::SOUND_FLOATS)
        .with(Capabilities::ACCURATE_NATIVE_MATH);

    /// The targets that have names.
    pub const NAMED: [(&str, Self); 5] = [
        ("portable", Self::PORTABLE),
        ("intel-gpu", Self::INTEL_GPU),
        ("intel-xe2", Self::INTEL_XE2),
        ("intel-cpu", Self::INTEL_CPU),
        ("amd-gpu", Self::AMD_GPU),
    ];

    /// This target with more capabilities.
    pub const fn with(self, capabilities: Capabilities) -> Self {
        Self { capabilities: self.capabilities.union(capabilities), ..self }
    }

    /// This target with fewer capabilities.
    pub const fn without(self, capabilities: Capabilities) -> Self {
        Self { capabilities: self.capabilities.difference(capabilities), ..self }
    }

    /// This target with just these quirks.
    pub const fn with_quirks(self, quirks: Quirks) -> Self {
        Self { quirks, ..self }
    }

    /// Whether all of `capabilities` may be used.
    pub const fn has(self, capabilities: Capabilities) -> bool {
        self.capabilities.contains(capabilities)
    }

    /// Whether `quirk` must be worked around.
    pub const fn suffers(self, quirk: Quirks) -> bool {
        self.quirks.contains(quirk)
    }

    /// Whether code is shaped for a vectoriser.
    pub fn is_vectorised(self) -> bool {
        self.tuning == Tuning::Vectorised
    }
}

impl Default for Target {
    fn default() -> Self {
        Self::PORTABLE
    }
}

/// A text that names no target.
#[derive(Debug, thiserror::Error)]
pub enum UnknownTarget {
    /// The name is not in [`Target::NAMED`].
    #[error("unknown target `{0}`; the targets are {names}", names = Target::NAMED.map(|(name, _)| name).join(", "))]
    Name(String),
    /// What follows a comma is not a sign and the name of a quirk.
    #[error("`{0}` is not `+` or `-` and the name of a quirk")]
    Quirk(String),
}

/// Reads a name, which may be followed by quirks to add or remove: `intel-cpu,-uniform_joins,+stale_loads`.
impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(text: &str) -> Result<Self, UnknownTarget> {
        let mut parts = text.split(',');
        let name = parts.next().unwrap_or_default();
        let named = Self::NAMED.into_iter().find(|&(known, _)| known == name);
        let (_, mut target) = named.ok_or_else(|| UnknownTarget::Name(name.to_owned()))?;
        for change in parts {
            let quirk = change.strip_prefix(['+', '-']).and_then(|name| Quirks::from_name(&name.to_uppercase()));
            target.quirks.set(quirk.ok_or_else(|| UnknownTarget::Quirk(change.to_owned()))?, change.starts_with('+'));
        }
        Ok(target)
    }
}
