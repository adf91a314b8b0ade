//! Approximations, which may give anything within the manual's error bounds. Special inputs have exact results.

use std::f64::consts::{PI, TAU};

use ptx_parser::{Instruction, ScalarType};
use rustc_apfloat::Round;

use super::float::{each_lane, format, lanes};
use super::unsupported;
use crate::Result;
use crate::block::Block;
use crate::format::{Format, widen};
use crate::program::Operand;
use crate::value::{Lane, Value};

/// A largest error. `Absolute` and `Relative` are given as powers of two.
#[derive(Clone, Copy)]
enum Bound {
    /// From the correctly rounded result.
    Ulps(u64),
    Absolute(f64),
    Relative(f64),
    Exact,
    None,
}

impl Block<'_> {
    pub(super) fn approximate(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use {Bound::*, Instruction::*};
        let (d, result) = match *instruction {
            DivFloat(i) => {
                let ([a, _], [b, _]) = (self.numbers(i.a, i.ftz), self.numbers(i.b, i.ftz));
                let (exact, bound) = match b.abs() {
                    _ if b == 0.0 || !b.is_finite() => (a / b, Exact),
                    size if i.approx && size > 2f64.powi(126) => (a * 0f64.copysign(b), Exact),
                    size if i.approx && size < 2f64.powi(-126) => (a / b, None),
                    _ => (a / b, if a == 0.0 || !a.is_finite() { Exact } else { Ulps(2) }),
                };
                (i.d, value(Format::F32, within(Format::F32, exact, bound, i.ftz)))
            }
            Rcp(i) if i.ty == ScalarType::F64 => (i.d, self.on_upper_word(i.a, f64::recip)),
            Rsqrt(i) if i.ty == ScalarType::F64 && i.ftz => (i.d, self.on_upper_word(i.a, |a| a.sqrt().recip())),
            // The manual gives no bound. CUDA's `rsqrt` promises one ulp, and the host's formula is off by up to two.
            Rsqrt(i) if i.ty == ScalarType::F64 => (i.d, self.function(i.a, false, |a| (a.sqrt().recip(), Ulps(3)))),
            Rcp(i) => (i.d, self.function(i.a, i.ftz, |a| (a.recip(), Ulps(1)))),
            Sqrt(i) => (i.d, self.function(i.a, i.ftz, |a| (a.sqrt(), Relative(-23.0)))),
            Rsqrt(i) => (i.d, self.function(i.a, i.ftz, |a| (a.sqrt().recip(), Relative(-22.9)))),
            Sin(i) => (i.d, self.function(i.a, i.ftz, |a| circular(f64::sin, a, i.two_pi))),
            Cos(i) => (i.d, self.function(i.a, i.ftz, |a| circular(f64::cos, a, i.two_pi))),
            Lg2(i) => {
                let bound = |a| if a > 0.5 && a < 2.0 { Absolute(-22.0) } else { Relative(-22.0) };
                (i.d, self.function(i.a, i.ftz, |a| (a.log2(), bound(a))))
            }
            Ex2(i) => {
                let bound = by_format(i.ty, [Relative(-9.9), Relative(-7.0), Ulps(2)]);
                (i.d, self.function(i.a, i.ftz, |a| (a.exp2(), bound)))
            }
            Tanh(i) => {
                let bound = by_format(i.ty, [Absolute(-10.987), Absolute(-8.0), Relative(-11.0)]);
                (i.d, self.function(i.a, false, |a| (a.tanh(), bound)))
            }
            _ => return unsupported(),
        };
        self.write(d, result);
        Ok(())
    }

    fn function(&mut self, a: Operand, ftz: bool, function: impl Fn(f64) -> (f64, Bound)) -> Value {
        let (format, inputs) = (format(a.ty), self.numbers(a, ftz));
        let lanes = inputs.map(|a| {
            let (exact, bound) = function(a);
            within(format, exact, if a == 0.0 || !a.is_finite() { Bound::Exact } else { bound }, ftz)
        });
        if lanes[0].is_none() {
            Value::UNSPECIFIED
        } else {
            each_lane(a.ty, |lane| lanes[lane].unwrap_or(Lane::AnyNan))
        }
    }

    /// The manual gives no bound here, beyond a result of 20 fraction bits.
    fn on_upper_word(&mut self, a: Operand, function: fn(f64) -> f64) -> Value {
        let (format, bits) = (Format::F64_UPPER, self.encodings(a, false)[0]);
        let a = format.decode(lanes(format, (bits >> 32 << 32).into(), true)[0]);
        let bound = if a == 0.0 || !a.is_finite() { Bound::Exact } else { Bound::Ulps(2) };
        // A NaN whose payload is all in the lower word may or may not pass for an infinity.
        let hidden_nan = Format::F64.is_nan(bits) && !a.is_nan();
        value(format, within(format, function(a), if hidden_nan { Bound::None } else { bound }, true))
    }
}

fn value(format: Format, lane: Option<Lane>) -> Value {
    lane.map_or(Value::UNSPECIFIED, |lane| Value::floats(format, lane, None))
}

fn by_format(ty: ScalarType, [half, bfloat, single]: [Bound; 3]) -> Bound {
    match format(ty) {
        Format::F16 => half,
        Format::BF16 => bfloat,
        _ => single,
    }
}

fn circular(function: fn(f64) -> f64, a: f64, in_turns: bool) -> (f64, Bound) {
    let angle = if in_turns { a * TAU } else { a };
    let bound = match angle.abs() {
        size if size <= TAU => Bound::Absolute(-20.5),
        size if size <= 100.0 * PI => Bound::Absolute(-14.7),
        _ => Bound::None,
    };
    (function(angle), bound)
}

/// The numbers within `bound` of `exact`, and always the nearest one. `None` stands for anything at all.
fn within(format: Format, exact: f64, bound: Bound, ftz: bool) -> Option<Lane> {
    let (nearest, infinity) = (format.encode(exact), format.encode(f64::INFINITY));
    let around = |error: f64| {
        // For the narrow formats, hardware keeps the bound only before it cuts the result down to size.
        let inwards = [Round::TowardPositive, Round::TowardNegative];
        let [up, down] = if format.width() == 16 { [Round::TowardZero; 2] } else { inwards };
        let (low, high) = (format.round(widen(exact - error), up), format.round(widen(exact + error), down));
        [
            std::cmp::min_by_key(low, nearest, |&x| format.rank(x)),
            std::cmp::max_by_key(high, nearest, |&x| format.rank(x)),
        ]
    };
    let range = match bound {
        Bound::None => return None,
        _ if exact.is_nan() => return Some(Lane::AnyNan),
        Bound::Ulps(count) => {
            let (sign, size) = (nearest & format.sign(), nearest & !format.sign());
            let [near, far] = [size.saturating_sub(count * format.step()), infinity.min(size + count * format.step())];
            if sign == 0 { [near, far] } else { [sign | far, sign | near] }
        }
        Bound::Absolute(power) => around(power.exp2()),
        Bound::Relative(power) if exact.is_finite() && exact != 0.0 => around(exact.abs() * power.exp2()),
        Bound::Relative(_) | Bound::Exact => [nearest; 2],
    };
    let flush = |bits| if ftz { format.flush(bits) } else { bits };
    let [low, high] = range.map(flush);
    Some(if low == high { Lane::Exactly(low) } else { Lane::Near(flush(nearest), [low, high]) })
}
