//! A box along its first dimension, and what happens to each chunk of that on its way.

use super::tensor::{size, step, steps};
use super::{BURST_BYTES, CHUNK, map};
use crate::front::lower::asynchronous::low_bytes;
use crate::front::lower::swizzle;
use crate::ir::format::Format;
use crate::ir::{Builder, Round, Space, Type, Value, Values};
use crate::tensor_map::{Atomicity, Element, OUT_OF_BOUNDS_NAN};

/// A row counts units: elements, or the slices of an interleaved tensor. Its offsets are in bytes, and include the
/// padding that some types have in shared memory.
pub struct Row {
    pub element: Value,
    pub is_interleaved: Value,
    /// What a row has in shared memory, and the distance to the next.
    pub bytes: Value,
    pub pitch: Value,
    unit_bits: Value,
    /// The units left out after each.
    skipped: Value,
    /// The i64 offset at which the tensor's rows end.
    end: Value,
    /// The bytes of a chunk that are not padding.
    packed: Value,
    swizzle_mask: Value,
    /// The logarithm of how many chunks the swizzle keeps together.
    atom: Value,
    flips: Value,
    fill: Value,
}

impl Row {
    pub fn new(b: &Builder, map: Value, is_pixel: bool) -> Self {
        let [element, interleave, swizzle, atomicity, fill, length] =
            [map::ELEMENT, map::INTERLEAVE, map::SWIZZLE, map::ATOMICITY, map::FILL, map::BOX]
                .map(|field| field.read(b, map, 0));
        let logarithms = Element::ALL.iter().rfold(0, |all, element| all << 4 | u64::from(element.bits().ilog2()));
        let logarithm = b.and(b.zext(b.lshr(b.i64(logarithms), b.shl(element, 2)), Type::I32), 15);
        let is_interleaved = b.ne(interleave, 0);
        let unit_bits = b.select(is_interleaved, b.shl(b.i32(64), interleave), b.shl(b.i32(1), logarithm));
        let step = b.select(is_interleaved, step(b, map, 0), 1);
        // A pixel of an interleaved tensor is one slice.
        let length = b.select(b.and(is_interleaved, is_pixel), b.i32(1), length);
        let (bytes, span) = (b.lshr(b.mul(steps(b, length, step), unit_bits), 3), b.shl(b.i32(CHUNK.bytes()), swizzle));
        let packed = [(Element::B4x16P64, 8), (Element::B6x16P32, 12)]
            .into_iter()
            .fold(b.i32(CHUNK.bytes()), |other, (padded, bytes)| {
                b.select(b.eq(element, padded as u32), b.i32(bytes), other)
            });
        Self {
            element,
            is_interleaved,
            bytes,
            pitch: b.select(is_interleaved, bytes, b.umax(bytes, span)),
            unit_bits,
            skipped: b.sub(step, 1),
            end: b.lshr(b.mul(b.zext(size(b, map, 0), Type::I64), b.zext(unit_bits, Type::I64)), 3),
            packed,
            swizzle_mask: b.sub(span, CHUNK.bytes()),
            atom: b.lshr(b.add(atomicity, 1), 1),
            flips: b.eq(atomicity, Atomicity::Bytes32Flipped as u32),
            fill: b.mul(fill, u32::from(OUT_OF_BOUNDS_NAN) * 0x1_0001),
        }
    }

    /// The i64 offset of a coordinate.
    pub fn offset(&self, b: &Builder, coordinate: Value) -> Value {
        b.ashr(b.mul(b.sext(coordinate, Type::I64), b.zext(self.unit_bits, Type::I64)), 3)
    }

    /// What whole chunks take up in the tensor.
    pub fn without_padding(&self, b: &Builder, bytes: Value) -> Value {
        b.mul(b.udiv(bytes, CHUNK.bytes()), b.zext(self.packed, b.ty(bytes)))
    }

    pub fn swizzle(&self, b: &Builder, address: Value) -> Value {
        swizzle(b, address, self.swizzle_mask, |line| b.shl(line, self.atom))
    }

    /// Whether the row at an offset is whole bursts of the tensor's bytes as they are.
    pub fn is_plain_from(&self, b: &Builder, first: Value) -> Value {
        let changes = b.or(self.flips, b.or(self.rounds(b), self.is_padded(b)));
        let has_gaps = b.or(b.ne(self.skipped, 0), b.any_bits(self.bytes, BURST_BYTES - 1));
        let is_inside = b.and(b.sge(first, 0), b.sle(b.add(first, b.zext(self.bytes, Type::I64)), self.end));
        b.and(b.not(b.or(changes, has_gaps)), is_inside)
    }

    fn rounds(&self, b: &Builder) -> Value {
        b.or(b.eq(self.element, Element::Tf32 as u32), b.eq(self.element, Element::Tf32Ftz as u32))
    }

    fn is_padded(&self, b: &Builder) -> Value {
        b.ne(self.packed, CHUNK.bytes())
    }

    /// Where a chunk is in the tensor's row, and how many of its bytes the tensor has.
    pub fn locate(&self, b: &Builder, first: Value, within: Value, is_inside: Value) -> (Value, Value) {
        let gaps = b.mul(b.and(within, b.neg(b.lshr(self.unit_bits, 3))), self.skipped);
        let offset = b.add(first, b.zext(b.add(within, gaps), Type::I64));
        let present = b.zext(b.umin(b.sub(self.end, offset), CHUNK.bytes()), Type::I32);
        (self.without_padding(b, offset), b.select(b.and(is_inside, b.ult(offset, self.end)), present, 0))
    }

    /// Loads the bytes of a chunk that are `present` in the tensor, and fills in the others.
    pub fn load(&self, b: &Builder, shared: Value, global: Value, present: Value) {
        let words = b.if_else(b.ne(present, 0), || self.read(b, global, present), || Values::from_elem(self.fill, 4));
        let is_flipped = b.and(self.flips, b.any_bits(shared, 128));
        let words = [0, 1, 2, 3].map(|nth| b.select(is_flipped, words[nth ^ 2], words[nth]));
        b.store(Space::Shared, shared, b.vector(&words));
    }

    /// A chunk is aligned, so all of it can be read if its first byte can. Padding repeats the last word.
    fn read(&self, b: &Builder, address: Value, present: Value) -> Values {
        let word = |nth: u32| {
            let offset = b.zext(b.umin(b.sub(self.packed, 4), 4 * nth), Type::I64);
            b.load(Space::Global, b.add(address, offset), Type::I32)
        };
        let words: Values = b.if_else(
            self.is_padded(b),
            || (0..4).map(word).collect(),
            || b.lanes(b.load(Space::Global, address, CHUNK)),
        );
        let round = |&word: &Value| Format::TF32.encode(b, b.bitcast(word, Type::F32), Round::Nearest);
        let words = b.if_else(self.rounds(b), || words.iter().map(round).collect(), || words.clone());
        let blend =
            |(word, nth): (Value, u32)| b.xor(self.fill, low_bytes(b, b.xor(word, self.fill), b.sub(present, 4 * nth)));
        words.into_iter().zip(0..).map(blend).collect()
    }

    /// Of the padded types only that of six bits can be stored.
    pub fn store(&self, b: &Builder, global: Value, shared: Value) {
        let chunk = b.load(Space::Shared, shared, CHUNK);
        b.when(b.not(self.is_padded(b)), || b.store(Space::Global, global, chunk));
        b.when(self.is_padded(b), || {
            let squeeze =
                |word| (0..4).fold(b.i32(0), |all, nth| b.or(all, b.and(b.lshr(word, 2 * nth), 63 << (6 * nth))));
            let triples: Values = b.lanes(chunk).into_iter().map(squeeze).collect();
            for (nth, pair) in triples.windows(2).enumerate() {
                let word = b.or(b.lshr(pair[0], 8 * nth), b.shl(pair[1], 24 - 8 * nth));
                b.store(Space::Global, b.add(global, 4 * nth), word);
            }
        });
    }
}
