//! Barrier objects in shared memory. Each is one 64-bit word, changed by compare-and-swap. The loop that a program
//! puts around a wait polls, so the convergence passes make it yield.

use ptx_parser::{Instruction, MbarrierLayout, StateSpace, forms};

use super::{Lowered, Site, UNTRANSLATED, space, strong};
use crate::ir::{AtomicAccess, AtomicOp, Builder, Operand, Order, Scope, Type, Value};

/// Where each field of the word starts. The counts of arrivals have 20 bits.
const PENDING: u32 = 0;
const EXPECTED: u32 = 20;
const PHASE: u32 = 40;
/// The layouts differ in what can be reported to them. Nothing here reports, so both kinds of phase are one.
const LAYOUT: u32 = 41;
/// The bytes still awaited, in the top bits so that they may go negative.
const BYTES: u32 = 42;
const COUNT_MASK: u64 = (1 << 20) - 1;

pub fn lower(b: &Builder, instruction: &Instruction<Value>, site: &Site) -> Lowered {
    use Instruction::*;
    let initialise = |at: Barrier, count: Value, layout: MbarrierLayout| {
        let word = b.or(b.or(field(b, count, PENDING), field(b, count, EXPECTED)), field(b, layout as u32, LAYOUT));
        b.atomic(AtomicOp::Store, at.access(Order::Relaxed), at.address, word);
    };
    let arrival = |expects_bytes: bool, count: Option<Value>| {
        let drops = matches!(instruction, MbarrierArriveDrop(_) | MbarrierArriveDropMulticast(_));
        let arrivals = count.filter(|_| !expects_bytes).unwrap_or(b.i32(1));
        let leaving = b.add(field(b, arrivals, PENDING), field(b, if drops { arrivals } else { b.i32(0) }, EXPECTED));
        b.sub(field(b, count.filter(|_| expects_bytes).unwrap_or(b.i32(0)), BYTES), leaving)
    };
    let multicast = |space, address, mask, delta| {
        site.cluster.multicast(b, Some(mask), |place| _ = Barrier::new(space, place(address)).change(b, delta));
    };
    let read = |at: Barrier| b.atomic_load(at.access(Order::Acquire), at.address, Type::I64);
    let has_completed = |at: Barrier, by_parity: bool, phase: Value| {
        let current = b.lshr(read(at), PHASE);
        b.any_bits(b.xor(current, if by_parity { b.zext(phase, Type::I64) } else { b.lshr(phase, PHASE) }), 1)
    };
    match *instruction {
        MbarrierInit(i) => initialise(Barrier::new(i.space, i.a), i.count, MbarrierLayout::V0),
        MbarrierInitLayout(i) => initialise(Barrier::new(i.space, i.a), i.count, i.layout),
        MbarrierCheckLayout(i) => {
            b.define(i.p, b.eq(b.and(b.lshr(read(Barrier::new(i.space, i.a)), LAYOUT), 1), i.layout as u32));
        }
        MbarrierInval(_) => {}
        MbarrierExpectTx(i) => _ = Barrier::new(i.space, i.a).change(b, field(b, i.count, BYTES)),
        MbarrierCompleteTx(i) => _ = Barrier::new(i.space, i.a).change(b, b.neg(field(b, i.count, BYTES))),
        MbarrierExpectTxMulticast(i) => multicast(i.space, i.a, i.cta_mask, field(b, i.count, BYTES)),
        MbarrierCompleteTxMulticast(i) => multicast(i.space, i.a, i.cta_mask, b.neg(field(b, i.count, BYTES))),
        MbarrierArrive(forms::MbarrierArrive { state, space, a, expect_tx, count, .. })
        | MbarrierArriveDrop(forms::MbarrierArriveDrop { state, space, a, expect_tx, count, .. }) => {
            b.define(state, Barrier::new(space, a).change(b, arrival(expect_tx, count)));
        }
        MbarrierArriveMulticast(forms::MbarrierArriveMulticast {
            state, space, a, expect_tx, count, cta_mask, ..
        })
        | MbarrierArriveDropMulticast(forms::MbarrierArriveDropMulticast {
            state,
            space,
            a,
            expect_tx,
            count,
            cta_mask,
            ..
        }) => {
            multicast(space, a, cta_mask, arrival(expect_tx, count));
            b.define(state, b.i64(0));
        }
        // The thread's copies are done as soon as they start. Without `.noinc` the arrival and its increment cancel.
        CpAsyncMbarrierArrive(i) => _ = Barrier::new(i.space, i.a).change(b, b.neg(field(b, i.noinc, PENDING))),
        MbarrierTestWait(i) => b.define(i.p, has_completed(Barrier::new(i.space, i.a), i.parity, i.phase)),
        MbarrierTryWait(i) => b.define(i.p, has_completed(Barrier::new(i.space, i.a), i.parity, i.phase)),
        MbarrierTestWaitPhase(forms::MbarrierTestWaitPhase {
            p, reported, report, space, a, parity, phase, ..
        })
        | MbarrierTryWaitPhase(forms::MbarrierTryWaitPhase { p, reported, report, space, a, parity, phase, .. }) => {
            b.define(p, has_completed(Barrier::new(space, a), parity, phase));
            reported.into_iter().chain(report).for_each(|nothing| b.define(nothing, b.like(nothing, 0)));
        }
        MbarrierPendingCount(forms::MbarrierPendingCount { d, state, .. })
        | MbarrierPendingCountLayout(forms::MbarrierPendingCountLayout { d, state, .. }) => {
            b.define(d, b.zext(b.and(state, COUNT_MASK), Type::I32));
        }
        _ => return UNTRANSLATED,
    }
    Ok(())
}

/// Tells the barrier object at a shared address that a copy of so many bytes has arrived.
pub fn complete_bytes(b: &Builder, address: Value, bytes: Value) {
    Barrier::new(Some(StateSpace::Shared), address).change(b, b.neg(field(b, bytes, BYTES)));
}

fn field(b: &Builder, count: impl Operand, start: u32) -> Value {
    b.shl(b.zext(b.i32(count), Type::I64), start)
}

#[derive(Clone, Copy)]
struct Barrier {
    space: Option<StateSpace>,
    address: Value,
}

impl Barrier {
    fn new(space: Option<StateSpace>, address: Value) -> Self {
        Self { space, address }
    }

    fn access(self, order: Order) -> AtomicAccess {
        AtomicAccess { space: space(self.space), order, scope: Scope::Block, self_sufficient: false }
    }

    /// Adds `delta` to the word, starts the next phase if nothing is awaited any more, and gives the old word.
    fn change(self, b: &Builder, delta: Value) -> Value {
        strong::update(b, self.access(Order::AcquireRelease), self.address, Type::I64, |old| {
            let new = b.add(old, delta);
            let next_phase = b.or(b.xor(new, 1u64 << PHASE), b.and(b.lshr(new, EXPECTED), COUNT_MASK));
            b.select(b.any_bits(new, COUNT_MASK << PENDING | u64::MAX << BYTES), new, next_phase)
        })
    }
}
