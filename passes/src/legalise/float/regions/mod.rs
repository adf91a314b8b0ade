//! Spares runs of f32 operations their own tests and flushes, by testing a few operands for all of them.
//!
//! If each factor is zero or at least 2^-40, and each other term zero or at least 2^-103, then every product and sum
//! is a multiple of 2^-126, and none is subnormal. So a region tests some of its values, and branches once:
//!
//! ```text
//! the operations that the tests need, as if all tests passed
//! doubt = earlier doubt, or a test fails
//! if doubt { all operations, with care } else { the other operations, as if all tests passed }
//! ```
//!
//! The first operation to go wrong would have exact operands, one of which fails its test. A thread's doubt lasts
//! for the rest of a loop's iteration, so later regions rely on the same tests. Only pure operations are moved or
//! copied, and each copy is later expanded with the ranges that hold in its arm.

mod careful;
mod copies;
mod plan;
mod requirements;

use copies::Copies;
use plan::{Member, Plan, Region};
use requirements::{CEILING, Floor};
use rustc_hash::FxHashSet;

use super::ranges::Ranges;
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Builder, Function, Type, Value};
use crate::options::Options;
use crate::target::Capabilities;
use crate::util::Table;

/// Builds the regions that pay, and adds their operations to `ranges`. It leaves aliases and unused parameters.
pub fn speculate(function: &mut Function, ranges: &mut Ranges, options: &Options) {
    // A CPU's vectoriser runs both arms of a branch.
    if options.target.has(Capabilities::CPU_ARITHMETIC) {
        return;
    }
    let cfg = Cfg::of(function);
    let loops = Loops::new(&cfg);
    let plans = plan::plan(function, &cfg, &loops, ranges, options);
    if plans.iter().all(|plan| plan.regions.is_empty()) {
        return;
    }
    let defined_in = function.defining_blocks();

    let b = &Builder::new(function, options);
    let mut doubts = Table::filled(cfg.blocks(), b.bool(false));
    // Where each block ends, now that regions have split it.
    let mut tails: Table<Block, Block> = doubts.keys().collect();
    for Plan { block, follows, regions } in plans {
        let mut doubt = follows.map_or(b.bool(false), |earlier| doubts[earlier]);
        let header = loops.around(block).next();
        let is_invariant = |value| header.is_some_and(|header| !loops.contains(header, defined_in[value]));
        let insts = std::mem::take(&mut b.function()[block].insts);
        let terminator = std::mem::take(&mut b.function()[block].terminator);
        let mut start = 0;
        for region in &regions {
            // Mesa moves nothing out of a loop.
            if let Some(before_loop) = header.and_then(|header| cfg.dominators().parent(header)) {
                b.switch_to(tails[before_loop]);
                let fails = fails_a_test(b, region, |value| is_invariant(value).then_some(value));
                b.switch_to(tails[block]);
                doubt = b.or(doubt, fails);
            }
            b.switch_to(tails[block]);
            let mut members = region.members.iter().map(|member| member.value).peekable();
            let others = insts[start..region.end].iter().filter(|value| members.next_if_eq(value).is_none());
            others.for_each(|&value| b.append(value));
            doubt = build(b, region, doubt, is_invariant, ranges);
            (tails[block], start) = (b.block(), region.end);
        }
        b.switch_to(tails[block]);
        insts[start..].iter().for_each(|&value| b.append(value));
        b.terminate(terminator);
        doubts[block] = doubt;
    }
}

/// Appends a region, and gives the doubt after it. `doubt` covers the tests of the values that `is_invariant` accepts.
fn build(
    b: &Builder,
    region: &Region,
    doubt: Value,
    is_invariant: impl Fn(Value) -> bool,
    ranges: &mut Ranges,
) -> Value {
    let inside = needed_by(b, region, region.members.iter().filter(|member| member.gains).map(|member| member.value));
    let before_tests = needed_by(b, region, region.tested());
    let (members, trailing): (Vec<&Member>, Vec<_>) =
        region.members.iter().partition(|member| inside.contains(&member.value));
    let (early, late): (Vec<&Member>, Vec<_>) = members.iter().partition(|member| before_tests.contains(&member.value));

    let (mut fast, mut careful) = (Copies::default(), Copies::default());
    let origin = b.function()[members[0].value].origin;
    b.set_origin(origin);
    early.iter().for_each(|member| fast.add_fast(b, member));
    let doubt = b.or(doubt, fails_a_test(b, region, |value| (!is_invariant(value)).then(|| fast.of(value))));
    let results = |copies: &Copies| Vec::from_iter(members.iter().map(|member| copies.of(member.value)));
    let careful_arm = || {
        careful::build(b, &members, ranges, &mut careful);
        results(&careful)
    };
    let fast_arm = || {
        late.iter().for_each(|member| fast.add_fast(b, member));
        results(&fast)
    };
    let joined = b.if_else(doubt, careful_arm, fast_arm);
    members.iter().zip(joined).for_each(|(member, new)| b.function().replace(member.value, new));
    trailing.iter().for_each(|member| b.append(member.value));
    fast.operations.into_iter().chain(careful.operations).for_each(|(value, around)| ranges.add(value, around));
    doubt
}

/// `wanted`, and all that the region computes them from.
fn needed_by(b: &Builder, region: &Region, wanted: impl Iterator<Item = Value>) -> FxHashSet<Value> {
    let mut needed = FxHashSet::from_iter(wanted);
    for member in region.members.iter().rev() {
        if needed.contains(&member.value) {
            b.function().operands(member.value, |operand| _ = needed.insert(operand));
        }
    }
    needed
}

/// Makes the tests of those values for which `subject` gives something to test.
fn fails_a_test(b: &Builder, region: &Region, subject: impl Fn(Value) -> Option<Value>) -> Value {
    let too_small = [Floor::Term, Floor::Factor].into_iter().filter_map(|floor| {
        let tested = region.floors.iter().filter(|test| test.1 == floor).filter_map(|test| subject(test.0));
        let smallest = tested.map(|value| key(b, value)).reduce(|x, y| b.umin(x, y))?;
        Some(b.ult(smallest, key(b, b.value(Type::F32, floor.least()))))
    });
    let divisors = region.ceilings.iter().filter_map(|&value| subject(value));
    let too_large = divisors.map(|divisor| b.fgt(b.fabs(b.bitcast(divisor, Type::F32)), CEILING));
    too_small.chain(too_large).fold(b.bool(false), |any, test| b.or(any, test))
}

/// Orders f32 by their magnitudes, but with the zeros last.
fn key(b: &Builder, number: Value) -> Value {
    b.sub(b.shl(b.as_int(number), 1), 1)
}
