//! What is tried for each claim of a target. It is PTX, so the device gets just the code that a user's kernel would
//! give it.
//!
//! A check's code runs in every thread of one block, and has these registers:
//!
//! | | |
//! |---|---|
//! | `a`, `b`, `c` and `x`, `y`, `z` | The thread's operands, and their lower halves |
//! | `d` or `w` | Its result, of 64 or of 32 bits |
//! | `thread`, `p` | Its index, and a free predicate |
//! | `word`, `cell` | The addresses of 64 bits that the block shares: zeros in global memory, and shared memory |

use ptx::{Capabilities as C, Quirks as Q, Target};

use super::products::{BF16, F16, S8_U8, TF32, U8_S8};
use crate::claim::Claim::{self, Has, Lacks};

/// The last warp is partial.
pub const THREADS: u32 = 112;

/// Each of these needs a kernel of its own: it exits, waits or may not build, or the barriers and subgroups of others
/// hide its fault.
pub const SOLITARY: [Claim; 6] = [
    Lacks(Q::DROPPED_THREADS),
    Has(C::INDEPENDENT_SUBGROUPS),
    Lacks(Q::LARGE_FRAMES),
    Lacks(Q::MIXED_SHARED_ATOMICS),
    Has(C::MATRIX_UNITS),
    Has(C::MATRIX_UNITS_FOR_BF16),
];

pub struct Check {
    pub claim: Claim,
    /// Without these, it cannot be tried.
    needs: C,
    pub code: &'static str,
    /// Whether the result is in `w`.
    pub narrow: bool,
    pub operands: fn(u32) -> [u64; 3],
    pub accepts: fn(&Sample) -> bool,
}

/// What one thread got and gave.
#[derive(Debug)]
pub struct Sample {
    pub thread: u32,
    pub operands: [u64; 3],
    pub result: u64,
}

/// The claims of `target` that can be tried.
pub fn probed(target: Target) -> Vec<Claim> {
    let checks = CHECKS.iter().filter(|check| check.claim.is_made_by(target) && target.has(check.needs));
    let mut claims = Vec::from_iter(checks.map(|check| check.claim));
    claims.dedup();
    claims
}

/// The checks of `claims` that can run on `target`.
pub fn of(target: Target, claims: &[Claim]) -> Vec<&'static Check> {
    CHECKS.iter().filter(|check| claims.contains(&check.claim) && target.has(check.needs)).collect()
}

const fn check32(
    claim: Claim,
    code: &'static str,
    operands: fn(u32) -> [u64; 3],
    accepts: fn(&Sample) -> bool,
) -> Check {
    Check { claim, needs: C::empty(), code, narrow: true, operands, accepts }
}

const fn check64(
    claim: Claim,
    code: &'static str,
    operands: fn(u32) -> [u64; 3],
    accepts: fn(&Sample) -> bool,
) -> Check {
    Check { narrow: false, ..check32(claim, code, operands, accepts) }
}

impl Check {
    const fn needing(self, needs: C) -> Self {
        Self { needs, ..self }
    }
}

/// Those of one claim stand together.
#[rustfmt::skip]
static CHECKS: &[Check] = &[
    check64(Has(C::FLOAT64), "mul.rn.f64 d, a, b; add.rn.f64 d, d, c;", doubles, |s| s.is_f64(|[a, b, c]| a * b + c)),

    check32(Has(C::F32_SUBNORMALS), "add.rn.f32 w, x, y;", subnormals, |s| s.is_f32(|[x, y, _]| x + y)),
    check32(Has(C::F32_SUBNORMALS), "fma.rn.f32 w, x, z, y;", subnormals, |s| s.is_f32(|[x, y, z]| x.mul_add(z, y))),
    check32(Has(C::F32_SUBNORMALS), "mul.rn.f32 w, x, y;", tiny_factors, |s| s.is_f32(|[x, y, _]| x * y)),
    check32(Has(C::F32_SUBNORMALS), "max.f32 w, x, y;", subnormals, |s| s.is_f32(|[x, y, _]| x.max(y))),
    check32(Has(C::F32_SUBNORMALS), "set.lt.f32.f32 w, x, y;", subnormals, |s| s.is_f32(|[x, y, _]| (x < y).into())),
    check32(Has(C::FLUSHES_F32_SUBNORMALS), "set.lt.ftz.f32.f32 w, x, y;", subnormals, |s| s.is_f32(|_| 0.0)),
    check32(Has(C::FLUSHES_F32_SUBNORMALS), "add.rn.ftz.f32 w, x, y;", subnormals, |s| s.is_f32(|_| 0.0)),
    check32(Has(C::FLUSHES_F32_SUBNORMALS), "mul.rn.ftz.f32 w, x, z;", subnormals, |s| s.is_f32(|_| 0.0)),
    check32(Has(C::FLUSHES_F32_SUBNORMALS), "mul.rn.ftz.f32 w, x, y;", tiny_factors, |s| s.is_f32(|_| 0.0)),

    check32(Has(C::EXACT_F32_DIVISION), "div.rn.f32 w, x, y;", singles, |s| s.is_f32(|[x, y, _]| x / y)),
    check32(Has(C::EXACT_F32_DIVISION), "div.rn.f32 w, x, z;", subnormals, |s| s.is_f32(|[x, _, z]| x / z)),
    check32(Has(C::EXACT_F32_DIVISION), "sqrt.rn.f32 w, x;", singles, |s| s.is_f32(|[x, ..]| x.sqrt())),
    check64(Has(C::EXACT_F64_DIVISION), "div.rn.f64 d, a, b;", doubles, |s| s.is_f64(|[a, b, _]| a / b)).needing(C::FLOAT64),
    check64(Has(C::EXACT_F64_DIVISION), "sqrt.rn.f64 d, a;", doubles, |s| s.is_f64(|[a, ..]| a.sqrt())).needing(C::FLOAT64),

    check64(Has(C::SOUND_FLOATS), "fma.rn.f64 d, a, b, c;", cancelling, |s| s.is_f64(|[a, b, c]| a.mul_add(b, c)))
        .needing(C::FLOAT64),
    check64(Has(C::SOUND_FLOATS), "cvt.rni.f64.f64 d, a;", halves_and_wholes, |s| s.is_f64(|[a, ..]| a.round_ties_even()))
        .needing(C::FLOAT64),
    check32(Has(C::SOUND_FLOATS), "fma.rn.f32 w, x, y, z;", zeros, |s| s.is_f32(|[x, y, z]| x.mul_add(y, z))),
    check32(Has(C::SOUND_FLOATS), "fma.rn.f32 w, x, y, 0f00000000;", zeros, |s| s.is_f32(|[x, y, _]| x.mul_add(y, 0.0))),
    check32(Has(C::SOUND_FLOATS), "min.f32 w, x, y;", zeros, |s| s.result == s.operands[0] | s.operands[1]),
    check32(Has(C::SOUND_FLOATS), "max.f32 w, x, y;", zeros, |s| s.result == s.operands[0] & s.operands[1]),

    check32(Has(C::ACCURATE_NATIVE_MATH), "rcp.approx.f32 w, x;", singles, |s| s.is_within_ulps(1, f64::recip)),
    check32(Has(C::ACCURATE_NATIVE_MATH), "ex2.approx.f32 w, x;", exponents, |s| s.is_within_ulps(2, f64::exp2)),
    check32(Has(C::ACCURATE_NATIVE_MATH), "sqrt.approx.f32 w, x;", singles, |s| s.is_near(-23.0, 0.0, f64::sqrt)),
    check32(Has(C::ACCURATE_NATIVE_MATH), "rsqrt.approx.f32 w, x;", singles, |s| s.is_near(-22.9, 0.0, |x| x.sqrt().recip())),
    check32(Has(C::ACCURATE_NATIVE_MATH), "lg2.approx.f32 w, x;", singles, |s| s.is_near(-22.0, 1.0, f64::log2)),

    check32(Lacks(Q::UNDEFINED_NANS), "cvt.rni.f32.f32 w, 0f7FC00000;", integers, Sample::is_nan),
    check32(Lacks(Q::UNDEFINED_NANS), "cvt.rmi.f32.f32 w, 0f7FC00000;", integers, Sample::is_nan),
    check64(Lacks(Q::UNDEFINED_NANS), "cvt.rmi.f64.f64 d, 0d7FF8000000000000;", integers, |s| f64::from_bits(s.result).is_nan())
        .needing(C::FLOAT64),
    check32(Lacks(Q::UNDEFINED_NANS), "ex2.approx.f32 w, 0f7FC00000;", integers, Sample::is_nan),

    check32(Has(C::FLOAT16_CONVERSIONS), ".reg .b16 h; cvt.u16.u32 h, x; cvt.f32.f16 w, h;",
        |thread| [half_bits(thread), 0, 0],
        |s| s.is_f32(|_| half_value(s.operands[0]))),
    check32(Has(C::FLOAT16_CONVERSIONS), ".reg .b16 h; cvt.rn.f16.f32 h, x; cvt.u32.u16 w, h;",
        |thread| [((half_value(half_bits(thread)) + half_value(half_bits(thread) + 1)) / 2.0).to_bits().into(), 0, 0],
        |s| s.result == half_bits(s.thread).next_multiple_of(2)),

    // The upper product is a tie that the tiny addend breaks, and the lower result is subnormal.
    check32(Has(C::FLOAT16_ARITHMETIC), "fma.rn.f16x2 w, x, y, z;",
        |_| [0x3E00_0003, 0x3C03_4000, 0x0001_0001], |s| s.result == 0x3E05_0007),
    check32(Has(C::FLOAT16_ARITHMETIC), "mul.rn.f16x2 w, x, y; add.rn.f16x2 w, w, z;",
        |_| [0x3E00_0003, 0x3C03_4000, 0x0001_0001], |s| s.result == 0x3E04_0007),
    check32(Has(C::FLOAT16_ARITHMETIC), "max.f16x2 w, x, y; min.f16x2 w, w, z;",
        |_| [0x7C01_0003, 0x8002_0005, 0x0001_7C01], |s| s.result == 0x8002_0005),

    check32(Has(C::BYTE_DOT_PRODUCTS), "dp4a.u32.u32 w, x, y, z;", integers, |s| s.is_dot([false, false])),
    check32(Has(C::BYTE_DOT_PRODUCTS), "dp4a.s32.u32 w, x, y, z;", integers, |s| s.is_dot([true, false])),
    check32(Has(C::BYTE_DOT_PRODUCTS), "dp4a.s32.s32 w, x, y, z;", integers, |s| s.is_dot([true, true])),

    // A compiler that takes the negation for uniform gives all threads one result.
    check32(Lacks(Q::UNIFORM_NEGATION), "cvt.rn.f32.u32 w, thread; neg.f32 w, w; bar.sync 0;", integers,
        |s| s.is_f32(|_| -(s.thread as f32))),

    check64(Has(C::INT64_ATOMICS), "red.global.add.u64 [word], a; bar.sync 0; ld.relaxed.gpu.global.u64 d, [word];",
        integers, |s| s.result == all(integers).fold(0, u64::wrapping_add)),
    check64(Has(C::INT64_ATOMICS), "red.global.max.u64 [word], a; bar.sync 0; ld.relaxed.gpu.global.u64 d, [word];",
        integers, |s| Some(s.result) == all(integers).max()),
    // Three quarters of the last place must round up.
    check32(Has(C::F32_ATOMIC_ADD),
        "st.relaxed.gpu.global.b32 [word], 0f4B000000; bar.sync 0;
        red.global.add.f32 [word], 0f3F400000; bar.sync 0; ld.relaxed.gpu.global.b32 w, [word];",
        integers, |s| s.is_f32(|_| ((1 << 23) + THREADS) as f32)),
    check32(Has(C::SHARED_F32_ATOMIC_ADD),
        "st.volatile.shared.b32 [cell], 0f4B000000; bar.sync 0;
        red.shared.add.f32 [cell], 0f3F400000; bar.sync 0; ld.volatile.shared.b32 w, [cell];",
        integers, |s| s.is_f32(|_| ((1 << 23) + THREADS) as f32)),
    check64(Has(C::F64_ATOMIC_ADD),
        "st.relaxed.gpu.global.b64 [word], 0d4330000000000000; bar.sync 0;
        red.global.add.f64 [word], 0d3FE8000000000000; bar.sync 0; ld.relaxed.gpu.global.b64 d, [word];",
        integers, |s| s.is_f64(|_| 2f64.powi(52) + f64::from(THREADS))).needing(C::FLOAT64.union(C::INT64_ATOMICS)),
    check32(Has(C::SYSTEM_SCOPE),
        "red.release.sys.global.add.u32 [word], 1; fence.sc.sys; bar.sync 0; ld.acquire.sys.global.u32 w, [word];",
        integers, |s| s.result == u64::from(THREADS)),
    // No addition may be lost when all threads make both kinds at once.
    check64(Lacks(Q::MIXED_SHARED_ATOMICS),
        "st.volatile.shared.u64 [cell], 0; bar.sync 0;
        mov.b32 z, 0;
        again:
        red.shared.add.u32 [cell], 1; red.shared.add.u64 [cell], 0x100000000;
        add.u32 z, z, 1; setp.lt.u32 p, z, 16; @p bra again;
        bar.sync 0; ld.volatile.shared.u64 d, [cell];",
        integers, |s| s.result == 16 * u64::from(THREADS) * 0x1_0000_0001).needing(C::INT64_ATOMICS),
    // The compiler cannot know that the two addresses are one.
    check32(Lacks(Q::MIXED_SHARED_ATOMICS),
        ".shared .align 8 .b64 own[128];
        .reg .b32 seen;
        mov.u32 w, own; add.u32 x, x, w; add.u32 y, y, w;
        st.shared.u64 [x], 0; mov.b32 w, 0;
        again:
        atom.shared.add.u64 d, [x], 1; atom.shared.add.u32 seen, [y], 0; add.u32 w, w, seen;
        sub.u32 z, z, 1; setp.ne.u32 p, z, 0; @p bra again;",
        |thread| [8 * u64::from(thread), 8 * u64::from(thread), 4], |s| s.result == 1 + 2 + 3 + 4)
        .needing(C::INT64_ATOMICS),

    // These come first: behind a shuffle that some lanes skip, they might meet that one, and be emulated.
    check32(Has(C::SUBGROUP_SHIFTS), "shfl.sync.up.b32 w, x, 5, 0, y;", with_warp,
        |s| s.is_from(if s.thread % 32 < 5 { s.thread } else { s.thread - 5 })).needing(C::SUBGROUPS_32),
    check32(Has(C::SUBGROUP_SHIFTS), "shfl.sync.bfly.b32 w, x, 16, 31, y;", with_warp,
        |s| s.thread ^ 16 >= THREADS || s.is_from(s.thread ^ 16)).needing(C::SUBGROUPS_32),
    check32(Has(C::SUBGROUPS_32), "shfl.sync.bfly.b32 w, x, 15, 31, y;", with_warp, |s| s.is_from(s.thread ^ 15)),
    check32(Has(C::SUBGROUPS_32), "shfl.sync.idx.b32 w, x, 3, 31, y;", with_warp, |s| s.is_from(s.thread & !31 | 3)),
    // The full mask lets lanes show that a partial warp does not have.
    check32(Has(C::SUBGROUPS_32), "setp.ne.u32 p, y, 0; vote.sync.ballot.b32 w, p, -1;", with_warp,
        |s| s.result == s.operands[1]),
    check32(Has(C::SUBGROUPS_32),
        "and.b32 w, thread, 1; setp.eq.u32 p, w, 0; @p bra done;
        and.b32 y, y, 0xAAAAAAAA; shfl.sync.bfly.b32 w, x, 6, 31, y;
        done:",
        with_warp, |s| if s.thread % 2 == 1 { s.is_from(s.thread ^ 6) } else { s.result == 0 }),
    check32(Has(C::SUBGROUPS_32),
        "and.b32 w, thread, 1; setp.eq.u32 p, w, 0; @p bra done;
        and.b32 y, y, 0xAAAAAAAA; and.b32 w, thread, 2; setp.ne.u32 p, w, 0; vote.sync.ballot.b32 w, p, y;
        done:",
        with_warp, |s| s.result == if s.thread % 2 == 1 { s.operands[1] & 0x8888_8888 } else { 0 }),

    check32(Lacks(Q::LARGE_FRAMES),
        ".local .align 4 .b32 frame[1024];
        .reg .b64 first, last;
        mov.u64 first, frame; mad.wide.u32 last, z, 4, first; mad.wide.u32 first, thread, 4, first;
        st.local.b32 [first], x; st.local.b32 [last], y;
        ld.local.b32 x, [first]; shfl.sync.bfly.b32 w, x, 1, 31, y;",
        with_warp, |s| s.is_from(s.thread ^ 1)).needing(C::SUBGROUPS_32),
    // A driver may form subgroups from the threads that are left.
    check32(Lacks(Q::DROPPED_THREADS),
        "setp.lt.u32 p, thread, 8; @p exit;
        setp.ne.u32 p, y, 0; vote.sync.ballot.b32 w, p, -1;",
        with_warp, |s| s.thread < 8 || s.result == if s.thread < 32 { 0xFFFF_FF00 } else { s.operands[1] })
        .needing(C::SUBGROUPS_32),
    // Each warp waits for all the others, but gives up in the end.
    check32(Has(C::INDEPENDENT_SUBGROUPS),
        "st.volatile.shared.u32 [cell], 0; bar.sync 0;
        red.shared.add.u32 [cell], 1;
        mov.b32 y, 0;
        again:
        ld.volatile.shared.u32 w, [cell];
        add.u32 y, y, 1; setp.lt.u32 p, y, 50000; setp.lt.and.u32 p, w, z, p;
        vote.sync.any.pred p, p, -1; @p bra again;",
        |_| [0, 0, THREADS.into()], |s| s.result == u64::from(THREADS)).needing(C::SUBGROUPS_32),

    check64(Has(C::MATRIX_UNITS), F16.code, |thread| F16.operands(thread), |s| F16.accepts(s)).needing(C::SUBGROUPS_32),
    check64(Has(C::MATRIX_UNITS), S8_U8.code, |thread| S8_U8.operands(thread), |s| S8_U8.accepts(s)).needing(C::SUBGROUPS_32),
    check64(Has(C::MATRIX_UNITS), U8_S8.code, |thread| U8_S8.operands(thread), |s| U8_S8.accepts(s)).needing(C::SUBGROUPS_32),
    check64(Has(C::MATRIX_UNITS_FOR_BF16), BF16.code, |thread| BF16.operands(thread), |s| BF16.accepts(s)).needing(C::SUBGROUPS_32),
    check64(Has(C::MATRIX_UNITS_FOR_BF16), TF32.code, |thread| TF32.operands(thread), |s| TF32.accepts(s)).needing(C::SUBGROUPS_32),
];

impl Sample {
    fn is_f32(&self, exact: impl Fn([f32; 3]) -> f32) -> bool {
        self.result == u64::from(exact(self.operands.map(single)).to_bits())
    }

    fn is_f64(&self, exact: impl Fn([f64; 3]) -> f64) -> bool {
        self.result == exact(self.operands.map(f64::from_bits)).to_bits()
    }

    /// Whether the result is `z` plus the dot product of the bytes of `x` and `y`, each signed or not.
    fn is_dot(&self, signed: [bool; 2]) -> bool {
        let byte = |operand: usize, nth: usize| {
            let byte = self.operands[operand].to_le_bytes()[nth];
            if signed[operand] { i32::from(byte as i8) } else { byte.into() }
        };
        let dot = (0..4).map(|nth| byte(0, nth) * byte(1, nth)).sum();
        self.result == u64::from((self.operands[2] as u32).wrapping_add_signed(dot))
    }

    fn is_nan(&self) -> bool {
        single(self.result).is_nan()
    }

    fn is_within_ulps(&self, ulps: u64, exact: fn(f64) -> f64) -> bool {
        self.result.abs_diff((exact(single(self.operands[0]).into()) as f32).to_bits().into()) <= ulps
    }

    /// Within two to the power `error` of the exact result, relative to the larger of that and `floor`.
    fn is_near(&self, error: f64, floor: f64, exact: fn(f64) -> f64) -> bool {
        let exact = exact(single(self.operands[0]).into());
        (f64::from(single(self.result)) - exact).abs() <= error.exp2() * exact.abs().max(floor)
    }

    /// Whether the result is the first of that thread's [`with_warp`] operands.
    fn is_from(&self, thread: u32) -> bool {
        self.result == with_warp(thread)[0]
    }
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// Every thread's first operand.
fn all(operands: fn(u32) -> [u64; 3]) -> impl Iterator<Item = u64> {
    (0..THREADS).map(move |thread| operands(thread)[0])
}

/// Bits without a pattern.
fn integers(thread: u32) -> [u64; 3] {
    let mut random = fastrand::Rng::with_seed(thread.into());
    std::array::from_fn(|_| random.u64(..))
}

/// From 1/16 to 16.
fn singles(thread: u32) -> [u64; 3] {
    integers(thread).map(|bits| (bits >> 38) + (123 << 23))
}

/// From 1/16 to 16.
fn doubles(thread: u32) -> [u64; 3] {
    integers(thread).map(|bits| (bits >> 9) + (1019 << 52))
}

/// From -8 to 8.
fn exponents(thread: u32) -> [u64; 3] {
    singles(thread).map(|bits| (single(bits) - 8.0).to_bits().into())
}

/// Two subnormals, and a number from 1/16 to 16.
fn subnormals(thread: u32) -> [u64; 3] {
    let [x, y, _] = integers(thread).map(|bits| bits >> 41 | 1);
    [x, y, singles(thread)[2]]
}

/// Normal numbers whose products are subnormal.
fn tiny_factors(thread: u32) -> [u64; 3] {
    singles(thread).map(|bits| bits - (68 << 23))
}

/// The addend leaves only the product's rounding error.
fn cancelling(thread: u32) -> [u64; 3] {
    let [a, b, _] = doubles(thread).map(f64::from_bits);
    [a, b, -(a * b)].map(f64::to_bits)
}

/// Ties, and odd numbers too large to have a fraction, up to 2^111.
fn halves_and_wholes(thread: u32) -> [u64; 3] {
    [((f64::from(thread).exp2() + 0.5).to_bits() | u64::from(thread > 51)), 0, 0]
}

/// Every choice of signs.
fn zeros(thread: u32) -> [u64; 3] {
    [0, 1, 2].map(|place| u64::from(thread >> place & 1) << 31)
}

/// A value of its own, the mask of the thread's warp, and a large index.
fn with_warp(thread: u32) -> [u64; 3] {
    let lanes = (THREADS - (thread & !31)).min(32);
    [integers(thread)[0] >> 32, (1 << lanes) - 1, 1023]
}

/// Finite f16 numbers of all sizes, odd and even, the first of them subnormal.
fn half_bits(thread: u32) -> u64 {
    u64::from(thread) * 283
}

fn half_value(bits: u64) -> f32 {
    let (exponent, fraction) = (bits as i32 >> 10, bits as u16 & 0x3FF);
    f32::from(if exponent == 0 { fraction } else { fraction | 0x400 }) * 2f32.powi(exponent.max(1) - 25)
}
