//! Products whose A keeps only half of its elements.
//!
//! A word of A stands for two words of a full row. Its metadata picks the matching half out of two words of B's
//! column, after which the product is a dense one.

use super::dense::sources;
use super::{Fragments, Offer};
use crate::ir::{Builder, Product, Routine, Type, Value, Values};
use crate::legalise::matrix::product::{accumulate, finish, start};

pub fn multiply(b: &Builder, product: Product, fragments: &Fragments, metadata: Value, selector: Value) -> Values {
    let [left, right, metadata] = Offer::all(b, [&fragments.a, &fragments.b, &[metadata]]);
    let (row, columns) = sources(b);
    let picks_bytes = product.a.bits() <= 8;
    let registers = fragments.a.len() / 2;

    // The indices for a word of A, in the low bits. With wide elements a lane has those of a register in both row
    // tiles; with narrow ones, which need twice the bits, those of one tile.
    let indices = |register: usize, tile: usize, part: Value| {
        let (holders, holder, shift) = match picks_bytes {
            true => (2 * registers, 2 * register + tile, b.shl(part, 3)),
            false => (registers, register, b.add(b.shl(part, 2), 16 * tile)),
        };
        let holder = b.and(b.add(b.mul(selector, holders), holder), 3);
        b.lshr(metadata.read(b, 0, b.add(row, holder)), shift)
    };
    let sums = b.count(2, start(b, product, &fragments.c), |pair, mut sums| {
        for step in 0..usize::from(product.steps) {
            let (register, part) = (step / 2, b.add(pair, step % 2 * 2));
            let words = |column| [0, 1].map(|word| right.read(b, step, b.add(b.add(column, b.shl(pair, 1)), word)));
            let columns = columns.map(words);
            for (tile, sums) in sums.chunks_mut(2).enumerate() {
                let (kept, indices) =
                    (left.read(b, 2 * register + tile, b.add(row, part)), indices(register, tile, part));
                for (sum, [low, high]) in sums.iter_mut().zip(columns) {
                    let picked = b.call_routine(&PICK, picks_bytes.into(), &[low, high, indices], Type::I32);
                    *sum = accumulate(b, product, *sum, kept, picked);
                }
            }
        }
        sums
    });
    finish(b, product, &fragments.c, &sums)
}

/// Takes two of the four bytes of each word, or two of the four halves of both, by indices of two bits. A `.tf32` is
/// two halves, and two 4-bit elements are a byte.
static PICK: Routine = Routine {
    name: "pick_sparse",
    body: |b, picks_bytes, params| {
        let (unit, groups) = match picks_bytes {
            0 => (Type::I16, &[b.join(&params[..2])][..]),
            _ => (Type::I8, &params[..2]),
        };
        let pick = |nth: usize| {
            let index = b.and(b.lshr(params[2], 2 * nth), 3);
            b.zext(b.lshr(groups[nth / 2], b.mul(index, unit.bits())), unit)
        };
        Some(b.join(&(0..2 * groups.len()).map(pick).collect::<Values>()))
    },
};
