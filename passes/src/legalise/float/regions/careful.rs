//! The arm of a region that is right for all values.
//!
//! Mesa inlines every call, and a slow path for each operation would make a kernel twenty times as long. So sums and
//! products share one: they run as they are, and if the device may have flushed anything, a loop redoes them in turn.

use super::copies::Copies;
use super::key;
use super::plan::Member;
use super::requirements::Operation;
use crate::ir::format::{MIN_NORMAL, Rounding};
use crate::ir::{Approximation, Builder, Compare, FloatOp, Op, Type, Value};
use crate::legalise::float::ranges::Ranges;
use crate::legalise::float::{software, subnormal, tiny};

/// The loop holds a register for each operation that shares it.
const MAX_SHARING: usize = 12;

/// What a member does about subnormals.
#[derive(Clone, Copy, PartialEq)]
enum Care {
    /// It is an fma, or can be done as one.
    Shared,
    /// Little or nothing, so it may stand both before the loop and in it.
    Short,
    /// It has a slow path of its own.
    Long,
}

/// Appends copies of `members`.
pub fn build(b: &Builder, members: &[&Member], ranges: &Ranges, copies: &mut Copies) {
    let members = Vec::from_iter(members.iter().map(|member| (member.value, care(b, member.value, ranges))));
    let mut sharing = 0;
    let runs = members.chunk_by(|&(_, care), &(_, next)| {
        sharing += usize::from(care == Care::Shared);
        let goes_on = care != Care::Long && next != Care::Long && sharing < MAX_SHARING;
        sharing *= usize::from(goes_on);
        goes_on
    });
    for run in runs {
        if run.iter().filter(|member| member.1 == Care::Shared).count() < 2 {
            run.iter().for_each(|&(value, _)| copies.add_careful(b, value, ranges));
            continue;
        }
        let doubt = run_plainly(b, run, ranges, copies);
        let results = |copies: &Copies| Vec::from_iter(run.iter().map(|member| copies.of(member.0)));
        let plain = results(copies);
        let exact = || {
            run_exactly(b, run, ranges, copies);
            results(copies)
        };
        let joined = b.if_else(doubt, exact, || plain);
        run.iter().zip(joined).for_each(|(member, value)| copies.set(member.0, value));
    }
}

fn care(b: &Builder, value: Value, ranges: &Ranges) -> Care {
    use Approximation::{Div, Reciprocal};
    let function = b.function();
    let Op::Float { op, mode, .. } = function[value].op else { return Care::Short };
    match (op, Operation::new(&function, b.options, value)) {
        (FloatOp::Add | FloatOp::Mul | FloatOp::Fma, Some(operation)) => {
            match operation.is_exposed(ranges.around(value)) {
                true if !mode.ftz && subnormal::must_be_rescued(b.options) => Care::Shared,
                true => Care::Long,
                false => Care::Short,
            }
        }
        (FloatOp::Add | FloatOp::Mul | FloatOp::Fma, None) if ranges.around(value).result.may_be_subnormal() => {
            Care::Long
        }
        (FloatOp::Div | FloatOp::Sqrt | FloatOp::BfloatFma | FloatOp::Approximate(Div | Reciprocal), _) => Care::Long,
        _ => Care::Short,
    }
}

/// Appends the run with the device's own arithmetic, and gives whether that may have flushed a number.
fn run_plainly(b: &Builder, run: &[(Value, Care)], ranges: &Ranges, copies: &mut Copies) -> Value {
    let (mut doubt, mut inputs) = (b.bool(false), Vec::new());
    for &(value, care) in run {
        let (Op::Float { op, a, b: second, c, .. }, Care::Shared) = (b.op(value), care) else {
            copies.add_careful(b, value, ranges);
            continue;
        };
        let (around, operands) = (ranges.around(value), [a, second, c]);
        for (operand, range) in operands.into_iter().zip(around.operands) {
            let is_tested = run.contains(&(operand, Care::Shared)) || inputs.contains(&copies.of(operand));
            inputs.extend((range.may_be_subnormal() && !is_tested).then(|| copies.of(operand)));
        }
        let [x, y, z] = operands.map(|operand| copies.of(operand));
        let result = match op {
            FloatOp::Add => b.fadd(x, y),
            FloatOp::Mul => b.fmul(x, y),
            _ => tiny::device_fma(b, x, y, z),
        };
        if around.result.may_be_subnormal() {
            let may_underflow = match op {
                FloatOp::Add => b.compare(Compare::FNe, x, b.fneg(y)),
                _ => b.fgt(b.fmin(b.fabs(x), b.fabs(y)), 0.0),
            };
            doubt = b.or(doubt, b.and(may_underflow, b.fle(b.fabs(result), MIN_NORMAL)));
        }
        copies.set(value, result);
    }
    let smallest = inputs.into_iter().map(|input| key(b, input)).reduce(|x, y| b.umin(x, y));
    smallest.map_or(doubt, |smallest| b.or(doubt, b.ult(smallest, key(b, b.value(Type::F32, MIN_NORMAL)))))
}

/// Appends a loop that makes one more sum or product exact in each round. It computes all else in every round, which
/// is right by the time that it is needed, and at last in a round of its own.
fn run_exactly(b: &Builder, run: &[(Value, Care)], ranges: &Ranges, copies: &mut Copies) {
    let shared = Vec::from_iter(run.iter().filter(|member| member.1 == Care::Shared).map(|member| member.0));
    let [one, minus_zero] = [1.0, -0.0].map(|number| b.value(Type::F32, number));
    // Mesa unrolls a loop whose length it knows.
    let rounds = b.conceal(b.i32(shared.len() + 1));
    b.count(rounds, vec![one; shared.len()], |round, known| {
        b.keep_rolled();
        shared.iter().zip(&known).for_each(|(&value, &result)| copies.set(value, result));
        for &(value, _) in run.iter().filter(|member| member.1 != Care::Shared) {
            copies.add_careful(b, value, ranges);
        }
        let turns = Vec::from_iter((0..shared.len()).map(|nth| b.eq(round, nth)));
        let mut chosen = [one, one, minus_zero];
        for (&value, &is_next) in shared.iter().zip(&turns) {
            let operands = match b.op(value) {
                Op::Float { op: FloatOp::Add, a, b, .. } => [Some(a), None, Some(b)],
                Op::Float { op: FloatOp::Mul, a, b, .. } => [Some(a), Some(b), None],
                Op::Float { a, b, c, .. } => [a, b, c].map(Some),
                _ => unreachable!("only float operations share"),
            };
            for (choice, operand) in chosen.iter_mut().zip(operands) {
                *choice = operand.map_or(*choice, |operand| b.select(is_next, copies.of(operand), *choice));
            }
        }
        let exact = software::fma(b, Rounding::Nearest, chosen);
        Vec::from_iter(known.into_iter().zip(turns).map(|(old, is_next)| b.select(is_next, exact, old)))
    });
}
