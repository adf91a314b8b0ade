//! Random programs of matrix instructions and loops, in which one instruction's results are another's operands.

use std::array::from_fn;
use std::fmt::Write;

use fastrand::Rng;
use half::f16;

use crate::probe::Probe;

/// The first 16 registers are factors and the rest are sums. With bytes, any can be a factor.
const FACTORS: usize = 16;
const REGISTERS: usize = 24;
const ROWS: usize = 64;
const ITERATIONS: usize = 3;

/// The type of the factors, and of the sums where that is not the usual one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    S8,
    F16,
    F16Sums,
    Tf32,
}

type Register = [u32; 32];

enum Statement {
    /// Lane `n` gives the address of row `first + n`.
    Load {
        to: Vec<usize>,
        first: usize,
        transposed: bool,
    },
    Store {
        from: Vec<usize>,
        first: usize,
        transposed: bool,
    },
    Multiply {
        a: Vec<usize>,
        b: Vec<usize>,
        c: Option<usize>,
        d: usize,
    },
    Transpose(usize),
    /// Gives the register this lane's value of another, in the odd lanes.
    Blend {
        to: usize,
        from: usize,
    },
    Loop(Vec<Statement>),
}

impl Kind {
    fn sums(self) -> usize {
        if self == Self::F16Sums { 2 } else { 4 }
    }

    /// The floats are so small that every sum is exact.
    fn word(self, random: &mut Rng) -> u32 {
        let mut number = || f32::from(random.i8(-1..=1));
        match self {
            Self::F16 | Self::F16Sums => halves([number(), number()]),
            Self::Tf32 => number().to_bits(),
            Self::S8 => random.u32(..),
        }
    }

    fn elements(self, word: u32) -> Vec<f32> {
        match self {
            Self::S8 => word.to_le_bytes().map(|byte| byte.cast_signed().into()).into(),
            Self::F16 | Self::F16Sums => [word, word >> 16].map(|bits| f16::from_bits(bits as u16).into()).into(),
            Self::Tf32 => vec![f32::from_bits(word)],
        }
    }

    fn opcode(self, steps: usize) -> String {
        let (k, types) = match self {
            Self::S8 => (16, "s32.s8.s8.s32"),
            Self::F16 => (8, "f32.f16.f16.f32"),
            Self::F16Sums => (8, "f16.f16.f16.f16"),
            Self::Tf32 => (4, "f32.tf32.tf32.f32"),
        };
        format!("mma.sync.aligned.m16n8k{}.row.col.{types}", k * steps)
    }
}

fn halves(numbers: [f32; 2]) -> u32 {
    let [low, high] = numbers.map(|number| u32::from(f16::from_f32(number).to_bits()));
    low | high << 16
}

fn statements(kind: Kind, count: usize, depth: u32, random: &mut Rng) -> Vec<Statement> {
    // Mostly registers go together in fours, as they do in real kernels.
    let factors = |random: &mut Rng, count: usize, limit: usize| {
        let (first, scattered) = (4 * random.usize(..limit / 4), random.u8(..8) == 0);
        let mut group = if scattered { Vec::from_iter(0..limit) } else { Vec::from_iter(first..first + 4) };
        if scattered || random.bool() {
            random.shuffle(&mut group);
        }
        group[..count].to_vec()
    };
    let limit = if kind == Kind::S8 { REGISTERS } else { FACTORS };
    let statement = |_| {
        let (tiles, first, transposed) =
            ([1, 2, 4, 4, 4][random.usize(..5)], random.usize(..=ROWS - 32), random.bool());
        let (transposed, sums) = (transposed && kind != Kind::Tf32, FACTORS + 4 * random.usize(..2));
        match random.u8(..20) {
            0..6 => Statement::Load { to: factors(random, tiles, FACTORS), first, transposed },
            6 => Statement::Store { from: factors(random, tiles, limit), first, transposed },
            7 if transposed => Statement::Transpose(random.usize(..limit)),
            8 => Statement::Blend { to: sums, from: sums + 1 },
            9..12 if depth > 0 => Statement::Loop(statements(kind, random.usize(2..6), depth - 1, random)),
            _ => {
                let steps = if random.u8(..8) == 0 { 1 } else { 2 };
                let (a, b) = (factors(random, 2 * steps, limit), factors(random, steps, limit));
                Statement::Multiply { a, b, c: (random.u8(..8) > 0).then_some(sums), d: sums }
            }
        }
    };
    (0..count).map(statement).collect()
}

fn write(kind: Kind, statement: &Statement, code: &mut String) {
    let list =
        |registers: &[usize]| format!("{{{}}}", Vec::from_iter(registers.iter().map(|n| format!("%r{n}"))).join(", "));
    let sums = |first: usize| list(&Vec::from_iter(first..first + kind.sums()));
    let shape =
        |count, transposed| format!("sync.aligned.m8n8.x{count}{}.shared.b16", if transposed { ".trans" } else { "" });
    _ = match *statement {
        Statement::Load { ref to, first, transposed } => {
            writeln!(code, "ldmatrix.{} {}, [%row+{}];", shape(to.len(), transposed), list(to), 16 * first)
        }
        Statement::Store { ref from, first, transposed } => {
            writeln!(code, "stmatrix.{} [%row+{}], {};", shape(from.len(), transposed), 16 * first, list(from))
        }
        Statement::Multiply { ref a, ref b, c, d } => {
            let c = c.map_or_else(|| format!("{{{}}}", vec!["%zero"; kind.sums()].join(", ")), sums);
            writeln!(code, "{} {}, {}, {}, {c};", kind.opcode(b.len()), sums(d), list(a), list(b))
        }
        Statement::Transpose(nth) => writeln!(code, "movmatrix.sync.aligned.m8n8.trans.b16 %r{nth}, %r{nth};"),
        Statement::Blend { to, from } => writeln!(code, "selp.b32 %r{to}, %r{from}, %r{to}, %odd;"),
        Statement::Loop(ref body) => {
            *code += &format!(
                "{{ .reg .b32 %left; .reg .pred %again; mov.b32 %left, {ITERATIONS};\nagain: .pragma \"nounroll\";\n"
            );
            body.iter().for_each(|statement| write(kind, statement, code));
            writeln!(code, "sub.u32 %left, %left, 1; setp.ne.u32 %again, %left, 0; @%again bra again; }}")
        }
    };
}

struct Warp {
    kind: Kind,
    registers: [Register; REGISTERS],
    memory: Vec<u32>,
}

impl Warp {
    fn run(&mut self, statement: &Statement) {
        let turn = |tile, transposed| if transposed { transpose(tile) } else { tile };
        let words = |first: usize, tile: usize| 4 * first + 32 * tile..4 * first + 32 * (tile + 1);
        match *statement {
            Statement::Load { ref to, first, transposed } => to.iter().enumerate().for_each(|(tile, &nth)| {
                self.registers[nth] = turn(self.memory[words(first, tile)].try_into().unwrap(), transposed);
            }),
            Statement::Store { ref from, first, transposed } => from.iter().enumerate().for_each(|(tile, &nth)| {
                self.memory[words(first, tile)].copy_from_slice(&turn(self.registers[nth], transposed));
            }),
            Statement::Multiply { ref a, ref b, c, d } => {
                let result = |nth: usize| {
                    from_fn(|lane| self.sum(a, b, c.map_or(0, |c| self.registers[c + nth][lane]), nth, lane))
                };
                let results = Vec::from_iter((0..self.kind.sums()).map(result));
                self.registers[d..][..results.len()].copy_from_slice(&results);
            }
            Statement::Transpose(nth) => self.registers[nth] = transpose(self.registers[nth]),
            Statement::Blend { to, from } => {
                self.registers[to] = from_fn(|lane| self.registers[[to, from][lane % 2]][lane]);
            }
            Statement::Loop(ref body) => (0..ITERATIONS).for_each(|_| body.iter().for_each(|it| self.run(it))),
        }
    }

    /// A lane's register number `nth` of D.
    fn sum(&self, a: &[usize], b: &[usize], addend: u32, nth: usize, lane: usize) -> u32 {
        let line = |register: usize, line: usize| {
            self.registers[register][4 * line..][..4].iter().flat_map(|&word| self.kind.elements(word))
        };
        let dot = |tile: usize, column: usize| {
            let step = |step: usize| line(a[2 * step + tile], lane / 4).zip(line(b[step], lane % 4 * 2 + column));
            (0..b.len()).flat_map(step).fold(0.0, |sum, (x, y)| sum + x * y)
        };
        match self.kind {
            Kind::S8 => addend.wrapping_add_signed(dot(nth / 2, nth % 2) as i32),
            Kind::F16Sums => halves(from_fn(|column| self.kind.elements(addend)[column] + dot(nth, column))),
            _ => (f32::from_bits(addend) + dot(nth / 2, nth % 2)).to_bits(),
        }
    }
}

fn transpose(tile: Register) -> Register {
    let element = |row: usize, column: usize| tile[4 * row + column / 2] >> (column % 2 * 16) & 0xffff;
    from_fn(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16)
}

/// A case is a kind, a number of statements and how deeply its loops may nest.
pub fn program(&(kind, count, depth): &(Kind, usize, u32), nth: usize, random: &mut Rng) -> Probe {
    let statements = statements(kind, count, depth, &mut Rng::with_seed(nth as u64));
    let registers = from_fn(|nth| from_fn(|_| if nth < FACTORS { kind.word(random) } else { 0 }));
    let mut warp = Warp { kind, registers, memory: (0..4 * ROWS).map(|_| kind.word(random)).collect() };
    let by_lane = |registers: &[Register]| {
        Vec::from_iter((0..32).flat_map(|lane| registers.iter().flat_map(move |it| it[lane].to_le_bytes())))
    };

    let mut probe = Probe { name: format!("program {nth} on {kind:?}"), ..Probe::default() };
    probe.load("r", 4, &by_lane(&warp.registers));
    probe.load("m", 4, &Vec::from_iter(warp.memory.iter().flat_map(|word| word.to_le_bytes())));
    probe.code += ".reg .b32 %row, %zero; .reg .pred %odd;
        bar.warp.sync -1;
        mad.lo.u32 %row, %lane, 32, %shared;
        st.shared.v4.b32 [%row], {%m0, %m1, %m2, %m3}; st.shared.v4.b32 [%row+16], {%m4, %m5, %m6, %m7};
        bar.warp.sync -1;
        mad.lo.u32 %row, %lane, 16, %shared;
        and.b32 %zero, %lane, 1; setp.ne.u32 %odd, %zero, 0; mov.b32 %zero, 0;\n";
    for statement in &statements {
        write(kind, statement, &mut probe.code);
        warp.run(statement);
    }
    probe.expect("r", 4, &by_lane(&warp.registers));
    probe
}
