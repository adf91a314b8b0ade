//! A record of what an NVIDIA GPU computes, which holds the interpreter to it on machines without one.
//!
//! The record has a checksum of each opcode's results. Its inputs are fixed here, apart from those of the other tests,
//! because nobody can change them without such a GPU.

use std::fmt::Write;

use fastrand::Rng;
use ptx_parser::{Form, Opcode};
use reference::Schedule;
use rustc_hash::FxHashSet;

use super::Selection;
use super::batch::Batch;
use super::opcodes::{self, Header};
use super::probe::{Probe, Sources};
use crate::inputs::Domain;
use crate::{Report, Runner};

/// Each pair of edges, and then half as many rows of noise.
const ROWS: usize = EDGES * EDGES * 3 / 2;
const EDGES: usize = 32;
const PER_KERNEL: usize = 64;

/// The edges of integers, f16 and bf16.
const HALF_WORDS: [u16; EDGES] = [
    0, 1, 0xffff, 0x8000, 0x7fff, 0x8001, 0x7f, 0x80, 0xff, 15, 16, 0x3c00, 0xbc00, 0x3bff, 0x3c01, 0x3800, 0x4100,
    0x0400, 0x83ff, 0x07ff, 0x7bff, 0x7c00, 0xfc00, 0x5f00, 0x3f80, 0xbf7f, 0x3f00, 0x4020, 0x7f7f, 0x7f80, 0xff80,
    0xcf00,
];
/// The edges of integers, f32 and pairs of f16.
const WORDS: [u32; EDGES] = [
    0, 1, 0xffffffff, 0x80000000, 0x7fffffff, 0x80000001, 8, 24, 31, 32, 33, 64, 0xff, 0x100, 0x807fff80, 0x3f800000,
    0xbf800000, 0x3f7fffff, 0x3f800001, 0x3f000000, 0xc0200000, 0x00800000, 0x00ffffff, 0x7e800001, 0x7f7fffff,
    0x7f800000, 0xff800000, 0x7f800001, 0x477ff000, 0x4f000000, 0x3bff0400, 0x04003bff,
];

/// The edges of integers and f64, among them those at which a conversion to f32 underflows.
fn double_word(edge: usize) -> u64 {
    let word = WORDS[edge];
    match edge {
        ..15 => i64::from(word as i32) as u64,
        28 => 0x380f_ffff_e000_0000,
        29 => 0x380f_ffff_f000_0000,
        30 => 1 << 63,
        31 => u64::MAX >> 1,
        _ if f32::from_bits(word).is_nan() => 0x7ff8 << 48,
        _ => f64::from(f32::from_bits(word)).to_bits(),
    }
}

/// The output function of SplitMix64.
fn noise(seed: u64) -> u64 {
    let mix = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
    let start = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix(mix(mix(start, 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1)
}

/// An opcode and the checksum of its results.
fn line(probe: &Probe, results: impl Iterator<Item = u128>) -> String {
    let sum = results.fold(0, |sum, result| noise(sum ^ result as u64) ^ (result >> 64) as u64);
    format!("{} {:06x}", probe.opcode, sum >> 40)
}

fn input(row: usize, column: usize, bits: u32) -> u128 {
    let noise = noise((row << 8 | column) as u64);
    let edge = [row, row / EDGES].get(column).map_or(noise as usize, |&digit| digit) % EDGES;
    let value = match bits {
        _ if row >= EDGES * EDGES => noise >> (64 - bits.min(64)) >> if row.is_multiple_of(4) { noise % 32 } else { 0 },
        ..=16 => HALF_WORDS[edge].into(),
        32 => WORDS[edge].into(),
        _ => double_word(edge),
    };
    (u128::from(value) << 64 | u128::from(value)) & u128::MAX >> (128 - bits)
}

fn rows(domains: &[Domain]) -> Vec<Vec<u128>> {
    let row = |row| domains.iter().enumerate().map(|(column, domain)| input(row, column, domain.bits)).collect();
    (0..ROWS).map(row).collect()
}

/// Calls `visit` with each kernel's worth of the opcodes' probes.
fn in_batches(opcodes: impl IntoIterator<Item = Opcode>, mut visit: impl FnMut(&[Probe], &Batch)) {
    let probe = |opcode| Probe::new(opcode, Sources::Unknown, &mut Rng::with_seed(0));
    let mut probes = Vec::from_iter(opcodes.into_iter().filter_map(probe));
    let header = |probe: &Probe| Header::of(&probe.opcode).expect("a chosen opcode has a header");
    probes.sort_by_cached_key(header);
    for probes in probes.chunk_by(|a, b| header(a) == header(b)).flat_map(|alike| alike.chunks(PER_KERNEL)) {
        visit(probes, &Batch::with_rows(header(&probes[0]), probes, ROWS, 0, rows));
    }
}

impl Selection {
    /// Runs the selected opcodes, and gives the record of those that agree with the interpreter. Plain loads and
    /// stores compute nothing, and are left out.
    pub fn record(&self, runner: &mut Runner, report: &mut Report) -> String {
        let mut record = format!("# {}\n", runner.description);
        for form in Form::all().iter().filter(|form| form.family != "memory") {
            let (group, mut lines) = (format!("record: {}", form.family), String::new());
            in_batches(self.opcodes(form, &mut Rng::with_seed(opcodes::seed(form))), |probes, batch| {
                let allowed = batch.case.interpret(Schedule::Forward).expect(form.name);
                let output = match runner.run(&batch.case) {
                    Ok(buffers) => buffers.expect("the device runs kernels").swap_remove(1),
                    Err(error) => return report.count(runner, &group, Some(format!("{}\n{error}", form.name))),
                };
                for (nth, (probe, failure)) in probes.iter().zip(batch.failures(&allowed, &output)).enumerate() {
                    if failure.is_none() && !probe.outputs.is_empty() {
                        _ = writeln!(lines, "{}", line(probe, batch.exact_results(nth, &allowed, &output)));
                    }
                    report.count(runner, &group, failure);
                }
            });
            if !lines.is_empty() {
                _ = write!(record, "[{}]\n{lines}", form.name);
            }
        }
        record
    }
}

/// The lines of a record that the interpreter does not reproduce.
///
/// # Panics
/// If the record names a form that the instruction table lacks.
pub fn departures(record: &str) -> Vec<&str> {
    let mut departures = Vec::new();
    for (name, lines) in record.split('[').filter_map(|section| section.split_once("]\n")) {
        let spellings = FxHashSet::from_iter(lines.split_whitespace().step_by(2));
        let mut opcodes = Form::all().iter().find(|form| form.name == name).expect(name).opcodes();
        // Those that differ only in their optional operands have one spelling, and any of them may match.
        opcodes.retain(|opcode| spellings.contains(opcode.to_string().as_str()));
        let mut computed = FxHashSet::default();
        in_batches(opcodes, |probes, batch| {
            let allowed = batch.case.interpret(Schedule::Forward).expect(name);
            let results = |nth| batch.exact_results(nth, &allowed, allowed.buffer(1));
            computed.extend(probes.iter().enumerate().map(|(nth, probe)| line(probe, results(nth))));
        });
        departures.extend(lines.lines().filter(|&line| !computed.contains(line)));
    }
    departures
}
