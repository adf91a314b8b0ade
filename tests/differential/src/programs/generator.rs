//! Chooses statements, and knows which threads run them together.

use fastrand::Rng;

use super::arithmetic::CHAIN_SETS;
use super::frame::REGISTERS;
use super::{Function, Kind};
use crate::inputs::{float_value, integer_value};
use crate::tree::Statement;
use reference::Format;

/// The member mask of a whole warp.
pub const FULL: &str = "0xffffffff";

/// The threads that are sure to run a statement together, apart from those that have exited.
#[derive(Clone, Debug, PartialEq)]
pub enum Company {
    Alone,
    /// The lanes in this member mask.
    Lanes(String),
    /// Some whole warps, which have a named barrier to themselves.
    Team {
        barrier: u32,
        first_warp: usize,
        warps: usize,
    },
    Block,
}

/// Where a statement stands.
#[derive(Clone, Debug)]
pub struct Scope {
    pub depth: u32,
    pub company: Company,
    /// Registers that hold the same value throughout the company, the newest last.
    pub agreed: Vec<String>,
    /// Labels that the company may jump to together.
    pub escapes: Vec<String>,
    pub in_kernel: bool,
}

impl Scope {
    /// The scope of a function's whole body.
    pub fn outermost(company: Company, depth: u32, in_kernel: bool) -> Self {
        Self {
            depth,
            company,
            agreed: vec!["%same".into(), "%uniform".into()],
            escapes: vec!["finish".into()],
            in_kernel,
        }
    }

    /// The scope of a part of the company, which must not skip anything that the others wait for.
    pub fn narrowed(&self, company: Company) -> Self {
        Self { company, escapes: Vec::new(), ..self.clone() }
    }

    pub fn agreeing(mut self, register: &str) -> Self {
        self.agreed.push(register.to_owned());
        self
    }

    pub fn escaping(mut self, labels: &[&str]) -> Self {
        self.escapes.extend(labels.iter().map(|&label| label.to_owned()));
        self
    }

    /// The member mask for warp operations.
    pub fn mask(&self) -> &str {
        if let Company::Lanes(mask) = &self.company { mask } else { FULL }
    }
}

type Maker = fn(&mut Generator, &Scope) -> Statement;

pub struct Generator {
    pub random: Rng,
    pub kind: Kind,
    pub threads: usize,
    pub has_warps: bool,
    /// Whether threads may exit early. If so, nothing may count on a number of arrivals.
    pub exits: bool,
    /// Whether warp operations may have other masks than the full one, and barriers other forms than `bar.sync 0`.
    /// Programs without stay on the translator's fast paths.
    pub irregular: bool,
    /// Whether the functions that threads run together call themselves.
    pub recurses_together: bool,
    /// Whether whole warps combine numbers by trees of shuffles.
    pub has_trees: bool,
    /// The templates of a program of floats.
    pub chains: &'static [&'static str],
    pub functions: Vec<Function>,
    pub temporaries: usize,
    labels: usize,
    /// How many more statements may be made.
    budget: u32,
}

impl Generator {
    pub fn new(mut random: Rng, kind: Kind, threads: usize, has_warps: bool, recurses_together: bool) -> Self {
        let (exits, irregular) = (random.bool(), random.u8(..3) > 0);
        let budget = random.u32(if matches!(kind, Kind::ShortUniform | Kind::Floats) { 4..16 } else { 10..40 });
        let chains = if kind == Kind::Floats { CHAIN_SETS[random.usize(..CHAIN_SETS.len())] } else { &[] };
        Self {
            random,
            kind,
            threads,
            has_warps,
            exits,
            irregular,
            recurses_together,
            has_trees: false,
            chains,
            functions: Vec::new(),
            temporaries: 0,
            labels: 0,
            budget,
        }
    }

    /// The kernel's statements.
    pub fn kernel(&mut self) -> Vec<Statement> {
        let company = if self.has_warps { Company::Block } else { Company::Alone };
        let scope = Scope::outermost(company, 0, true);
        std::iter::from_fn(|| (self.budget > 0).then(|| self.statement(&scope))).collect()
    }

    /// A few statements, one level deeper than `scope`.
    pub fn body(&mut self, scope: &Scope) -> Vec<Statement> {
        let scope = Scope { depth: scope.depth + 1, ..scope.clone() };
        let most = if self.kind == Kind::ShortUniform { 2 } else { 4 };
        (0..self.random.u32(1..=most)).map(|_| self.statement(&scope)).collect()
    }

    fn statement(&mut self, scope: &Scope) -> Statement {
        self.budget = self.budget.saturating_sub(1);
        let nests = scope.depth < 3 && self.budget > 0;
        if self.kind == Kind::Floats {
            let make: Maker = match self.random.u8(..12) {
                0 if nests => Self::branch,
                1 if nests => Self::repeat,
                _ => Self::float_chain,
            };
            return make(self, scope);
        }
        let together = scope.company != Company::Alone;
        let (block, team) = (scope.company == Company::Block, matches!(scope.company, Company::Team { .. }));
        let counted = block && self.irregular && !self.exits;
        let alone = if self.has_warps { 1 } else { 3 };
        let makers: [(bool, usize, Maker); 30] = [
            (true, 8 * alone, Self::integer),
            (self.kind == Kind::ShortUniform, 8 * alone, Self::update),
            (self.kind == Kind::ShortUniform && scope.depth < 2, 12, Self::choice),
            (self.kind == Kind::ShortUniform && nests, 20, Self::divergence),
            (true, 2 * alone, Self::float),
            (true, alone, Self::carry_chain),
            (true, 3 * alone, Self::access),
            (true, alone, Self::pointer),
            (true, alone, Self::atomic),
            (!scope.escapes.is_empty() && scope.depth > 0, 3, Self::escape),
            (self.exits, 2, Self::exit),
            (nests, 5, Self::branch),
            (nests, 4, Self::repeat),
            (nests && self.kind.starts_uniform(), 8, Self::repeat),
            (nests && self.kind.starts_uniform(), 8, Self::branch),
            (nests, 1, Self::switch),
            (nests, 1, Self::tangle),
            (nests, 2, Self::call),
            (together, 7, Self::shuffle),
            (together, 7, Self::collective),
            (together && self.has_trees, 12, Self::tree),
            (together, 2, Self::warp_exchange),
            (together && nests, 6, Self::split),
            (together && nests && self.irregular, 3, Self::ballot_branch),
            (together && nests && self.irregular, 1, Self::ballot_loop),
            (together && nests && self.irregular, 1, Self::both_arms),
            (block || team, 6, Self::barrier),
            (counted && self.threads > 32, 2, Self::teams),
            (counted, 1, Self::handover),
            (self.has_warps && self.irregular && scope.in_kernel && scope.depth < 2, 1, Self::locked),
        ];
        let tickets =
            makers.iter().filter(|maker| maker.0).flat_map(|&(_, weight, make)| std::iter::repeat_n(make, weight));
        self.pick(&tickets.collect::<Vec<_>>())(self, scope)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    /// A register that nothing else writes.
    pub fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("%v{}", self.temporaries)
    }

    /// Sets `%t0` to a number on which the company agrees.
    pub fn agreed_number(&mut self, scope: &Scope) -> String {
        let newest = scope.agreed.len() - 1;
        let register = match self.random.u8(..4) {
            0..=2 if scope.company == Company::Alone => "$R",
            0 | 1 => &scope.agreed[newest],
            _ => &scope.agreed[self.random.usize(..=newest)],
        };
        format!("add.u32 %t0, {register}, <0/1/2/3>;")
    }

    /// Sets `%q0` to a condition on which the company agrees.
    pub fn agreed_condition(&mut self, scope: &Scope) -> String {
        match scope.company {
            Company::Alone if self.random.bool() => self.any_condition(),
            Company::Lanes(_) if self.random.u8(..4) == 0 => {
                format!("vote.sync.<any/all/uni>.pred %q0, $P, {};", scope.mask())
            }
            _ => self.agreed_number(scope) + "and.b32 %t0, %t0, <1/1/2/3>; setp.<eq/ne>.u32 %q0, %t0, 0;",
        }
    }

    /// Sets `%q0` to a condition that may differ between any two threads.
    pub fn any_condition(&mut self) -> String {
        // A compiler does more with a condition that it meets twice.
        if self.kind == Kind::ShortUniform && self.random.bool() {
            let bound = self.threads.div_ceil(3);
            return format!("<mov.pred %q0, %p0/setp.lt.u32 %q0, %thread, {bound}/setp.ge.u32 %q0, %thread, {bound}>;");
        }
        let bound = self.random.usize(..self.threads);
        // Where registers start uniform, only the thread's number makes the threads diverge.
        match self.random.u8(if self.kind.starts_uniform() { 3..6 } else { 0..6 }) {
            0 | 1 => "<mov/not>.pred %q0, $P;".to_owned(),
            2 => "setp.<lt/ge>.<u32/s32> %q0, $R, $R;".to_owned(),
            3 => "and.b32 %t0, $R, <1/3/4/6>; setp.<eq/ne>.u32 %q0, %t0, 0;".to_owned(),
            4 => format!("setp.<lt/ge/eq/ne>.u32 %q0, %thread, {bound};"),
            _ => format!("setp.<lt/ge>.u32 %q0, %lane, {};", bound % 32),
        }
    }

    /// A statement without bodies.
    pub fn simple(&mut self, template: &str) -> Statement {
        self.compound(template, Vec::new())
    }

    /// Fills in a template:
    ///
    /// - `<a/b>` becomes one of the alternatives;
    /// - `$R` becomes a register of the kind `%r`, and `$r` such a register or a constant;
    /// - `#R` becomes a register that the statement writes, which may then go into the checksum;
    /// - `?` becomes a guard, now and then.
    pub fn compound(&mut self, template: &str, bodies: Vec<Vec<Statement>>) -> Statement {
        let mut chosen = String::new();
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('<') {
            let (alternatives, after) = after.split_once('>').expect("the alternatives end");
            chosen += before;
            chosen += self.pick(&alternatives.split('/').collect::<Vec<_>>());
            rest = after;
        }
        chosen += rest;

        let (mut text, mut checksum) = (String::new(), String::new());
        let mut characters = chosen.chars();
        while let Some(character) = characters.next() {
            match character {
                '$' | '#' => {
                    let letter = characters.next().expect("a letter follows");
                    let constant = letter.is_lowercase() && self.random.u8(..3) == 0;
                    let operand = if constant { self.constant(letter) } else { self.register(letter) };
                    if character == '#' && self.kind != Kind::ShortUniform && self.random.u8(..3) > 0 {
                        checksum += &add_to_checksum(letter, &operand);
                    }
                    text += &operand;
                }
                '?' if self.random.u8(..5) == 0 => {
                    text += &format!("@{}{} ", self.pick(&["", "!"]), self.register('p'))
                }
                '?' => {}
                _ => text.push(character),
            }
        }
        Statement { text: text + &checksum, bodies }
    }

    pub fn register(&mut self, letter: char) -> String {
        let letter = letter.to_ascii_lowercase();
        let (.., count, _) = REGISTERS.into_iter().find(|kind| kind.0 == letter).expect("the letter names registers");
        let is_first = self.kind == Kind::ShortUniform && self.random.u8(..8) > 0;
        format!("%{letter}{}", if is_first { 0 } else { self.random.usize(..count) })
    }

    fn constant(&mut self, letter: char) -> String {
        match letter {
            'h' => format!("{:#x}", integer_value(&mut self.random, 16)),
            'r' => format!("{:#x}", integer_value(&mut self.random, 32)),
            'd' => format!("{:#x}", integer_value(&mut self.random, 64)),
            'f' => format!("0f{:08x}", float_value(&mut self.random, Format::F32)),
            _ => format!("0d{:016x}", float_value(&mut self.random, Format::F64)),
        }
    }
}

/// Sets `%t0` or `%w0` to the bits of a float register, with every NaN replaced by one number.
pub fn float_bits(letter: char, register: &str) -> String {
    let (bits, target) = if letter == 'F' { (32, "%t0") } else { (64, "%w0") };
    format!(
        "testp.notanumber.f{bits} %q1, {register}; mov.b{bits} {target}, {register}; @%q1 mov.b{bits} {target}, 77;"
    )
}

/// Without a checksum, most results would be overwritten before anything saw them.
fn add_to_checksum(letter: char, register: &str) -> String {
    let halves = |register| format!("mov.b64 {{%t0, %t1}}, {register}; mad.lo.u32 %t0, %t1, 5, %t0;");
    let word = match letter {
        'R' => return format!("mad.lo.u32 %sum, %sum, 33, {register};"),
        'H' => format!("cvt.u32.u16 %t0, {register};"),
        'P' => format!("selp.u32 %t0, 1, 2, {register};"),
        'D' => halves(register),
        'F' => float_bits(letter, register),
        _ => float_bits(letter, register) + &halves("%w0"),
    };
    word + "mad.lo.u32 %sum, %sum, 33, %t0;"
}
