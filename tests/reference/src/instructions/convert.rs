//! Conversions.

use ptx_parser::{Instruction, Rounding, ScalarType, forms};
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round};

use super::float::{Finish, each_lane, mode};
use super::unsupported;
use crate::block::Block;
use crate::format::widen;
use crate::program::Operand;
use crate::value::{Value, saturate, truncate};
use crate::{Format, Result};

impl Block<'_> {
    pub(super) fn convert(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        let packing =
            |to, rounding, relu, satfinite| Finish { relu, satfinite, ..Finish::new(to, Some(rounding), false, false) };
        let (d, result) = match *instruction {
            Instruction::Cvt(i) if i.to.is_float() => (i.d, self.convert_to_float(i)),
            Instruction::Cvt(i) => (i.d, (self.convert_to_integer(i) as u128).into()),
            Instruction::CvtPair(i) if i.to == ScalarType::Ue8m0x2 => {
                (i.d, to_exponents([i.b, i.a].map(|x| self.numbers(x, false)[0]), i.rounding, i.satfinite))
            }
            Instruction::CvtX2(i) if i.to == ScalarType::Ue8m0x2 => {
                (i.d, to_exponents(self.numbers(i.a, false), i.rounding, i.satfinite))
            }
            Instruction::CvtX2(i) if i.from == ScalarType::Ue8m0x2 => {
                let (finish, exponents) = (Finish::new(i.to, None, false, false), self.bits(i.a).to_le_bytes());
                (i.d, each_lane(i.to, |lane| finish.lane(widen(from_exponent(exponents[lane])))))
            }
            Instruction::CvtStochastic(i @ forms::CvtStochastic { b: Some(b), .. }) => {
                let (finish, noise) = (packing(i.to, Rounding::Rn, i.relu, i.satfinite), self.word(i.random));
                let inputs = [b, i.a].map(|x| self.numbers(x, false)[0]);
                let round = |lane: usize| round_at_random(finish.format, inputs[lane], noise >> (16 * lane));
                (i.d, each_lane(i.to, |lane| finish.lane(widen(round(lane)))))
            }
            Instruction::CvtPair(i) => {
                let (finish, inputs) =
                    (packing(i.to, i.rounding, i.relu, i.satfinite), [i.b, i.a].map(|x| self.numbers(x, false)[0]));
                (i.d, each_lane(i.to, |lane| finish.lane(widen(inputs[lane]))))
            }
            Instruction::CvtX2(i) => {
                (i.d, self.rounded(i.to, packing(i.to, i.rounding, i.relu, i.satfinite), [i.a], |[a]| widen(a)))
            }
            Instruction::CvtPack(i) => {
                let width = i.to.bits();
                let [a, b] =
                    [i.a, i.b].map(|x| truncate(saturate(self.integer(x), width, i.to.is_signed()) as u128, width));
                (i.d, ((i.c.map_or(0, |c| self.bits(c)) << width | a) << width | b).into())
            }
            Instruction::CvtNarrow(i) if i.to == ScalarType::S2f6x2 => {
                let inputs = match i.b {
                    Some(b) => [b, i.a].map(|x| self.numbers(x, false)[0]),
                    None => self.numbers(i.a, false),
                };
                let scales = self.scale_factors(i.scale);
                let lanes = [0, 1].map(|lane| to_fixed_point(inputs[lane] / scales[lane], i.rounding, i.relu) as u8);
                (i.d, u16::from_le_bytes(lanes).into())
            }
            Instruction::CvtWiden(i) if i.from != ScalarType::Ue5m3x2 => {
                let inputs = match i.from {
                    ScalarType::S2f6x2 => {
                        (self.bits(i.a) as u16).to_le_bytes().map(|byte| f64::from(byte as i8) / 64.0)
                    }
                    _ => self.numbers(i.a, false),
                };
                let (finish, scales) = (packing(i.to, Rounding::Rn, i.relu, i.satfinite), self.scale_factors(i.scale));
                (i.d, each_lane(i.to, |lane| finish.lane(widen(inputs[lane] * scales[lane]))))
            }
            _ => return unsupported(),
        };
        self.write(d, result);
        Ok(())
    }

    fn scale_factors(&mut self, operand: Option<Operand>) -> [f64; 2] {
        operand.map_or([1.0; 2], |operand| (self.bits(operand) as u16).to_le_bytes().map(from_exponent))
    }

    fn convert_to_float(&mut self, i: forms::Cvt<Operand>) -> Value {
        // Hardware does not flush the source of a conversion to `.f16`, which only the directed roundings show.
        let flushes_source = i.ftz && i.from == ScalarType::F32 && i.to != ScalarType::F16;
        let mut exact = match i.from.is_float() {
            true => widen(self.numbers(i.a, flushes_source)[0]),
            false => Quad::from_i128(self.integer(i.a)).value,
        };
        if i.rounding == Some(Rounding::Rna) && exact.is_nan() {
            // Hardware drops the low bits of a NaN, even if they are all of its payload.
            exact = widen(Format::TF32.decode(self.bits(i.a) as u64 & !(Format::TF32.step() - 1)));
        }
        if matches!(i.rounding, Some(Rounding::Rni | Rounding::Rzi | Rounding::Rmi | Rounding::Rpi)) {
            exact = exact.round_to_integral(mode(i.rounding)).value.copy_sign(exact);
        }
        let finish = Finish::new(i.to, i.rounding, i.ftz && i.to == ScalarType::F32, i.sat);
        each_lane(i.to, |_| Finish { relu: i.relu, satfinite: i.satfinite, ..finish }.lane(exact))
    }

    fn convert_to_integer(&mut self, i: forms::Cvt<Operand>) -> i128 {
        let clamp = |value| saturate(value, i.to.bits(), i.to.is_signed());
        if !i.from.is_float() {
            return if i.sat { clamp(self.integer(i.a)) } else { self.integer(i.a) };
        }
        match self.numbers(i.a, i.ftz)[0] {
            a if a.is_nan() && (i.from == ScalarType::F64 || i.to.bits() == 64) => 1 << (i.to.bits() - 1),
            a if a.is_nan() => 0,
            a => clamp(widen(a).to_i128_r(128, mode(i.rounding), &mut false).value),
        }
    }
}

/// The number that a `.ue8m0` stands for.
pub(super) fn from_exponent(exponent: u8) -> f64 {
    if exponent == 255 { f64::NAN } else { 2f64.powi(i32::from(exponent) - 127) }
}

/// The nearest `.s2f6`, or the next toward zero.
fn to_fixed_point(number: f64, rounding: Rounding, relu: bool) -> i8 {
    let steps = if rounding == Rounding::Rz { (number * 64.0).trunc() } else { (number * 64.0).round_ties_even() };
    if number.is_nan() { i8::MAX } else { (steps as i8).max(if relu { 0 } else { i8::MIN }) }
}

/// Rounds two magnitudes to `.ue8m0`, which has neither a zero nor an infinity.
fn to_exponents(numbers: [f64; 2], rounding: Rounding, satfinite: bool) -> Value {
    let exponent = |number: f64| {
        let size = number.abs();
        let found = match rounding {
            Rounding::Rp => (0..255).find(|&exponent| size <= from_exponent(exponent)),
            _ => (0..255).find(|&exponent| size < 2.0 * from_exponent(exponent)),
        };
        found.unwrap_or(if satfinite && !number.is_nan() { 254 } else { 255 })
    };
    u16::from_le_bytes(numbers.map(exponent)).into()
}

/// Rounds away from zero if the low bits of `noise`, as a fraction of the last place, make up what is missing.
fn round_at_random(format: Format, number: f64, noise: u32) -> f64 {
    if !number.is_finite() {
        return number;
    }
    let chances = if format == Format::F16 { 1 << 13 } else { 1 << 16 };
    let below = format.round(widen(number.abs()), Round::TowardZero);
    let last_place = format.decode(below | 1) - format.decode(below & !1);
    let missing = f64::from(chances - noise % chances) / f64::from(chances);
    let grows = (number.abs() - format.decode(below)) / last_place >= missing;
    format.decode(below + u64::from(grows)).copysign(number)
}
