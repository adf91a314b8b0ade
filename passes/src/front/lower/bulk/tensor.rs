//! Copies between a box of a tensor and shared memory.
//!
//! A box is a sequence of rows along the first dimension, and a row a sequence of aligned chunks. Where the manual is
//! silent or differs, this follows an H100.

use ptx_parser::{AtomicOp, ScalarType};

use super::{CHUNK, Reduction, map, relaxed};
use crate::front::lower::asynchronous::low_bytes;
use crate::front::lower::swizzle;
use crate::host::FaultKind;
use crate::ir::format::Format;
use crate::ir::{Builder, Round, Routine, Space, Type, Value, Values};
use crate::target::Capabilities;
use crate::tensor_map::{Element, OUT_OF_BOUNDS_NAN};
use crate::transform::calls::faults::fault;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Load,
    Store,
    Reduce(AtomicOp),
}

/// Which rows a box has.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    Tiled,
    /// Four rows of a matrix, each with a coordinate of its own.
    Listed,
    /// Those that im2col visits: a number of pixels from a start, within corners, and on into the next image.
    Pixels,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Transfer {
    pub direction: Direction,
    pub rows: Rows,
}

/// Takes the map, the shared address, the coordinates, and im2col's offsets.
static TRANSFER: Routine = Routine {
    name: "tensor_copy",
    body: |b, variant, params| {
        let [kind, count] = variant.to_le_bytes().map(usize::from);
        let (coordinates, offsets) = params[2..].split_at(count);
        Some(Transfer::all().nth(kind)?.build(b, params[0], params[1], coordinates, offsets))
    },
};

impl Transfer {
    fn all() -> impl Iterator<Item = Self> {
        use AtomicOp::*;
        let directions = [Direction::Load, Direction::Store]
            .into_iter()
            .chain([And, Or, Xor, Add, Inc, Dec, Min, Max].map(Direction::Reduce));
        directions.flat_map(|direction| [Rows::Tiled, Rows::Listed, Rows::Pixels].map(|rows| Self { direction, rows }))
    }

    /// Gives the i32 size of the box in bytes.
    pub fn run(self, b: &Builder, map: Value, shared: Value, coordinates: Value, offsets: Option<Value>) -> Value {
        let coordinates = b.items(coordinates);
        let kind = Self::all().position(|known| known == self).expect("the table has no other reductions");
        let mut arguments = Values::from_slice(&[map, b.zext(shared, Type::I32)]);
        arguments.extend_from_slice(&coordinates);
        arguments
            .extend(offsets.into_iter().flat_map(|offsets| b.items(offsets)).map(|offset| b.zext(offset, Type::I32)));
        b.call_procedure(&TRANSFER, u16::from_le_bytes([kind as u8, coordinates.len() as u8]), &arguments, Type::I32)
    }

    fn build(self, b: &Builder, map: Value, shared: Value, coordinates: &[Value], offsets: &[Value]) -> Value {
        let rank = if self.rows == Rows::Listed { 2 } else { coordinates.len() };
        let row = Row::new(b, map, self.rows);
        let axis = |nth| match self.rows {
            Rows::Pixels => Axis::of_pixels(b, map, coordinates, offsets, nth, row.is_interleaved),
            _ => Axis::of_tile(b, map, coordinates, nth, row.is_interleaved),
        };
        let axes: Vec<_> = (0..rank).map(axis).collect();
        let rows = match self.rows {
            Rows::Tiled => axes[1..]
                .iter()
                .fold(b.i32(1), |rows, axis| b.mul(rows, steps(b, b.sub(axis.end, axis.restart), axis.step))),
            Rows::Listed => b.i32(4),
            Rows::Pixels => map::BOX.read(b, map, 1),
        };
        let base = map::ADDRESS.read(b, map, 0);
        let strides: Values = (1..rank).map(|nth| map::STRIDES.read(b, map, nth - 1)).collect();
        b.count(rows, Values::from_slice(coordinates), |nth, mut place| {
            let (mut start, mut is_inside) = (base, b.bool(true));
            let coordinate = |nth: usize| b.add(place[nth], axes[nth].offset);
            for nth in 1..rank {
                start = b.add(start, b.mul(b.zext(coordinate(nth), Type::I64), strides[nth - 1]));
                is_inside = b.and(is_inside, b.ult(coordinate(nth), axes[nth].size));
            }
            let first = b.mul(b.sext(coordinate(0), Type::I64), b.zext(row.unit, Type::I64));
            let line = b.add(shared, b.mul(nth, row.pitch));
            b.count(b.udiv(row.bytes, CHUNK.bytes()), [], |chunk, []| {
                let within = b.mul(chunk, CHUNK.bytes());
                let (offset, present) = row.locate(b, first, within, is_inside);
                let shared = swizzle(b, b.add(line, within), row.swizzle_mask, b.i32(0));
                self.move_chunk(b, &row, b.add(start, offset), shared, present);
                []
            });
            match self.rows {
                Rows::Tiled => advance(b, &axes[1..], &mut place[1..]),
                Rows::Listed => place[1..].rotate_left(1),
                Rows::Pixels => advance(b, &axes, &mut place),
            }
            place
        });
        b.mul(rows, row.bytes)
    }

    /// A store writes all of a chunk of which any byte is `present` in the tensor.
    fn move_chunk(self, b: &Builder, row: &Row, global: Value, shared: Value, present: Value) {
        let is_present = b.ne(present, 0);
        match self.direction {
            Direction::Load => {
                let words = b.if_else(is_present, || row.load(b, global, present), || Values::from_elem(row.fill, 4));
                b.store(Space::Shared, shared, b.vector(&words));
            }
            Direction::Store => {
                b.when(is_present, || b.store(Space::Global, global, b.load(Space::Shared, shared, CHUNK)))
            }
            Direction::Reduce(op) => b.when(is_present, || reduce(b, op, row.element, global, shared)),
        }
    }
}

/// How many steps start within `length`.
fn steps(b: &Builder, length: Value, step: Value) -> Value {
    b.udiv(b.add(length, b.sub(step, 1)), step)
}

fn step(b: &Builder, map: Value, nth: usize) -> Value {
    b.umax(map::STEPS.read(b, map, nth), 1)
}

/// The size along an axis. No coordinate is beyond an i32.
fn size(b: &Builder, map: Value, nth: usize) -> Value {
    b.umin(map::SIZES.read(b, map, nth), 1u32 << 31)
}

/// How the rows of a box move along one dimension.
///
/// The channels are the first dimension, or in an interleaved tensor the last but one, of which a box has one slice.
struct Axis {
    size: Value,
    step: Value,
    /// A coordinate that reaches `end` goes back to `restart`.
    restart: Value,
    end: Value,
    /// What is added to a coordinate where it is used.
    offset: Value,
}

impl Axis {
    fn of_tile(b: &Builder, map: Value, coordinates: &[Value], nth: usize, is_interleaved: Value) -> Self {
        let length =
            b.select(b.and(is_interleaved, nth + 2 == coordinates.len()), b.i32(1), map::BOX.read(b, map, nth));
        let (restart, end) = (coordinates[nth], b.add(coordinates[nth], length));
        Self { size: size(b, map, nth), step: step(b, map, nth), restart, end, offset: b.i32(0) }
    }

    fn of_pixels(
        b: &Builder,
        map: Value,
        coordinates: &[Value],
        offsets: &[Value],
        nth: usize,
        is_interleaved: Value,
    ) -> Self {
        let size = size(b, map, nth);
        let within = |corner: Option<usize>| match corner.filter(|corner| corner + 2 < coordinates.len()) {
            _ if nth + 1 == coordinates.len() => [b.i32(0), b.i32(i32::MAX), b.i32(0)],
            None => [coordinates[nth], b.add(coordinates[nth], 1), b.i32(0)],
            Some(corner) => {
                let [lower, upper] = [map::LOWER_CORNER, map::UPPER_CORNER].map(|field| field.read(b, map, corner));
                [lower, b.add(size, upper), offsets.get(corner).copied().unwrap_or(b.i32(0))]
            }
        };
        let [restart, end, offset] = b.if_else(is_interleaved, || within(Some(nth)), || within(nth.checked_sub(1)));
        Self { size, step: step(b, map, nth), restart, end, offset }
    }
}

/// Moves on to the next row, like an odometer.
fn advance(b: &Builder, axes: &[Axis], place: &mut [Value]) {
    let mut carry = b.bool(true);
    for (axis, coordinate) in axes.iter().zip(place) {
        let next = b.select(carry, b.add(*coordinate, axis.step), *coordinate);
        carry = b.and(carry, b.sge(b.sub(next, axis.end), 0));
        *coordinate = b.select(carry, axis.restart, next);
    }
}

/// The box along the first dimension. That counts units: elements, or the slices of an interleaved tensor.
struct Row {
    element: Value,
    is_interleaved: Value,
    unit: Value,
    /// The units left out after each.
    skipped: Value,
    /// The i64 length of the tensor's rows in bytes.
    end: Value,
    /// What a row has in shared memory, and the distance to the next.
    bytes: Value,
    pitch: Value,
    swizzle_mask: Value,
    fill: Value,
}

impl Row {
    fn new(b: &Builder, map: Value, rows: Rows) -> Self {
        let [element, interleave, swizzle, fill, length] =
            [map::ELEMENT, map::INTERLEAVE, map::SWIZZLE, map::FILL, map::BOX].map(|field| field.read(b, map, 0));
        let logarithms = Element::ALL.iter().rfold(0, |all, element| all << 2 | element.bytes().ilog2());
        let element_bytes = b.shl(b.i32(1), b.and(b.lshr(b.i32(logarithms), b.shl(element, 1)), 3));
        let is_interleaved = b.ne(interleave, 0);
        let unit = b.select(is_interleaved, b.shl(b.i32(8), interleave), element_bytes);
        let step = b.select(is_interleaved, step(b, map, 0), 1);
        // A pixel of an interleaved tensor is one slice.
        let length = b.select(b.and(is_interleaved, rows == Rows::Pixels), b.i32(1), length);
        let (bytes, span) = (b.mul(steps(b, length, step), unit), b.shl(b.i32(CHUNK.bytes()), swizzle));
        Self {
            element,
            is_interleaved,
            unit,
            skipped: b.sub(step, 1),
            end: b.mul(b.zext(size(b, map, 0), Type::I64), b.zext(unit, Type::I64)),
            bytes,
            pitch: b.select(is_interleaved, bytes, b.umax(bytes, span)),
            swizzle_mask: b.sub(span, CHUNK.bytes()),
            fill: b.mul(fill, u32::from(OUT_OF_BOUNDS_NAN) * 0x1_0001),
        }
    }

    /// Where a chunk is in the tensor's row, and how many of its bytes the tensor has.
    fn locate(&self, b: &Builder, first: Value, within: Value, is_inside: Value) -> (Value, Value) {
        let gaps = b.mul(b.and(within, b.neg(self.unit)), self.skipped);
        let offset = b.add(first, b.zext(b.add(within, gaps), Type::I64));
        let present = b.zext(b.umin(b.sub(self.end, offset), CHUNK.bytes()), Type::I32);
        (offset, b.select(b.and(is_inside, b.ult(offset, self.end)), present, 0))
    }

    /// A chunk is aligned, so all of it can be read if its first byte can.
    fn load(&self, b: &Builder, address: Value, present: Value) -> Values {
        let words = b.lanes(b.load(Space::Global, address, CHUNK));
        let round = |&word: &Value| Format::TF32.encode(b, b.bitcast(word, Type::F32), Round::Nearest);
        let words = b.if_else(
            b.uge(self.element, Element::Tf32 as u32),
            || words.iter().map(round).collect(),
            || words.clone(),
        );
        let blend =
            |(word, nth): (Value, u32)| b.xor(self.fill, low_bytes(b, b.xor(word, self.fill), b.sub(present, 4 * nth)));
        words.into_iter().zip(0..).map(blend).collect()
    }
}

/// Reduces a chunk, in whichever of the types that `op` takes the map has.
fn reduce(b: &Builder, op: AtomicOp, element: Value, global: Value, shared: Value) {
    use Element::*;
    let cases: &[(&[Element], ScalarType)] = match op {
        AtomicOp::Inc | AtomicOp::Dec => &[(&[U32], ScalarType::U32)],
        AtomicOp::Min | AtomicOp::Max => &[
            (&[U32], ScalarType::U32),
            (&[S32], ScalarType::S32),
            (&[U64], ScalarType::U64),
            (&[S64], ScalarType::S64),
            (&[F16], ScalarType::F16),
            (&[Bf16], ScalarType::Bf16),
        ],
        AtomicOp::Add => &[
            (&[U32, S32], ScalarType::U32),
            (&[U64], ScalarType::U64),
            (&[F16], ScalarType::F16),
            (&[Bf16], ScalarType::Bf16),
            (&[F32, Tf32], ScalarType::F32),
            (&[F32Ftz, Tf32Ftz], ScalarType::F32),
            (&[F64], ScalarType::F64),
        ],
        _ => &[(&[U32, S32], ScalarType::B32), (&[U64], ScalarType::B64)],
    };
    for &(elements, ty) in cases {
        let reduction = Reduction { op, ty, ftz: elements.contains(&F32Ftz), access: relaxed(Space::Global, None) };
        let matches = elements.iter().fold(b.bool(false), |any, &known| b.or(any, b.eq(element, known as u32)));
        b.when(matches, || match ty {
            // To refuse the kernel would refuse it for every type.
            ScalarType::F64 if !b.has(Capabilities::FLOAT64) => fault(b, FaultKind::Trap),
            _ => reduction.apply(b, global, shared, b.i32(CHUNK.bytes())),
        });
    }
}
