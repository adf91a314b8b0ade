//! Finds the shuffles that combine a number across lanes.
//!
//! Requires that the lanes of a mask meet at one instruction.

use rustc_hash::{FxHashMap, FxHashSet};

use super::exchange::{offer, through_first_lane};
use super::sources::Source;
use crate::analysis::first_lane::needed_by_other_lanes;
use crate::ir::{Binary, Builder, Convert, Exchange, FloatOp, Function, Op, Reduction, Type, Value, WarpKind};
use crate::options::Options;

/// Fewer steps need no more barriers as they are.
const MIN_FUSED_STEPS: usize = 3;

/// A value that combines the i32 `leaf` over the lanes whose numbers differ from this lane's only in some bits.
#[derive(Clone)]
pub(super) struct Tree {
    pub leaf: Value,
    /// The bit in which two lanes differ, and the instruction by which each combines its own value with the other's.
    steps: Vec<(u32, Value)>,
    /// If not, as after `shfl.down`, only the first lane has that value.
    is_mutual: bool,
}

impl Tree {
    pub fn lane_bits(&self) -> u32 {
        self.steps.iter().map(|step| step.0).sum()
    }

    /// Whether the operation of each step passes `test`.
    pub fn has_only(&self, b: &Builder, test: impl Fn(Op) -> bool) -> bool {
        self.steps.iter().all(|step| test(b.op(step.1)))
    }

    /// The same tree, with steps that keep subnormals.
    pub fn without_flushes(&self, b: &Builder) -> Self {
        let plain = |&(bit, step): &(u32, Value)| {
            let mut inst = b.function()[step];
            if let Op::Float { mode, .. } = &mut inst.op {
                mode.ftz = false;
            }
            (bit, b.function().add_value(inst.op, inst.ty))
        };
        Self { steps: self.steps.iter().map(plain).collect(), ..*self }
    }

    /// Takes one lane's steps. `other` gives the value of the lane at a distance.
    pub fn climb(&self, b: &Builder, other: impl Fn(Value, u8) -> Value) -> Value {
        self.steps.iter().fold(self.leaf, |own, &(bit, step)| repeat_step(b, step, own, other(own, bit as u8)))
    }

    /// Takes all lanes' steps that lead to the first one's value. `leaf` gives that of each lane, counted from there.
    pub fn work_out(&self, b: &Builder, leaf: impl Fn(u32) -> Value) -> Value {
        let lanes = self
            .steps
            .iter()
            .rev()
            .fold(vec![0], |lanes: Vec<u32>, step| lanes.iter().flat_map(|&lane| [lane, lane | step.0]).collect());
        let leaves = Vec::from_iter(lanes.into_iter().map(leaf));
        self.steps.iter().fold(leaves, |values, step| {
            values.chunks(2).map(|pair| repeat_step(b, step.1, pair[0], pair[1])).collect()
        })[0]
    }
}

/// Makes one reduction of the five steps that combine an integer across a warp. Floats stay as they are, since their
/// order of addition matters.
pub fn reduce_trees(kernel: &mut Function, options: &Options) {
    replace_trees(kernel, options, |b, tree| {
        let op = Reduction::ALL.into_iter().find(|reduction| {
            tree.steps.iter().all(|step| matches!(b.op(step.1), Op::Binary { op, .. } if op == reduction.step().0))
        })?;
        (tree.lane_bits() == 31).then(|| b.warp(WarpKind::Reduce(op), b.i32(-1), &[tree.leaf]))
    });
}

/// Lets one lane work out each tree from one offer. Not for subgroups, since that lane peeks without the others.
pub fn fuse_trees(kernel: &mut Function, options: &Options) {
    replace_trees(kernel, options, |b, tree| {
        let (share, bits) = ((tree.steps.len() >= MIN_FUSED_STEPS).then(|| offer(b, tree.leaf))?, tree.lane_bits());
        let first = b.and(b.lane(), 31 & !bits);
        Some(through_first_lane(b, bits, || tree.work_out(b, |lane| b.peek(share, 0, b.add(first, lane)))))
    });
}

/// Offers each tree that is no part of a larger one to `replace`, which may give an i32 for it.
pub(super) fn replace_trees(
    kernel: &mut Function,
    options: &Options,
    replace: impl Fn(&Builder, &Tree) -> Option<Value>,
) {
    if !kernel.has(is_shuffle) {
        return;
    }
    let (mut trees, mut released) = (find_trees(kernel), Vec::new());
    if trees.values().any(|tree| !tree.is_mutual) {
        let needed = needed_by_other_lanes(kernel, options.block);
        trees.retain(|&root, tree| tree.is_mutual || !needed[root]);
    }
    kernel.rewrite(options, |b, value, inst| {
        let mut tree = trees.remove(&value)?;
        tree.leaf = b.function().resolve(tree.leaf);
        let total = replace(b, &tree)?;
        b.function().operands(value, |operand| released.push(operand));
        Some(b.bitcast(total, inst.ty))
    });
    if !released.is_empty() {
        drop_unused(kernel, released);
    }
}

fn is_shuffle(op: &Op) -> bool {
    matches!(op, Op::Warp { kind: WarpKind::Share(Exchange::Butterfly | Exchange::Down), .. })
}

/// Drops the steps that nothing needs now. A shuffle orders no memory, so it goes with its last peek.
fn drop_unused(kernel: &mut Function, mut work: Vec<Value>) {
    let (mut uses, mut dead) = (kernel.uses(), FxHashSet::default());
    while let Some(value) = work.pop() {
        let op = &kernel[value].op;
        if uses[value] == 0 && (op.is_pure() || matches!(op, Op::Peek { .. }) || is_shuffle(op)) && dead.insert(value) {
            kernel.operands(value, |operand| {
                uses[operand] -= 1;
                work.push(operand);
            });
        }
    }
    kernel.blocks.values_mut().for_each(|block| block.insts.retain(|value| !dead.contains(value)));
}

/// By their last steps.
fn find_trees(kernel: &Function) -> FxHashMap<Value, Tree> {
    let mut roots = FxHashMap::default();
    for block in kernel.blocks.values() {
        // No lane exits within a block, so the same lanes take every step.
        let mut trees: FxHashMap<Value, Tree> = FxHashMap::default();
        for &value in &block.insts {
            let Some([x, y]) = commuting_operands(kernel, value) else { continue };
            let Some(Shuffle { offered, bit, is_mutual }) =
                find_shuffle(kernel, x, y).or_else(|| find_shuffle(kernel, y, x))
            else {
                continue;
            };
            let own = uncast(kernel, offered);
            let mut tree = match trees.get(&own).filter(|tree| tree.lane_bits() & bit == 0) {
                Some(tree) => {
                    roots.remove(&own);
                    tree.clone()
                }
                None => Tree { leaf: offered, steps: Vec::new(), is_mutual },
            };
            tree.steps.push((bit, value));
            tree.is_mutual &= is_mutual;
            roots.insert(value, tree.clone());
            trees.insert(value, tree);
        }
    }
    roots
}

/// The two operands of 32 bits, if exchanging them changes nothing but perhaps the bits of a NaN.
fn commuting_operands(kernel: &Function, value: Value) -> Option<[Value; 2]> {
    use FloatOp::{Add, Max, Min, Mul};
    let operands = match kernel[value].op {
        Op::Binary { op, a, b } if op == Binary::Mul || Reduction::ALL.iter().any(|it| it.step().0 == op) => [a, b],
        Op::Float { op: Add | Mul | Min | Max, a, b, .. } => [a, b],
        Op::Half { op: Add | Mul | Min | Max, operands, .. } => kernel[operands].try_into().ok()?,
        _ => return None,
    };
    (kernel[value].ty.bytes() == 4).then_some(operands)
}

/// The operation of `step` on two i32 instead.
fn repeat_step(b: &Builder, step: Value, x: Value, y: Value) -> Value {
    let mut inst = b.function()[step];
    let pair = [x, y].map(|value| b.bitcast(value, inst.ty));
    match &mut inst.op {
        Op::Binary { a, b, .. } | Op::Float { a, b, .. } => [*a, *b] = pair,
        Op::Half { operands, .. } => *operands = b.function().list(&pair),
        _ => unreachable!("a step has commuting operands"),
    }
    b.bitcast(b.emit(inst.op, inst.ty), Type::I32)
}

fn uncast(kernel: &Function, value: Value) -> Value {
    if let Op::Convert { op: Convert::Bitcast, a } = kernel[value].op { a } else { value }
}

/// A shuffle by the whole warp, in which a lane whose number lacks `bit` reads the lane whose number also has it.
struct Shuffle {
    offered: Value,
    bit: u32,
    /// The other lane reads it in turn.
    is_mutual: bool,
}

/// The shuffle of `own` that gives `other`.
fn find_shuffle(kernel: &Function, own: Value, other: Value) -> Option<Shuffle> {
    let Op::Peek { item, share, lane } = kernel[uncast(kernel, other)].op else { return None };
    let Op::Warp { mask, items, .. } = kernel[share].op else { return None };
    let source = Source::of(kernel, lane).filter(|source| source.is_unclamped && source.route != Exchange::Up)?;
    let (bit, is_mutual) = (u32::from(source.distance), source.route == Exchange::Butterfly);
    let offered = kernel[items][usize::from(item)];
    let fits = uncast(kernel, offered) == uncast(kernel, own) && kernel.bits(mask) == Some(u32::MAX.into());
    (fits && bit.is_power_of_two()).then_some(Shuffle { offered, bit, is_mutual })
}
