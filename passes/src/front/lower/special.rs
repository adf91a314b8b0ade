//! The special registers.

use super::cluster::Cluster;
use super::{Lowered, unsupported};
use crate::front::names::SpecialRegister;
use crate::ir::{AtomicAccess, AtomicOp, Binary, Builder, Builtin, Op, Space, Type, Value};
use crate::manifest::{HiddenArgument, LOCK_TABLE_BYTES};
use crate::options;
use crate::transform::memory::reserved::RESERVED_BYTES;

/// How far a read moves the clock on: about what the read itself takes, in cycles or nanoseconds.
const TICKS_PER_READ: u64 = 64;

/// What is known of the launch.
#[derive(Clone, Copy)]
pub struct Shapes {
    pub block: Option<[u32; 3]>,
    pub cluster: Cluster,
}

/// The i32 or i64 in element `axis` of a register.
pub fn read(b: &Builder, register: SpecialRegister, axis: u8, Shapes { block, cluster }: Shapes) -> Lowered<Value> {
    use SpecialRegister::*;
    let builtin = |which: fn(u8) -> Builtin| if axis < 3 { b.builtin_in(which(axis), block) } else { b.i32(0) };
    let from_lane = |pattern: i32| b.shl(b.i32(pattern), b.lane());
    let (cycles, nanoseconds) = (|| time(b, |clock| clock.cycles_per_second), || time(b, |_| 1_000_000_000));
    let reserved = |offset: u32| b.add(cluster.own(b, b.emit(Op::ReservedAddress {}, Type::I64)), offset);
    Ok(match register {
        Tid => builtin(Builtin::ThreadId),
        Ntid => builtin(Builtin::BlockSize),
        Ctaid => builtin(Builtin::BlockId),
        Nctaid => builtin(Builtin::GridSize),
        Clusterid | Nclusterid | ClusterCtaid | ClusterNctaid if axis == 3 => b.i32(0),
        Clusterid => b.udiv(builtin(Builtin::BlockId), cluster.size(axis)),
        Nclusterid => b.udiv(builtin(Builtin::GridSize), cluster.size(axis)),
        ClusterCtaid => cluster.coordinate(b, axis),
        ClusterNctaid => b.i32(cluster.size(axis)),
        ClusterCtarank => cluster.rank(b),
        ClusterNctarank => b.i32(cluster.blocks()),
        IsExplicitCluster => b.i32(cluster.shape.is_some()),
        Laneid => b.lane(),
        LanemaskEq => from_lane(1),
        LanemaskGe => from_lane(-1),
        LanemaskGt => from_lane(-2),
        LanemaskLt => b.not(from_lane(-1)),
        LanemaskLe => b.not(from_lane(-2)),
        // No API tells where a thread runs, so all are on one multiprocessor.
        Warpid => b.lshr(b.builtin(Builtin::FlatThreadId), 5),
        Nwarpid => b.i32(64),
        Smid => b.i32(0),
        Nsmid => b.i32(1),
        Gridid => b.hidden(HiddenArgument::GridId),
        Clock | Clock64 => cycles(),
        ClockHi => b.lshr(cycles(), 32),
        Globaltimer | GlobaltimerLo => nanoseconds(),
        GlobaltimerHi => b.lshr(nanoseconds(), 32),
        ReservedSmemOffsetBegin | ReservedSmemOffset(0) => reserved(0),
        ReservedSmemOffset(_) => reserved(RESERVED_BYTES / 4),
        ReservedSmemOffsetEnd => reserved(RESERVED_BYTES),
        ReservedSmemOffsetCap => b.i32(RESERVED_BYTES),
        DynamicSmemSize => b.hidden(HiddenArgument::DynamicSharedBytes),
        // The toolkit's cooperative groups find their workspace here.
        Envreg(1) => b.lshr(b.hidden(HiddenArgument::GridWorkspace), 32),
        Envreg(2) => b.hidden(HiddenArgument::GridWorkspace),
        Pm(_) | Pm64(_) | Envreg(_) | CurrentGraphExec => b.i64(0),
        _ => return unsupported("it describes a part of NVIDIA's GPUs that other devices lack"),
    })
}

/// The time since some moment, in units of which a second has `rate`.
fn time(b: &Builder, rate: fn(options::Clock) -> u64) -> Value {
    let Some(clock) = b.options.clock else { return count(b) };
    let per_tick = (u128::from(rate(clock)) << 64) / u128::from(clock.ticks_per_second.get());
    let (whole, fraction, ticks) = ((per_tick >> 64) as u64, per_tick as u64, b.emit(Op::Clock {}, Type::I64));
    b.add(b.mul(ticks, whole), b.binary(Binary::UMulHi, ticks, b.i64(fraction)))
}

/// A counter that each read advances never runs backwards, and lets a loop that waits for it end.
fn count(b: &Builder) -> Value {
    let counter = b.add(b.hidden(HiddenArgument::LockTable), LOCK_TABLE_BYTES - 8);
    let access = AtomicAccess { self_sufficient: true, ..AtomicAccess::relaxed(Space::Global) };
    b.atomic(AtomicOp::Add, access, counter, b.i64(TICKS_PER_READ))
}
