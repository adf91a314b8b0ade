//! Copies of the boxes of tensors, element by element.

use ptx_parser::{AtomicOp, Instruction, ScalarType, StateSpace, TensorMode, forms};
use rustc_apfloat::Round;

use super::bulk::Place;
use super::tensor_map::Map;
use super::unsupported;
use crate::block::Block;
use crate::format::{Format, widen};
use crate::program::Operand;
use crate::value::Value;
use crate::{Error, Result};

/// An element of a box, or a byte of it if the elements are smaller.
struct Element {
    shared: Place,
    /// Padding has none.
    global: Option<Place>,
    is_read: bool,
    /// The hardware also writes the rest of the 16 bytes in which a row ends.
    is_written: bool,
}

/// What an instruction says of its box.
struct Request {
    mode: TensorMode,
    start: Vec<i64>,
    offsets: Vec<i64>,
}

impl Block<'_> {
    pub(super) fn tensor(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        match *instruction {
            CpAsyncBulkTensorLoad(i) if !i.override_address => {
                let (map, request) = (self.map(i.map)?, self.request(i.mode, i.coordinates, i.offsets));
                for [to, barrier] in self.multicast([i.destination, i.barrier], i.cta_mask) {
                    let (size, mut bytes) = (map.ty.bytes(), 0);
                    for element in request.elements(&map, to)? {
                        let value = match element.global {
                            Some(global) if element.is_read => loaded(map.ty, self.get_element(global, size)?),
                            Some(_) => map.fill.into(),
                            None => Value::UNSPECIFIED,
                        };
                        self.put_element(element.shared, size, value)?;
                        bytes += element.global.map_or(0, |_| size);
                    }
                    self.complete_bytes(barrier, bytes)?;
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
            _ => self.tensor_map(instruction),
        }
    }

    fn request(&mut self, mode: Option<TensorMode>, coordinates: Operand, offsets: Option<Operand>) -> Request {
        let mut numbers = |vector: Operand| -> Vec<i64> {
            self.kind(vector).parts().iter().map(|id| self.integer(Operand { id, ..vector }) as i64).collect()
        };
        let (start, offsets) = (numbers(coordinates), offsets.map_or(Vec::new(), numbers));
        Request { mode: mode.unwrap_or(TensorMode::Tile), start, offsets }
    }

    fn write_box(
        &mut self,
        op: Option<AtomicOp>,
        map: Operand,
        mode: Option<TensorMode>,
        [coordinates, source]: [Operand; 2],
    ) -> Result<()> {
        let (map, from) = (self.map(map)?, self.address(source));
        let ty = if map.ty == ScalarType::Tf32 { ScalarType::F32 } else { map.ty };
        let mut elements = self.request(mode, coordinates, None).elements(&map, from)?;
        elements.retain(|element| element.is_written);
        if map.packed_bits == Some(6) {
            return elements.chunks(16).try_for_each(|group| self.store_sextets(group));
        }
        elements.iter().try_for_each(|&Element { shared, global, .. }| match (global, op) {
            (None, _) => Err(Error::Undefined("a store of a padded type".into())),
            (Some(global), Some(op)) => self.reduce_element(op, ty, map.ftz, global, shared),
            (Some(global), None) => {
                self.get_element(shared, ty.bytes()).and_then(|value| self.put_element(global, ty.bytes(), value))
            }
        })
    }

    /// Packs the low six bits of 16 bytes into 12.
    fn store_sextets(&mut self, group: &[Element]) -> Result<()> {
        let mut packed = 0;
        for (nth, element) in group.iter().enumerate() {
            let byte = self.get_element(element.shared, 1)?;
            packed |= (self.exact(byte) & 63) << (6 * nth);
        }
        let mut bytes = group.iter().filter_map(|element| element.global).zip(packed.to_le_bytes());
        bytes.try_for_each(|(global, byte)| self.put_element(global, 1, byte.into()))
    }
}

impl Request {
    /// The coordinates of the first unit of each row of the box.
    fn rows(&self, map: &Map) -> Result<Vec<Vec<i64>>> {
        let (start, rank) = (&self.start, map.sizes.len());
        let offset = |nth: usize| self.offsets.get(nth).copied().unwrap_or(0);
        Ok(match self.mode {
            TensorMode::TileGather4 | TensorMode::TileScatter4 => {
                start[1..].iter().map(|&y| vec![start[0], y]).collect()
            }
            _ if start.len() != rank => return Err(Error::Undefined("coordinates that do not suit the map".into())),
            TensorMode::Tile => (1..rank).fold(vec![vec![start[0]]], |rows, axis| {
                // An interleaved box lies within one slice of the channels.
                let length = if map.slice != 0 && axis + 2 == rank { 1 } else { map.lengths[axis] };
                let along = (start[axis]..start[axis] + length).step_by(map.steps[axis] as usize);
                along.flat_map(|x| rows.iter().map(move |row| [&row[..], &[x]].concat())).collect()
            }),
            TensorMode::Im2col | TensorMode::Im2colNoOffs => {
                self.pixels(map, &Vec::from_iter((0..rank - 2).map(offset)), map.steps[rank - 1], map.lengths[1])
            }
            TensorMode::Im2colW | TensorMode::Im2colNoOffsW => {
                self.pixels(map, &[offset(1)], 1, map.lengths[1] + offset(0))
            }
            _ => return unsupported(),
        })
    }

    /// The filter's base walks through the bounding box, which has an axis for each offset, and on into later images.
    fn pixels(&self, map: &Map, offsets: &[i64], image_step: i64, count: i64) -> Vec<Vec<i64>> {
        let (width, mut base) = (usize::from(map.slice == 0), self.start.clone());
        let pixel = |_| {
            let mut pixel = base.clone();
            pixel[width..].iter_mut().zip(offsets).for_each(|(x, offset)| *x += offset);
            let stays_in_image = (0..offsets.len()).any(|corner| {
                let axis = width + corner;
                base[axis] += map.steps[axis];
                let is_in_box = base[axis] < map.sizes[axis] + map.upper_corner[corner];
                if !is_in_box {
                    base[axis] = map.lower_corner[corner];
                }
                is_in_box
            });
            base[map.sizes.len() - 1] += if stays_in_image { 0 } else { image_step };
            pixel
        };
        (0..count).map(pixel).collect()
    }

    fn elements(&self, map: &Map, shared: Place) -> Result<Vec<Element>> {
        let (size, is_interleaved) = (i64::from(map.ty.bytes()), map.slice != 0);
        // The bytes of so many units, padding included.
        let bytes = |units: i64| match map.packed_bits {
            _ if is_interleaved => units * map.slice,
            Some(4) if !map.is_padded => units / 2,
            _ => units * size,
        };
        // The offset of each element from the first of its row.
        let columns: Vec<i64> = match (is_interleaved, self.mode) {
            (false, _) => (0..bytes(map.lengths[0])).step_by(size as usize).collect(),
            (true, mode) => {
                let slices =
                    (0..if mode == TensorMode::Tile { map.lengths[0] } else { 1 }).step_by(map.steps[0] as usize);
                slices.flat_map(|x| (bytes(x)..bytes(x + 1)).step_by(size as usize)).collect()
            }
        };
        let (row_bytes, end) = (columns.len() as i64 * size, bytes(map.sizes[0]));
        let pitch = if is_interleaved { row_bytes } else { row_bytes.max(map.span) };
        let in_group = map.packed_bits.filter(|_| map.is_padded).map_or(16, |bits| 2 * bits);
        let mut all = Vec::new();
        for (row, line) in self.rows(map)?.iter().zip(0..) {
            if bytes(row[0]) % 16 != 0 {
                return Err(Error::Undefined("a box that starts off a multiple of 16 bytes".into()));
            }
            let address = map.address + row[1..].iter().zip(&map.strides).map(|(x, stride)| x * stride).sum::<i64>();
            let is_inside = row.iter().zip(&map.sizes).skip(1).all(|(x, &size)| (0..size).contains(x));
            all.extend(columns.iter().zip(0..).map(|(column, nth)| {
                let offset = bytes(row[0]) + column;
                let (group, within) = (offset.div_euclid(16), offset.rem_euclid(16));
                Element {
                    shared: (shared.0, map.swizzled(shared.1 + (line * pitch + nth * size) as u64)),
                    global: (within < in_group)
                        .then_some((StateSpace::Global, (address + group * in_group + within) as u64)),
                    is_read: is_inside && (0..end).contains(&offset),
                    is_written: is_inside && (0..end).contains(&(16 * group)),
                }
            }));
        }
        Ok(all)
    }
}

fn loaded(ty: ScalarType, value: Value) -> Value {
    match Format::F32.decode(value.bits as u32 as u64) {
        _ if ty != ScalarType::Tf32 => value,
        number if number.is_nan() => Format::TF32.nan().into(),
        number => Format::TF32.round(widen(number), Round::NearestTiesToEven).into(),
    }
}
