//! Warp operations as subgroup operations, for kernels in which the members of a mask meet at one instruction.

use rustc_hash::FxHashMap;

use super::column::{self, Column, first_of_warp};
use super::sources::Source;
use super::trees::replace_trees;
use crate::analysis::uniformity::{ignores_low_bits, is_multiple_of_32, warps_lie_in_rows};
use crate::ir::{
    Binary, Builder, Builtin, Exchange, Function, Op, Order, Program, Reduction, Scope, Type, Value, WarpKind,
};
use crate::options::Options;
use crate::target::Capabilities;

/// Intel's GPUs have no cheap butterfly this wide.
const HALF_WARP: u8 = 16;

pub fn use_subgroups(program: &mut Program, options: &Options) {
    let interface = &mut program.interface;
    interface.subgroup_size = Some(32);
    // Devices may start a new subgroup with each row.
    interface.flattened = !warps_lie_in_rows(interface.required_block);

    let kernel = program.kernel();
    let offers_item = kernel.has(|op| match *op {
        Op::Warp { kind: WarpKind::Share(_) | WarpKind::Match, items, .. } => kernel[items].len() == 1,
        _ => false,
    });
    let column = (options.target.is_vectorised() && offers_item).then(|| Column::new(program, options));

    rebuild_trees(program.kernel_mut(), column, options);

    let mut offers = FxHashMap::default();
    program.kernel_mut().rewrite(options, |b, value, inst| {
        let (kind, mask, items) = match inst.op {
            Op::Peek { item, share, lane } => {
                let (route, offers): &(Exchange, Vec<Offer>) = &offers[&share];
                return Some(match offers[usize::from(item)] {
                    Offer::InMemory(offer) => offer.shuffle(b, *route, lane),
                    offer => offer.read(b, lane),
                });
            }
            Op::ActiveMask {} => return Some(active(b)),
            Op::Reconverge {} => return Some(order_lanes(b)),
            Op::Warp { kind, mask, items, .. } => (kind, mask, b.function()[items].to_vec()),
            _ => return None,
        };
        let offer = |item| Offer::new(b, item, column.filter(|_| items.len() == 1));
        Some(match kind {
            WarpKind::Sync => order_lanes(b),
            WarpKind::Share(route) => {
                offers.insert(value, (route, items.iter().copied().map(offer).collect()));
                // This takes it out of its block, and leaves its name for its peeks.
                value
            }
            WarpKind::Ballot => b.and(b.emit(Op::SubgroupBallot { predicate: items[0] }, Type::I32), mask),
            WarpKind::Match => {
                let offer = offer(items[0]);
                b.and(equal_lanes(b, items[0], |lane| offer.read(b, lane)), b.and(mask, active(b)))
            }
            WarpKind::Reduce(op) if b.bits(mask) == Some(u32::MAX.into()) => {
                b.emit(Op::SubgroupReduce { op, value: items[0] }, Type::I32)
            }
            WarpKind::Reduce(op) => {
                let offer = offer(items[0]);
                reduce(b, op, b.and(mask, active(b)), |lane| offer.read(b, lane))
            }
        })
    });
    if options.target.is_vectorised() {
        let in_rows = !program.interface.flattened;
        reveal_warps(program.kernel_mut(), in_rows, options);
    }
}

/// Shows a vectoriser that the lanes share `%tid.x / 32` and `%tid.x < 32`, and that `%tid.x % 32` counts them. It
/// would gather, and run both arms of a branch.
fn reveal_warps(kernel: &mut Function, in_rows: bool, options: &Options) {
    let coordinate = if in_rows { Builtin::ThreadId(0) } else { Builtin::FlatThreadId };
    let first = kernel.prepend(options, |b| first_of_warp(b, coordinate));
    let mut has_first = false;
    kernel.rewrite(options, |b, value, inst| {
        has_first |= value == first;
        has_first.then_some(())?;
        let is_thread = |value| b.op(value) == Op::Builtin { which: coordinate };
        if let Op::Compare { op, a: x, b: y } = inst.op {
            ignores_low_bits(&b.function(), op, x, y).then_some(())?;
            let of_warp = |value| if is_thread(value) { first } else { value };
            return (is_thread(x) || is_thread(y)).then(|| b.compare(op, of_warp(x), of_warp(y)));
        }
        let Op::Binary { op, a: x, b: y } = inst.op else { return None };
        let is_lane = |value| matches!(b.op(value), Op::Binary { op: Binary::Sub, b: start, .. } if start == first);
        let fills = |row, lane| is_lane(lane) && is_multiple_of_32(&b.function(), row);
        match (op, b.bits(y)) {
            (Binary::And, Some(31)) if is_thread(x) => Some(b.sub(x, first)),
            (Binary::LShr | Binary::AShr, Some(5..32)) if is_thread(x) => Some(b.lshr(first, y)),
            (Binary::Or, _) if fills(x, y) || fills(y, x) => Some(b.add(x, y)),
            _ => None,
        }
    });
}

/// Rebuilds each tree over a whole warp, in the same order.
///
/// A GPU takes the cheapest shuffles that give the first lane its total. Where lanes shift cheaply, only that lane's
/// total is right, and handing it to the others lets the driver keep what follows from it in scalars.
fn rebuild_trees(kernel: &mut Function, column: Option<Column>, options: &Options) {
    let shifts = options.target.has(Capabilities::SUBGROUP_SHIFTS);
    replace_trees(kernel, options, |b, tree| {
        (tree.lane_bits() == 31).then_some(())?;
        if let Some(column) = column {
            return Some(column.total(b, tree));
        }
        let total = tree.climb(b, |own, distance| {
            let route = if shifts && distance == HALF_WARP { Exchange::Down } else { Exchange::Butterfly };
            shift(b, route, distance, own)
        });
        Some(if shifts { shuffle(b, total, b.i32(0)) } else { total })
    });
}

/// An item that other lanes can read.
#[derive(Clone, Copy)]
enum Offer {
    InRegister(Value),
    InMemory(column::Offer),
}

impl Offer {
    fn new(b: &Builder, item: Value, column: Option<Column>) -> Self {
        column.map_or(Self::InRegister(item), |column| Self::InMemory(column.offer(b, item)))
    }

    fn read(self, b: &Builder, lane: Value) -> Value {
        match self {
            Self::InRegister(item) => peek(b, item, lane),
            Self::InMemory(offer) => offer.of_lane(b, lane),
        }
    }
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

/// Takes a shuffle by a constant distance where there is one.
fn peek(b: &Builder, value: Value, lane: Value) -> Value {
    let shifts = b.has(Capabilities::SUBGROUP_SHIFTS);
    let source = Source::of(&b.function(), lane).filter(|source| shifts || source.route == Exchange::Butterfly);
    let Some(Source { route, distance, in_range, .. }) = source else { return shuffle(b, value, lane) };
    let moved = if shifts && (route, distance) == (Exchange::Butterfly, HALF_WARP) {
        let [down, up] = [Exchange::Down, Exchange::Up].map(|route| shift(b, route, HALF_WARP, value));
        b.select(b.any_bits(b.lane(), u32::from(HALF_WARP)), up, down)
    } else {
        shift(b, route, distance, value)
    };
    in_range.map_or(moved, |in_range| b.select(in_range, moved, value))
}

fn shift(b: &Builder, route: Exchange, distance: u8, value: Value) -> Value {
    b.emit(Op::SubgroupShift { route, distance, value }, Type::I32)
}

fn shuffle(b: &Builder, value: Value, lane: Value) -> Value {
    b.emit(Op::SubgroupShuffle { value, lane }, Type::I32)
}
