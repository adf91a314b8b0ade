//! For each quirk, the case that fails on its driver without the way around. These trials show when a driver has been
//! mended. What a driver does also depends on the CPU, so they run only when asked for.

use std::env;
use std::process::{Command, Output};

use harness::{Device, repository};
use libtest_mimic::Trial;
use ptx::{Quirks, Target};

use crate::{TARGET_VARIABLE, trial};

/// The quirk, a target that has it, the device and the case.
const CASES: &[(Quirks, &str, Device, &str)] = &[
    (Quirks::UNGUARDED_LOADS, "portable", Device::Llvmpipe, "calls/guarded_null"),
    (Quirks::MIXED_SHARED_ATOMICS, "intel-cpu", Device::Intel, "core/mixed_shared_atomics"),
    (Quirks::UNDEFINED_NANS, "portable", Device::Pocl, "numerics/known_nans"),
    (Quirks::REPEATED_LOADS, "portable", Device::Pocl, "quirks/repeated_loads"),
    (Quirks::UNIFORM_NEGATION, "intel-cpu", Device::Intel, "warps/negation_across_barrier"),
    (Quirks::UNIFORM_JOINS, "intel-cpu", Device::Intel, "core/divergent_threads"),
    (Quirks::TOGGLED_FLAGS, "intel-cpu", Device::Intel, "quirks/toggled_flags"),
    (Quirks::LOWEST_BIT_TESTS, "intel-cpu", Device::Intel, "quirks/lowest_bit_tests"),
    (Quirks::THREADED_LOOP_ENTRIES, "intel-cpu", Device::Intel, "quirks/threaded_loop_entries"),
    (Quirks::DROPPED_THREADS, "intel-cpu", Device::Intel, "warps/warp_sync_in_ragged_block"),
    (Quirks::TANGLED_LOOPS, "intel-cpu", Device::Intel, "quirks/tangled_loops"),
    (Quirks::LARGE_FRAMES, "intel-cpu", Device::Intel, "quirks/large_frames"),
    (Quirks::LOGICAL_NOT, "intel-gpu", Device::ZeNoop, "quirks/logical_not"),
];

/// These show only in the code that GPU compilers make, which `ptx2spv-bench memory-model` checks.
const CHECKED_ELSEWHERE: Quirks =
    Quirks::STALE_LOADS.union(Quirks::ATOMIC_LOADS_WRITE).union(Quirks::UNSEEN_INDIRECT_ACCESS);

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![trial("every quirk has a case".into(), every_quirk_has_a_case)];
    for &(quirk, target, device, case) in CASES {
        let name = quirk.iter_names().map(|(name, _)| name.to_lowercase()).collect::<String>();
        let title = format!("quirk {name} is needed by {case}");
        trials.push(trial(title, move || is_needed(&name, target, device, case)).with_ignored_flag(true));
    }
    trials
}

fn every_quirk_has_a_case() {
    for &(quirk, target, _, case) in CASES {
        assert!(target.parse::<Target>().unwrap().suffers(quirk), "{target} lacks {quirk:?}");
        assert!(repository().join(format!("tests/cases/{case}.ptx")).exists(), "there is no case {case}");
    }
    let tested = Quirks::from_iter(CASES.iter().map(|row| row.0)) | CHECKED_ELSEWHERE;
    assert_eq!(!tested, Quirks::empty());
}

fn is_needed(quirk: &str, target: &str, device: Device, case: &str) {
    let with = run(target, device, case);
    assert!(with.status.success(), "{}", String::from_utf8_lossy(&with.stdout));
    let without = run(&format!("{target},-{quirk}"), device, case);
    assert!(!without.status.success(), "the case passes on {device} without the way around");
}

/// Skips the probes, after which the runtime would choose safer code for a faulty device.
fn run(target: &str, device: Device, case: &str) -> Output {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &format!("{case} on {device}")]);
    command.env(TARGET_VARIABLE, target).env("PTX2SPV_TEST_DEVICES", device.name()).env("PTX2SPV_SKIP_PROBES", "1");
    command.output().unwrap()
}
