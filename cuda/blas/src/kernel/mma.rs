//! The product on matrix units. It is the tiled one, but each warp keeps a square of the tile in `mma`'s fragments.

use super::code::list;
use super::panel::{Copiers, Layout, Panel, Staging, for_each_panel};
use super::product::Share;
use super::{Code, Generator, Order, ProductParameters, Value};
use crate::Element::{self, *};
use crate::{Matrix, Types};

/// Down and across.
const WARPS: [i64; 2] = [4, 2];
const THREADS: i64 = 32 * WARPS[0] * WARPS[1];
/// The side of a warp's square.
const SQUARE: i64 = 32;
/// What a thread copies at once, and a line of one of `ldmatrix`'s matrices.
const LINE_BYTES: i64 = 16;
/// How deep one `mma` goes.
const STEP_BYTES: i64 = 2 * LINE_BYTES;
const PANEL_BYTES: i64 = 2 * STEP_BYTES;

/// It must take both factors, and the columns of its result must be consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mma {
    pub types: Types,
    pub orders: [Order; 2],
}

impl Mma {
    /// Its rows and columns.
    pub const TILE: [i64; 2] = [WARPS[0] * SQUARE, WARPS[1] * SQUARE];

    /// Whether it can read a factor of that width and depth. The host cannot see the alignment in a table.
    pub fn takes(types: Types, factor: Matrix, order: Order, [width, depth]: [i64; 2]) -> bool {
        let has_instruction =
            matches!((types.input, types.sum(), order), (F16 | Bf16, F32, _) | (I8, I32, Order::Deep));
        let [len, pitch] =
            if order == Order::Across { [width, factor.column_stride] } else { [depth, factor.row_stride] };
        let is_whole = |count: i64| count % (LINE_BYTES / types.input.bytes()) == 0;
        let is_aligned = factor.table == 0 && factor.address % LINE_BYTES == 0;
        has_instruction && is_aligned && [len, pitch, factor.batch_stride].into_iter().all(is_whole)
    }
}

impl Generator for Mma {
    type Parameters = ProductParameters;

    fn name(self) -> String {
        let (Types { input, output }, [a, b]) = (self.types, self.orders);
        format!("{input:?}_{output:?}_{a:?}_{b:?}")
    }

    fn block(self) -> [i64; 3] {
        [THREADS, 1, 1]
    }

    fn write(self, code: &Code) {
        let (element, share, [thread, ..]) =
            (self.types.input, Share::of_block(code, self.types, Self::TILE), code.thread());
        let panels = [(0, share.a, share.rows), (1, share.b, share.columns)].map(|(side, factor, width)| {
            let (order, [depth, padding]) =
                (self.orders[side], [PANEL_BYTES, LINE_BYTES].map(|it| it / element.bytes()));
            let layout = Layout { element, width: Self::TILE[side], depth, order, padding };
            let along = layout.lines(order)[0] * element.bytes() / LINE_BYTES;
            let copiers =
                Copiers { threads: [along, THREADS / along], own: [thread % along, thread / along], bytes: LINE_BYTES };
            Panel::new(layout, factor, order, width, copiers)
        });
        let (lane, corner) = (thread % 32, [thread / 32 % WARPS[0] * SQUARE, thread / (32 * WARPS[0]) * SQUARE]);
        let zeros = |_| Vec::from_iter((0..SQUARE / 8).map(|_| code.variable(self.types.sum(), 0)));
        let sums = Vec::from_iter((0..SQUARE / 4).map(zeros));

        for_each_panel(&panels, share.depth, Staging::Padded, |_| {
            for deep in (0..PANEL_BYTES / STEP_BYTES).map(|step| step * STEP_BYTES / element.bytes()) {
                let load = |side: usize, index| {
                    fragment(&panels[side], element, self.orders[side], corner[side], [16 * index, deep])
                };
                let firsts = Vec::from_iter((0..SQUARE / 16).map(|index| load(0, index)));
                for (index, columns) in (0..).zip(sums.chunks(4)) {
                    let second = load(1, index);
                    self.multiply(&firsts, [second[0], second[2]], &columns[..2]);
                    self.multiply(&firsts, [second[1], second[3]], &columns[2..]);
                }
            }
        });
        let rows = Vec::from_iter((0..SQUARE / 8).map(|index| 8 * index));
        share.write_columns(
            (corner[0] + lane / 4, &rows),
            |index| corner[1] + lane % 4 * 2 + index % 2 + index / 2 * 8,
            &sums,
        );
    }
}

impl Mma {
    /// Adds to eight columns of the square, of which the thread has two.
    fn multiply<'a>(self, firsts: &[[Value<'a>; 4]], second: [Value<'a>; 2], columns: &[Vec<Value<'a>>]) {
        let (input, sum, depth) =
            (self.types.input.name(), self.types.sum().name(), STEP_BYTES / self.types.input.bytes());
        for (row, first) in (0..).step_by(2).zip(firsts) {
            let sums = list(&[columns[0][row], columns[1][row], columns[0][row + 1], columns[1][row + 1]]);
            second[0].code.emit(format_args!(
                "mma.sync.aligned.m16n8k{depth}.row.col.{sum}.{input}.{input}.{sum} {sums}, {}, {}, {sums}",
                list(first),
                list(&second)
            ));
        }
    }
}

/// The four matrices that one `mma` takes of 16 rows: both halves of them, and then again for the rest of the depth.
fn fragment<'a>(
    panel: &Panel<'a>,
    element: Element,
    order: Order,
    across: Value<'a>,
    beyond: [i64; 2],
) -> [Value<'a>; 4] {
    let (code, [thread, ..]) = (across.code, across.code.thread());
    let (line, across, deep) =
        (thread % 8, across + thread / 8 % 2 * 8, thread / 16 % 2 * (LINE_BYTES / element.bytes()));
    let (place, modifier) = match order {
        Order::Deep => (panel.at([across + line, deep], beyond), ""),
        Order::Across => (panel.at([across, deep + line], beyond), ".trans"),
    };
    let words = [(); 4].map(|()| code.register(I32));
    code.emit(format_args!(
        "ldmatrix.sync.aligned.m8n8.x4{modifier}.shared.b16 {}, [{}]",
        list(&words),
        place.address()
    ));
    words
}
