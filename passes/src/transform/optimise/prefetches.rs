//! Prefetches the read-only data that each block streams through in a loop. A CPU takes the lanes of a vector through
//! the whole loop before the next ones, in an order that its own prefetcher does not foresee. A loop
//! with a barrier has the usual order.
//!
//! Requires that addresses are still integers.

use rustc_hash::FxHashMap;

use crate::analysis::dependence::computed_from;
use crate::analysis::lane_strides::guess_lane_strides;
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Binary, Builtin, Convert, Effects, Function, Op, Space, Type, Value};
use crate::options::Options;
use crate::util::Table;

const BYTES_AHEAD: i64 = 2048;
/// What is assumed where lanes lie irregularly, as in records that several of them share.
const USUAL_STRIDE: i32 = 10;
const MAX_STRIDE: i32 = 16;
/// A prefetch becomes some 200 instructions. These bound those of one block, and of all.
const MAX_STREAMS: usize = 8;
const MAX_PREFETCHES: usize = 16;

pub fn prefetch_streams(function: &mut Function, options: &Options) {
    let is_read_only =
        |op: &Op| matches!(op, Op::Load { access: Access { space: Space::Global, invariant: true, .. }, .. });
    if !options.target.is_vectorised() || !function.has(is_read_only) {
        return;
    }
    let cfg = Cfg::of(function);
    let (loops, strides) = (Loops::new(&cfg), guess_lane_strides(function, &cfg));
    let by_block = computed_from(function, &cfg, Builtin::BlockId(0));
    let is_convergent = |&value: &Value| function[value].op.effects().contains(Effects::CONVERGENT);
    let in_step = loops.holding(|block| function[block].insts.iter().any(is_convergent));
    let mut chosen = FxHashMap::default();
    for &block in loops.order().iter().filter(|&&block| loops.around(block).next().is_some_and(|it| !in_step[it])) {
        let mut streams = FxHashMap::default();
        for &value in function[block].insts.iter().filter(|&&value| is_read_only(&function[value].op)) {
            if let Op::Load { address, .. } = function[value].op
                && let stride @ 1..=MAX_STRIDE = strides[address].unwrap_or(USUAL_STRIDE)
                && by_block[address]
            {
                streams.entry(stream(function, &by_block, address)).or_insert((value, 32 * stride as u16));
            }
        }
        if streams.len() <= MAX_STREAMS && chosen.len() < MAX_PREFETCHES {
            chosen.extend(streams.into_values());
        }
    }
    function.rewrite(options, |b, value, inst| {
        let (bytes, (address, _)) = (*chosen.get(&value)?, inst.op.memory()?);
        // It is a call, so one lane does it for its warp.
        b.when(b.eq(b.and(b.builtin(Builtin::ThreadId(0)), 31), 0), || {
            let pointer = b.convert(Convert::IntToPointer, b.add(address, BYTES_AHEAD), Type::pointer(Space::Global));
            b.emit(Op::Prefetch { bytes, pointer }, Type::VOID);
        });
        None
    });
}

/// What tells streams apart: the term of an address that depends on the block, and roughly the constant one.
fn stream(function: &Function, by_block: &Table<Value, bool>, mut address: Value) -> (Value, i64) {
    const MAX_TERMS: usize = 4;
    let mut constant = 0i64;
    for _ in 0..MAX_TERMS {
        let Op::Binary { op: Binary::Add, a, b } = function[address].op else { break };
        address = if by_block[a] { a } else { b };
        constant = constant.wrapping_add(function.bits(b).unwrap_or(0) as i64);
    }
    (address, constant / 256)
}
