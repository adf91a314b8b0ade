//! Finds the five butterfly shuffles that combine an integer across a warp, and makes them one reduction. Floats stay
//! as they are, since their order of addition matters.
//!
//! Requires that the lanes of a mask meet at one instruction.

use rustc_hash::FxHashMap;

use crate::ir::{Binary, Block, Builder, Builtin, Exchange, Function, Op, Reduction, Value, WarpKind};
use crate::options::Options;

/// A value that combines `leaf` over the lanes whose numbers differ from this lane's only in `lane_bits`.
#[derive(Clone, Copy)]
struct Tree {
    leaf: Value,
    op: Reduction,
    lane_bits: u64,
    /// No lane exits within a block, so the same lanes take every step.
    block: Block,
}

pub fn reduce_trees(kernel: &mut Function, options: &Options) {
    if !kernel.has(|op| matches!(op, Op::Warp { kind: WarpKind::Share(Exchange::Butterfly), .. })) {
        return;
    }
    let mut trees: FxHashMap<Value, Tree> = FxHashMap::default();
    kernel.rewrite(options, |b, value, inst| {
        let Op::Binary { op, a: x, b: y } = inst.op else { return None };
        let op = Reduction::ALL.into_iter().find(|reduction| reduction.step().0 == op)?;
        let (own, bit) =
            [(x, y), (y, x)].into_iter().find_map(|(own, other)| Some((own, butterfly(b, own, other)?)))?;
        let grows = |tree: &Tree| (tree.op, tree.block) == (op, b.block()) && tree.lane_bits & bit == 0;
        let seed = Tree { leaf: own, op, lane_bits: 0, block: b.block() };
        let mut tree = trees.get(&own).copied().filter(grows).unwrap_or(seed);
        tree.lane_bits |= bit;
        trees.insert(value, tree);
        (tree.lane_bits == 31).then(|| b.warp(WarpKind::Reduce(op), b.i32(-1), &[tree.leaf]))
    });
}

/// If the whole warp shuffles `own` to get `other`, between lanes that differ in one bit, that bit.
fn butterfly(b: &Builder, own: Value, other: Value) -> Option<u64> {
    let Op::Peek { item, share, lane } = b.op(other) else { return None };
    let Op::Warp { mask, items, .. } = b.op(share) else { return None };
    let with_constant = |value, wanted| match b.op(value) {
        Op::Binary { op, a, b: constant } if op == wanted => Some((a, b.bits(constant)?)),
        _ => None,
    };
    let (flipped, 31) = with_constant(lane, Binary::And)? else { return None };
    let (own_lane, bit) = with_constant(flipped, Binary::Xor)?;
    let (thread, 31) = with_constant(own_lane, Binary::And)? else { return None };
    let offered = b.function()[items][usize::from(item)];
    let is_butterfly =
        b.op(thread) == Op::Builtin { which: Builtin::FlatThreadId } && matches!(bit, 1 | 2 | 4 | 8 | 16);
    (is_butterfly && offered == own && b.bits(mask) == Some(u32::MAX.into())).then_some(bit)
}
