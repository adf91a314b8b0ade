//! Numbers the blocks of a batch of matrices along one dimension, since the others of a grid are short.

use super::{Value, parameters};

parameters! {
    /// How many blocks lie along an axis. A kernel divides by it with a product: GPUs have no instruction for division,
    /// and Intel's vectoriser for CPUs takes any quotient to differ between threads.
    pub struct Axis {
        len: T,
        reciprocal: T,
        shift: T,
    }
}

impl Axis {
    /// For tiles of `size` over that many elements.
    pub fn covering(elements: i64, size: i64) -> Self {
        let len = (elements as u64).div_ceil(size as u64);
        // Exact for numbers below 2^31. A grid with a longer axis is refused.
        let shift = 31 + len.next_power_of_two().ilog2().min(31);
        Self { len: len as i64, reciprocal: (1u64 << shift).div_ceil(len.max(1)) as i64, shift: shift.into() }
    }
}

/// The number of blocks.
pub fn blocks(axes: &[Axis], batch: i64) -> i64 {
    axes.iter().fold(batch, |blocks, axis| blocks.saturating_mul(axis.len))
}

/// The block's place on each axis, the fastest first, and in the batch.
pub fn locate<const N: usize>(axes: [Axis<Value<'_>>; N]) -> ([Value<'_>; N], Value<'_>) {
    let mut rest = axes[0].len.code.block();
    let places = axes.map(|axis| {
        let quotient = (rest * axis.reciprocal).shift_right(axis.shift);
        std::mem::replace(&mut rest, quotient) - quotient * axis.len
    });
    (places, rest)
}

#[test]
fn the_product_gives_the_quotient() {
    const LAST: i64 = i32::MAX as i64;
    for len in (1..2000).chain(LAST - 2000..=LAST).chain((1 << 30) - 9..(1 << 30) + 9) {
        let Axis { reciprocal, shift, .. } = Axis::covering(len, 1);
        for number in [0, len - 1, len, LAST / len * len - 1, LAST] {
            assert_eq!((number * reciprocal) >> shift, number / len);
        }
    }
}
