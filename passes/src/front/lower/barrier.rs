//! The barriers of a block and of a cluster.

use ptx_parser::{BarrierReduction, Instruction};

use super::{Lowered, Site, mbarrier};
use crate::ir::{BarrierKind, Builder, CLUSTER_COUNT, Op, Type, Value};

pub fn lower(b: &Builder, instruction: &Instruction<Value>, site: &Site) -> Lowered {
    use BarrierKind::{Arrive, Count, Sync};
    let barrier = |kind, aligned, id, threads: Option<Value>, predicate: Option<Value>| {
        let (count, predicate) = (threads.unwrap_or(b.i32(0)), predicate.unwrap_or(b.bool(false)));
        b.emit(Op::Barrier { kind, aligned, id, count, predicate }, if kind == Count { Type::I32 } else { Type::VOID })
    };
    let reduce = |op, aligned, id, threads, predicate| {
        let count = |predicate| barrier(Count, aligned, id, threads, Some(predicate));
        match op {
            BarrierReduction::Popc => count(predicate),
            BarrierReduction::Or => b.ne(count(predicate), 0),
            BarrierReduction::And => b.eq(count(b.not(predicate)), 0),
        }
    };
    match *instruction {
        Instruction::BarSync(i) => _ = barrier(Sync, true, i.barrier, i.threads, None),
        Instruction::BarrierSync(i) => _ = barrier(Sync, i.aligned, i.barrier, i.threads, None),
        Instruction::BarArrive(i) => _ = barrier(Arrive, true, i.barrier, Some(i.threads), None),
        Instruction::BarrierArrive(i) => _ = barrier(Arrive, i.aligned, i.barrier, Some(i.threads), None),
        Instruction::BarRed(i) => b.define(i.d, reduce(i.op, true, i.barrier, i.threads, i.c)),
        Instruction::BarrierRed(i) => b.define(i.d, reduce(i.op, i.aligned, i.barrier, i.threads, i.c)),
        Instruction::BarrierClusterArrive(i) => {
            _ = barrier(Arrive, i.aligned, b.i32(0), Some(b.i32(CLUSTER_COUNT)), None)
        }
        Instruction::BarrierClusterWait(i) => _ = barrier(Sync, i.aligned, b.i32(0), Some(b.i32(CLUSTER_COUNT)), None),
        _ => return mbarrier::lower(b, instruction, site),
    }
    Ok(())
}
