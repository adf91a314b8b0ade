//! Products and sums of matrices.

use cuda_core::error::*;

use super::{Plan, axes, parts};
use crate::kernel::{
    Axis, Combine, CombineParameters, Generator, Mma, Order, ProductParameters, Thin, Tile, Tiled, blocks,
};
use crate::{Kernel, Matrix, Output, Scalar, Style, Types};

/// Up to this many rows or columns, a result is too thin for tiles.
const THIN: i64 = 8;
/// Up to this many, a CPU would spend more on transposing a tile than on multiplying it.
const THIN_TO_TRANSPOSE: i64 = 32;
/// A sum is split into parts of a multiple of this many terms.
const SPLIT_DEPTH: i64 = 512;

/// A batch of products of `m` by `k` and `k` by `n` matrices. Each factor has a stride of one, unless `n` is one:
/// then `b` and the result are vectors with any stride.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub types: Types,
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub batch: i64,
    pub a: Matrix,
    pub b: Matrix,
    pub output: Output,
}

impl Product {
    /// The same work, with rows and columns exchanged.
    fn transposed(self) -> Self {
        let (a, b, output) = (self.b.transposed(), self.a.transposed(), self.output.transposed());
        Self { m: self.n, n: self.m, a, b, output, ..self }
    }

    /// Those of both factors.
    fn orders(self) -> [Order; 2] {
        [(self.a, self.m), (self.b.transposed(), self.n)].map(|(factor, width)| {
            let is_deep = factor.row_stride != 1 || factor.column_stride == 1 && width == 1;
            if is_deep { Order::Deep } else { Order::Across }
        })
    }
}

impl Plan<'_> {
    pub fn multiply(&mut self, product: Product) -> Result {
        let Product { types, m, n, k, batch, output, .. } = product;
        let must_transpose = self.machine.is_cpu() && product.orders() == [Order::Deep; 2];
        if m == 0 || n == 0 || batch == 0 {
            Ok(())
        } else if k == 0 || output.alpha.is(0.) {
            let output = Output { alpha: Scalar::known(0.), ..output };
            self.combine(Types { input: types.sum(), ..types }, [m, n], batch, 0, Matrix::default(), output)
        } else if m.min(n) <= if must_transpose { THIN_TO_TRANSPOSE } else { THIN } {
            self.thin(if m < n { product.transposed() } else { product })
        } else {
            self.tiled(if output.d.row_stride == 1 { product } else { product.transposed() })
        }
    }

    /// Takes the elements of `a` for the sums of `output`.
    pub fn add(&mut self, types: Types, size: [i64; 2], batch: i64, a: Matrix, output: Output) -> Result {
        self.combine(types, size, batch, (!output.alpha.is(0.)).into(), a, output)
    }

    fn thin(&mut self, product: Product) -> Result {
        let [order, _] = product.orders();
        let second_is_deep = self.machine.is_cpu() && order == Order::Deep && product.b.row_stride == 1;
        let (lanes, columns) = (if self.machine.is_cpu() { 16 } else { 32 }, if product.n == 1 { 1 } else { 4 });
        let kernel = |types| Thin { types, order, second_is_deep, lanes, columns };
        self.split(product, kernel(product.types).size(), kernel)
    }

    fn tiled(&mut self, product: Product) -> Result {
        let Product { types, m, n, k, a, b, .. } = product;
        let orders @ [first, second] = product.orders();
        let suits_mma = Mma::takes(types, a, first, [m, k]) && Mma::takes(types, b.transposed(), second, [n, k]);
        if self.machine.style == Style::MatrixUnits && suits_mma {
            return self.split(product, Mma::TILE, |types| Mma { types, orders });
        }
        let large_tiles = blocks(&axes([m, n], Tile::LARGE.size()), product.batch);
        let tile = match self.machine.style {
            Style::VectorisedCpu => Tile::vectorised(types.sum()),
            Style::PlainCpu => Tile::UNROLLED,
            _ if m > 32 && n > 32 && large_tiles >= self.machine.blocks / 4 => Tile::LARGE,
            _ => Tile::SMALL,
        };
        self.split(product, tile.size(), |types| Tiled { types, orders, tile })
    }

    /// Launches a product's kernel. Where the tiles are too few for the machine, several blocks share each.
    fn split<G>(&mut self, product: Product, tile: [i64; 2], kernel: impl Fn(Types) -> G) -> Result
    where
        G: Generator<Parameters = ProductParameters> + Into<Kernel>,
    {
        let Product { types, m, n, k, batch, a, b, output } = product;
        let [down, across] = axes([m, n], tile);
        let tiles = blocks(&[down, across], batch);
        let wanted = (self.machine.blocks / tiles).min(k / SPLIT_DEPTH);
        let (splits, b) = (Axis::covering(k, k), b.transposed());
        let whole =
            ProductParameters { m, n, k, down, across, splits, split_depth: k, a, b, output: output.encoded(types) };
        if wanted < 2 {
            return self.launch(kernel(types), tiles, whole);
        }
        let (split_depth, sum) = (parts(parts(k, wanted), SPLIT_DEPTH) * SPLIT_DEPTH, types.sum());
        let (splits, partial_types) = (Axis::covering(k, split_depth), Types { output: sum, ..types });
        let scratch = (self.allocate)((m * n * splits.len * batch * sum.bytes()) as u64)?;
        let partial = Matrix::at(scratch).column_major(m).strided(m * n);
        let keep = Output::update(Scalar::known(1.), Scalar::known(0.), partial).encoded(partial_types);
        self.launch(
            kernel(partial_types),
            tiles * splits.len,
            ProductParameters { splits, split_depth, output: keep, ..whole },
        )?;
        self.combine(Types { input: sum, ..types }, [m, n], batch, splits.len, partial, output)
    }

    fn combine(
        &mut self,
        types: Types,
        [m, n]: [i64; 2],
        batch: i64,
        terms: i64,
        parts: Matrix,
        output: Output,
    ) -> Result {
        let [down, across] = axes([m, n], Combine::TILE);
        let arguments = CombineParameters { m, n, down, across, terms, parts, output: output.encoded(types) };
        self.launch(Combine(types), blocks(&[down, across], batch), arguments)
    }
}
