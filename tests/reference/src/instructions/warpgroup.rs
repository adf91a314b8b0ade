//! `wgmma`. Once a warp has met, each lane computes its own elements of the result, one by one.

use ptx_parser::{Instruction, ScalarType, StateSpace, forms};

use super::tensor_map::swizzled;
use super::unsupported;
use crate::Result;
use crate::block::Block;
use crate::format::Format;
use crate::memory::in_block;
use crate::program::Operand;
use crate::thread::State;
use crate::value::{Value, extend, saturate, truncate};

type Wgmma = forms::Wgmma<Operand>;

impl Block<'_> {
    pub(super) fn warpgroup(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        match instruction {
            Wgmma(_) | WgmmaFence(_) | WgmmaCommitGroup(_) => self.wait_for_warp(),
            WgmmaWaitGroup(_) => self.thread_mut().state = State::AtWarpgroup,
            _ => return unsupported(),
        }
        Ok(())
    }

    /// A product is complete once all four warps have done their parts.
    pub(crate) fn complete_products(&mut self) {
        let stride = self.block_stride();
        for group in self.threads.chunks_mut(stride).flat_map(|block| block.chunks_mut(128)) {
            if group.iter().all(|thread| matches!(thread.state, State::AtWarpgroup)) {
                group.iter_mut().for_each(|thread| thread.state = State::Running);
            }
        }
    }

    pub(super) fn multiply(&mut self, i: Wgmma) -> Result<()> {
        let (thread, width) = (self.thread_in_block() % 128, i.d_type.bits());
        let (uses_d, mut registers) = (self.is_true(i.use_d.id), self.read_vector(i.d, 0));
        let sign: i128 = [i.a_sign, i.b_sign].into_iter().flatten().map(|sign| self.integer(sign)).product();
        for (register, first) in registers.iter_mut().zip((0..).step_by(32 / width as usize)) {
            let (old, mut new, mut is_exact) = (if uses_d { self.exact(*register) } else { 0 }, 0, true);
            for (nth, shift) in (first..).zip((0..32).step_by(width as usize)) {
                let row = thread / 32 * 16 + thread % 32 / 4 + nth / 2 % 2 * 8;
                let mut terms = self.products(i, row, nth / 4 * 8 + thread % 4 * 2 + nth % 2)?;
                terms.iter_mut().for_each(|term| *term *= sign as f64);
                terms.push(number(i.d_type, truncate(old >> shift, width)));
                let sum: f64 = terms.iter().sum();
                is_exact &= !i.d_type.is_float() || adds_exactly(i, &terms);
                new |= match Format::of(i.d_type) {
                    Some(format) => format.encode(sum).into(),
                    None => {
                        truncate(if i.satfinite { saturate(sum as i128, 32, true) } else { sum as i128 } as u128, 32)
                    }
                } << shift;
            }
            *register = Value::derived(new, is_exact);
        }
        self.write_vector(i.d, &registers);
        Ok(())
    }

    fn products(&mut self, i: Wgmma, row: u32, column: u32) -> Result<Vec<f64>> {
        let (bits, mut products) = (i.a_type.bits(), Vec::new());
        for k in 0..256 / bits {
            let left = match (i.a, i.a_descriptor) {
                (Some(a), _) => {
                    let (at, lane) = (k * bits, row % 8 * 4 + k * bits / 32 % 4);
                    let register =
                        self.in_lane(lane, |block| block.read_vector(a, 4))[(at / 128 * 2 + row / 8 % 2) as usize];
                    truncate(self.exact(register) >> (at % 32), bits)
                }
                (None, Some(descriptor)) => self.described(descriptor, i.transpose_a, bits, row, k)?,
                (None, None) => return unsupported(),
            };
            let k = self.dense_index(i, row, k);
            products.push(
                number(i.a_type, left)
                    * number(i.b_type, self.described(i.b_descriptor, i.transpose_b, bits, column, k)?),
            );
        }
        Ok(products)
    }

    /// Which row of B element `k` of a row of A goes with.
    fn dense_index(&mut self, i: Wgmma, row: u32, k: u32) -> u32 {
        let Some((metadata, selector)) = i.metadata.zip(i.selector) else { return k };
        let (pair, is_upper) = (2 * self.word(selector), row / 8 % 2);
        let (part, shift) = match i.a_type.bits() {
            8 => (is_upper + k / 16 * 2, k % 16 * 2),
            16 => (pair + k / 8, 16 * is_upper + k % 8 * 2),
            _ => (pair + k / 4, 16 * is_upper + k % 4 * 4),
        };
        let index = self.in_lane(row % 8 * 4 + part, |block| block.word(metadata)) >> shift & 3;
        if i.a_type == ScalarType::Tf32 { 2 * k + index / 2 } else { k / 2 * 4 + index }
    }

    pub(super) fn in_lane<T>(&mut self, lane: u32, read: impl FnOnce(&mut Self) -> T) -> T {
        let own = self.current;
        self.current = own / 32 * 32 + lane as usize;
        let result = read(self);
        self.current = own;
        result
    }

    /// Element `k` of a row of A or a column of B in shared memory.
    fn described(
        &mut self,
        descriptor: Operand,
        transposed: Option<Operand>,
        bits: u32,
        line: u32,
        k: u32,
    ) -> Result<u128> {
        let descriptor = self.bits(descriptor) as u64;
        let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3fff) * 16);
        let (span, line, byte) =
            ([16, 128, 64, 32][(descriptor >> 62) as usize], u64::from(line), u64::from(k * bits / 8));
        let offset = match (transposed.is_some_and(|flag| self.word(flag) == 1), u64::from(k)) {
            (false, _) => line / 8 * stride + line % 8 * span + byte / span * leading + byte % span,
            (true, k) if span == 16 => line / 8 * stride + line % 8 * 2 + k / 8 * leading + k % 8 * span,
            (true, k) => line * 2 / span * leading + line * 2 % span + k / 8 * stride + k % 8 * span,
        };
        let address = in_block(swizzled(start + offset, span, descriptor >> 49 & 7), self.rank());
        let value = self.get_element((StateSpace::Shared, address), bits.div_ceil(8))?;
        Ok(truncate(self.exact(value) >> (k * bits % 8), bits))
    }
}

fn number(ty: ScalarType, bits: u128) -> f64 {
    match Format::of(ty) {
        Some(format) => format.decode(bits as u64 & !(format.step() - 1)),
        None => extend(bits, ty.bits(), ty.is_signed()) as f64,
    }
}

/// Whether no order of adding the terms rounds. The hardware sums 8-bit floats with fewer bits than an f32 has.
fn adds_exactly(i: Wgmma, terms: &[f64]) -> bool {
    let precision = if i.d_type == ScalarType::F16 || i.a_type.bits() == 8 { 11 } else { 24 };
    let unit = (terms.iter().map(|term| term.abs()).sum::<f64>().log2().floor() + 1.0 - f64::from(precision)).exp2();
    terms.iter().all(|term| term % unit == 0.0) && terms.iter().sum::<f64>() != 0.0
}
