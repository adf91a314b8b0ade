//! Barriers of the whole block as workgroup barriers.

use super::scratch::Scratch;
use crate::ir::{AtomicOp, BarrierKind, Builder, Op, Program, Type, Value};
use crate::options::Options;

pub fn use_workgroup_barriers(program: &mut Program, options: &Options) {
    let kernel = program.kernel();
    let counts = kernel.has(|op| matches!(op, Op::Barrier { kind: BarrierKind::Count, .. }));
    let counter = counts.then(|| Scratch::new(program, 1));
    program.kernel_mut().rewrite(options, |b, _, inst| match (inst.op, counter) {
        (Op::Barrier { kind: BarrierKind::Count, predicate, .. }, Some(counter)) => {
            // Any one thread may have exited, so all of them reset the counter.
            counter.update(b, 0, AtomicOp::Store, 0);
            workgroup_barrier(b);
            b.when(predicate, || counter.update(b, 0, AtomicOp::Add, 1));
            workgroup_barrier(b);
            let count = counter.get(b, 0);
            workgroup_barrier(b);
            Some(count)
        }
        (Op::Barrier { .. }, _) => Some(workgroup_barrier(b)),
        _ => None,
    });
}

pub fn workgroup_barrier(b: &Builder) -> Value {
    b.emit(Op::WorkgroupBarrier { global: true }, Type::VOID)
}
