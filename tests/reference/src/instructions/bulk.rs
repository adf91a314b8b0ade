//! Bulk copies and reductions, and asynchronous stores. Each is done at once, which is one of the times it may choose.

use ptx_parser::{AtomicOp, Instruction, ScalarType, StateSpace};

use super::memory::{update_float, update_integer};
use super::unsupported;
use crate::block::Block;
use crate::memory::in_block;
use crate::program::Operand;
use crate::value::Value;
use crate::{Error, Result};

/// A state space and an address in it.
pub(super) type Place = (StateSpace, u64);

impl Block<'_> {
    pub(super) fn bulk(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        match *instruction {
            CpAsyncBulkLoad(i) => {
                let (from, size) = (self.address(i.source), self.word(i.size));
                let [left, right] =
                    [i.ignore_left, i.ignore_right].map(|bytes| bytes.map_or(0, |bytes| self.word(bytes)));
                for [to, barrier] in self.multicast([i.destination, i.barrier], i.cta_mask) {
                    self.copy_bytes(to, from, size, |at| (left..size - right).contains(&at))?;
                    for at in (0..left).chain(size - right..size) {
                        self.put_element((to.0, to.1 + u64::from(at)), 1, Value::UNSPECIFIED)?;
                    }
                    self.complete_bytes(barrier, size)?;
                }
            }
            CpAsyncBulkStore(i) => {
                let (to, from, size) = (self.address(i.destination), self.address(i.source), self.word(i.size));
                let mask = i.byte_mask.map_or(u32::MAX, |mask| self.word(mask));
                self.copy_bytes(to, from, size, |at| mask >> (at % 16) & 1 != 0)?;
            }
            CpReduceAsyncBulkShared(i) => {
                let (size, barrier) =
                    (self.reduce_range(i.op, i.ty, [i.destination, i.source, i.size])?, self.address(i.barrier));
                self.complete_bytes(barrier, size)?;
            }
            CpReduceAsyncBulkGlobal(i) => drop(self.reduce_range(i.op, i.ty, [i.destination, i.source, i.size])?),
            TensormapCpFenceproxy(_) => self.wait_for_warp(),
            CpAsyncBulkPrefetch(_)
            | CpAsyncBulkPrefetchTensor(_)
            | CpAsyncBulkCommitGroup(_)
            | CpAsyncBulkWaitGroup(_) => {}
            ApplypriorityBulk(_) | ApplypriorityBulkTensor(_) => {}
            _ => return self.tensor(instruction),
        }
        Ok(())
    }

    pub(super) fn asynchronous(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        let (barrier, bytes) = match *instruction {
            Instruction::StAsync(i) => {
                let values = self.read_vector(i.b, i.vector.map_or(1, |vector| vector.count() as usize));
                self.each_element(i.a, values.len(), |_, _, at, _| Some(values[at]))?;
                (i.barrier, values.len() as u32 * i.ty.bytes())
            }
            Instruction::RedAsync(i) => {
                self.update(i.op, false, [i.a, i.b], None, 1)?;
                (i.barrier, i.ty.bytes())
            }
            Instruction::StBulk(i) => {
                let ((space, start), size) = (self.address(i.a), u64::from(self.word(i.size)));
                return (start..start + size)
                    .step_by(8)
                    .try_for_each(|at| self.put_element((space, at), 8, Value::default()));
            }
            Instruction::CpAsync(_) | Instruction::CpAsyncMbarrierArrive(_) => return self.access(instruction),
            Instruction::CpAsyncCommitGroup(_) | Instruction::CpAsyncWaitGroup(_) | Instruction::CpAsyncWaitAll(_) => {
                (None, 0)
            }
            _ => return unsupported(),
        };
        barrier.map(|barrier| self.address(barrier)).map_or(Ok(()), |barrier| self.complete_bytes(barrier, bytes))
    }

    /// The places that these operands stand for in each block of the mask; without one, as they are.
    pub(super) fn multicast<const N: usize>(
        &mut self,
        operands: [Operand; N],
        mask: Option<Operand>,
    ) -> Vec<[Place; N]> {
        let places = operands.map(|operand| self.address(operand));
        let Some(mask) = mask.map(|mask| self.word(mask)) else { return vec![places] };
        let ranks = (0..32).filter(|rank| mask >> rank & 1 != 0);
        ranks.map(|rank| places.map(|(space, address)| (space, in_block(address, rank)))).collect()
    }

    pub(super) fn complete_bytes(&mut self, barrier: Place, bytes: u32) -> Result<()> {
        self.count_down(barrier.1, 0, 0, -i64::from(bytes)).map(drop)
    }

    pub(super) fn get_element(&mut self, (space, address): Place, size: u32) -> Result<Value> {
        self.region(space, address).load(address, size as usize)
    }

    pub(super) fn put_element(&mut self, (space, address): Place, size: u32, value: Value) -> Result<()> {
        self.region(space, address).store(address, size as usize, value)
    }

    pub(super) fn copy_bytes(
        &mut self,
        to: Place,
        from: Place,
        size: u32,
        is_copied: impl Fn(u32) -> bool,
    ) -> Result<()> {
        require_chunks([to.1, from.1, size.into()])?;
        (0..size).filter(|&at| is_copied(at)).map(u64::from).try_for_each(|at| {
            let byte = self.get_element((from.0, from.1 + at), 1)?;
            self.put_element((to.0, to.1 + at), 1, byte)
        })
    }

    /// Gives the size. The hardware keeps subnormals, although the manual says that an f32 addition flushes them.
    fn reduce_range(&mut self, op: AtomicOp, ty: ScalarType, [to, from, size]: [Operand; 3]) -> Result<u32> {
        let (to, from, size) = (self.address(to), self.address(from), self.word(size));
        require_chunks([to.1, from.1, size.into()])?;
        for at in (0..u64::from(size)).step_by(ty.bytes() as usize) {
            self.reduce_element(op, ty, false, (to.0, to.1 + at), (from.0, from.1 + at))?;
        }
        Ok(size)
    }

    pub(super) fn reduce_element(
        &mut self,
        op: AtomicOp,
        ty: ScalarType,
        ftz: bool,
        to: Place,
        from: Place,
    ) -> Result<()> {
        let (old, operand) = (self.get_element(to, ty.bytes())?, self.get_element(from, ty.bytes())?);
        let (old, operand) = (self.exact(old), self.exact(operand));
        let new = if ty.is_float() {
            update_float(op, ty, old, operand, ftz)
        } else {
            update_integer(op, ty, old, operand, 0).into()
        };
        self.put_element(to, ty.bytes(), new)
    }
}

fn require_chunks(numbers: [u64; 3]) -> Result<()> {
    match numbers.iter().find(|number| !number.is_multiple_of(16)) {
        Some(number) => Err(Error::Undefined(format!("{number:#x} is not a multiple of 16"))),
        None => Ok(()),
    }
}
