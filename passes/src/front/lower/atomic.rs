//! Atomic operations and fences.

use ptx_parser::{AtomicOp as Ptx, Instruction, MembarLevel, ScalarType};

use super::strong::Effect;
use super::{Lowered, Site, UNTRANSLATED, float, space, strong};
use crate::ir::format::{self, Format};
use crate::ir::{AtomicAccess, AtomicOp, Builder, Order, Scope, Space, Type, Value, Values, atomic_add_capability};
use crate::target::Quirks;

pub fn lower(b: &Builder, instruction: &Instruction<Value>, site: &Site) -> Lowered {
    match *instruction {
        Instruction::Atom(i) => {
            let atomic = Atomic {
                op: i.op,
                ty: i.ty,
                keeps_subnormals: i.noftz,
                access: strong::access(space(i.space), i.order, i.scope),
            };
            b.define_all(i.d, atomic.apply(b, site, i.a, i.b, i.c));
        }
        Instruction::Red(i) => {
            Atomic {
                op: i.op,
                ty: i.ty,
                keeps_subnormals: i.noftz,
                access: strong::access(space(i.space), i.order, i.scope),
            }
            .apply(b, site, i.a, i.b, None);
        }
        Instruction::Membar(i) => {
            let scope = match i.level {
                MembarLevel::Cta => Scope::Block,
                MembarLevel::Gl => Scope::Device,
                MembarLevel::Sys => Scope::System,
            };
            b.fence(Order::Sequential, scope);
        }
        Instruction::Fence(i) => b.fence(i.order.map_or(Order::AcquireRelease, strong::order), strong::scope(i.scope)),
        Instruction::FenceRestricted(i) => b.fence(strong::order(i.order), Scope::Block),
        Instruction::FenceMbarrierInit(_) | Instruction::FenceClusterReads(_) => b.fence(Order::Release, Scope::Block),
        Instruction::FenceTensormap(i) => b.fence(strong::order(i.order), strong::scope(i.scope)),
        // Every access that we translate goes through the one generic proxy.
        Instruction::FenceProxy(_)
        | Instruction::MembarProxy(_)
        | Instruction::FenceAlias(_)
        | Instruction::FenceAliasReads(_) => {}
        _ => return UNTRANSLATED,
    }
    Ok(())
}

/// Combines `operand` into the element at `address`.
pub fn reduce(
    b: &Builder,
    op: Ptx,
    ty: ScalarType,
    keeps_subnormals: bool,
    access: AtomicAccess,
    address: Value,
    operand: Value,
) {
    Atomic { op, ty, keeps_subnormals, access }.scalar(b, address, operand, None);
}

#[derive(Clone, Copy)]
struct Atomic {
    op: Ptx,
    ty: ScalarType,
    keeps_subnormals: bool,
    access: AtomicAccess,
}

impl Atomic {
    /// Gives the old value. Each element of a vector is an atomic of its own.
    fn apply(self, b: &Builder, site: &Site, address: Value, operand: Value, replacement: Option<Value>) -> Values {
        let effect = Effect { bytes: self.ty.bytes(), writes: true, volatile: false };
        strong::announce(b, site, self.access.space, address, effect);
        let operands = b.items(operand);
        if self.ty != ScalarType::B128 {
            let element = |(&operand, nth)| self.scalar(b, b.add(address, nth * self.ty.bytes()), operand, replacement);
            return operands.iter().zip(0u32..).map(element).collect();
        }
        Values::from_slice(&strong::update_wide(b, self.access, address, |old| {
            let Some(new) = replacement.map(|new| b.items(new)) else { return Some([operands[0], operands[1]]) };
            let equal = b.and(b.eq(old[0], operands[0]), b.eq(old[1], operands[1]));
            Some([0, 1].map(|half| b.select(equal, new[half], old[half])))
        }))
    }

    fn scalar(self, b: &Builder, address: Value, operand: Value, replacement: Option<Value>) -> Value {
        let (ty, signed) = (b.ty(operand).as_int(), self.ty.is_signed());
        let update = |change: &dyn Fn(Value) -> Value| strong::update(b, self.access, address, ty, change);
        let native = match (self.op, replacement) {
            _ if self.ty.is_float() => return self.float(b, address, operand),
            (_, Some(new)) if ty.bits() < 32 => return update(&|old| b.select(b.eq(old, operand), new, old)),
            (_, Some(new)) => return b.compare_exchange(self.access, address, operand, new),
            (Ptx::Inc, _) if b.bits(operand) == Some(ty.mask()) => {
                return b.atomic(AtomicOp::Add, self.access, address, b.i32(1));
            }
            (Ptx::Inc, _) => return update(&|old| b.select(b.ult(old, operand), b.add(old, 1), 0)),
            (Ptx::Dec, _) => return update(&|old| b.umin(b.sub(old, 1), operand)),
            (Ptx::Add, _) => AtomicOp::Add,
            (Ptx::And, _) => AtomicOp::And,
            (Ptx::Or, _) => AtomicOp::Or,
            (Ptx::Xor, _) => AtomicOp::Xor,
            (Ptx::Min, _) => [AtomicOp::UMin, AtomicOp::SMin][usize::from(signed)],
            (Ptx::Max, _) => [AtomicOp::UMax, AtomicOp::SMax][usize::from(signed)],
            (Ptx::Exch | Ptx::Cas, _) => AtomicOp::Exchange,
        };
        b.atomic(native, self.access, address, operand)
    }

    /// An f32 addition flushes subnormals in global memory, and keeps them in shared memory.
    fn float(self, b: &Builder, address: Value, operand: Value) -> Value {
        let differs_by_space = self.ty == ScalarType::F32 || self.has_native_add(b, Space::Global);
        if self.access.space != Space::Generic || !differs_by_space {
            return self.float_in_space(b, address, operand);
        }
        let within = |space| {
            let atomic = Self { access: AtomicAccess { space, ..self.access }, ..self };
            [atomic.float_in_space(b, b.from_generic(space, address), operand)]
        };
        b.if_else(b.has_tag(address, Space::Shared), || within(Space::Shared), || within(Space::Global))[0]
    }

    fn float_in_space(self, b: &Builder, address: Value, operand: Value) -> Value {
        let ftz = self.ty == ScalarType::F32 && self.access.space == Space::Global && !self.keeps_subnormals;
        let combine = |old| float::combine(b, self.op, self.ty, ftz, old, operand);
        let retry = || [strong::update(b, self.access, address, b.ty(operand).as_int(), combine)];
        if !self.has_native_add(b, self.access.space) {
            return retry()[0];
        }
        // No driver says what its instruction does with subnormals. Beside a term this large one changes nothing,
        // and no sum is one.
        let term = b.bitcast(operand, Type::float(self.ty.bits()));
        let format = Format::of(b, term);
        let is_large = b.uge(format::magnitude(b, term), u64::from(format.fraction_bits + 4) * format.unit());
        b.if_else(is_large, || [b.as_int(b.atomic(AtomicOp::FAdd, self.access, address, term))], retry)[0]
    }

    /// A CPU's driver would only hide the same loop, and a bus carries no float atomics to the host.
    fn has_native_add(self, b: &Builder, space: Space) -> bool {
        matches!((self.op, self.ty), (Ptx::Add, ScalarType::F32 | ScalarType::F64))
            && atomic_add_capability(Type::float(self.ty.bits()), space).is_some_and(|needed| b.has(needed))
            && !(space == Space::Shared && b.suffers(Quirks::MIXED_SHARED_ATOMICS))
            && !b.options.target.is_vectorised()
            && self.access.scope != Scope::System
    }
}
