//! What subnormals cost one operation, and the tests of its operands that would spare it that.

use crate::ir::format::power_of_two;
use crate::ir::{Approximation, FloatMode, FloatOp, Function, Op, Round, Type, Value};
use crate::legalise::float::range::{Around, Range};
use crate::legalise::float::{ranges, subnormal};
use crate::options::Options;

/// The largest divisor that passes its test.
pub const CEILING: f64 = power_of_two(40);

/// About how many instructions a test or a flush takes.
pub const TEST_COST: i32 = 3;

/// A test that a magnitude is zero or not too small, from the weakest up.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Floor {
    #[default]
    Untested,
    /// Its last place is a normal number.
    Term,
    /// So is the product of two such last places.
    Factor,
}

impl Floor {
    pub fn least(self) -> f64 {
        match self {
            Self::Untested => 0.0,
            Self::Term => power_of_two(-103),
            Self::Factor => power_of_two(-40),
        }
    }
}

/// The tests that an operation needs.
#[derive(Clone, Copy, Default)]
pub struct Tests {
    pub floors: [Floor; 3],
    /// The operand that may not exceed [`CEILING`].
    pub divisor: Option<usize>,
}

/// An [`Op::Float`] on f32 that could do with less if it met no subnormal.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    function: &'a Function,
    options: &'a Options,
    value: Value,
    pub op: FloatOp,
    mode: FloatMode,
    /// Their [`ranges::source`]s.
    pub operands: [Value; 3],
}

impl<'a> Operation<'a> {
    pub fn new(function: &'a Function, options: &'a Options, value: Value) -> Option<Self> {
        let Op::Float { op, mode, a, b, c } = function[value].op else { return None };
        let minds = mode.ftz || subnormal::must_be_rescued(options);
        let has_shortcut = match op {
            FloatOp::BfloatFma | FloatOp::HalfFma => false,
            FloatOp::Sqrt => mode.ftz,
            _ => mode.round == Round::Nearest || op == FloatOp::Integral,
        };
        let operands = [a, b, c].map(|operand| ranges::source(function, operand));
        (minds && has_shortcut && function[a].ty == Type::F32).then_some(Self {
            function,
            options,
            value,
            op,
            mode,
            operands,
        })
    }

    /// Whether subnormals cost it anything within these ranges.
    pub fn is_exposed(self, around: Around) -> bool {
        let operands = subnormal::ignore_harmless(self.op, self.mode.round, around.operands);
        let is_free =
            self.mode.ftz && subnormal::device_flushes(self.options.target, self.op, self.mode.round, operands);
        !is_free && (operands.iter().any(|range| range.may_be_subnormal()) || self.may_underflow(around))
    }

    fn may_underflow(self, around: Around) -> bool {
        self.function[self.value].ty == Type::F32 && around.result.may_be_subnormal()
    }

    /// Whether it is worth tests of its own. The others cope with a subnormal for about what a test costs.
    pub fn is_arithmetic(self) -> bool {
        matches!(self.op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma) || self.divisor().is_some()
    }

    fn divisor(self) -> Option<usize> {
        match self.op {
            FloatOp::Approximate(Approximation::Reciprocal) => Some(0),
            FloatOp::Div | FloatOp::Approximate(Approximation::Div) => Some(1),
            _ => None,
        }
    }

    /// About how many instructions it saves, beyond the flushes of its operands.
    pub fn saving(self, around: Around) -> i32 {
        match self.op {
            _ if !self.is_arithmetic() => 0,
            // This stands for zeros too, which the operation's own test sends down its slow path.
            _ if subnormal::must_be_rescued(self.options) => 10 * TEST_COST,
            _ if !self.may_underflow(around) => 0,
            // They compute twice to flush.
            FloatOp::Mul | FloatOp::Fma => 2 * TEST_COST,
            _ => TEST_COST,
        }
    }

    /// The weakest tests, up to `allowed`, under which operands in these ranges leave it unexposed.
    pub fn tests(self, ranges: [Range; 3], allowed: [Floor; 3]) -> Option<Tests> {
        let is_variable = |nth: usize| self.function.bits(self.operands[nth]).is_none();
        // An operand that stands twice is tested in its first place.
        let place = |operand| self.operands.iter().position(|&other| other == operand).unwrap_or_default();
        let suffice = |tests: Tests| {
            let tested = |operand| {
                let nth = place(ranges::source(self.function, operand));
                let range = ranges[nth].at_least(tests.floors[nth].least());
                if tests.divisor == Some(nth) { range.at_most(CEILING) } else { range }
            };
            ranges::around(self.function, self.value, tested).is_some_and(|around| !self.is_exposed(around))
        };
        let mut tests = Tests::default();
        if suffice(tests) {
            return Some(tests);
        }
        let divisor = self.divisor().map(|nth| place(self.operands[nth]));
        tests.divisor = divisor.filter(|&nth| is_variable(nth) && ranges[nth].largest() > CEILING);
        let helps = |nth: usize| {
            place(self.operands[nth]) == nth && is_variable(nth) && ranges[nth].least < allowed[nth].least()
        };
        tests.floors = std::array::from_fn(|nth| if helps(nth) { allowed[nth] } else { Floor::Untested });
        if !suffice(tests) {
            return None;
        }
        for nth in (0..3).filter(|&nth| helps(nth)) {
            let weakened =
                [Floor::Untested, Floor::Term].into_iter().filter(|&floor| floor < allowed[nth]).map(|floor| {
                    let mut weaker = tests;
                    weaker.floors[nth] = floor;
                    weaker
                });
            tests = { weakened }.find(|&weaker| suffice(weaker)).unwrap_or(tests);
        }
        Some(tests)
    }
}
