//! The general product. A block takes a tile of the result through panels in shared memory, and each of its threads
//! keeps some rows of some columns in registers.

use super::panel::{Copiers, Layout, Panel, Staging, for_each_panel};
use super::product::Share;
use super::{Code, Generator, Order, ProductParameters, Value};
use crate::{Element, Types};

/// The columns of its result must be consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiled {
    pub types: Types,
    pub orders: [Order; 2],
    pub tile: Tile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Down and across.
    threads: [i64; 2],
    /// The rows and columns of each thread.
    sums: [i64; 2],
    /// How many consecutive rows or columns a thread reads at once. A GPU reads vectors. On a CPU a thread is a lane
    /// of one, and the second factor may keep its order.
    run: i64,
    /// That of a panel.
    depth: i64,
    staging: Staging,
}

impl Tile {
    /// 32 sums are what Intel's GPUs have registers for.
    pub const LARGE: Self = Self { threads: [16, 16], sums: [8, 4], run: 4, depth: 16, staging: Staging::Ahead };
    pub const SMALL: Self = Self { sums: [2, 2], run: 2, ..Self::LARGE };
    /// With padding there is no loop between the barriers.
    pub const UNROLLED: Self = Self { sums: [4, 4], run: 1, staging: Staging::Padded, ..Self::LARGE };

    /// The sums fill 24 vectors of 64 bytes, and a panel of the first factor fits the first cache. Panels are deep,
    /// because a CPU saves its registers at each barrier.
    pub fn vectorised(sum: Element) -> Self {
        let (sums, depth) = ([16 / sum.bytes(), 6], 512 / sum.bytes());
        Self { threads: [16, 32], sums, run: 1, depth, staging: Staging::Exact }
    }

    /// Its rows and columns.
    pub fn size(self) -> [i64; 2] {
        [self.threads[0] * self.sums[0], self.threads[1] * self.sums[1]]
    }
}

impl Generator for Tiled {
    type Parameters = ProductParameters;

    fn name(self) -> String {
        let (Types { input, output }, [a, b], [rows, columns]) = (self.types, self.orders, self.tile.size());
        format!("{input:?}_{output:?}_{a:?}_{b:?}_{rows}x{columns}x{}", self.tile.depth)
    }

    fn block(self) -> [i64; 3] {
        [self.tile.threads[0], self.tile.threads[1], 1]
    }

    fn write(self, code: &Code) {
        let (tile, [x, y, _]) = (self.tile, code.thread());
        let share = Share::of_block(code, self.types, tile.size());
        let panels = self.panels(&share);
        let row = |index| index / tile.run * tile.run * tile.threads[0] + index % tile.run;
        let (rows, first_row, first_column) =
            (Vec::from_iter((0..tile.sums[0]).map(row)), x * tile.run, y * tile.sums[1]);
        let zeros = |_| Vec::from_iter(rows.iter().map(|_| code.variable(self.types.sum(), 0)));
        let sums = Vec::from_iter((0..tile.sums[1]).map(zeros));

        for_each_panel(&panels, share.depth, tile.staging, |depth| {
            let multiply = |deep, step| self.multiply(&panels, &rows, [first_row, first_column], (deep, step), &sums);
            if tile.staging == Staging::Exact {
                code.count(0, first_column.lt(share.columns).select(depth, 0), 1, |deep| multiply(deep, 0));
            } else {
                (0..tile.depth).for_each(|step| multiply(depth.like(0), step));
            }
        });
        share.write_columns((first_row, &rows), |index| first_column + index, &sums);
    }
}

impl Tiled {
    fn panels<'a>(self, share: &Share<'a>) -> [Panel<'a>; 2] {
        let Tile { threads, depth, run, .. } = self.tile;
        let ([rows, columns], [a, b], padding) = (self.tile.size(), self.orders, if run > 1 { 4 } else { 0 });
        let layout = Layout { element: self.types.sum(), width: rows, depth, order: Order::Across, padding };
        let second = Layout { width: columns, order: if run > 1 { Order::Across } else { b }, ..layout };
        let [x, y, _] = share.depth.code.thread();
        let copiers = Copiers { threads, own: [x, y], bytes: self.types.input.bytes() };
        [Panel::new(layout, share.a, a, share.rows, copiers), Panel::new(second, share.b, b, share.columns, copiers)]
    }

    /// Adds the products at one depth.
    fn multiply<'a>(
        self,
        [a, b]: &[Panel<'a>; 2],
        rows: &[i64],
        [first_row, first_column]: [Value<'a>; 2],
        (deep, step): (Value<'a>, i64),
        sums: &[Vec<Value<'a>>],
    ) {
        let Tile { run, sums: [_, columns], .. } = self.tile;
        let firsts = Vec::from_iter(
            rows.iter().step_by(run as usize).flat_map(|&row| a.at([first_row, deep], [row, step]).load_vector(run)),
        );
        let seconds =
            (0..columns / run).flat_map(|index| b.at([first_column, deep], [index * run, step]).load_vector(run));
        for (second, column) in seconds.zip(sums) {
            column.iter().zip(&firsts).for_each(|(sum, &first)| sum.accumulate(first, second));
        }
    }
}
