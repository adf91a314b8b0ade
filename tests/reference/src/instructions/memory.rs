//! Moves, addresses, loads, stores and atomics. Threads take turns, so every access is atomic and in order.

use passes::front::names::Binding;
use ptx_parser::{AtomicOp, Instruction, OperandKind, ScalarType, StateSpace, Vector, forms};

use super::float::{Extremum, Finish, each_lane, lanes};
use super::unsupported;
use crate::block::Block;
use crate::format::{sum, widen};
use crate::memory::{in_block, locate, owner, window};
use crate::program::Operand;
use crate::value::{Value, extend, truncate};
use crate::{Error, Result};

fn length(vector: Option<Vector>) -> usize {
    vector.map_or(1, |vector| vector.count() as usize)
}

/// One window of generic addresses holds the shared memory of the whole cluster.
fn within_block(space: StateSpace) -> StateSpace {
    if space == StateSpace::SharedCluster { StateSpace::Shared } else { space.canonical() }
}

impl Block<'_> {
    pub(super) fn movement(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        match *instruction {
            Mov(i) => self.write_vector(i.d, &self.read_vector(i.a, length(i.vector))),
            MovPack(i) => {
                let parts = self.read_vector(i.a, length(Some(i.parts)));
                let bits = parts.into_iter().rev().fold(0, |bits, part| bits << i.a.ty.bits() | self.exact(part));
                self.write(i.d, bits);
            }
            MovUnpack(i) => {
                let bits = self.bits(i.a);
                let parts: Vec<Value> = (0..i.parts.count()).map(|at| (bits >> (at * i.d.ty.bits())).into()).collect();
                self.write_vector(i.d, &parts);
            }
            Cvta(i) => {
                let (space, address) = (within_block(i.space), self.bits(i.a) as u64);
                self.write(
                    i.d,
                    match locate(address) {
                        _ if !i.to => (address + window(space)).into(),
                        (found, address) if found == space => address.into(),
                        _ => Value::UNSPECIFIED,
                    },
                );
            }
            Isspacep(i) => {
                let (space, (found, address)) = (within_block(i.space), locate(self.bits(i.a) as u64));
                let is_elsewhere = i.space.canonical() == StateSpace::Shared && owner(address) != self.rank();
                self.write(
                    i.p,
                    found == space && !is_elsewhere || (found, space) == (StateSpace::Param, StateSpace::Global),
                );
            }
            Mapa(i) => {
                let address = in_block(self.bits(i.a) as u64, self.word(i.rank));
                self.write(i.d, address);
            }
            Getctarank(i) => {
                let rank = owner(self.bits(i.a) as u64);
                self.write(i.d, rank);
            }
            Alloca(i) => {
                let (size, alignment) = (self.word(i.size), i.align.map_or(8, |align| self.word(align)));
                let address = self.thread_mut().local.allocate(size as usize, alignment as usize);
                self.write(i.d, address);
            }
            Stacksave(i) => self.write(i.d, self.thread().local.end()),
            Stackrestore(i) => {
                let address = self.bits(i.a) as u64;
                self.thread_mut().local.release(address);
            }
            _ => return unsupported(),
        }
        Ok(())
    }

    pub(super) fn access(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        match *instruction {
            Ld(forms::Ld { d, a, vector, .. }) | Ldu(forms::Ldu { d, a, vector, .. }) => {
                let values = self.each_element(a, length(vector), |_, _, _, _| None)?;
                self.write_vector(d, &values);
            }
            St(i) => {
                let (values, parts) = (self.read_vector(i.b, length(i.vector)), self.kind(i.b).parts());
                let sink = |block: &Self, at| {
                    parts.iter().nth(at).is_some_and(|id| block.program.module[id].kind == OperandKind::Sink)
                };
                self.each_element(i.a, values.len(), |block, _, at, _| (!sink(block, at)).then_some(values[at]))?;
            }
            Atom(i) => {
                let old = self.update(i.op, i.noftz, [i.a, i.b], i.c, length(i.vector))?;
                self.write_vector(i.d, &old);
            }
            Red(i) => drop(self.update(i.op, i.noftz, [i.a, i.b], None, length(i.vector))?),
            CpAsync(i) => self.copy(i)?,
            CpAsyncMbarrierArrive(i) => {
                let (_, address) = self.address(i.a);
                self.count_down(address, i.noinc.into(), 0, 0)?;
            }
            CreatepolicyRange(forms::CreatepolicyRange { d, .. })
            | CreatepolicyFractional(forms::CreatepolicyFractional { d, .. })
            | CreatepolicyCvt(forms::CreatepolicyCvt { d, .. }) => self.write(d, Value::UNSPECIFIED),
            Discard(i) => drop(self.each_element(i.a, 128, |_, _, _, _| Some(Value::UNSPECIFIED))?),
            Prefetch(_) | Prefetchu(_) | Applypriority(_) => {}
            Membar(_) | MembarProxy(_) | Fence(_) | FenceProxy(_) | FenceRestricted(_) => {}
            FenceMbarrierInit(_) | FenceTensormap(_) | FenceAlias(_) | FenceAliasReads(_) | FenceClusterReads(_) => {}
            _ => return unsupported(),
        }
        Ok(())
    }

    /// Loads `count` elements, and stores what `replace` makes of each, given its state space, index and value.
    pub(super) fn each_element(
        &mut self,
        address: Operand,
        count: usize,
        mut replace: impl FnMut(&mut Self, StateSpace, usize, Value) -> Option<Value>,
    ) -> Result<Vec<Value>> {
        let ((space, start), size) = (self.address(address), address.ty.bytes() as usize);
        if !start.is_multiple_of((count * size) as u64) {
            return Err(Error::Undefined(format!("{start:#x} is misaligned")));
        }
        let element = |at: usize| {
            let address = start + (at * size) as u64;
            let old = self.region(space, address).load(address, size)?;
            if let Some(new) = replace(self, space, at, old) {
                self.region(space, address).store(address, size, new)?;
            }
            Ok(old)
        };
        (0..count).map(element).collect()
    }

    pub(super) fn update(
        &mut self,
        op: AtomicOp,
        noftz: bool,
        [a, b]: [Operand; 2],
        c: Option<Operand>,
        count: usize,
    ) -> Result<Vec<Value>> {
        let (operands, c) = (self.read_vector(b, count), c.map_or(0, |c| self.bits(c)));
        self.each_element(a, count, |block, space, at, old| {
            let (old, operand) = (block.exact(old), block.exact(operands[at]));
            Some(match a.ty.is_float() {
                true => update_float(
                    op,
                    a.ty,
                    old,
                    operand,
                    !noftz && space == StateSpace::Global && a.ty == ScalarType::F32,
                ),
                false => update_integer(op, a.ty, old, operand, c).into(),
            })
        })
    }

    /// Copies at once, which is one of the times that `cp.async` may choose.
    fn copy(&mut self, i: forms::CpAsync<Operand>) -> Result<()> {
        let size = self.word(i.size);
        let available = i.source_size.map_or(size, |operand| match self.program.names[operand.id] {
            Binding::Register(register) if self.register(register).1 == 1 => {
                u32::from(!self.is_true(operand.id)) * size
            }
            _ => self.word(operand),
        });
        let (_, source) = self.address(i.source);
        let bytes =
            (0..available.into()).map(|at: u64| self.memory.global.load(source + at, 1)).collect::<Result<Vec<_>>>()?;
        self.each_element(i.destination, size as usize, |_, _, at, _| {
            Some(bytes.get(at).copied().unwrap_or_default())
        })?;
        Ok(())
    }
}

pub(super) fn update_integer(op: AtomicOp, ty: ScalarType, old: u128, b: u128, c: u128) -> u128 {
    let number = |&bits: &u128| extend(bits, ty.bits(), ty.is_signed());
    match op {
        AtomicOp::And => old & b,
        AtomicOp::Or => old | b,
        AtomicOp::Xor => old ^ b,
        AtomicOp::Add => truncate(old + b, ty.bits()),
        AtomicOp::Inc if old >= b => 0,
        AtomicOp::Inc => old + 1,
        AtomicOp::Dec if old == 0 || old > b => b,
        AtomicOp::Dec => old - 1,
        AtomicOp::Min => std::cmp::min_by_key(old, b, number),
        AtomicOp::Max => std::cmp::max_by_key(old, b, number),
        AtomicOp::Exch => b,
        AtomicOp::Cas if old == b => c,
        AtomicOp::Cas => old,
    }
}

pub(super) fn update_float(op: AtomicOp, ty: ScalarType, old: u128, operand: u128, ftz: bool) -> Value {
    let finish = Finish::new(ty, None, ftz, false);
    let (format, [a, b]) = (finish.format, [old, operand].map(|bits| lanes(finish.format, bits, ftz)));
    each_lane(ty, |lane| match op {
        AtomicOp::Add => finish.lane(sum(widen(format.decode(a[lane])), format.decode(b[lane]), finish.mode)),
        _ => Extremum { largest: op == AtomicOp::Max, ..Extremum::default() }.of(format, &[a[lane], b[lane]]),
    })
}
