//! The sixteen barriers of a block, and those of its warpgroups and its cluster, for the resumable form.
//!
//! Barriers count warps. One lane reports each warp's arrival or exit, and in the next round the block's first thread
//! reads the reports and releases whom they complete. A workgroup barrier separates every write from its readers.

use super::scratch::Scratch;
use crate::ir::{Builder, Builtin, CLUSTER_COUNT, Op, Program, Type, Value, WARPGROUP_COUNT};

const BARRIERS: u32 = 16;
const WARPS: u32 = 32;

/// The fields of a report: the barrier's id in the low bits, flags, the warp's votes and the warps to wait for.
const ARRIVED: u32 = 1 << 4;
const WAITS: u32 = 1 << 5;
const EXITED: u32 = 1 << 6;
const VOTES_SHIFT: u32 = 8;
const NEEDED_SHIFT: u32 = 16;

/// Set in an outcome, whose other bits count the votes.
const RELEASED: u32 = 1 << 31;

/// Whether a barrier with this count, if that is a constant, may use its number for a part of the block. No barrier of
/// the whole block can then borrow a number.
pub fn is_part_of_block(count: Option<u64>) -> bool {
    count.is_none_or(|count| (1..CLUSTER_COUNT.into()).contains(&count))
}

#[derive(Clone, Copy)]
pub struct NamedBarriers {
    /// By warp.
    reports: Scratch,
    outcomes: Scratch,
    /// By barrier: the warps that have arrived, the sum of their votes, and the mask of those that wait.
    arrivals: Scratch,
    votes: Scratch,
    waiting: Scratch,
    /// How many blocks of the workgroup have barriers of their own.
    blocks: u32,
    /// If so, their barriers come after those of the blocks, each by the first of its warps.
    has_warpgroups: bool,
    /// The masks of the warps that have arrived at the cluster's barrier, and of those that wait there.
    cluster: Option<Scratch>,
}

pub struct Arrival {
    pub id: Value,
    /// The barrier's count, or zero for all threads.
    pub threads: Value,
    pub waits: Value,
    /// The number of lanes whose predicate is true.
    pub votes: Value,
}

impl NamedBarriers {
    pub fn new(program: &mut Program) -> Self {
        let own_barriers = program.joined.is_some_and(|joined| joined.own_barriers);
        let blocks = if own_barriers { program.interface.cluster.blocks() } else { 1 };
        let kernel = program.kernel();
        let [has_cluster, has_warpgroups] = [CLUSTER_COUNT, WARPGROUP_COUNT].map(|wanted| {
            kernel.has(|op| matches!(*op, Op::Barrier { count, .. } if kernel.bits(count) == Some(wanted.into())))
        });
        let barriers = BARRIERS * blocks + if has_warpgroups { WARPS } else { 0 };
        let [reports, outcomes, arrivals, votes, waiting] =
            [WARPS, WARPS, barriers, barriers, barriers].map(|words| Scratch::new(program, words));
        let cluster = has_cluster.then(|| Scratch::new(program, 2));
        Self { reports, outcomes, arrivals, votes, waiting, blocks, has_warpgroups, cluster }
    }

    pub fn initialise(self, b: &Builder) {
        in_first_thread(b, || {
            b.count(WARPS, [], |nth, []| {
                self.reports.set(b, nth, 0);
                self.outcomes.set(b, nth, 0);
                (0..self.blocks).for_each(|block| self.reset(b, b.add(b.and(nth, BARRIERS - 1), block * BARRIERS)));
                b.when(b.bool(self.has_warpgroups), || self.reset(b, b.add(nth, BARRIERS * self.blocks)));
                []
            });
            self.cluster.inspect(|masks| (0..2).for_each(|nth| masks.set(b, nth, 0)));
        });
    }

    /// Has the warp's first live lane report that all of it `arrives`, or its first lane that none is `live`.
    pub fn report(self, b: &Builder, live: Value, arrives: Value, arrival: Arrival) {
        let needed = b.lshr(b.add(b.umin(arrival.threads, WARPGROUP_COUNT), 31), 5);
        let flags = b.select(arrival.waits, b.i32(ARRIVED | WAITS), ARRIVED);
        let report =
            b.or(b.or(arrival.id, flags), b.or(b.shl(arrival.votes, VOTES_SHIFT), b.shl(needed, NEEDED_SHIFT)));
        let gone = b.eq(live, 0);
        let speaks = b.eq(b.lane(), b.and(b.trailing_zeros(live), 31));
        b.when(b.and(speaks, b.or(arrives, gone)), || {
            self.reports.set(b, warp(b), b.select(gone, b.i32(EXITED), report))
        });
    }

    /// Whether the barrier that this warp last waited at has been released, and its votes.
    pub fn outcome(self, b: &Builder) -> (Value, Value) {
        let outcome = self.outcomes.get(b, warp(b));
        (b.any_bits(outcome, RELEASED), b.and(outcome, !RELEASED))
    }

    /// Takes in the last round's reports.
    pub fn release(self, b: &Builder) {
        in_first_thread(b, || {
            let warps = b.lshr(b.add(b.block_threads(), 31), 5);
            let per_block = b.udiv(warps, self.blocks);
            let [live] = b.count(warps, [b.i32(0)], |warp, [live]| {
                let report = self.reports.get(b, warp);
                b.when(b.any_bits(report, ARRIVED), || {
                    let block = if self.blocks == 1 { b.i32(0) } else { b.udiv(warp, per_block) };
                    let first_of_group = b.sub(warp, b.and(b.sub(warp, b.mul(block, per_block)), 3));
                    self.arrive(b, [block, first_of_group, warp], report);
                });
                [b.or(live, b.shl(b.zext(b.ne(report, EXITED), Type::I32), warp))]
            });
            // Whatever its count, a barrier does not wait for warps that have exited.
            b.count(BARRIERS * self.blocks, [], |id, []| {
                let first_warp = || b.mul(b.udiv(id, BARRIERS), per_block);
                let of_block = || b.and(live, b.shl(b.not(b.shl(b.i32(-1), per_block)), first_warp()));
                b.when(b.eq(self.waiting.get(b, id), if self.blocks == 1 { live } else { of_block() }), || {
                    self.complete(b, id)
                });
                []
            });
            self.cluster.inspect(|&masks| {
                let [arrived, waiting] = [0, 1].map(|nth| masks.get(b, nth));
                let arrived = b.select(b.any_bits(live, b.not(arrived)), arrived, 0);
                masks.set(b, 0, arrived);
                masks.set(b, 1, b.and(waiting, arrived));
                self.wake(b, b.and(waiting, b.not(arrived)), b.i32(0));
            });
        });
    }

    fn arrive(self, b: &Builder, [block, first_of_group, warp]: [Value; 3], report: Value) {
        let (needed, waits) = (b.lshr(report, NEEDED_SHIFT), b.zext(b.any_bits(report, WAITS), Type::I32));
        let add = |table: Scratch, id: Value, amount: Value| {
            let sum = b.add(table.get(b, id), amount);
            table.set(b, id, sum);
            sum
        };
        self.reports.set(b, warp, 0);
        self.outcomes.set(b, warp, 0);
        let is_of_cluster = b.and(b.eq(needed, CLUSTER_COUNT / 32), self.cluster.is_some());
        self.cluster.inspect(|&masks| b.when(is_of_cluster, || _ = add(masks, waits, b.shl(b.i32(1), warp))));
        b.when(b.not(is_of_cluster), || {
            let id = b.add(b.and(report, BARRIERS - 1), b.mul(block, BARRIERS));
            let is_of_group = b.and(b.eq(needed, WARPGROUP_COUNT / 32), self.has_warpgroups);
            let id = b.select(is_of_group, b.add(first_of_group, BARRIERS * self.blocks), id);
            let needed = b.select(is_of_group, b.i32(4), needed);
            add(self.votes, id, b.and(b.lshr(report, VOTES_SHIFT), 0xff));
            add(self.waiting, id, b.shl(waits, warp));
            b.when(b.eq(add(self.arrivals, id, b.i32(1)), needed), || self.complete(b, id));
        });
    }

    fn complete(self, b: &Builder, id: Value) {
        self.wake(b, self.waiting.get(b, id), self.votes.get(b, id));
        self.reset(b, id);
    }

    fn wake(self, b: &Builder, warps: Value, votes: Value) {
        b.count(WARPS, [], |warp, []| {
            b.when(b.any_bits(b.lshr(warps, warp), 1), || self.outcomes.set(b, warp, b.or(votes, RELEASED)));
            []
        });
    }

    fn reset(self, b: &Builder, id: Value) {
        [self.arrivals, self.votes, self.waiting].into_iter().for_each(|table| table.set(b, id, 0));
    }
}

fn warp(b: &Builder) -> Value {
    b.lshr(b.builtin(Builtin::FlatThreadId), 5)
}

fn in_first_thread(b: &Builder, work: impl FnOnce()) {
    b.when(b.eq(b.builtin(Builtin::FlatThreadId), 0), work);
}
