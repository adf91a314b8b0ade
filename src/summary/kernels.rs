//! Counts a file's kernels, and those that are refused.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ptx::fatbin::{self, FatbinError, PREFERRED_SM};
use ptx::{Module, Packed, Source};

use crate::failure::Failure;
use crate::input;

/// So much PTX takes long enough for a progress bar.
const BIG_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Kernels {
    pub modules: usize,
    pub without_ptx: usize,
    pub total: usize,
    pub translated: usize,
    /// How often each reason was given, for a kernel or for a whole module.
    pub refusals: BTreeMap<String, usize>,
}

impl Kernels {
    pub fn of(name: &str, bytes: &[u8]) -> Result<Self, Failure> {
        if !fatbin::is_binary(bytes) {
            let mut kernels = Self { modules: 1, ..Self::default() };
            kernels.add(vec![Source::new(name, bytes)]);
            return Ok(kernels);
        }
        let modules = match fatbin::read(bytes) {
            Ok(containers) => containers.len(),
            Err(FatbinError::NoDeviceCode) => 0,
            Err(FatbinError::MachineCodeOnly) => 1,
            Err(cause) => return Err(ptx::Error::Fatbin { file: name.into(), cause }.into()),
        };
        let packed = Packed::find(name, bytes, PREFERRED_SM).unwrap_or_default();
        input::check_sizes(name, &packed)?;
        let mut kernels = Self { modules, without_ptx: modules - packed.len(), ..Self::default() };

        let progress = progress_bar(packed.iter().map(|module| module.image.size).sum());
        let (together, alone): (Vec<_>, Vec<_>) = packed.into_iter().partition(|module| module.origin.relocatable);
        for group in alone.chunks(1).chain([&together[..]]).filter(|group| !group.is_empty()) {
            let images = group.iter().map(|module| &module.image);
            fatbin::check_size(images.clone()).map_err(|cause| ptx::Error::Fatbin { file: name.into(), cause })?;
            kernels.add(group.iter().map(Packed::unpack).collect::<Result<_, _>>()?);
            progress.inc(images.map(|image| image.size).sum());
        }
        Ok(kernels)
    }

    pub fn commonest_refusals(&self) -> Vec<(&String, &usize)> {
        let mut refusals = Vec::from_iter(&self.refusals);
        refusals.sort_by_key(|&(_, count)| Reverse(count));
        refusals
    }

    fn add(&mut self, sources: Vec<Source>) {
        match Module::new(sources) {
            Ok(module) => {
                let (total, refusals) = (module.kernel_names().count(), module.refusals());
                self.total += total;
                self.translated += total - refusals.len();
                refusals.iter().for_each(|refusal| self.refuse("", &refusal.error));
            }
            Err(error) => self.refuse("a whole module: ", &error),
        }
    }

    fn refuse(&mut self, scope: &str, error: &ptx::Error) {
        let reason = error.diagnostics().first().map_or_else(|| error.to_string(), |first| first.message.clone());
        *self.refusals.entry(format!("{scope}{reason}")).or_default() += 1;
    }
}

fn progress_bar(bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {bytes}/{total_bytes} of PTX {eta}");
    let bar = if bytes < BIG_BYTES { ProgressBar::hidden() } else { ProgressBar::new(bytes) };
    let bar = bar.with_style(style.unwrap_or(ProgressStyle::default_bar())).with_finish(ProgressFinish::AndClear);
    bar.tick();
    bar
}
