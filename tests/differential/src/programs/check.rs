//! Compares devices with the interpreter on programs, and reduces those that fail.

use std::ops::Range;
use std::time::Instant;

use reference::{Outcome, Schedule, little_endian};

use super::frame::RECORD;
use super::{Kind, Program};
use crate::tree::REDUCTION;
use crate::{Case, Report, Runner};

/// Runs the programs with these seeds on each device. The first few that fail are reduced and printed.
pub fn run(kind: Kind, seeds: Range<u64>, mut reductions: u32, runners: &mut [Runner], report: &mut Report) {
    let (group, option) = match kind {
        Kind::Threads => ("programs", "--programs"),
        Kind::Warps => ("programs with warps", "--warp-programs"),
        Kind::Uniform => ("uniform programs", "--uniform-programs"),
        Kind::ShortUniform => ("short uniform programs", "--short-uniform-programs"),
        Kind::Floats => ("float programs", "--float-programs"),
    };
    for seed in seeds {
        let program = Program::new(kind, seed);
        let case = program.case();
        let expected =
            case.interpret(Schedule::Forward).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{}", case.ptx));
        for runner in runners.iter_mut().filter(|runner| runner.backend.can_judge(&case.ptx)) {
            let failure = difference(&case, &expected, runner).map(|failure| {
                let mut text = format!("{option} 1 --seed {seed}: {}", failure.message);
                if reductions > 0 {
                    reductions -= 1;
                    text += &reduce(program.clone(), failure, runner);
                }
                text
            });
            report.count(runner, group, failure);
        }
    }
}

struct Failure {
    /// Whether the kernel gave a result at all.
    ran: bool,
    message: String,
}

fn difference(case: &Case, expected: &Outcome, runner: &mut Runner) -> Option<Failure> {
    let buffers = match runner.run(case) {
        Ok(buffers) => buffers?,
        Err(message) => return Some(Failure { ran: false, message }),
    };
    let (index, mismatch) = buffers
        .iter()
        .enumerate()
        .find_map(|(index, bytes)| Some((index, expected.mismatches(index, bytes).next()?)))?;
    let size = mismatch.size.max(4);
    let offset = mismatch.offset / size * size;
    let place = match index {
        1 => format!("[%out+{}] of thread {}", offset % RECORD, offset / RECORD),
        _ => format!("offset {offset} of parameter {index}"),
    };
    let (got, allowed) = (little_endian(&buffers[index][offset..][..size]), expected.value(index, offset, size));
    Some(Failure { ran: true, message: format!("{place} is {got:#x}, not {allowed}") })
}

/// A smaller program counts if the interpreter still finds it defined, and it fails in the same way.
fn reduce(program: Program, mut failure: Failure, runner: &mut Runner) -> String {
    let start = Instant::now();
    let reduced = program.reduce(|case| {
        let defined = (start.elapsed() < REDUCTION).then(|| case.defined().ok()).flatten();
        let found =
            defined.and_then(|expected| difference(case, &expected, runner)).filter(|found| found.ran == failure.ran);
        found.map(|found| failure = found).is_some()
    });
    let Case { ptx, launch } = reduced.case();
    format!(
        "\n// Reduced, with grid {:?} and block {:?}: {}\n{ptx}",
        launch.grid,
        launch.block,
        failure.message.replace('\n', "\n// ")
    )
}

impl Case {
    /// All results that PTX allows, if they do not depend on the order in which the threads run.
    ///
    /// # Errors
    /// If they do, or the interpreter cannot describe them.
    pub fn defined(&self) -> Result<Outcome, String> {
        let (forward, backward) = (self.interpret(Schedule::Forward)?, self.interpret(Schedule::Backward)?);
        match (0..3).find(|&index| forward.buffer(index) != backward.buffer(index)) {
            Some(index) => Err(format!("the threads race for parameter {index}")),
            None => Ok(forward),
        }
    }
}
