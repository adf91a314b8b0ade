//! Warp operations as subgroup operations, for kernels in which the members of a mask meet at one instruction.

use super::sources::Source;
use crate::analysis::uniformity::warps_lie_in_rows;
use crate::ir::{Builder, Exchange, Op, Order, Program, Reduction, Scope, Type, Value, WarpKind};
use crate::options::Options;
use crate::target::Capabilities;

/// Intel's GPUs have no cheap butterfly this wide.
pub const HALF_WARP: u8 = 16;

pub fn use_subgroups(program: &mut Program, options: &Options) {
    let interface = &mut program.interface;
    interface.subgroup_size = Some(32);
    // Devices may start a new subgroup with each row.
    interface.flattened = !warps_lie_in_rows(interface.required_block);

    program.kernel_mut().rewrite(options, |b, value, inst| {
        let (kind, mask, item) = match inst.op {
            Op::Peek { item, share, lane } => {
                let Op::Warp { items, .. } = b.op(share) else { unreachable!("the verifier checks what is peeked at") };
                let offered = b.function()[items][usize::from(item)];
                return Some(peek(b, offered, lane));
            }
            Op::ActiveMask {} => return Some(active(b)),
            Op::Reconverge {} => return Some(order_lanes(b)),
            Op::Warp { kind, mask, items, .. } => (kind, mask, b.function()[items].first().copied().unwrap_or(mask)),
            _ => return None,
        };
        Some(match kind {
            WarpKind::Sync => order_lanes(b),
            // This takes it out of its block, and leaves it for its peeks to read.
            WarpKind::Share(_) => value,
            WarpKind::Ballot => b.and(b.emit(Op::SubgroupBallot { predicate: item }, Type::I32), mask),
            WarpKind::Match => b.and(equal_lanes(b, item, |lane| shuffle(b, item, lane)), b.and(mask, active(b))),
            WarpKind::Reduce(op) if b.bits(mask) == Some(u32::MAX.into()) => {
                b.emit(Op::SubgroupReduce { op, value: item }, Type::I32)
            }
            WarpKind::Reduce(op) => reduce(b, op, b.and(mask, active(b)), |lane| shuffle(b, item, lane)),
        })
    });
}

/// Combines the items of the lanes in `members`. Every lane iterates 32 times, so that they stay together.
pub fn reduce(b: &Builder, op: Reduction, members: Value, item: impl FnOnce(Value) -> Value) -> Value {
    let (step, neutral) = op.step();
    let [total] = b.count(32, [b.i32(neutral)], |lane, [total]| {
        [b.binary(step, total, b.select(b.any_bits(b.lshr(members, lane), 1), item(lane), neutral))]
    });
    total
}

/// The lanes whose item is `own`.
pub fn equal_lanes(b: &Builder, own: Value, item: impl FnOnce(Value) -> Value) -> Value {
    b.count(32, [b.i32(0)], |lane, [equal]| [b.or(equal, b.shl(b.zext(b.eq(item(lane), own), Type::I32), lane))])[0]
}

/// The lanes of a subgroup run in lock step, so only the compiler and the caches need holding back.
fn order_lanes(b: &Builder) -> Value {
    b.emit(Op::Fence { order: Order::AcquireRelease, scope: Scope::Block }, Type::VOID)
}

fn active(b: &Builder) -> Value {
    b.emit(Op::SubgroupBallot { predicate: b.bool(true) }, Type::I32)
}

/// Takes a shuffle by a constant distance where there is one. A CPU's vectoriser does as well with any.
fn peek(b: &Builder, value: Value, lane: Value) -> Value {
    let shifts = b.has(Capabilities::SUBGROUP_SHIFTS);
    let is_cheap = |source: &Source| shifts || source.route == Exchange::Butterfly && !b.options.target.is_vectorised();
    let source = Source::of(&b.function(), lane).filter(is_cheap);
    let Some(Source { route, distance, in_range, .. }) = source else { return shuffle(b, value, lane) };
    let moved = if shifts && (route, distance) == (Exchange::Butterfly, HALF_WARP) {
        let [down, up] = [Exchange::Down, Exchange::Up].map(|route| shift(b, route, HALF_WARP, value));
        b.select(b.any_bits(b.lane(), u32::from(HALF_WARP)), up, down)
    } else {
        shift(b, route, distance, value)
    };
    in_range.map_or(moved, |in_range| b.select(in_range, moved, value))
}

pub fn shift(b: &Builder, route: Exchange, distance: u8, value: Value) -> Value {
    b.emit(Op::SubgroupShift { route, distance, value }, Type::I32)
}

pub fn shuffle(b: &Builder, value: Value, lane: Value) -> Value {
    b.emit(Op::SubgroupShuffle { value, lane }, Type::I32)
}
