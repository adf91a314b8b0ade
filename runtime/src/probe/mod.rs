//! Tries what a target claims on the device itself.
//!
//! Usually one kernel holds all checks, and passes. Only when it does not is each suspect tried alone, so that a
//! claim is never dropped for another's fault.

pub(crate) mod checks;
mod products;

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ptx::{Capabilities, Target};

use crate::cache::{Digest, Kind};
use crate::output::warn;
use crate::worker::{self, Answer, Lost, Reply, Request};
use crate::{Claim, Config, Device, Probes};

/// The processor time for building and running one kernel.
const LIMIT: Duration = Duration::from_secs(20);

impl Device {
    /// This device, without the claims that fail their probes. Opening a [`Context`](crate::Context) does this.
    pub fn probed(&self, config: &Config) -> Self {
        if config.skip_probes || *self.probes() != Probes::Skipped {
            return self.with_probes(self.probes().clone());
        }
        let probes = self.probe(self.info().target, config);
        self.with_probes(probes)
    }

    /// Tries the claims of any target with small kernels in a child process. The cache remembers the outcome.
    pub fn probe(&self, target: Target, config: &Config) -> Probes {
        outcome(self, target, config)
    }
}

/// The outcome that this process or the cache knows, or else a new one.
fn outcome(device: &Device, target: Target, config: &Config) -> Probes {
    static KNOWN: Mutex<Vec<(Digest, Probes)>> = Mutex::new(Vec::new());
    let source = concat!(
        env!("CARGO_PKG_VERSION"),
        include_str!("checks.rs"),
        include_str!("products.rs"),
        include_str!("../serve/probe.rs"),
        include_str!("../serve/clock.rs")
    );
    let key = device.cache_key(&[source.as_bytes(), format!("{target:?}").as_bytes()]);
    let stored = config.cache.as_ref().and_then(|cache| cache.load(Kind::Note, &key));
    if let Some(probes) = stored.and_then(|json| serde_json::from_slice(&json).ok()) {
        return probes;
    }
    let mut known = KNOWN.lock();
    let probes = match known.iter().find(|(known, _)| *known == key) {
        Some((_, probes)) => probes.clone(),
        None => {
            let start = Instant::now();
            let probes = match (Prober { device, target, log: config.log }).all() {
                Ok(probes) => probes,
                // The next process may have more luck.
                Err(reason) => return Probes::Inconclusive(reason),
            };
            if config.log {
                warn(format_args!("probed {device} in {:.1?}", start.elapsed()));
            }
            known.push_mut((key, probes)).1.clone()
        }
    };
    if let (Some(cache), Ok(json)) = (&config.cache, serde_json::to_vec(&probes)) {
        cache.keep(Kind::Note, &key, &json);
    }
    probes
}

struct Prober<'a> {
    device: &'a Device,
    target: Target,
    log: bool,
}

/// How one kernel went.
enum Run {
    Finished { failed: Vec<Claim> },
    NoEffect,
    Broken(String),
}

impl Prober<'_> {
    /// An error is a reason that may be gone next time.
    fn all(&self) -> Result<Probes, String> {
        let probed = checks::probed(self.target);
        let (alone, together): (Vec<_>, _) = probed.iter().partition(|claim| checks::SOLITARY.contains(claim));
        let suspects = match self.run(&together)? {
            Run::Finished { failed } => failed,
            _ => match self.run(&[])? {
                Run::Finished { .. } => together,
                Run::NoEffect => return Ok(Probes::Inconclusive("kernels have no effect".into())),
                Run::Broken(reason) => return Err(reason),
            },
        };
        let mut failed = Vec::new();
        for claim in suspects.into_iter().chain(alone) {
            if !matches!(self.run(&[claim])?, Run::Finished { failed } if failed.is_empty()) {
                failed.push(claim);
            }
        }
        let mut passed = Vec::from_iter(probed.into_iter().filter(|claim| !failed.contains(claim)));
        let mut ticks_per_second = None;
        if self.target.has(Capabilities::CLOCK) {
            ticks_per_second = self.measure_clock();
            if ticks_per_second.is_some() { &mut passed } else { &mut failed }.push(Claim::Has(Capabilities::CLOCK));
        }
        Ok(Probes::Done { passed, failed, ticks_per_second })
    }

    fn measure_clock(&self) -> Option<NonZeroU64> {
        match worker::ask(self.device, &Request::MeasureClock { target: self.target }, &[], LIMIT).ok()?.reply {
            Reply::Measured { ticks_per_second } => Some(ticks_per_second),
            _ => None,
        }
    }

    fn run(&self, probed: &[Claim]) -> Result<Run, String> {
        let request = Request::Probe { target: self.target, probed: probed.to_vec() };
        let reason = match worker::ask(self.device, &request, &[], LIMIT) {
            Ok(Answer { reply: Reply::Probed { failed }, output, .. }) => {
                output.lines().filter(|_| self.log).for_each(|line| warn(format_args!("{line}")));
                return Ok(Run::Finished { failed });
            }
            Ok(Answer { reply: Reply::Failed(reason), .. }) => reason,
            Ok(_) => return Ok(Run::NoEffect),
            Err(lost @ Lost::Unavailable(_)) => return Err(format!("the probe {lost}")),
            Err(lost) => format!("the probe {lost}"),
        };
        if self.log {
            warn(format_args!("probing {probed:?}: {reason}"));
        }
        Ok(Run::Broken(reason))
    }
}
