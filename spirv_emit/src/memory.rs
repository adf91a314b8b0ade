//! Pointers, memory accesses, atomics and barriers.

use passes::ir::{self, Access, AtomicAccess, AtomicOp, Order, Scope, Type, Value};
use passes::target::Capabilities;
use rspirv::dr::Builder;
use rspirv::spirv::{self, Capability, MemoryAccess, MemorySemantics, Word};

use crate::module::Result;
use crate::writer::Writer;

impl Writer<'_> {
    pub fn memory(&mut self, value: Value) -> Result {
        let function = self.function;
        let mask = |access: Access| {
            Some(MemoryAccess::ALIGNED | if access.volatile { MemoryAccess::VOLATILE } else { MemoryAccess::NONE })
        };
        let alignment = |access: Access| [u32::from(access.align).into()];
        match function[value].op {
            ir::Op::Window { window } => {
                let variable = self.windows[window];
                self.define(value, |b, ty, id| b.bitcast(ty, id, variable))
            }
            ir::Op::Lookup { index, table } => {
                let (items, index) = (self.ids(&function[table]), self.id(index));
                let (item_pointer, table) = self.module.table(function[value].ty, items);
                self.needs.add_variable(spirv::StorageClass::UniformConstant, table);
                let item = self.builder().in_bounds_access_chain(item_pointer, None, table, [index])?;
                self.define(value, |b, ty, id| b.load(ty, id, item, None, []))
            }
            ir::Op::Offset { stride: 1, pointer, index } => {
                let (base, index) = (self.id(pointer), self.id(index));
                self.define(value, |b, ty, id| b.ptr_access_chain(ty, id, base, index, []))
            }
            ir::Op::Offset { stride, pointer, index } => {
                let element =
                    if stride <= 8 { Type::int(8 * u32::from(stride)) } else { Type::I32.by(usize::from(stride / 4)) };
                let ((ty, base), index) = (self.cast(pointer, element)?, self.id(index));
                let moved = self.builder().ptr_access_chain(ty, None, base, index, [])?;
                self.define(value, |b, ty, id| b.bitcast(ty, id, moved))
            }
            ir::Op::Load { access, address } => {
                let (_, pointer) = self.cast(address, function[value].ty)?;
                self.define(value, |b, ty, id| b.load(ty, id, pointer, mask(access), alignment(access)))
            }
            ir::Op::Store { access, address, value } => {
                let ((_, pointer), object) = (self.cast(address, function[value].ty)?, self.id(value));
                self.builder().store(pointer, object, mask(access), alignment(access))
            }
            ir::Op::Atomic { op, access, address, value: operand, expected } => {
                self.atomic(value, op, access, [address, operand, expected])
            }
            ir::Op::Fence { order, scope } => {
                let (scope, semantics) = (self.scope(scope), self.semantics(order));
                self.builder().memory_barrier(scope, semantics)
            }
            ir::Op::WorkgroupBarrier { global } => {
                let mut semantics = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::SEQUENTIALLY_CONSISTENT;
                semantics.set(MemorySemantics::CROSS_WORKGROUP_MEMORY, global);
                let (semantics, scope) =
                    (self.module.constant(Type::I32, semantics.bits().into()), self.scope(Scope::Block));
                self.builder().control_barrier(scope, scope, semantics)
            }
            op => unreachable!("the pipeline's last check lets no {op:?} through"),
        }
    }

    /// The type and id of `pointer` as a pointer to `pointee`.
    fn cast(&mut self, pointer: Value, pointee: Type) -> Result<(Word, Word)> {
        let space = self.function[pointer].ty.pointee_space().expect("pointer recovery leaves no integer address");
        let (ty, bytes) = (self.module.pointer_to(space, pointee), self.id(pointer));
        Ok((ty, if pointee == Type::I8 { bytes } else { self.builder().bitcast(ty, None, bytes)? }))
    }

    fn atomic(&mut self, result: Value, op: AtomicOp, access: AtomicAccess, operands: [Value; 3]) -> Result {
        let [address, value, expected] = operands;
        let ty = self.function[value].ty;
        if ty == Type::I64 {
            self.module.require(Capability::Int64Atomics, 0);
            self.needs.capabilities |= Capabilities::INT64_ATOMICS;
        }
        let (_, pointer) = self.cast(address, ty)?;
        let (scope, order, value) = (self.scope(access.scope), self.semantics(access.order), self.id(value));
        let method = match op {
            AtomicOp::Load => return self.define(result, |b, ty, id| b.atomic_load(ty, id, pointer, scope, order)),
            AtomicOp::Store => return self.builder().atomic_store(pointer, scope, order, value),
            AtomicOp::CompareExchange => {
                let acquires = !matches!(access.order, Order::Relaxed | Order::Release);
                let on_failure = self.semantics(if acquires { Order::Acquire } else { Order::Relaxed });
                let expected = self.id(expected);
                return self.define(result, |b, ty, id| {
                    b.atomic_compare_exchange(ty, id, pointer, scope, order, on_failure, value, expected)
                });
            }
            AtomicOp::Exchange => Builder::atomic_exchange,
            AtomicOp::Add => Builder::atomic_i_add,
            AtomicOp::And => Builder::atomic_and,
            AtomicOp::Or => Builder::atomic_or,
            AtomicOp::Xor => Builder::atomic_xor,
            AtomicOp::UMin => Builder::atomic_u_min,
            AtomicOp::UMax => Builder::atomic_u_max,
            AtomicOp::SMin => Builder::atomic_s_min,
            AtomicOp::SMax => Builder::atomic_s_max,
            AtomicOp::FAdd => {
                let capability =
                    if ty == Type::F32 { Capability::AtomicFloat32AddEXT } else { Capability::AtomicFloat64AddEXT };
                self.module.require_extension(capability, "SPV_EXT_shader_atomic_float_add");
                self.needs.capabilities.extend(ir::atomic_add_capability(ty, access.space));
                Builder::atomic_f_add_ext
            }
        };
        self.define(result, |b, ty, id| method(b, ty, id, pointer, scope, order, value))
    }

    fn scope(&mut self, scope: Scope) -> Word {
        let scope = match scope {
            Scope::Block => spirv::Scope::Workgroup,
            Scope::System if self.options.target.has(Capabilities::SYSTEM_SCOPE) => {
                self.needs.capabilities |= Capabilities::SYSTEM_SCOPE;
                spirv::Scope::CrossDevice
            }
            Scope::System => {
                self.needs.capabilities |= Capabilities::DEVICE_SCOPE_SUFFICES;
                spirv::Scope::Device
            }
            Scope::Device => spirv::Scope::Device,
        };
        self.module.constant(Type::I32, scope as u64)
    }

    fn semantics(&mut self, order: Order) -> Word {
        // PTX orders all state spaces at once.
        let everything = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        let semantics = match order {
            Order::Relaxed => MemorySemantics::empty(),
            Order::Acquire => everything | MemorySemantics::ACQUIRE,
            Order::Release => everything | MemorySemantics::RELEASE,
            Order::AcquireRelease => everything | MemorySemantics::ACQUIRE_RELEASE,
            Order::Sequential => everything | MemorySemantics::SEQUENTIALLY_CONSISTENT,
        };
        self.module.constant(Type::I32, semantics.bits().into())
    }
}
