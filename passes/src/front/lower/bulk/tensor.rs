//! Copies between a box of a tensor and shared memory.
//!
//! A box is a sequence of rows along the first dimension, and a row a sequence of aligned chunks. Where the manual is
//! silent or differs, this follows an H100.

use ptx_parser::{AtomicOp, ScalarType};

use super::row::Row;
use super::{CHUNK, Reduction, copy_bursts, map, relaxed};
use crate::host::FaultKind;
use crate::ir::{Builder, Routine, Space, Type, Value, Values};
use crate::target::Capabilities;
use crate::tensor_map::Element;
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
    /// The same, in one line of each image. The offsets are the pixels of a halo at the end, and that of the width.
    AlongWidth,
}

impl Rows {
    fn are_pixels(self) -> bool {
        matches!(self, Self::Pixels | Self::AlongWidth)
    }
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
        let rows = [Rows::Tiled, Rows::Listed, Rows::Pixels, Rows::AlongWidth];
        directions.flat_map(move |direction| rows.map(|rows| Self { direction, rows }))
    }

    /// Gives the i32 number of bytes that a barrier object is told of.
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
        let row = Row::new(b, map, self.rows.are_pixels());
        let (halo, offsets, moving) = match (self.rows, offsets) {
            (Rows::AlongWidth, [halo, offset @ ..]) => (*halo, offset, 1),
            (Rows::AlongWidth, _) => (b.i32(0), offsets, 1),
            _ => (b.i32(0), offsets, rank.saturating_sub(2)),
        };
        let axis = |nth| match self.rows {
            Rows::AlongWidth if nth + 1 == rank => Axis { step: b.i32(1), ..Axis::of_images(b, map, nth) },
            Rows::Pixels if nth + 1 == rank => Axis::of_images(b, map, nth),
            Rows::Pixels | Rows::AlongWidth => {
                Axis::of_pixels(b, map, coordinates[nth], (offsets, moving), nth, row.is_interleaved)
            }
            _ => Axis::of_tile(b, map, coordinates, nth, row.is_interleaved),
        };
        let axes: Vec<_> = (0..rank).map(axis).collect();
        let rows = match self.rows {
            Rows::Tiled => axes[1..]
                .iter()
                .fold(b.i32(1), |rows, axis| b.mul(rows, steps(b, b.sub(axis.end, axis.restart), axis.step))),
            Rows::Listed => b.i32(4),
            Rows::Pixels | Rows::AlongWidth => b.add(map::BOX.read(b, map, 1), halo),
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
            let (first, line) = (row.offset(b, coordinate(0)), b.add(shared, b.mul(nth, row.pitch)));
            let copied = self.move_bursts(b, &row, [start, first, line], is_inside);
            b.when(b.not(copied), || {
                b.count(b.udiv(row.bytes, CHUNK.bytes()), [], |chunk, []| {
                    let within = b.mul(chunk, CHUNK.bytes());
                    let (offset, present) = row.locate(b, first, within, is_inside);
                    self.move_chunk(b, &row, b.add(start, offset), row.swizzle(b, b.add(line, within)), present);
                    []
                });
            });
            match self.rows {
                Rows::Tiled => advance(b, &axes[1..], &mut place[1..]),
                Rows::Listed => place[1..].rotate_left(1),
                Rows::Pixels | Rows::AlongWidth => advance(b, &axes, &mut place),
            }
            place
        });
        b.mul(rows, row.without_padding(b, row.bytes))
    }

    /// Copies a row that needs no test for each chunk, as most do, and tells whether this was one.
    fn move_bursts(self, b: &Builder, row: &Row, [start, first, line]: [Value; 3], is_inside: Value) -> Value {
        if let Direction::Reduce(_) = self.direction {
            return b.bool(false);
        }
        let is_plain = b.and(is_inside, row.is_plain_from(b, first));
        let bytes = b.select(is_plain, row.bytes, 0);
        let global = |within| (Space::Global, b.add(b.add(start, first), b.zext(within, Type::I64)));
        let shared = |within| (Space::Shared, row.swizzle(b, b.add(line, within)));
        match self.direction {
            Direction::Load => copy_bursts(b, bytes, shared, global),
            _ => copy_bursts(b, bytes, global, shared),
        }
        is_plain
    }

    /// A store writes all of a chunk of which any byte is `present` in the tensor.
    fn move_chunk(self, b: &Builder, row: &Row, global: Value, shared: Value, present: Value) {
        match self.direction {
            Direction::Load => row.load(b, shared, global, present),
            Direction::Store => b.when(b.ne(present, 0), || row.store(b, global, shared)),
            Direction::Reduce(op) => b.when(b.ne(present, 0), || reduce(b, op, row.element, global, shared)),
        }
    }
}

/// How many steps start within `length`.
pub fn steps(b: &Builder, length: Value, step: Value) -> Value {
    b.udiv(b.add(length, b.sub(step, 1)), step)
}

pub fn step(b: &Builder, map: Value, nth: usize) -> Value {
    b.umax(map::STEPS.read(b, map, nth), 1)
}

/// The size along an axis. No coordinate is beyond an i32.
pub fn size(b: &Builder, map: Value, nth: usize) -> Value {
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

    fn of_images(b: &Builder, map: Value, nth: usize) -> Self {
        let (size, step) = (size(b, map, nth), step(b, map, nth));
        Self { size, step, restart: b.i32(0), end: b.i32(i32::MAX), offset: b.i32(0) }
    }

    /// The pixels move along the first `moving` axes of an image, each of which may have one of the `offsets`.
    fn of_pixels(
        b: &Builder,
        map: Value,
        coordinate: Value,
        (offsets, moving): (&[Value], usize),
        nth: usize,
        is_interleaved: Value,
    ) -> Self {
        let size = size(b, map, nth);
        let within = |corner: Option<usize>| match corner.filter(|&corner| corner < moving) {
            None => [coordinate, b.add(coordinate, 1), b.i32(0)],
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
