//! Prefetches the read-only data that each block streams through in a loop. A CPU takes the lanes of a vector through
//! the whole loop before the next ones, in an order that its own prefetcher does not foresee.
//!
//! Requires that addresses are still integers.

use rustc_hash::FxHashSet;

use crate::analysis::dependence::computed_from;
use crate::analysis::lane_strides::guess_lane_strides;
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Binary, Builtin, Convert, Function, Op, Space, Type, Value};
use crate::options::Options;
use crate::util::Table;

const MAX_STRIDE: i32 = 16;
const BYTES_AHEAD: i64 = 2048;
/// What is assumed where lanes lie irregularly, as in records that several of them share.
const USUAL_STRIDE: i32 = 10;

pub fn prefetch_streams(function: &mut Function, options: &Options) {
    let is_read_only =
        |op: &Op| matches!(op, Op::Load { access: Access { space: Space::Global, invariant: true, .. }, .. });
    if !options.target.is_vectorised() || !function.has(is_read_only) {
        return;
    }
    let cfg = Cfg::of(function);
    let (loops, strides) = (Loops::new(&cfg), guess_lane_strides(function, &cfg));
    let by_block = computed_from(function, &cfg, Builtin::BlockId(0));
    let (defined_in, mut streams) = (function.defining_blocks(), FxHashSet::default());
    function.rewrite(options, |b, value, inst| {
        let (address, _) = inst.op.memory().filter(|&(address, _)| is_read_only(&inst.op) && by_block[address])?;
        loops.around(defined_in[value]).next()?;
        let stride @ 1..=MAX_STRIDE = strides[address].unwrap_or(USUAL_STRIDE) else { return None };
        streams.insert((defined_in[value], stream(&b.function(), &by_block, address))).then_some(())?;
        // It is a call, so one lane does it for its warp.
        b.when(b.not(b.any_bits(b.builtin(Builtin::ThreadId(0)), 31)), || {
            let pointer = b.convert(Convert::IntToPointer, b.add(address, BYTES_AHEAD), Type::pointer(Space::Global));
            b.emit(Op::Prefetch { bytes: 32 * stride as u16, pointer }, Type::VOID);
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
