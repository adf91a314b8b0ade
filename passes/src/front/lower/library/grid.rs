//! The device runtime's functions for the group of a whole grid, which numba calls.

use crate::host::{FaultKind, grid};
use crate::ir::{AtomicAccess, AtomicOp, BarrierKind, Builder, Builtin, Op, Order, Space, Type, Value};
use crate::manifest::HiddenArgument;
use crate::transform::calls::faults::fault;
use crate::transform::cooperative::grid_blocks;

/// `cudaCGScopeGrid`.
const GRID_SCOPE: u32 = 1;

/// Null, unless the scope is the grid and the launch is cooperative.
pub fn handle(b: &Builder, scope: Value) -> Value {
    b.select(b.eq(scope, GRID_SCOPE), b.hidden(HiddenArgument::GridWorkspace), 0)
}

/// A barrier for the grid, at which each block's first thread stands for it. Gives `cudaSuccess`.
pub fn synchronise(b: &Builder, workspace: Value) -> Value {
    let access = |order| AtomicAccess { order, ..AtomicAccess::relaxed(Space::Global) };
    let (zero, predicate) = (b.i32(0), b.bool(false));
    let barrier = Op::Barrier { kind: BarrierKind::Sync, aligned: false, id: zero, count: zero, predicate };
    b.when(b.eq(workspace, 0), || fault(b, FaultKind::Trap));
    b.emit(barrier, Type::VOID);
    b.when(b.eq(b.builtin(Builtin::FlatThreadId), 0), || {
        let [arrived, meetings] = [grid::ARRIVED, grid::MEETINGS].map(|field| b.add(workspace, field));
        let meeting = b.atomic_load(access(Order::Relaxed), meetings, Type::I32);
        let earlier = b.atomic(AtomicOp::Add, access(Order::AcquireRelease), arrived, b.i32(1));
        b.when(b.eq(b.add(earlier, 1), grid_blocks(b)), || {
            b.atomic(AtomicOp::Store, access(Order::Relaxed), arrived, zero);
            b.atomic(AtomicOp::Store, access(Order::Release), meetings, b.add(meeting, 1));
        });
        b.repeat([], |[]| ([], b.eq(b.atomic_load(access(Order::Acquire), meetings, Type::I32), meeting)));
    });
    b.emit(barrier, Type::VOID);
    zero
}
