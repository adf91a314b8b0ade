//! Arithmetic on tiles that one thread holds whole, in vectors of 16 lanes.

use std::array::from_fn;

use super::numbers::{BIAS, FLOATS, WORDS, add_saturating, decode, splat, to_half};
use crate::ir::{Builder, Element, Op, Product, Sum, Value};

/// A register of lanes 0 to 15, and of the rest.
pub type Tile = [Value; 2];

pub fn can_multiply(product: Product) -> bool {
    product.only_sums() && product.steps <= 2 && ![product.a, product.b].contains(&Element::E4m3)
}

/// The registers of D, from those of A, B and C. Integers too are multiplied as floats, and no product has so many
/// bits that it needs rounding.
pub fn multiply(b: &Builder, product: Product, operands: &[Tile]) -> Vec<Tile> {
    let [row_tiles, _, steps] = product.tiles();
    let (left, rest) = operands.split_at(row_tiles * steps);
    let (right, addend) = rest.split_at(steps);
    let addend = addend.as_flattened();
    let mut sums: Vec<_> = match product.c {
        Element::S32 => vec![b.bitcast(splat(b, BIAS), FLOATS); addend.len()],
        Element::F32 => addend.iter().map(|&words| b.bitcast(words, FLOATS)).collect(),
        _ => (0..2 * addend.len())
            .map(|nth| decode(b, product.c, addend[nth / 4 * 2 + nth % 2], nth as u32 / 2 % 2))
            .collect(),
    };
    // A vectoriser would take what leaves a loop here to differ between threads.
    for nth in 0..product.a.per_register() {
        let floats = |ty, tiles: &[Tile]| Vec::from_iter(tiles.iter().map(|tile| tile.map(|x| decode(b, ty, x, nth))));
        let (left, right) = (floats(product.a, left), floats(product.b, right));
        for (step, part) in (0..steps).flat_map(|step| (0..4).map(move |part| (step, part))) {
            for (index, sum) in sums.iter_mut().enumerate() {
                let (tile, column, half) = (index / 4, index / 2 % 2, index % 2);
                let rows = left[step * row_tiles + tile][half];
                let x = permute(b, [rows; 2], |lane| (lane & 12) + part);
                let y = permute(b, right[step], |lane| lane % 4 * 8 + column * 4 + part);
                *sum = b.fadd(b.fmul(x, y), *sum);
            }
        }
    }

    let pack = |low, high| b.or(to_half(b, low), b.shl(to_half(b, high), splat(b, 16)));
    let add = |(&sum, &addend)| {
        let sum = b.sub(b.bitcast(sum, WORDS), splat(b, BIAS));
        if product.sum == Sum::Saturating { add_saturating(b, sum, addend) } else { b.add(sum, addend) }
    };
    let words: Vec<_> = match product.d {
        Element::S32 => sums.iter().zip(addend).map(add).collect(),
        Element::F32 => sums.iter().map(|&sum| b.bitcast(sum, WORDS)).collect(),
        _ => sums.chunks(4).flat_map(|sums| [pack(sums[0], sums[2]), pack(sums[1], sums[3])]).collect(),
    };
    words.as_chunks().0.to_vec()
}

/// Of 8 by 8 halves.
pub fn transpose(b: &Builder, tile: Tile) -> Tile {
    let amounts = b.vector(&from_fn::<_, 16, _>(|lane| b.i32(lane / 4 % 2 * 16)));
    from_fn(|half| {
        let [low, high] = [0, 4].map(|row| permute(b, tile, |lane| lane % 4 * 8 + row + 2 * half + lane / 8));
        let [low, high] = [low, high].map(|words| b.lshr(words, amounts));
        b.or(b.and(low, splat(b, 0xffff)), b.shl(high, splat(b, 16)))
    })
}

fn permute(b: &Builder, [low, high]: [Value; 2], source: impl Fn(usize) -> usize) -> Value {
    let sources = Vec::from_iter((0..16).map(|lane| b.i32(source(lane))));
    let sources = b.function().list(&sources);
    b.emit(Op::Permute { low, high, sources }, b.ty(low))
}
