//! Puts many probes into one kernel, in which each thread works on one row of inputs.
//!
//! Inputs and outputs are columns, one after the other in their buffers.

use std::iter::repeat_n;

use fastrand::Rng;
use reference::{Argument, Launch, Outcome, little_endian};

use super::opcodes::{Header, register_type};
use super::probe::{Probe, input_register, output_register};
use crate::inputs::{Domain, rows};
use crate::{Case, KERNEL};

/// The threads in a block.
pub const BLOCK: u32 = 64;
/// The bytes that each thread has to itself in each state space.
pub const CELL: u32 = 32;
/// The input buffer starts with this many random bytes, for instructions that need read-only memory.
const TABLE: usize = 256;
/// How many wrong results of one probe are shown.
const EXAMPLES: usize = 3;

pub struct Batch<'a> {
    pub case: Case,
    rows: usize,
    /// Each probe, with the offsets of its first input and output column.
    placed: Vec<(&'a Probe, usize, usize)>,
    input: Vec<u8>,
}

impl<'a> Batch<'a> {
    pub fn new(header: Header, probes: &'a [Probe], count: usize, seed: u64) -> Self {
        Self::with_rows(header, probes, count, seed, |domains| rows(domains, count, &mut Rng::with_seed(seed)))
    }

    /// Neighbouring probes share their inputs if they can. `rows` gives `count` rows.
    pub fn with_rows(
        header: Header,
        probes: &'a [Probe],
        count: usize,
        seed: u64,
        rows: impl Fn(&[Domain]) -> Vec<Vec<u128>>,
    ) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut input: Vec<u8> = (0..TABLE).map(|_| random.u8(..)).collect();
        let (mut body, mut placed, mut end) = (String::new(), Vec::new(), 0);
        for group in probes.chunk_by(|a, b| a.inputs == b.inputs) {
            let (first_input, domains) = (input.len(), &group[0].inputs);
            let mut table = rows(domains);
            if matches!(group[0].opcode.form().family, "warp" | "barrier") {
                cluster(&mut table);
            }
            for (column, domain) in domains.iter().enumerate() {
                body += &load(&input_register(column, domain.bits), *domain, input.len());
                table.iter().for_each(|row| input.extend_from_slice(&row[column].to_le_bytes()[..domain.bytes()]));
            }
            for probe in group {
                placed.push((probe, first_input, end));
                body += &format!("{}\n", probe.text);
                for (column, &bits) in probe.outputs.iter().enumerate() {
                    body += &store(&output_register(column, bits), bits, end);
                    end += count * bits.div_ceil(8) as usize;
                }
            }
        }
        let arguments = vec![
            Argument::Buffer(input.clone()),
            Argument::Buffer(vec![0xcd; end + 1]),
            Argument::Buffer(vec![0; count * CELL as usize + 128]),
            Argument::Value(input[..CELL as usize].to_vec()),
        ];
        let launch = Launch { grid: [count as u32 / BLOCK, 1, 1], block: [BLOCK, 1, 1], shared: 0, arguments };
        Self {
            case: Case { ptx: module(header, &body, &input[..CELL as usize], count), launch },
            rows: count,
            placed,
            input,
        }
    }

    /// For each probe, what is wrong with its results.
    pub fn failures(&self, expected: &Outcome, output: &[u8]) -> Vec<Option<String>> {
        let mut wrong: Vec<Vec<usize>> = vec![Vec::new(); self.placed.len()];
        for mismatch in expected.mismatches(1, output) {
            wrong[self.placed.partition_point(|&(.., start)| start <= mismatch.offset) - 1].push(mismatch.offset);
        }
        self.placed
            .iter()
            .zip(wrong)
            .map(|(placed, offsets)| self.describe(placed, &offsets, expected, output))
            .collect()
    }

    /// One probe's results, with zeros for those that PTX leaves open.
    pub fn exact_results(&self, probe: usize, expected: &Outcome, output: &[u8]) -> impl Iterator<Item = u128> {
        let (probe, _, mut end) = self.placed[probe];
        probe.outputs.iter().flat_map(|bits| repeat_n(bits.div_ceil(8) as usize, self.rows)).map(move |size| {
            end += size;
            if expected.value(1, end - size, size).is_exact() { little_endian(&output[end - size..end]) } else { 0 }
        })
    }

    fn describe(
        &self,
        &(probe, input, output): &(&Probe, usize, usize),
        offsets: &[usize],
        expected: &Outcome,
        got: &[u8],
    ) -> Option<String> {
        let columns = |start: usize, sizes: Vec<usize>| {
            let starts = sizes.iter().scan(start, |next, size| Some(std::mem::replace(next, *next + size * self.rows)));
            starts.zip(sizes.iter().copied()).collect::<Vec<_>>()
        };
        let inputs = columns(input, probe.inputs.iter().map(|domain| domain.bytes()).collect());
        let outputs = columns(output, probe.outputs.iter().map(|bits| bits.div_ceil(8) as usize).collect());
        let place = |&offset: &usize| {
            let column = outputs.iter().rposition(|&(start, _)| start <= offset)?;
            Some((column, (offset - outputs[column].0) / outputs[column].1))
        };
        let mut wrong: Vec<(usize, usize)> = offsets.iter().filter_map(place).collect();
        wrong.dedup();
        let mut text = format!("{}  ({} wrong in {} rows)", probe.text.trim(), wrong.len(), self.rows);
        for &(column, row) in wrong.iter().step_by(wrong.len().div_ceil(EXAMPLES).max(1)) {
            let shown = |&(start, size): &(usize, usize)| {
                format!("{:#x}", little_endian(&self.input[start + row * size..][..size]))
            };
            let (at, size) = (outputs[column].0 + row * outputs[column].1, outputs[column].1);
            text += &format!(
                "\n    row {row}, inputs {}: {} is {:#x}, not {}",
                inputs.iter().map(shown).collect::<Vec<_>>().join(" "),
                output_register(column, probe.outputs[column]),
                little_endian(&got[at..][..size]),
                expected.value(1, at, size)
            );
        }
        (!offsets.is_empty()).then_some(text)
    }
}

/// Makes the rows of a warp, a half warp or a block alike here and there, so that votes and matches can be unanimous.
fn cluster(table: &mut [Vec<u128>]) {
    for (index, block) in table.chunks_mut(BLOCK as usize).enumerate() {
        let run = [1, 64, 1, 32, 16, 5, 1, 63][index % 8];
        (0..block.len())
            .rev()
            .for_each(|row| block[row] = block[(row / run * run + index / 8) % BLOCK as usize].clone());
    }
}

fn load(register: &str, domain: Domain, offset: usize) -> String {
    match domain.bits {
        1 => format!("ld.global.u8 %t, [%in1+{offset}]; setp.ne.u32 {register}, %t, 0;\n"),
        bits => format!("ld.global{} {register}, [%in{}+{offset}];\n", register_type(bits), domain.bytes()),
    }
}

fn store(register: &str, bits: u32, offset: usize) -> String {
    match bits {
        1 => format!("selp.u32 %t, 1, 0, {register}; st.global.u8 [%out1+{offset}], %t;\n"),
        _ => format!("st.global{} [%out{}+{offset}], {register};\n", register_type(bits), bits / 8),
    }
}

fn module(header: Header, body: &str, table: &[u8], rows: usize) -> String {
    let mut setup = vec![
        ("%uniform", "mov.u64 %uniform, %in;".to_owned()),
        ("%global", format!("mad.wide.u32 %global, %index, {CELL}, %scratch;")),
        ("%spare", format!("add.u64 %spare, %scratch, {};", rows * CELL as usize)),
        (
            "%shared",
            format!(
                ".shared .align 32 .b8 cells[{}]; mov.u64 %shared, cells; mad.wide.u32 %shared, %thread, {CELL}, %shared;",
                BLOCK * CELL
            ),
        ),
        ("%local", format!(".local .align 32 .b8 frame[{CELL}]; mov.u64 %local, frame;")),
        ("%const", "mov.u64 %const, constants;".to_owned()),
        ("%param", "mov.u64 %param, table;".to_owned()),
        ("%half", "and.b32 %t, %thread, 16; shl.b32 %half, 0xffff, %t;".to_owned()),
    ];
    setup.retain(|(register, _)| body.contains(register));
    let mut text: String = setup.into_iter().map(|(_, line)| line + "\n").collect();
    for bits in [1, 8, 16, 32, 64, 128].into_iter().filter(|bits| body.contains(&format!("{bits}_"))) {
        text += &format!(".reg {} %x{bits}_<24>, %y{bits}_<24>, %c{bits}_<24>;\n", register_type(bits));
    }
    for size in [1, 2, 4, 8, 16] {
        text += &format!(
            ".reg .b64 %in{size}, %out{size}; mad.wide.u32 %in{size}, %index, {size}, %in; mad.wide.u32 %out{size}, %index, {size}, %out;\n"
        );
    }
    let table: Vec<String> = table.iter().map(u8::to_string).collect();
    format!(
        "{header}
.const .align 32 .b8 constants[] = {{{}}};
.visible .entry {KERNEL}(.param .u64 input, .param .u64 output, .param .u64 scratch, .param .align 16 .b8 table[{CELL}])
{{
.reg .b32 %t, %count, %thread, %index, %half;
.reg .b64 %in, %out, %scratch, %uniform, %global, %spare, %shared, %local, %const, %param, %pointer, %policy, %state;
mov.u32 %thread, %tid.x; mov.u32 %t, %ctaid.x; mad.lo.u32 %index, %t, {BLOCK}, %thread;
ld.param.u64 %in, [input]; ld.param.u64 %out, [output]; ld.param.u64 %scratch, [scratch];
{text}{body}ret;
}}
",
        table.join(", ")
    )
}
