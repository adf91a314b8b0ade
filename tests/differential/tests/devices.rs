//! The ordinary run of the differential tests, on the selected devices.

#![allow(clippy::panic, reason = "a helper fails its test by panicking")]

use std::path::Path;

use differential::instructions::Selection;
use differential::programs::{self, Kind, ORDINARY_RUN};
use differential::{Backend, Report, Runner, cpp};
use harness::Device;
use ptx_parser::Form;

fn selected() -> Vec<Backend> {
    Device::selected().into_iter().map(Backend::Translated).collect()
}

fn agree(backends: Vec<Backend>, tests: impl FnOnce(&mut [Runner], &mut Report)) {
    agree_for(None, backends, tests);
}

fn agree_for(target: Option<&str>, backends: Vec<Backend>, tests: impl FnOnce(&mut [Runner], &mut Report)) {
    let start = |backend| Runner::new(Path::new(env!("CARGO_BIN_EXE_differential")), backend, target);
    let mut runners = backends.into_iter().map(start).collect::<Result<Vec<_>, _>>().unwrap();
    let mut report = Report::default();
    tests(&mut runners, &mut report);
    report.verdict().unwrap_or_else(|error| panic!("{error}\n{report}"));
}

/// The instructions of the families that work on floats, or of all others.
fn instructions(on_floats: bool) -> Selection {
    let mut families: Vec<&str> = Form::all().iter().map(|form| form.family).collect();
    families.dedup();
    families.retain(|family| ["float", "convert", "narrow", "compare"].contains(family) == on_floats);
    Selection { patterns: families.into_iter().map(str::to_owned).collect(), ..Selection::default() }
}

/// The ordinary devices need few of the slow paths, so one that flushes subnormals always takes part.
#[test]
fn float_instructions_agree_with_the_interpreter() {
    agree([selected(), vec![Backend::Flushing]].concat(), |runners, report| instructions(true).run(runners, report));
}

/// No CPU device's own target both refines quotients and keeps subnormals.
#[test]
fn quotients_for_intel_gpus_agree_with_the_interpreter() {
    let quotients = Selection { patterns: vec!["div".into(), "rcp".into()], ..Selection::default() };
    agree_for(Some("intel-gpu"), vec![Backend::Translated(Device::Intel)], |runners, report| {
        quotients.run(runners, report)
    });
}

/// Code for a CPU has none of these.
#[test]
fn native_instructions_of_gpus_agree_with_the_interpreter() {
    let patterns = ["dp4a", "add.f16x2", "mul.f16", "fma.f16x2", "min.f16x2", "max.f16", "atom.add.f32"];
    let native = Selection { patterns: patterns.map(str::to_owned).into(), ..Selection::default() };
    agree_for(Some("intel-gpu"), vec![Backend::Translated(Device::Intel)], |runners, report| {
        native.run(runners, report)
    });
}

#[test]
fn other_instructions_agree_with_the_interpreter() {
    agree(selected(), |runners, report| instructions(false).run(runners, report));
}

#[test]
fn programs_agree_with_the_interpreter() {
    agree(selected(), |runners, report| programs::run(Kind::Threads, ORDINARY_RUN, 1, runners, report));
}

#[test]
fn programs_with_warps_agree_with_the_interpreter() {
    agree(selected(), |runners, report| {
        for seed in ORDINARY_RUN.chain(programs::EXCHANGING_SEEDS) {
            programs::run(Kind::Warps, seed..seed + 1, 1, runners, report);
        }
    });
}

#[test]
fn uniform_programs_agree_with_the_interpreter() {
    agree(selected(), |runners, report| programs::run(Kind::Uniform, ORDINARY_RUN, 1, runners, report));
}

#[test]
fn short_uniform_programs_agree_with_the_interpreter() {
    agree(selected(), |runners, report| programs::run(Kind::ShortUniform, ORDINARY_RUN, 1, runners, report));
}

/// Regions stand in for slow paths on a device that flushes, and for the selections of `.ftz` on Intel's GPUs.
#[test]
fn float_programs_agree_with_the_interpreter() {
    let tests = |runners: &mut [Runner], report: &mut Report| programs::run(Kind::Floats, 0..16, 1, runners, report);
    agree([selected(), vec![Backend::Flushing]].concat(), tests);
    agree_for(Some("intel-gpu"), vec![Backend::Translated(Device::Intel)], tests);
}

#[test]
fn cpp_kernels_agree_with_the_host() {
    agree(selected(), |runners, report| cpp::run(cpp::ORDINARY_RUN, 1, runners, report));
}

/// These programs meet faults of Intel's CPU driver that the translation works around.
#[test]
fn programs_that_trouble_a_driver_agree_with_the_interpreter() {
    agree(selected(), |runners, report| {
        for (kind, seeds) in [
            (Kind::Threads, &[809, 822][..]),
            (Kind::Warps, &[197, 294, 372, 608, 669, 1576, 1621]),
            (Kind::Uniform, &[161, 810, 1078, 1144, 1411, 2274, 4312]),
        ] {
            seeds.iter().for_each(|&seed| programs::run(kind, seed..seed + 1, 0, runners, report));
        }
    });
}
