//! Shuffles for a CPU, through a word of shared memory for each thread. Its driver shuffles one lane at a time, but
//! stores and loads them all at once.

use super::scratch::Scratch;
use super::sources::Source;
use super::trees::Tree;
use crate::ir::{Binary, Builder, Builtin, Exchange, FloatOp, Op, Program, Reduction, Round, Type, Value, format};
use crate::options::Options;

/// The spare words at each end. A lane whose source is out of range reads it all the same, and drops the value.
const MARGIN: u32 = 32;

#[derive(Clone, Copy)]
pub struct Column {
    words: Scratch,
    /// The number of the warp's first thread.
    first: Value,
}

impl Column {
    pub fn new(program: &mut Program, options: &Options) -> Self {
        let words = Scratch::new(program, program.interface.max_threads.next_multiple_of(32) + 2 * MARGIN);
        let first = program.kernel_mut().prepend(options, |b| first_of_warp(b, Builtin::FlatThreadId));
        Self { words, first }
    }

    pub fn offer(self, b: &Builder, item: Value) -> Offer {
        let thread = b.builtin(Builtin::FlatThreadId);
        self.words.set_past(b, thread, b.i32(MARGIN), item);
        Offer { column: self, item, margin: b.add(b.and(sum(b, thread), b.opaque_zero(0)), MARGIN) }
    }

    /// The total of a tree over the whole warp. Steps of one instruction are quickest in scalars, and others in lanes.
    pub fn total(self, b: &Builder, tree: &Tree) -> Value {
        let in_scalars = |tree: &Tree| {
            let offer = self.offer(b, tree.leaf);
            settle(b, tree.work_out(b, |lane| offer.of_lane(b, b.i32(lane))))
        };
        let in_lanes = || {
            let total = tree.climb(b, |own, distance| self.offer(b, own).at_distance(b, b.i32(u32::from(distance))));
            settle(b, self.offer(b, total).of_lane(b, b.i32(0)))
        };
        let is_sum = |op, ftz| match op {
            Op::Float { op: FloatOp::Add, mode, .. } => mode.round == Round::Nearest && mode.ftz == ftz,
            _ => false,
        };
        if tree.has_only(b, |op| matches!(op, Op::Binary { .. }) || is_sum(op, false)) {
            in_scalars(tree)
        } else if tree.has_only(b, |op| is_sum(op, true)) {
            let any_tiny = b.ne(sum(b, b.zext(is_tiny(b, tree.leaf), Type::I32)), 0);
            b.if_else(any_tiny, || [in_lanes()], || [in_scalars(&tree.without_flushes(b))])[0]
        } else {
            in_lanes()
        }
    }
}

/// What each lane has stored in the column.
#[derive(Clone, Copy)]
pub struct Offer {
    column: Column,
    item: Value,
    /// [`MARGIN`], by way of a subgroup operation. The driver then keeps the loads behind the store without a fence,
    /// and makes no copies of the offer for lanes that it has parted.
    margin: Value,
}

impl Offer {
    /// The item of `lane`, as a shuffle along `route` gives it. Only a gather can read any lane.
    pub fn shuffle(self, b: &Builder, route: Exchange, lane: Value) -> Value {
        let source = Source::of(&b.function(), lane);
        let moved = match (route, source, b.op(lane)) {
            (_, Some(Source { route: Exchange::Butterfly, distance, in_range, .. }), _)
                if distance.is_power_of_two() =>
            {
                let [up, down] = [-1, 1].map(|sign| self.at_distance(b, b.i32(sign * i32::from(distance))));
                Some((b.select(b.any_bits(b.lane(), u32::from(distance)), up, down), in_range.unwrap_or(b.bool(true))))
            }
            (Exchange::Up | Exchange::Down, _, Op::Select { condition, a: source, b: own }) => {
                distance(b, own, source).map(|distance| (self.at_distance(b, distance), condition))
            }
            _ => None,
        };
        settle(b, moved.map_or_else(|| self.of_lane(b, lane), |(moved, in_range)| b.select(in_range, moved, self.item)))
    }

    pub fn of_lane(self, b: &Builder, lane: Value) -> Value {
        self.column.words.get_past(b, b.add(self.column.first, self.margin), lane)
    }

    fn at_distance(self, b: &Builder, distance: Value) -> Value {
        self.column.words.get_past(b, b.builtin(Builtin::FlatThreadId), b.add(self.margin, distance))
    }
}

/// Other f32 are multiples of the smallest normal number, so that no sum of them is subnormal.
fn is_tiny(b: &Builder, bits: Value) -> Value {
    let least = (format::power_of_two(-103) as f32).to_bits();
    b.ult(b.sub(b.and(bits, i32::MAX), 1), least - 1)
}

/// What has been added to the lane `own` to give `source`.
fn distance(b: &Builder, own: Value, source: Value) -> Option<Value> {
    match b.op(source) {
        Op::Binary { op: Binary::Add, a, b: step } if a == own => Some(step),
        Op::Binary { op: Binary::Sub, a, b: step } if a == own => Some(b.neg(step)),
        _ => None,
    }
}

/// A coordinate of the warp's first thread. Only for the start of a kernel, where that thread is sure to be.
pub fn first_of_warp(b: &Builder, coordinate: Builtin) -> Value {
    let thread = b.builtin(coordinate);
    b.and(sum(b, b.select(b.any_bits(thread, 31), b.i32(0), thread)), !31)
}

/// Of this subgroup operation the driver knows that all lanes share the result, and it also does it quickly.
fn sum(b: &Builder, value: Value) -> Value {
    b.emit(Op::SubgroupReduce { op: Reduction::Add, value }, Type::I32)
}

/// What has been read, unchanged. The driver might put the loads off until other lanes have made their next offer, but
/// not past a subgroup operation that needs them.
fn settle(b: &Builder, value: Value) -> Value {
    b.xor(value, b.and(b.emit(Op::SubgroupBallot { predicate: b.eq(value, 0) }, Type::I32), b.opaque_zero(0)))
}
