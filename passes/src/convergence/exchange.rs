//! Warp operations through shared memory: each thread stores what it offers, all meet at a workgroup barrier, and each
//! loads what it wants.
//!
//! Requires that the whole block runs each warp operation together, and that the only barriers are the device's own.

use rustc_hash::{FxHashMap, FxHashSet};

use super::barriers::workgroup_barrier;
use super::predication::predicate;
use super::redundant_syncs::drop_redundant_syncs;
use super::scratch::Scratch;
use super::segments::Stops;
use super::subgroups::{equal_lanes, reduce};
use super::trees::{fuse_trees, reduce_trees};
use crate::ir::cfg::Cfg;
use crate::ir::{Builder, Builtin, Effects, Exchange, Function, List, Op, Program, Reduction, Type, Value, WarpKind};
use crate::options::Options;

/// The time that a CPU's driver takes to build a kernel grows faster than the number of its barriers.
const MAX_STOPS: usize = 384;

/// Leaves as few warp operations as it can, and makes the whole block run each. On failure, gives the reason and leaves
/// a kernel that the resumable form can take.
pub fn line_up(program: &mut Program, options: &Options) -> Result<(), &'static str> {
    let kernel = program.kernel_mut();
    drop_redundant_syncs(kernel);
    reduce_trees(kernel, options);
    fuse_trees(kernel, options);
    let is_stop = |op: &Op| op.effects().contains(Effects::CONVERGENT) && !matches!(op, Op::Peek { .. });
    if kernel.placed().filter(|&value| is_stop(&kernel[value].op)).count() > MAX_STOPS {
        return Err("it has too many warp operations to give each a barrier");
    }
    // PoCL copies the rest of a kernel for each way round a barrier, and may get the copies wrong.
    predicate(program, options, Stops { is_stop, allows_forks: false })
}

pub fn exchange(program: &mut Program, options: &Options) {
    let shape = program.interface.required_block;
    let threads = shape.map_or(program.interface.max_threads, |[x, y, z]| x * y * z).next_multiple_of(32);
    program.kernel_mut().rewrite(options, |b, _, inst| as_offers(b, inst.op, shape));
    let offers = Offers::place(program.kernel_mut());
    let areas = offers.widths.map(|items| Vec::from_iter((0..items).map(|_| Scratch::new(program, threads))));

    program.kernel_mut().rewrite(options, |b, value, inst| {
        let thread = || b.builtin(Builtin::FlatThreadId);
        match inst.op {
            Op::Warp { items, .. } => {
                if offers.early.contains(&items) {
                    workgroup_barrier(b);
                }
                let offered = b.function()[items].to_vec();
                areas[offers.areas[&value]]
                    .iter()
                    .zip(offered)
                    .for_each(|(column, item)| column.set(b, thread(), item));
                workgroup_barrier(b);
                // This takes it out of its block, and leaves its name for its peeks.
                Some(value)
            }
            Op::Peek { item, share, lane } => {
                Some(areas[offers.areas[&share]][usize::from(item)].get_past(b, b.and(thread(), !31), lane))
            }
            _ => None,
        }
    });
}

/// Builds a warp operation from barriers, and from offers and peeks.
fn as_offers(b: &Builder, op: Op, shape: Option<[u32; 3]>) -> Option<Value> {
    let (kind, mask, item) = match op {
        Op::Reconverge {} => return Some(workgroup_barrier(b)),
        Op::ActiveMask {} => return Some(present(b, shape)),
        Op::Warp { kind, mask, items, .. } => (kind, mask, b.function()[items].first().copied()),
        _ => return None,
    };
    let Some(item) = item else { return Some(workgroup_barrier(b)) };
    let members = || b.and(mask, present(b, shape));
    Some(match kind {
        WarpKind::Sync | WarpKind::Share(_) => return None,
        WarpKind::Ballot => b.and(combine(b, Reduction::Or, b.shl(b.zext(item, Type::I32), b.lane()), shape), mask),
        WarpKind::Reduce(op) if b.bits(mask) == Some(u32::MAX.into()) => combine(b, op, item, shape),
        WarpKind::Reduce(op) => {
            let share = offer(b, item);
            reduce(b, op, members(), |lane| b.peek(share, 0, lane))
        }
        WarpKind::Match => {
            let share = offer(b, item);
            b.and(equal_lanes(b, item, |lane| b.peek(share, 0, lane)), members())
        }
    })
}

pub fn offer(b: &Builder, item: Value) -> Value {
    b.aligned_warp(WarpKind::Share(Exchange::Indexed), &[item])
}

/// The first lane of each group works for the others, whose numbers differ from its own in `lane_bits`.
pub fn through_first_lane(b: &Builder, lane_bits: u32, work: impl FnOnce() -> Value) -> Value {
    let [result] = b.if_else(b.eq(b.and(b.lane(), lane_bits), 0), || [work()], || [b.i32(0)]);
    b.peek(offer(b, result), 0, b.and(b.lane(), !lane_bits))
}

/// Combines an item over all lanes of the warp.
fn combine(b: &Builder, op: Reduction, item: Value, shape: Option<[u32; 3]>) -> Value {
    let (share, (step, neutral)) = (offer(b, item), op.step());
    through_first_lane(b, 31, || {
        b.count(width(b, shape), [b.i32(neutral)], |lane, [total]| [b.binary(step, total, b.peek(share, 0, lane))])[0]
    })
}

/// How many lanes the thread's warp has.
fn width(b: &Builder, shape: Option<[u32; 3]>) -> Value {
    let threads = match shape.map(|[x, y, z]| x * y * z) {
        Some(threads) if threads % 32 == 0 => return b.i32(32),
        Some(threads) => b.i32(threads),
        None => b.block_threads(),
    };
    b.umin(b.sub(threads, b.and(b.builtin(Builtin::FlatThreadId), !31)), 32)
}

/// Those lanes as a mask.
fn present(b: &Builder, shape: Option<[u32; 3]>) -> Value {
    b.lshr(b.i32(-1), b.sub(b.i32(32), width(b, shape)))
}

/// Where the offers go. Those of one item take turns in two areas, so that one's barrier also lets the next
/// overwrite the last.
#[derive(Default)]
struct Offers {
    areas: FxHashMap<Value, usize>,
    /// The most items of an offer in each area.
    widths: [usize; 2],
    /// The items of those offers whose area other threads may still be reading.
    early: FxHashSet<List>,
}

impl Offers {
    fn place(kernel: &mut Function) -> Self {
        let (mut offers, mut by_items, mut area) = (Self::default(), FxHashMap::default(), 1);
        for &value in Cfg::of(kernel).order().iter().flat_map(|&block| &kernel[block].insts) {
            if let Op::Warp { items, .. } = kernel[value].op {
                let width = kernel[items].len();
                area = if width == 1 { 1 - area } else { 0 };
                offers.widths[area] = offers.widths[area].max(width);
                offers.areas.insert(value, area);
                by_items.insert(items, area);
            }
        }
        for area in [0, 1] {
            kernel.propagate_flag(false, |op, is_read| match *op {
                Op::Peek { share, .. } => *is_read |= offers.areas[&share] == area,
                Op::Warp { items, .. } => {
                    offers.early.extend((std::mem::take(is_read) && by_items[&items] == area).then_some(items))
                }
                Op::WorkgroupBarrier { .. } => *is_read = false,
                _ => {}
            });
        }
        offers
    }
}
