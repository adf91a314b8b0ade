//! The general product. A block takes a tile of the result through panels in shared memory, and each of its threads
//! keeps some rows of some columns in registers.

use super::panel::{Layout, Panel};
use super::product::Share;
use super::{Code, Generator, Order, ProductParameters, Value};
use crate::Element::I32;
use crate::Types;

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
    /// How many of a thread's rows are consecutive.
    run: i64,
    /// That of a panel.
    depth: i64,
    /// How deep one iteration goes.
    unroll: i64,
    /// A GPU loads the next panels while it multiplies, and reads vectors from shared memory. A CPU would save its
    /// registers at each barrier, and spreads single elements over its lanes for nothing.
    for_gpu: bool,
}

impl Tile {
    /// 32 sums are what Intel's GPUs have registers for.
    pub const LARGE: Self = Self { threads: [16, 16], sums: [8, 4], run: 4, depth: 16, unroll: 4, for_gpu: true };
    pub const SMALL: Self = Self { sums: [2, 2], run: 2, ..Self::LARGE };
    /// The threads of a column are one vector, and a panel of the first factor fits the first cache.
    pub const CPU: Self = Self { threads: [16, 32], sums: [4, 4], run: 1, depth: 64, unroll: 1, for_gpu: false };

    /// Its rows and columns.
    pub fn size(self) -> [i64; 2] {
        [self.threads[0] * self.sums[0], self.threads[1] * self.sums[1]]
    }
}

impl Generator for Tiled {
    type Parameters = ProductParameters;

    fn name(self) -> String {
        let (Types { input, output }, [a, b], [rows, columns]) = (self.types, self.orders, self.tile.size());
        format!("{input:?}_{output:?}_{a:?}_{b:?}_{rows}x{columns}")
    }

    fn block(self) -> [i64; 3] {
        [self.tile.threads[0], self.tile.threads[1], 1]
    }

    fn write(self, code: &Code) {
        let (tile, [x, y, _]) = (self.tile, code.thread());
        let share = Share::of_block(code, self.types, tile.size());
        let panels = self.panels(&share);
        let row = |index| x * tile.run + (index / tile.run * tile.run * tile.threads[0] + index % tile.run);
        let (rows, first_column) = (Vec::from_iter((0..tile.sums[0]).map(row)), y * tile.sums[1]);
        let zeros = |_| Vec::from_iter(rows.iter().map(|_| code.variable(self.types.sum(), 0)));
        let sums = Vec::from_iter((0..tile.sums[1]).map(zeros));

        self.for_each_panel(&share, &panels, |depth| {
            let depth = first_column.lt(share.columns).select(depth, 0);
            code.count(0, depth, tile.unroll, |deep| {
                (0..tile.unroll).for_each(|step| self.multiply(&panels, &rows, first_column, deep + step, &sums));
            });
        });
        write_columns(&share, &rows, |index| first_column + index, &sums);
    }
}

impl Tiled {
    fn panels<'a>(self, share: &Share<'a>) -> [Panel<'a>; 2] {
        let Tile { threads, depth, for_gpu, .. } = self.tile;
        let ([rows, columns], [a, b], padding) = (self.tile.size(), self.orders, if for_gpu { 4 } else { 0 });
        let layout = Layout { element: self.types.sum(), width: rows, depth, order: Order::Across, padding };
        let second = Layout { width: columns, order: if for_gpu { Order::Across } else { b }, ..layout };
        [Panel::new(layout, share.a, a, share.rows, threads), Panel::new(second, share.b, b, share.columns, threads)]
    }

    /// Fills the panels in turn, and tells `multiply` how much of their depth is not padding.
    fn for_each_panel<'a>(self, share: &Share<'a>, panels: &[Panel<'a>; 2], multiply: impl FnOnce(Value<'a>)) {
        let (code, step) = (share.depth.code, self.tile.depth);
        let fetch = |start| panels.each_ref().map(|panel| panel.fetch(start, share.depth));
        let ahead = self.tile.for_gpu.then(|| fetch(share.depth.like(0)));
        code.count(0, share.depth, step, |start| {
            let fetched = ahead.clone().unwrap_or_else(|| fetch(start));
            panels.iter().zip(&fetched).for_each(|(panel, values)| panel.store(values));
            code.barrier();
            if ahead.is_some() {
                fetched.concat().into_iter().zip(fetch(start + step).concat()).for_each(|(old, new)| old.set(new));
            }
            multiply((share.depth - start).at_most(step));
            code.barrier();
        });
    }

    /// Adds the products at one depth.
    fn multiply<'a>(
        self,
        [a, b]: &[Panel<'a>; 2],
        rows: &[Value<'a>],
        first_column: Value<'a>,
        deep: Value<'a>,
        sums: &[Vec<Value<'a>>],
    ) {
        let Tile { run, sums: [_, columns], for_gpu, .. } = self.tile;
        let firsts =
            Vec::from_iter(rows.iter().step_by(run as usize).flat_map(|&row| a.at(row, deep).load_vector(run)));
        let run = if for_gpu { columns } else { 1 };
        let seconds = (0..columns / run).flat_map(|index| b.at(first_column + index * run, deep).load_vector(run));
        for (second, column) in seconds.zip(sums) {
            column.iter().zip(&firsts).for_each(|(sum, &first)| sum.accumulate(first, second));
        }
    }
}

/// Writes a thread's sums. The columns move up through the registers of the first, so that only its code is needed.
fn write_columns<'a>(
    share: &Share<'a>,
    rows: &[Value<'a>],
    column: impl FnOnce(Value<'a>) -> Value<'a>,
    sums: &[Vec<Value<'a>>],
) {
    let (code, destination) = (share.depth.code, share.destination.column_major());
    code.count(0, code.variable(I32, sums.len() as i64), 1, |index| {
        let column = column(index);
        for (&row, &sum) in rows.iter().zip(&sums[0]) {
            code.when(row.lt(share.rows) & column.lt(share.columns), || destination.part(row, column).write(sum));
        }
        sums.iter().flatten().zip(sums[1..].iter().flatten()).for_each(|(sum, &next)| sum.set(next));
    });
}
