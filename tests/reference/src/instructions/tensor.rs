//! Tensor maps that a kernel builds, and copies of their boxes, element by element.

use ptx_parser::{AtomicOp, Instruction, ScalarType, StateSpace, TensorMapField, TensorMode, forms};
use rustc_apfloat::Round;

use super::bulk::Place;
use super::unsupported;
use crate::block::Block;
use crate::format::{Format, widen};
use crate::program::Operand;
use crate::value::Value;
use crate::{Error, Result};

/// By the codes of `tensormap.replace`, with whether reductions flush subnormals.
const TYPES: [(ScalarType, bool); 13] = {
    use ScalarType::*;
    [
        (U8, false),
        (U16, false),
        (U32, false),
        (S32, false),
        (U64, false),
        (S64, false),
        (F16, false),
        (F32, false),
        (F32, true),
        (F64, false),
        (Bf16, false),
        (Tf32, false),
        (Tf32, true),
    ]
};

/// Where the interpreter keeps a field in a map, and the size of one of its numbers.
fn position(field: TensorMapField, dimension: u64) -> (u64, u32) {
    use TensorMapField::*;
    match field {
        GlobalAddress => (0, 8),
        GlobalStride => (8 + 8 * dimension, 8),
        GlobalDim => (48 + 4 * dimension, 4),
        BoxDim => (68 + 4 * dimension, 4),
        ElementStride => (88 + 4 * dimension, 4),
        Rank => (108, 1),
        Elemtype => (109, 1),
        InterleaveLayout => (110, 1),
        SwizzleMode => (111, 1),
        SwizzleAtomicity => (112, 1),
        FillMode => (113, 1),
    }
}

/// The elements of a box.
struct Elements {
    ty: ScalarType,
    ftz: bool,
    fill: Value,
    all: Vec<Element>,
}

struct Element {
    shared: Place,
    global: Place,
    is_read: bool,
    /// The hardware also writes the rest of the 16 bytes in which a row ends.
    is_written: bool,
}

impl Block<'_> {
    pub(super) fn tensor(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        match *instruction {
            TensormapReplace(i) => {
                let ((space, map), dimension) = (self.address(i.a), i.dimension.map_or(0, |nth| self.word(nth)));
                let (offset, size) = position(i.field, dimension.into());
                let Some(value) = i.value.or(i.code) else { return unsupported() };
                self.put_element((space, map + offset), size, self.read(value))
            }
            CpAsyncBulkTensorLoad(i) if !i.override_address => {
                for [to, barrier] in self.multicast([i.destination, i.barrier], i.cta_mask) {
                    let Elements { ty, fill, all, .. } = self.elements(i.map, i.mode, i.coordinates, to)?;
                    for element in &all {
                        let value = if element.is_read {
                            loaded(ty, self.get_element(element.global, ty.bytes())?)
                        } else {
                            fill
                        };
                        self.put_element(element.shared, ty.bytes(), value)?;
                    }
                    self.complete_bytes(barrier, all.len() as u32 * ty.bytes())?;
                }
                Ok(())
            }
            CpAsyncBulkTensorStore(forms::CpAsyncBulkTensorStore {
                map,
                mode,
                coordinates,
                source,
                override_address: false,
                ..
            }) => self.write_box(None, map, mode, [coordinates, source]),
            CpReduceAsyncBulkTensor(i) if !i.override_address => {
                self.write_box(Some(i.op), i.map, i.mode, [i.coordinates, i.source])
            }
            _ => unsupported(),
        }
    }

    fn write_box(
        &mut self,
        op: Option<AtomicOp>,
        map: Operand,
        mode: Option<TensorMode>,
        [coordinates, source]: [Operand; 2],
    ) -> Result<()> {
        let from = self.address(source);
        let Elements { ty, ftz, all, .. } = self.elements(map, mode, coordinates, from)?;
        let ty = if ty == ScalarType::Tf32 { ScalarType::F32 } else { ty };
        all.iter().filter(|element| element.is_written).try_for_each(|&Element { shared, global, .. }| match op {
            Some(op) => self.reduce_element(op, ty, ftz, global, shared),
            None => self.get_element(shared, ty.bytes()).and_then(|value| self.put_element(global, ty.bytes(), value)),
        })
    }

    fn elements(
        &mut self,
        map: Operand,
        mode: Option<TensorMode>,
        coordinates: Operand,
        shared: Place,
    ) -> Result<Elements> {
        use TensorMapField::*;
        let start: Vec<i64> = self
            .kind(coordinates)
            .parts()
            .iter()
            .map(|id| self.integer(Operand { id, ..coordinates }) as i64)
            .collect();
        let (space, map) = self.address(map);
        let mut field = |field, dimension: usize| {
            let (offset, size) = position(field, dimension as u64);
            self.get_element((space, map + offset), size).map(|value| value.bits as i64)
        };
        let (rank, (ty, ftz)) = (field(Rank, 0)? as usize + 1, TYPES[field(Elemtype, 0)? as usize]);
        let (size, slice, span) =
            (i64::from(ty.bytes()), 16 * field(InterleaveLayout, 0)?, 16 << field(SwizzleMode, 0)?);
        let unit = if slice == 0 { size } else { slice };
        let mut along = |dimension| -> Result<Vec<i64>> {
            let step = if dimension == 0 && slice == 0 { 1 } else { field(ElementStride, dimension)? };
            // An interleaved box lies within one slice of the channels.
            let length = if slice != 0 && dimension + 2 == rank { 1 } else { field(BoxDim, dimension)? };
            Ok((start[dimension]..start[dimension] + length).step_by(step as usize).collect())
        };
        let (columns, mut rows) = (along(0)?, vec![Vec::new()]);
        match mode {
            None | Some(TensorMode::Tile) if start.len() == rank && (start[0] * unit) % 16 == 0 => {
                for dimension in 1..rank {
                    rows = along(dimension)?
                        .iter()
                        .flat_map(|&x| rows.iter().map(move |row| [&row[..], &[x]].concat()))
                        .collect();
                }
            }
            None | Some(TensorMode::Tile) => {
                return Err(Error::Undefined("coordinates that do not suit the map".into()));
            }
            Some(TensorMode::TileGather4 | TensorMode::TileScatter4) => {
                rows = start[1..].iter().map(|&y| vec![y]).collect()
            }
            _ => return unsupported(),
        }

        let (row_bytes, end) = (columns.len() as i64 * unit, field(GlobalDim, 0)? * unit);
        let pitch = if slice == 0 { row_bytes.max(span) } else { row_bytes };
        let mut all = Vec::new();
        for (row, line) in rows.iter().zip(0..) {
            let (mut address, mut is_inside) = (field(GlobalAddress, 0)?, true);
            for (dimension, &x) in row.iter().enumerate() {
                address += x * field(GlobalStride, dimension)?;
                is_inside &= (0..field(GlobalDim, dimension + 1)?).contains(&x);
            }
            let offsets = columns.iter().flat_map(|x| (x * unit..(x + 1) * unit).step_by(size as usize));
            all.extend(offsets.zip(0..).map(|(offset, nth)| Element {
                shared: (shared.0, swizzled(shared.1 + (line * pitch + nth * size) as u64, span as u64, 0)),
                global: (StateSpace::Global, (address + offset) as u64),
                is_read: is_inside && (0..end).contains(&offset),
                is_written: is_inside && (0..end).contains(&(offset & !15)),
            }));
        }
        Ok(Elements { ty, ftz, fill: (0x7ff7_7ff7_7ff7_7ff7 * field(FillMode, 0)? as u64).into(), all })
    }
}

/// Each 128 bytes permute their chunks of 16 within a `span`, in a pattern that counts from line `first`.
pub(super) fn swizzled(address: u64, span: u64, first: u64) -> u64 {
    address ^ ((address / 128 + 8 - first) % (span / 16) * 16)
}

fn loaded(ty: ScalarType, value: Value) -> Value {
    match Format::F32.decode(value.bits as u32 as u64) {
        _ if ty != ScalarType::Tf32 => value,
        number if number.is_nan() => Format::TF32.nan().into(),
        number => Format::TF32.round(widen(number), Round::NearestTiesToEven).into(),
    }
}
