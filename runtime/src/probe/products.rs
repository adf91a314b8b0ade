//! The checks of matrix units. Each takes a product twice, the second time on top of the first. Its numbers are so short
//! that the sums are exact, and so the same as those of a device without units. Half of the floats are subnormal.

use super::checks::Sample;

/// The code of a check. It gives a hash of the lane's four sums, and zero in the partial warp.
macro_rules! product {
    ($shape_and_types:literal, $drop_sign_of_zero:literal) => {
        concat!(
            ".reg .b32 f<6>, s<4>; // ",
            $shape_and_types,
            "
            mov.b64 d, 0; setp.ge.u32 p, thread, 96; @p bra done;
            mov.b64 {f0, f1}, a; mov.b64 {f2, f3}, b; mov.b64 {f4, f5}, c; mov.b32 w, 0;
            mma.sync.aligned.",
            $shape_and_types,
            " {s0, s1, s2, s3}, {f0, f1, f2, f3}, {f4, f5}, {w, w, w, w};
            mma.sync.aligned.",
            $shape_and_types,
            " {s0, s1, s2, s3}, {f0, f1, f2, f3}, {f4, f5}, {s0, s1, s2, s3};",
            $drop_sign_of_zero,
            " s0, s0, w;",
            $drop_sign_of_zero,
            " s1, s1, w;",
            $drop_sign_of_zero,
            " s2, s2, w;",
            $drop_sign_of_zero,
            " s3, s3, w;
            mov.b64 a, {s0, s1}; mov.b64 b, {s2, s3}; mad.lo.u64 d, a, 65537, b;
            done:"
        )
    };
}

/// The type of a factor's elements.
#[derive(Clone, Copy)]
enum Element {
    F16,
    Bf16,
    Tf32,
    S8,
    U8,
}

/// A product of 16 by 8 elements.
#[derive(Clone, Copy)]
pub struct Product {
    pub code: &'static str,
    factors: [Element; 2],
}

pub const F16: Product =
    Product { code: product!("m16n8k16.row.col.f32.f16.f16.f32", "add.rn.f32"), factors: [Element::F16; 2] };
pub const BF16: Product =
    Product { code: product!("m16n8k16.row.col.f32.bf16.bf16.f32", "add.rn.f32"), factors: [Element::Bf16; 2] };
pub const TF32: Product =
    Product { code: product!("m16n8k8.row.col.f32.tf32.tf32.f32", "add.rn.f32"), factors: [Element::Tf32; 2] };
pub const S8_U8: Product =
    Product { code: product!("m16n8k32.row.col.s32.s8.u8.s32", "add.s32"), factors: [Element::S8, Element::U8] };
pub const U8_S8: Product =
    Product { code: product!("m16n8k32.row.col.s32.u8.s8.s32", "add.s32"), factors: [Element::U8, Element::S8] };

impl Element {
    fn bits(self) -> u32 {
        match self {
            Self::S8 | Self::U8 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::Tf32 => 32,
        }
    }

    /// An encoding and its value. A float is a small multiple of one, or of the smallest subnormal.
    fn choose(self, random: u8, subnormal: bool) -> (u32, f64) {
        let (size, is_negative) = (u32::from(random % 7 + 1), random >= 128);
        let whole = (size as f32).to_bits();
        let (encoding, exponent) = match (self, subnormal) {
            (Self::S8, _) => return (random.into(), random.cast_signed().into()),
            (Self::U8, _) => return (random.into(), random.into()),
            (Self::F16, false) => ((whole >> 13) - ((127 - 15) << 10), 0),
            (Self::F16, true) => (size, -24),
            (Self::Bf16, false) => (whole >> 16, 0),
            (Self::Bf16, true) => (size, -133),
            // The low bits must be ignored.
            (Self::Tf32, false) => (whole | 0x1abc, 0),
            (Self::Tf32, true) => (size << 13 | 0x1abc, -136),
        };
        let value = f64::from(size) * 2f64.powi(exponent);
        (encoding | u32::from(is_negative) << (self.bits() - 1), if is_negative { -value } else { value })
    }
}

impl Product {
    /// The elements of one of a thread's six registers. The lower rows and the odd columns are subnormal.
    fn elements(self, thread: u32, register: u32) -> impl Iterator<Item = (u32, f64)> {
        let (element, line) = if register < 4 { (self.factors[0], register) } else { (self.factors[1], thread / 4) };
        let mut random = fastrand::Rng::with_seed((8 * thread + register).into());
        (0..32 / element.bits()).map(move |_| element.choose(random.u8(..), line % 2 == 1))
    }

    pub fn operands(self, thread: u32) -> [u64; 3] {
        let starts = || (0..64).step_by(self.factors[0].bits() as usize);
        [0, 2, 4].map(|first| {
            let elements = self.elements(thread, first).chain(self.elements(thread, first + 1));
            elements.zip(starts()).map(|((encoding, _), start)| u64::from(encoding) << start).sum()
        })
    }

    pub fn accepts(self, sample: &Sample) -> bool {
        let (warp, lane) = (sample.thread & !31, sample.thread % 32);
        let sum = |tile: u32, column: u32| {
            let words = (0..2).flat_map(|step| (0..4).map(move |part| (step, part)));
            let terms = words.flat_map(|(step, part)| {
                let row = self.elements(warp + lane / 4 * 4 + part, 2 * step + tile);
                row.zip(self.elements(warp + lane % 4 * 8 + 4 * column + part, 4 + step)).map(|(x, y)| x.1 * y.1)
            });
            let sum = 2.0 * terms.sum::<f64>();
            u64::from(if self.factors[0].bits() == 8 {
                (sum as i32).cast_unsigned()
            } else {
                (sum as f32 + 0.0).to_bits()
            })
        };
        let [upper, lower] = [0, 1].map(|tile| sum(tile, 0) | sum(tile, 1) << 32);
        sample.result == if warp < 96 { upper.wrapping_mul(65537).wrapping_add(lower) } else { 0 }
    }
}
