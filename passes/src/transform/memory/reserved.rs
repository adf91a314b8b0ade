//! The shared memory behind `%reserved_smem_offset_*`. Cooperative groups keep the barriers of tiles above 32 threads
//! there, and count on finding them zeroed.
//!
//! Requires that the only barriers are the device's own. Guarantees that the memory is an ordinary shared variable.

use crate::ir::{Builder, Builtin, Op, Program, SharedId, SharedVariable, Space, Type, Value};
use crate::manifest::{Cluster, HiddenArgument};
use crate::options::Options;

/// The toolkit's headers expect 288 bytes from the second offset on.
pub const RESERVED_BYTES: u32 = 512;

/// The i32 [`Cluster::shared_stride`] of a kernel whose dynamic shared memory starts at `dynamic`.
pub fn shared_stride(b: &Builder, dynamic: SharedId) -> Value {
    let start = b.zext(b.emit(Op::SharedAddress { variable: dynamic }, Type::I64), Type::I32);
    b.add(b.or(b.add(start, b.hidden(HiddenArgument::DynamicSharedBytes)), Cluster::SHARED_ALIGN - 1), 1)
}

pub fn reserve_shared_memory(program: &mut Program, options: &Options) {
    let is_reserved = |op: &Op| matches!(op, Op::ReservedAddress {});
    let concerns = |op: &Op| is_reserved(op) || *op == Op::ReservedBytes {};
    if !program.functions.values().any(|function| function.has(concerns)) {
        return;
    }
    program.reserves_shared_memory = program.functions.values().any(|function| function.has(is_reserved));
    let bytes = if program.reserves_shared_memory { RESERVED_BYTES } else { 0 };
    for function in program.functions.values_mut() {
        function.rewrite(options, |b, _, inst| (inst.op == Op::ReservedBytes {}).then(|| b.i32(bytes)));
    }
    if !program.reserves_shared_memory {
        return;
    }
    let variable = program.shared.push(SharedVariable { size: Some(RESERVED_BYTES.into()), align: 16 });
    let address = Op::SharedAddress { variable };
    for function in program.functions.values_mut() {
        function.rewrite(options, |b, _, inst| is_reserved(&inst.op).then(|| b.emit(address, Type::I64)));
    }
    let blocks = program.interface.cluster.blocks();
    let dynamic = (blocks > 1).then(|| program.shared.push(SharedVariable { size: None, align: 1 }));
    program.kernel_mut().prepend(options, |b| {
        b.when(b.eq(b.builtin(Builtin::FlatThreadId), 0), || {
            let stride = dynamic.map_or(b.i64(0), |dynamic| b.zext(shared_stride(b, dynamic), Type::I64));
            b.count(RESERVED_BYTES / 4, [], |word, []| {
                let first = b.add(b.emit(address, Type::I64), b.mul(b.zext(word, Type::I64), 4));
                (0..blocks).for_each(|rank| b.store(Space::Shared, b.add(first, b.mul(stride, rank)), b.i32(0)));
                []
            });
        });
        b.emit(Op::WorkgroupBarrier { global: false }, Type::VOID);
    });
}
