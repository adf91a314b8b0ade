//! The product with a few columns, where the time goes into reading the first factor once.
//!
//! Neighbouring threads read neighbouring elements of it, whichever its order. The threads of the block's other
//! dimension make up the rest: of the depth, or of the rows.

use super::output::Sum;
use super::product::Share;
use super::{Code, Generator, Order, ProductParameters};
use crate::Element::I32;
use crate::Types;

const ROWS_PER_THREAD: i64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thin {
    pub types: Types,
    pub order: Order,
    /// Whether the second factor may be taken for [`Order::Deep`].
    pub second_is_deep: bool,
    /// How many neighbours read together.
    pub lanes: i64,
    pub columns: i64,
}

impl Thin {
    /// The rows and columns of a block.
    pub fn size(self) -> [i64; 2] {
        [self.by_role(self.threads())[0] * ROWS_PER_THREAD, self.columns]
    }

    fn threads(self) -> [i64; 2] {
        [self.lanes, 8]
    }

    /// Of a block's two dimensions, the one that divides the rows and the one that divides the depth.
    fn by_role<T>(self, [x, y]: [T; 2]) -> [T; 2] {
        if self.order == Order::Across { [x, y] } else { [y, x] }
    }
}

impl Generator for Thin {
    type Parameters = ProductParameters;

    fn name(self) -> String {
        let (Types { input, output }, second) = (self.types, if self.second_is_deep { "deep" } else { "any" });
        format!("{input:?}_{output:?}_{:?}_{second}_{}x{}", self.order, self.lanes, self.columns)
    }

    fn block(self) -> [i64; 3] {
        [self.lanes, self.threads()[1], 1]
    }

    fn write(self, code: &Code) {
        let (element, [rows, columns], [x, y, _]) = (self.types.sum(), self.size(), code.thread());
        let ([first_row, slice], [row_step, slices]) = (self.by_role([x, y]), self.by_role(self.threads()));
        let share = Share::of_block(code, self.types, self.size());
        let (a, b) = (self.order.of(share.a), if self.second_is_deep { Order::Deep.of(share.b) } else { share.b });
        let own_rows = Vec::from_iter((0..ROWS_PER_THREAD).map(|index| index * row_step));
        let zeros = |_| Vec::from_iter(own_rows.iter().map(|_| code.variable(element, 0)));
        let sums = Vec::from_iter((0..columns).map(zeros));

        code.count(0, share.depth, slices, |start| {
            let is_inside = slice.lt((share.depth - start).at_most(slices));
            let firsts = Vec::from_iter(own_rows.iter().map(|&row| {
                a.part(first_row, slice)
                    .part(0, start)
                    .part(row, 0)
                    .address
                    .load_if(a.element, is_inside & first_row.lt(share.rows - row))
                    .to(element)
            }));
            for (column, sums) in (0..).zip(&sums) {
                // Past the edge, the last column does no harm.
                let second =
                    b.part(0, slice).part((share.columns - 1).min(column), start).address.load_if(b.element, is_inside);
                let second = second.to(element);
                sums.iter().zip(&firsts).for_each(|(sum, &first)| sum.accumulate(first, second));
            }
        });

        let pitch = rows * columns + 1;
        let partial = code.shared(element, slices * pitch);
        for (column, sums) in (0..).zip(&sums) {
            for (&row, &sum) in own_rows.iter().zip(sums) {
                partial.from(slice * pitch + first_row + (column * rows + row)).store(&[sum]);
            }
        }
        code.barrier();
        code.count(0, code.variable(I32, rows * columns), self.lanes * self.threads()[1], |start| {
            let index = start + y * self.lanes + x;
            let (row, column) = (index % rows, index / rows);
            let is_inside = row.lt(share.rows) & column.lt(share.columns);
            let value = code.variable(element, 0);
            code.when(is_inside, || {
                (0..slices).for_each(|slice| value.set(value + partial.from(index + slice * pitch).load()))
            });
            share.destination.part(row, column).write(&[Sum { row: 0, is_inside, value }]);
        });
    }
}
