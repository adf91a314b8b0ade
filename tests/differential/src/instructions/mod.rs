//! A test of every form in the instruction table.
//!
//! Each opcode becomes probes, probes are batched into kernels, and each thread of a kernel takes one row of inputs.

mod batch;
pub mod hardware;
mod matrices;
pub(crate) mod opcodes;
mod probe;
mod scaffold;

use fastrand::Rng;
use ptx_parser::{Form, Opcode};
use reference::Schedule;

use self::batch::{BLOCK, Batch};
use self::opcodes::Header;
use self::probe::{Probe, Sources};
use crate::{Case, Report, Runner};

/// Which instructions to test, and how hard.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Families, forms or opcodes such as `float`, `CvtPair`, `cvt.rz.f16` and `.bf16`; empty for all.
    pub patterns: Vec<String>,
    /// Every combination of modifiers rather than every pair, more constants, and more rows of inputs.
    pub thorough: bool,
    /// Varies the choice of opcodes, constants and random inputs.
    pub seed: u64,
    /// Leaves out what needs a newer architecture than this, such as 86 for `sm_86`.
    pub newest: Option<u16>,
}

/// Probes that can share a kernel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    family: &'static str,
    header: Header,
    rows: usize,
    /// Not every backend can judge those.
    doubles: bool,
}

impl Class {
    /// The drivers' time grows faster than a kernel's size, and the outputs must fit in memory.
    fn batch_size(self) -> usize {
        match self.family {
            "matrix" => 3,
            "warp" | "barrier" | "asynchronous" => 16,
            "atomic" | "memory" => 48,
            _ if self.rows == BLOCK as usize => 400,
            _ if self.rows == 1 << 16 => 48,
            _ => 96,
        }
    }
}

/// Whether the opcode gets a test here. Branches, calls, most products and textures have other tests.
pub(crate) fn can_probe(opcode: Opcode) -> bool {
    Probe::new(opcode, Sources::Unknown, &mut Rng::with_seed(0)).is_some()
}

impl Selection {
    /// The opcodes of a form that are selected and translated.
    fn opcodes(&self, form: &Form, random: &mut Rng) -> Vec<Opcode> {
        let mut all = form.opcodes();
        all.retain(|opcode| {
            self.patterns.is_empty() || self.patterns.iter().any(|pattern| opcodes::matches(opcode, pattern))
        });
        let limit = match (form.family, self.thorough) {
            ("memory" | "atomic", true) => 1000,
            ("float" | "convert" | "narrow" | "matrix", _) | (_, true) => usize::MAX,
            _ => 48,
        };
        let mut chosen = opcodes::sample(all, limit, random);
        chosen.retain(|opcode| {
            Header::of(opcode).is_some_and(|header| self.newest.is_none_or(|sm| header.architecture().sm <= sm))
        });
        chosen.retain(|&opcode| can_probe(opcode));
        if form.family == "matrix" && !self.thorough {
            matrices::thin(&mut chosen, random);
        }
        let translated = opcodes::translated(&chosen);
        chosen.into_iter().zip(translated).filter_map(|(opcode, translated)| translated.then_some(opcode)).collect()
    }

    fn probes(&self, form: &Form) -> Vec<Probe> {
        let mut random = Rng::with_seed(self.seed ^ opcodes::seed(form));
        let mut chosen = self.opcodes(form, &mut random);
        let mut probes: Vec<Probe> =
            chosen.iter().filter_map(|&opcode| Probe::new(opcode, Sources::Unknown, &mut random)).collect();
        if form.family == "matrix" {
            return probes;
        }
        let effort = if self.thorough { 6 } else { 1 };
        let folds = matches!(form.family, "integer" | "logic" | "compare" | "float" | "convert");
        let counts = [
            (Sources::Mixed, if folds { (4 * chosen.len()).min(64) } else { chosen.len().clamp(4, 24) }),
            (Sources::Constant, (8 * chosen.len()).min(if folds { 160 } else { 24 })),
        ];
        for (sources, count) in counts {
            random.shuffle(&mut chosen);
            probes.extend(
                chosen
                    .iter()
                    .cycle()
                    .take(effort * count)
                    .filter_map(|&opcode| Probe::new(opcode, sources, &mut random)),
            );
        }
        probes
    }

    fn class(&self, probe: &Probe) -> Option<Class> {
        let (family, bits) = (probe.opcode.form().family, probe.inputs.iter().map(|domain| domain.bits).sum::<u32>());
        let rows = match family {
            "warp" | "barrier" => 16 * BLOCK as usize,
            "memory" | "matrix" => 4 * BLOCK as usize,
            _ if bits <= BLOCK.ilog2() => BLOCK as usize,
            _ if bits == 16 && probe.sources == Sources::Unknown => 1 << 16,
            _ if self.thorough && matches!(family, "float" | "convert" | "integer" | "logic") => 1 << 14,
            "float" => 1 << 13,
            _ => 1 << 11,
        };
        Some(Class { family, header: Header::of(&probe.opcode)?, rows, doubles: probe.text.contains(".f64") })
    }

    fn batches(&self) -> Vec<(Class, Vec<Probe>)> {
        let probes = Form::all().iter().flat_map(|form| self.probes(form));
        let mut probes: Vec<(Class, Probe)> = probes.filter_map(|probe| Some((self.class(&probe)?, probe))).collect();
        probes.sort_by_cached_key(|(class, probe)| (*class, format!("{:?}", probe.inputs)));
        let batches = probes.chunk_by(|a, b| a.0 == b.0).flat_map(|class| class.chunks(class[0].0.batch_size()));
        batches.map(|batch| (batch[0].0, batch.iter().map(|(_, probe)| probe.clone()).collect())).collect()
    }

    /// The kernels that [`Self::run`] runs.
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        self.batches().into_iter().map(|(class, probes)| Batch::new(class.header, &probes, class.rows, self.seed).case)
    }

    /// Runs the tests on each device.
    pub fn run(&self, runners: &mut [Runner], report: &mut Report) {
        for (class, probes) in self.batches() {
            self.run_batch(class, &probes, runners, report);
        }
    }

    fn run_batch(&self, class: Class, probes: &[Probe], runners: &mut [Runner], report: &mut Report) {
        let batch = Batch::new(class.header, probes, class.rows, self.seed);
        let expected = batch.case.interpret(Schedule::Forward);
        let group = format!("instructions: {}", class.family);
        for runner in runners.iter_mut().filter(|runner| runner.backend.can_judge(&batch.case.ptx)) {
            let compared = expected.as_ref().map_err(|error| format!("the interpreter has no result: {error}"));
            let failures = compared.and_then(|expected| {
                let buffers = runner.run(&batch.case)?;
                Ok(buffers.map_or(vec![None; probes.len()], |buffers| batch.failures(expected, &buffers[1])))
            });
            match failures {
                Ok(failures) => failures.into_iter().for_each(|failure| report.count(runner, &group, failure)),
                Err(error) if probes.len() == 1 => {
                    report.count(runner, &group, Some(format!("{}\n{error}", probes[0].text)))
                }
                // Halving finds the probes that are to blame, and lets the others run.
                Err(_) => {
                    for half in probes.chunks(probes.len().div_ceil(2)) {
                        self.run_batch(class, half, std::slice::from_mut(runner), report);
                    }
                }
            }
        }
    }
}
