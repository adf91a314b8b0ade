//! Logic, shifts and bit fields, mostly spelt out one bit at a time.

use ptx_parser::{Direction, Instruction, Overflow, PermuteMode, forms};

use super::compare::combine;
use super::unsupported;
use crate::Result;
use crate::block::Block;
use crate::program::Operand;
use crate::value::Value;

fn bit(bits: u128, position: u128) -> bool {
    position < 128 && bits >> position & 1 != 0
}

fn from_bits(width: u32, bit: impl Fn(u128) -> bool) -> u128 {
    (0..width.into()).map(|position| u128::from(bit(position)) << position).sum()
}

/// A position or an amount, brought into the range of a word.
pub(super) fn limit(amount: u128, mode: Overflow) -> u128 {
    if mode == Overflow::Clamp { amount.min(32) } else { amount % 32 }
}

impl Block<'_> {
    pub(super) fn logic(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        let (d, result) = match *instruction {
            And(i) => (i.d, self.bits(i.a) & self.bits(i.b)),
            Or(i) => (i.d, self.bits(i.a) | self.bits(i.b)),
            Xor(i) => (i.d, self.bits(i.a) ^ self.bits(i.b)),
            Not(i) => (i.d, !self.bits(i.a)),
            Cnot(i) => (i.d, u128::from(self.bits(i.a) == 0)),
            Lop3(i) => (i.d, self.look_up(i)),
            Shl(i) => (i.d, self.bits(i.a) << self.bits(i.b).min(64)),
            Shr(i) => (i.d, (self.integer(i.a) >> self.bits(i.b).min(64)) as u128),
            Shf(i) => {
                let (both, amount) = (self.bits(i.b) << 32 | self.bits(i.a), limit(self.bits(i.c), i.mode));
                (i.d, if i.direction == Direction::Left { both << amount >> 32 } else { both >> amount })
            }
            Prmt(i) => (i.d, permute(self.bits(i.b) << 32 | self.bits(i.a), self.bits(i.c), i.mode)),
            Popc(i) => (i.d, self.bits(i.a).count_ones().into()),
            Clz(i) => (i.d, (self.bits(i.a).leading_zeros() - (128 - i.ty.bits())).into()),
            Brev(i) => (i.d, self.bits(i.a).reverse_bits() >> (128 - i.ty.bits())),
            Bfind(i) => {
                let a = self.integer(i.a);
                let found = a.max(!a).checked_ilog2().map(|at| if i.shiftamt { i.ty.bits() - 1 - at } else { at });
                (i.d, found.unwrap_or(u32::MAX).into())
            }
            Fns(i) => {
                let found = nth_set_bit(self.bits(i.mask), self.bits(i.base), self.word(i.offset) as i32);
                self.write(i.d, found);
                return Ok(());
            }
            Bfe(i) => {
                let (a, (start, length)) = (self.bits(i.a), self.field(i.position, i.length, i.ty.bits()));
                let top = u128::from(i.ty.bits()) - 1;
                let sign = i.ty.is_signed() && length > 0 && bit(a, top.min(start + length - 1));
                (
                    i.d,
                    from_bits(
                        i.ty.bits(),
                        |at| if at < length && start + at <= top { bit(a, start + at) } else { sign },
                    ),
                )
            }
            Bfi(i) => {
                let (a, b, (start, length)) =
                    (self.bits(i.a), self.bits(i.b), self.field(i.position, i.length, i.ty.bits()));
                let inside = |at| (start..start + length).contains(&at);
                (i.d, from_bits(i.ty.bits(), |at| if inside(at) { bit(a, at - start) } else { bit(b, at) }))
            }
            Szext(i) => {
                let (a, length) = (self.bits(i.a), limit(self.bits(i.b), i.mode));
                let sign = i.ty.is_signed() && length > 0 && bit(a, length - 1);
                (i.d, from_bits(32, |at| if at < length { bit(a, at) } else { sign }))
            }
            Bmsk(i) => {
                let [start, length] = [i.position, i.length].map(|operand| limit(self.bits(operand), i.mode));
                (i.d, from_bits(32, |at| (start..start + length).contains(&at)))
            }
            _ => return unsupported(),
        };
        self.write(d, result);
        Ok(())
    }

    fn look_up(&mut self, i: forms::Lop3<Operand>) -> u128 {
        let [a, b, c, table] = [i.a, i.b, i.c, i.table].map(|operand| self.bits(operand));
        let result = from_bits(32, |at| bit(table, (a >> at & 1) << 2 | (b >> at & 1) << 1 | c >> at & 1));
        if let (Some(p), Some(q)) = (i.p, i.q) {
            let q = self.is_true(q.id);
            self.write(p, combine(i.bool_op, result != 0, q));
        }
        result
    }

    /// The manual keeps eight bits of each. Hardware does so for 32-bit fields only.
    fn field(&mut self, position: Operand, length: Operand, width: u32) -> (u128, u128) {
        let kept = if width == 64 { u128::MAX } else { 0xff };
        (self.bits(position) & kept, self.bits(length) & kept)
    }
}

fn permute(source: u128, control: u128, mode: Option<PermuteMode>) -> u128 {
    let selector = control % 4;
    let byte = |at: u128| {
        let choice = match mode {
            None => control >> (4 * at) & 15,
            Some(PermuteMode::F4e) => selector + at,
            Some(PermuteMode::B4e) => (8 + selector - at) % 8,
            Some(PermuteMode::Rc8) => selector,
            Some(PermuteMode::Ecl) => at.max(selector),
            Some(PermuteMode::Ecr) => at.min(selector),
            Some(PermuteMode::Rc16) => selector % 2 * 2 + at % 2,
        };
        let byte = source >> (8 * (choice % 8)) & 0xff;
        (if choice < 8 { byte } else { (byte >> 7) * 0xff }) << (8 * at)
    };
    (0..4).map(byte).sum()
}

fn nth_set_bit(mask: u128, base: u128, offset: i32) -> Value {
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset.signum() {
        _ if base > 31 => return Value::UNSPECIFIED,
        // Hardware, which cannot negate this offset.
        _ if offset == i32::MIN => Some(0),
        0 => bit(mask, base).then_some(base),
        1 => (base..32).filter(|&at| bit(mask, at)).nth(skipped),
        _ => (0..=base).rev().filter(|&at| bit(mask, at)).nth(skipped),
    };
    found.unwrap_or(u32::MAX.into()).into()
}
