//! The loads and stores of a warp's matrices, and its products with scale factors. Once the warp has met, all lanes
//! read their operands before any writes its result.

use ptx_parser::{Instruction, MatrixKind, MatrixShape, PackedFormat, ScalarType, ScaleVector, forms};

use super::bulk::Place;
use super::convert::from_exponent;
use super::float::format;
use super::unsupported;
use crate::block::Block;
use crate::format::Format;
use crate::program::Operand;
use crate::value::{Lane, Value, extend, truncate};
use crate::{Error, Result};

type MmaScaled = forms::MmaScaled<Operand>;

/// The elements of a row in memory, and what each becomes in a register.
#[derive(Clone, Copy)]
struct Widening {
    from: u32,
    to: u32,
    is_signed: bool,
}

impl Block<'_> {
    pub(super) fn matrix(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        match instruction {
            Ldmatrix(_) | LdmatrixWiden(_) | Stmatrix(_) | MmaScaled(_) => self.wait_for_warp(),
            _ => return unsupported(),
        }
        Ok(())
    }

    /// Does the instruction for the current thread's whole warp, of which `members` have met.
    pub(super) fn matrix_in_warp(&mut self, instruction: Instruction<Operand>, members: u32) -> Result<()> {
        if members != u32::MAX {
            return Err(Error::Undefined("a matrix instruction in a part of a warp".into()));
        }
        let (destination, fragments) = match instruction {
            Instruction::Ldmatrix(i) => {
                let from = match i.packed {
                    Some(PackedFormat::B4x16P64) => 4,
                    Some(PackedFormat::B6x16P32) => 6,
                    None => i.ty.map_or(8, ScalarType::bits),
                };
                let widening = Widening { from, to: from.max(8), is_signed: false };
                (i.d, self.load_matrices(i.a, i.shape, i.trans, i.count.count(), widening)?)
            }
            Instruction::LdmatrixWiden(i) => {
                let widening = Widening { from: 4, to: 8, is_signed: true };
                (i.d, self.load_matrices(i.a, MatrixShape::M8n16, false, i.count.count(), widening)?)
            }
            Instruction::Stmatrix(i) => return self.store_matrices(i),
            Instruction::MmaScaled(i) => (i.d, self.multiply_scaled(i)),
            _ => return unsupported(),
        };
        for (lane, registers) in (0..).zip(fragments) {
            self.in_lane(lane, |block| block.write_vector(destination, &registers));
        }
        Ok(())
    }

    fn in_each_lane<T>(&mut self, read: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..32).map(|lane| self.in_lane(lane, &read)).collect()
    }

    fn load_matrices(
        &mut self,
        address: Operand,
        shape: MatrixShape,
        transposed: bool,
        count: u32,
        Widening { from, to, is_signed }: Widening,
    ) -> Result<Vec<Vec<Value>>> {
        let height = if shape == MatrixShape::M16n16 { 16 } else { 8 };
        let places = self.in_each_lane(|block| block.address(address));
        let rows = places.into_iter().take((height * count) as usize).map(|place| self.row(place, 128 / to * from / 8));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let register = |lane: u32, nth: u32| {
            let (matrix, line) = (nth * 8 / height, nth * 8 % height + lane / 4);
            let element = |position: u32| {
                let along = lane % 4 * (32 / to) + position;
                let (row, column) = if transposed { (along, line) } else { (line, along) };
                let row = rows[(matrix * height + row) as usize];
                let number = extend(row.bits >> (column * from), from, is_signed);
                (truncate(number as u128, to) << (position * to), row.is_exact())
            };
            let elements = || (0..32 / to).map(element);
            Value::derived(elements().map(|(bits, _)| bits).sum(), elements().all(|(_, is_exact)| is_exact))
        };
        Ok((0..32).map(|lane| (0..count * height / 8).map(|nth| register(lane, nth)).collect()).collect())
    }

    /// The first `bytes` of a row. The rest is padding.
    fn row(&mut self, (space, address): Place, bytes: u32) -> Result<Value> {
        let bits = self.get_element((space, address), 16)?.bits;
        let words = (0..bytes.into()).step_by(4).map(|at| self.get_element((space, address + at), 4));
        Ok(Value::derived(bits, words.collect::<Result<Vec<_>>>()?.iter().all(Value::is_exact)))
    }

    fn store_matrices(&mut self, i: forms::Stmatrix<Operand>) -> Result<()> {
        let places = self.in_each_lane(|block| block.address(i.a));
        let fragments = self.in_each_lane(|block| block.read_vector(i.b, i.count.count() as usize));
        for (lane, registers) in (0..).zip(fragments) {
            for (matrix, register) in (0..).zip(registers) {
                for position in 0..32 / i.ty.bits() {
                    // The layout is that of an accumulator.
                    let (line, along) = (lane / 4 + position / 2 * 8, lane % 4 * 2 + position % 2);
                    let (row, column) = if i.trans { (along, line) } else { (line, along) };
                    let (space, start) = places[(8 * matrix + row) as usize];
                    let element = Value::derived(register.bits >> (position * i.ty.bits()), register.is_exact());
                    self.put_element((space, start + u64::from(column * i.ty.bytes())), i.ty.bytes(), element)?;
                }
            }
        }
        Ok(())
    }

    fn words_of_each_lane(&mut self, operand: Operand, count: usize) -> Vec<Vec<u32>> {
        self.in_each_lane(|block| {
            block.read_vector(operand, count).into_iter().map(|value| block.exact(value) as u32).collect()
        })
    }

    fn multiply_scaled(&mut self, i: MmaScaled) -> Vec<Vec<Value>> {
        let [a, b, c] = [(i.a, 4), (i.b, if i.sparse { 4 } else { 2 }), (i.c, 4)]
            .map(|(operand, count)| self.words_of_each_lane(operand, count));
        let metadata = i.metadata.map(|metadata| self.words_of_each_lane(metadata, 1));
        let [a_scales, b_scales] = [i.a_scale, i.b_scale].map(|operand| self.words_of_each_lane(operand, 1));
        let [a_selector, b_selector] =
            [i.a_scale_selector, i.b_scale_selector].map(|operand| self.words_of_each_lane(operand, 2).swap_remove(0));

        let per_word = if i.kind == MatrixKind::Mxf8f6f4 { 4 } else { 8 };
        let blocks = match (i.scale_vector, i.kind) {
            (Some(ScaleVector::X4), _) => 4,
            (Some(ScaleVector::X2), _) | (None, MatrixKind::Mxf4) => 2,
            _ => 1,
        };
        let block_length = i.shape.dimensions()[2] as usize / blocks;
        let scale = |word: u32, first_byte: u32, k: usize| {
            let byte = word.to_le_bytes()[(first_byte as usize + k / block_length) % 4];
            if i.scale_type == ScalarType::Ue8m0 { from_exponent(byte) } else { Format::E4M3.decode(byte.into()) }
        };
        let element = |ty: ScalarType, word: u32, k: usize| {
            let padding = if (ty, per_word) == (ScalarType::E2m1, 4) { 2 } else { 0 };
            format(ty).decode(u64::from(word >> (k % per_word * 32 / per_word + padding)))
        };
        // `kept` counts the elements that A has in a row. With sparsity, each byte of them has an index among four.
        let term = |row: usize, column: usize, kept: usize| {
            let (quad, lower, per_byte) = (row % 8 * 4, row / 8, per_word / 4);
            let k = metadata.as_ref().map_or(kept, |metadata| {
                let byte = kept / per_byte;
                let index = metadata[quad + byte / 16 * 2 + lower][0] >> (byte % 16 * 2) & 3;
                (byte / 2 * 4 + index as usize) * per_byte + kept % per_byte
            });
            let left = a[quad + kept / per_word % 4][kept / per_word / 4 * 2 + lower];
            let right = b[column * 4 + k / per_word % 4][k / per_word / 4];
            let a_scale = a_scales[quad + a_selector[1] as usize % 2 * 2 + lower][0];
            let b_scale = b_scales[column * 4 + b_selector[1] as usize % 4][0];
            (element(i.a_type, left, kept) * scale(a_scale, a_selector[0], k))
                * (element(i.b_type, right, k) * scale(b_scale, b_selector[0], k))
        };
        let result = |lane: usize, nth: usize| {
            let (row, column) = (lane / 4 + nth / 2 * 8, lane % 4 * 2 + nth % 2);
            let terms = (0..8 * per_word).map(|kept| term(row, column, kept));
            sum_in_any_order(&Vec::from_iter(terms.chain([f32::from_bits(c[lane][nth]).into()])))
        };
        (0..32).map(|lane| (0..4).map(|nth| result(lane, nth)).collect()).collect()
    }
}

/// What f32 additions may make of the terms, in any order, with any rounding, and with or without subnormals.
fn sum_in_any_order(terms: &[f64]) -> Value {
    let sum: f64 = terms.iter().sum();
    let size: f64 = terms.iter().filter(|term| term.is_finite()).map(|term| term.abs()).sum();
    let error = terms.len() as f64 * (size * f64::from(f32::EPSILON) + f64::from(f32::MIN_POSITIVE));
    let [best, low, high] = [sum, sum - error, sum + error].map(|number| Format::F32.encode(number));
    match sum.is_nan() {
        true => Value::floats(Format::F32, Lane::AnyNan, None),
        false if size + error > f32::MAX.into() => Value::UNSPECIFIED,
        false => Value::floats(Format::F32, Lane::Near(best, [low, high]), None),
    }
}
