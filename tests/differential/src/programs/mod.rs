//! Random whole programs, free of races and undefined behaviour, so that each has one right result.

mod arithmetic;
mod barriers;
mod check;
mod control;
mod frame;
mod generator;
mod memory;
mod warps;

use fastrand::Rng;
use reference::{Argument, Format, Launch};

pub use self::check::run;
use self::frame::{PARAMETERS, RECORD, REGISTERS, RESULT, SAME, WINDOW, mentions};
use self::generator::{Company, Generator};
use crate::Case;
use crate::inputs::{float_value, integer_value, small_floats};
use crate::tree::{self, Statement};

/// The seeds of the programs that `cargo test` runs, of each kind.
pub const ORDINARY_RUN: std::ops::Range<u64> = 0..40;
/// Further seeds for programs with warps. Few get the `exchange` strategy, and these do.
pub const EXCHANGING_SEEDS: [u64; 4] = [41, 58, 74, 79];

const BLOCKS: usize = 2;

/// What a program may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Its threads do not wait for each other.
    Threads,
    /// It also has warp operations, barriers and locks.
    Warps,
    /// Its threads all start from the same numbers, so that only branches make them differ. Every fourth has warp
    /// operations.
    Uniform,
    /// The same, but short and with hardly more than one register of each type, so that compilers can simplify much.
    ShortUniform,
    /// It has little but chains of f32 arithmetic, on numbers that are about as small as a region's tests let pass.
    Floats,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 5] = [Self::Threads, Self::Warps, Self::Uniform, Self::ShortUniform, Self::Floats];

    fn starts_uniform(self) -> bool {
        matches!(self, Self::Uniform | Self::ShortUniform)
    }
}

#[derive(Clone, Debug)]
struct Function {
    name: String,
    company: Company,
    /// How deeply nested its first call is.
    depth: u32,
    body: Vec<Statement>,
}

/// A program and its launch, which follow from its kind and seed.
#[derive(Clone, Debug)]
pub struct Program {
    kernel: Vec<Statement>,
    /// Callees come before their callers.
    functions: Vec<Function>,
    temporaries: usize,
    starts_uniform: bool,
    launch: Launch,
}

impl Program {
    /// Generates a program.
    pub fn new(kind: Kind, seed: u64) -> Self {
        let starts_uniform = kind.starts_uniform();
        let mut random = Rng::with_seed(seed << (u64::BITS - (kind as u64).leading_zeros()).max(1) | kind as u64);
        let has_warps = kind == Kind::Warps || starts_uniform && seed.is_multiple_of(4);
        let block = match random.u8(..4) {
            _ if kind == Kind::Floats => [256, 1, 1],
            0 if has_warps => [32 * random.u32(1..=3), 1, 1],
            1 if has_warps => random.choice([[8, 8, 1], [32, 2, 1], [4, 4, 4], [16, 3, 2]]).unwrap_or_default(),
            2 => [random.u32(1..10), random.u32(1..5), random.u32(1..4)],
            _ => [random.u32(1..100), 1, 1],
        };
        let threads = block.iter().product::<u32>() as usize;
        let arguments = vec![
            Argument::Buffer((0..BLOCKS).flat_map(|_| block_input(&mut random, kind, threads)).collect()),
            Argument::Buffer(vec![0; BLOCKS * threads * RECORD]),
            Argument::Buffer(vec![0; 32]),
            Argument::Value((0..WINDOW).map(|_| random.u8(..)).collect()),
        ];
        let launch = Launch { grid: [BLOCKS as u32, 1, 1], block, shared: (threads * WINDOW) as u32, arguments };
        let mut generator = Generator::new(random, kind, threads, has_warps, seed.is_multiple_of(5));
        generator.has_trees = seed % 4 == 3;
        let kernel = generator.kernel();
        Self { kernel, functions: generator.functions, temporaries: generator.temporaries, starts_uniform, launch }
    }

    /// Its PTX and launch.
    pub fn case(&self) -> Case {
        let kernel = tree::flatten(&self.kernel);
        let (mut declarations, mut callees) = (String::new(), String::new());
        for Function { name, body, .. } in self.functions.iter().rev() {
            if mentions(&kernel, name) || mentions(&callees, name) {
                declarations += &format!(".func ({RESULT}) {name}({PARAMETERS});\n");
                callees += &frame::function(name, &tree::flatten(body), self.temporaries);
            }
        }
        let functions =
            declarations + &callees + &frame::kernel(&kernel, &callees, self.temporaries, self.starts_uniform);
        let threads = self.launch.block.iter().product::<u32>() as usize;
        Case { ptx: frame::module(&functions, threads, BLOCKS), launch: self.launch.clone() }
    }

    /// Takes statements away for as long as `fails` holds.
    pub fn reduce(self, mut fails: impl FnMut(&Case) -> bool) -> Self {
        let mut size = self.case().ptx.len();
        tree::reduce(self, Self::smaller, |program| {
            let case = program.case();
            let is_better = case.ptx.len() < size && fails(&case);
            size = if is_better { case.ptx.len() } else { size };
            is_better
        })
    }

    fn smaller(&self) -> Vec<Self> {
        let mut candidates: Vec<Self> =
            tree::smaller(&self.kernel).into_iter().map(|kernel| Self { kernel, ..self.clone() }).collect();
        for (index, function) in self.functions.iter().enumerate() {
            candidates.extend(tree::smaller(&function.body).into_iter().map(|body| {
                let mut program = self.clone();
                program.functions[index].body = body;
                program
            }));
        }
        candidates
    }
}

fn block_input(random: &mut Rng, kind: Kind, threads: usize) -> Vec<u8> {
    if kind == Kind::Floats {
        return (0..threads).flat_map(|_| small_floats(random, RECORD / 4)).flat_map(u32::to_le_bytes).collect();
    }
    let same = random.u32(..).to_le_bytes();
    let mut input: Vec<u8> = (0..threads * RECORD).map(|_| random.u8(..)).collect();
    for record in input.chunks_mut(RECORD) {
        for (_, ty, count, start) in REGISTERS {
            let Ok(bits) = ty[1..].parse::<u32>() else { continue };
            for bytes in record[start..].chunks_mut(bits as usize / 8).take(count) {
                let value = match ty {
                    "f32" => float_value(random, Format::F32),
                    "f64" => float_value(random, Format::F64),
                    _ => integer_value(random, bits),
                };
                bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
            }
        }
        record[SAME..][..4].copy_from_slice(&same);
    }
    input
}
