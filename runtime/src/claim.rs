//! The parts of a target that a probe can try, and what probes have found.

use std::fmt;
use std::num::NonZeroU64;

use ptx::{Capabilities, Quirks, Target};
use serde::{Deserialize, Serialize};

/// One thing that a target says of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Claim {
    /// This capability works.
    Has(Capabilities),
    /// The driver does not have this quirk.
    Lacks(Quirks),
}

impl Claim {
    /// Whether code for `target` may rely on it.
    pub fn is_made_by(self, target: Target) -> bool {
        match self {
            Self::Has(capability) => target.has(capability),
            Self::Lacks(quirk) => !target.suffers(quirk),
        }
    }

    /// `target`, so that it makes this claim or does not.
    pub fn set(self, mut target: Target, is_made: bool) -> Target {
        match self {
            Self::Has(capability) => target.capabilities.set(capability, is_made),
            Self::Lacks(quirk) => target.quirks.set(quirk, !is_made),
        }
        target
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, names) = match self {
            Self::Has(capability) => ("", Vec::from_iter(capability.iter_names().map(|(name, _)| name))),
            Self::Lacks(quirk) => ("no_", Vec::from_iter(quirk.iter_names().map(|(name, _)| name))),
        };
        write!(f, "{prefix}{}", names.join("+").to_lowercase())
    }
}

/// What small test kernels have shown of a device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Probes {
    /// None has been run.
    Skipped,
    /// Not even the simplest kernel worked, for this reason. That says nothing of any claim.
    Inconclusive(String),
    /// A claim of the target that is in neither list has no probe.
    Done {
        /// These gave the right results.
        passed: Vec<Claim>,
        /// These gave wrong results, or their kernel did not build, crashed or hung.
        failed: Vec<Claim>,
        /// How often the device's clock advances, if it has one.
        ticks_per_second: Option<NonZeroU64>,
    },
}

impl Probes {
    /// `target`, without the claims that have failed. It keeps its matrix units only if they have passed, since no
    /// specification says how they lay out their operands for subgroups of 32.
    pub fn correct(&self, target: Target) -> Target {
        let (passed, failed) = match self {
            Self::Done { passed, failed, .. } => (&passed[..], &failed[..]),
            _ => Default::default(),
        };
        let units = [Capabilities::MATRIX_UNITS, Capabilities::MATRIX_UNITS_FOR_BF16].map(Claim::Has);
        let are_real = !target.has(Capabilities::SIMULATED_MATRIX_UNITS);
        let unproven = units.iter().filter(|claim| are_real && !passed.contains(claim));
        failed.iter().chain(unproven).fold(target, |target, claim| claim.set(target, false))
    }

    /// How often the device's clock advances, if that is known.
    pub fn ticks_per_second(&self) -> Option<NonZeroU64> {
        if let Self::Done { ticks_per_second, .. } = *self { ticks_per_second } else { None }
    }
}
