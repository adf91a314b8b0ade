//! Finds devices, and chooses one.

use std::fmt;
use std::sync::{Arc, LazyLock};

use ptx::Target;

use crate::backend::{self, Adapter, Found};
use crate::cache::Digest;
use crate::environment::{self, variables};
use crate::{DeviceInfo, DeviceKind, Error, Probes, Result};

/// A device that takes SPIR-V and has real addresses.
#[derive(Clone)]
pub struct Device {
    index: usize,
    info: Arc<DeviceInfo>,
    probes: Probes,
    pub(crate) adapter: Arc<dyn Adapter>,
}

struct Survey {
    devices: Vec<Device>,
    passed_over: Vec<String>,
}

static SURVEY: LazyLock<Survey> = LazyLock::new(|| {
    LazyLock::force(&environment::ENVIRONMENT);
    let mut survey = Survey { devices: Vec::new(), passed_over: Vec::new() };
    for found in backend::discover() {
        match found {
            Found::Usable(info, adapter) => {
                let index = survey.devices.len();
                survey.devices.push(Device { index, info: Arc::from(info), probes: Probes::Skipped, adapter });
            }
            Found::Unusable(reason) => survey.passed_over.push(reason),
        }
    }
    survey
});

impl Device {
    /// Every usable device: OpenCL's, then Level Zero's.
    ///
    /// # Errors
    /// If there is none. The message says what to install.
    pub fn all() -> Result<&'static [Self]> {
        match SURVEY.devices.as_slice() {
            [] => Err(Error::NoDevice(SURVEY.passed_over.clone())),
            devices => Ok(devices),
        }
    }

    /// A line for each device that a driver offers and that cannot be used, with the reason.
    pub fn passed_over() -> &'static [String] {
        &SURVEY.passed_over
    }

    /// The device with that index, or whose description contains that text in any case. Without a selector,
    /// [`variables::DEVICE`] is one. Among several, the first discrete GPU wins, else the first integrated one, else
    /// the first CPU.
    pub fn select(selector: Option<&str>) -> Result<Self> {
        let devices = Self::all()?;
        let selector = selector.map(str::to_owned).or_else(|| environment::text(variables::DEVICE)).unwrap_or_default();
        choose(devices, &selector).cloned().ok_or_else(|| Error::UnknownDevice {
            selector,
            available: devices.iter().map(|device| format!("{}: {device}", device.index)).collect(),
        })
    }

    /// Its place in [`Device::all`].
    pub fn index(&self) -> usize {
        self.index
    }

    /// What it is, and its limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    pub(crate) fn with_probes(&self, probes: Probes) -> Self {
        let sound = self.with_target(probes.correct(self.info.target));
        Self { probes, ..sound }
    }

    pub(crate) fn with_target(&self, target: Target) -> Self {
        let mut device = self.clone();
        Arc::make_mut(&mut device.info).target = target;
        device
    }

    /// What [`Device::probed`] has found.
    pub fn probes(&self) -> &Probes {
        &self.probes
    }

    /// Names the hardware and its driver, alike in every process.
    pub(crate) fn identity(&self) -> String {
        format!("{self} {}", hex::encode(self.info.uuid))
    }

    /// A key for what depends on `parts`, on this device and on the settings of its compiler.
    pub(crate) fn cache_key(&self, parts: &[&[u8]]) -> Digest {
        Digest::of(&[&[self.identity().as_bytes(), &environment::compiler_settings()], parts].concat())
    }
}

fn choose<'a>(devices: &'a [Device], selector: &str) -> Option<&'a Device> {
    let text = selector.trim().to_lowercase();
    match text.parse::<usize>() {
        // Longer numbers are model names, as in `770`.
        Ok(index) if text.len() <= 2 => devices.get(index),
        _ => devices
            .iter()
            .filter(|device| device.to_string().to_lowercase().contains(&text))
            .min_by_key(|Device { info, .. }| (info.kind, info.kind == DeviceKind::Gpu && info.integrated)),
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DeviceInfo { name, kind, api, platform, driver_version, .. } = self.info();
        write!(f, "{name} ({kind}, {api}, {platform} {driver_version})")
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_discrete_gpu_is_preferred_to_an_integrated_one_and_that_to_a_cpu() {
        harness::on_device(harness::Device::Intel, || {
            let kinds = [(DeviceKind::Cpu, true), (DeviceKind::Gpu, true), (DeviceKind::Gpu, false)];
            let devices = Vec::from_iter(kinds.into_iter().enumerate().map(|(index, (kind, integrated))| {
                let real = Device::select(None).unwrap();
                Device { index, info: Arc::new(DeviceInfo { kind, integrated, ..real.info().clone() }), ..real }
            }));
            assert_eq!([1, 2, 3].map(|count| choose(&devices[..count], "").unwrap().index), [0, 1, 2]);
        });
    }
}
