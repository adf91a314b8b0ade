//! Matrix operations whose lanes exchange by shuffles. That needs no shared memory, and takes every operation.

mod dense;
mod quad_pairs;
mod rows;
mod sparse;

use crate::ir::{Builder, Exchange, Function, Op, Type, Value, Values, WarpKind, fold};
use crate::options::Options;

/// The registers of the operands.
struct Fragments {
    a: Values,
    b: Values,
    c: Values,
}

pub fn expand(function: &mut Function, options: &Options) {
    use Op::{LoadMatrix, Mma, QuadMma, SparseMma, StoreMatrix, TransposeMatrix};
    function.rewrite(options, |b, _, inst| {
        let fragments = |x, y, c| Fragments { a: b.lanes(x), b: b.lanes(y), c: b.lanes(c) };
        let registers = match inst.op {
            Mma { product, a, b: y, c } => dense::multiply(b, product, &fragments(a, y, c)),
            SparseMma { product, operands } => {
                let [x, y, c, metadata, selector] = std::array::from_fn(|nth| b.function()[operands][nth]);
                sparse::multiply(b, product, &fragments(x, y, c), metadata, selector)
            }
            QuadMma { product, a_by_rows, b_by_columns, a, b: y, c } => {
                quad_pairs::multiply(b, product, [a_by_rows, b_by_columns], &fragments(a, y, c))
            }
            LoadMatrix { transposed, row } => rows::load(b, row, transposed, inst.ty.lanes()),
            StoreMatrix { transposed, row, tiles } => return Some(rows::store(b, row, transposed, &b.lanes(tiles))),
            TransposeMatrix { tile } => return Some(rows::transpose(b, tile)),
            // The uses of a result can now see its registers.
            Op::Extract { .. } | Op::Convert { .. } => return fold::simplify(b, inst.op, inst.ty),
            _ => return None,
        };
        Some(b.vector(&registers))
    });
}

/// Registers of one type that every lane of the warp can read from every other.
#[derive(Clone, Copy)]
struct Offer {
    share: Value,
    first_item: usize,
    ty: Type,
}

impl Offer {
    /// Offers several groups of registers at one synchronisation point of the warp.
    fn all<const N: usize>(b: &Builder, groups: [&[Value]; N]) -> [Self; N] {
        let mut items = Values::new();
        let starts = groups.map(|group| {
            let start = (items.len(), group.first().map_or(Type::I32, |&register| b.ty(register)));
            items.extend(group.iter().flat_map(|&register| b.split(register, Type::I32)));
            start
        });
        let share = b.aligned_warp(WarpKind::Share(Exchange::Matrix), &items);
        starts.map(|(first_item, ty)| Self { share, first_item, ty })
    }

    fn read(self, b: &Builder, register: usize, lane: Value) -> Value {
        let words = self.ty.bytes() as usize / 4;
        let peek = |word| b.peek(self.share, self.first_item + register * words + word, lane);
        b.bitcast(b.join(&(0..words).map(peek).collect::<Values>()), self.ty)
    }
}
