//! The fields of a tensor map, which a kernel or the host has written.

use passes::tensor_map as layout;
use ptx_parser::{Instruction, ScalarType, TensorMapField};

use super::unsupported;
use crate::Result;
use crate::block::Block;
use crate::program::Operand;

/// The translator has no use for the rank, so it is in a byte that the encoding leaves spare.
const RANK: u32 = layout::BYTES - 1;

pub(super) struct Map {
    pub address: i64,
    pub strides: Vec<i64>,
    /// One for each dimension.
    pub sizes: Vec<i64>,
    pub lengths: Vec<i64>,
    pub steps: Vec<i64>,
    pub lower_corner: Vec<i64>,
    pub upper_corner: Vec<i64>,
    /// Bytes stand for the packed types.
    pub ty: ScalarType,
    pub packed_bits: Option<i64>,
    /// Whether 16 packed elements take 16 bytes in shared memory.
    pub is_padded: bool,
    /// Whether reductions flush subnormals.
    pub ftz: bool,
    pub fill: u64,
    /// The bytes of a slice of an interleaved tensor, or 0.
    pub slice: i64,
    /// The bytes within which a swizzle permutes.
    pub span: i64,
    atomicity: i64,
}

impl Map {
    pub fn swizzled(&self, address: u64) -> u64 {
        let line = address / 128;
        match self.atomicity {
            0 => swizzled(address, self.span as u64, 0),
            1 => address ^ (line % 4 * 32),
            2 => address ^ (line % 4 * 32) ^ (line % 2 * 8),
            _ => address ^ (line % 2 * 64),
        }
    }
}

/// Each 128 bytes permute their chunks of 16 within a `span`, in a pattern that counts from line `first`.
pub(super) fn swizzled(address: u64, span: u64, first: u64) -> u64 {
    address ^ ((address / 128 + 8 - first) % (span / 16) * 16)
}

/// Where a field starts, and the size of one of its numbers.
fn position(field: TensorMapField) -> (u32, u32) {
    use TensorMapField::*;
    match field {
        GlobalAddress => (layout::ADDRESS, 8),
        GlobalStride => (layout::STRIDES, 8),
        GlobalDim => (layout::SIZES, 4),
        BoxDim => (layout::BOX, 2),
        ElementStride => (layout::STEPS, 1),
        Rank => (RANK, 1),
        Elemtype => (layout::ELEMENT, 1),
        InterleaveLayout => (layout::INTERLEAVE, 1),
        SwizzleMode => (layout::SWIZZLE, 1),
        SwizzleAtomicity => (layout::ATOMICITY, 1),
        FillMode => (layout::FILL, 1),
    }
}

impl Block<'_> {
    pub(super) fn tensor_map(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        match *instruction {
            Instruction::TensormapReplace(i) => {
                let ((space, map), dimension) = (self.address(i.a), i.dimension.map_or(0, |nth| self.word(nth)));
                let ((start, size), Some(value)) = (position(i.field), i.value.or(i.code)) else {
                    return unsupported();
                };
                if (i.field, dimension) != (TensorMapField::GlobalStride, 4) {
                    self.put_element((space, map + u64::from(start + dimension * size)), size, self.read(value))?;
                }
            }
            // A device on which the class has no effect always has the small one.
            Instruction::TensormapReplaceClass(_) => {}
            Instruction::TensormapQuery(i) => self.write(i.p, false),
            _ => return unsupported(),
        }
        Ok(())
    }

    pub(super) fn map(&mut self, operand: Operand) -> Result<Map> {
        use ScalarType::*;
        use TensorMapField::*;
        const TYPES: [ScalarType; 13] = [U8, U16, U32, S32, U64, S64, F16, F32, F32, F64, Bf16, Tf32, Tf32];
        let (space, map) = self.address(operand);
        let mut numbers = |(start, size): (u32, u32), count: i64| -> Result<Vec<i64>> {
            let places = (0..count as u32).map(|nth| (space, map + u64::from(start + nth * size)));
            places.map(|place| Ok(self.get_element(place, size)?.bits as i64)).collect()
        };
        let mut number = |field| numbers(position(field), 1).map(|only| only[0]);
        let (address, rank, code) = (number(GlobalAddress)?, number(Rank)? + 1, number(Elemtype)?);
        let (fill, slice) = (0x7ff7_7ff7_7ff7_7ff7 * number(FillMode)? as u64, 16 * number(InterleaveLayout)?);
        let (span, atomicity) = (16 << number(SwizzleMode)?, number(SwizzleAtomicity)?);
        let signed = |corner: Vec<i64>| corner.into_iter().map(|x| i64::from(x as i16)).collect();
        Ok(Map {
            address,
            strides: numbers(position(GlobalStride), rank - 1)?,
            sizes: numbers(position(GlobalDim), rank)?,
            lengths: numbers(position(BoxDim), rank)?,
            steps: numbers(position(ElementStride), rank)?,
            lower_corner: signed(numbers((layout::LOWER_CORNER, 2), 3)?),
            upper_corner: signed(numbers((layout::UPPER_CORNER, 2), 3)?),
            ty: TYPES.get(code as usize).copied().unwrap_or(U8),
            packed_bits: (code >= 13).then_some(if code == 15 { 6 } else { 4 }),
            is_padded: code >= 14,
            ftz: matches!(code, 8 | 12),
            fill,
            slice,
            span,
            atomicity,
        })
    }
}
