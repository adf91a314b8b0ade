//! Floating-point arithmetic with one right result.

use ptx_parser::{FloatClass, Instruction, Rounding, ScalarType};
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round};

use crate::Result;
use crate::block::Block;
use crate::format::{Format, product, quotient, root, sum, widen};
use crate::program::Operand;
use crate::value::{Freedom, Lane, Value, truncate};

/// How an exact result becomes the one that is written.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    pub format: Format,
    pub mode: Round,
    pub ftz: bool,
    pub sat: bool,
    pub relu: bool,
    pub satfinite: bool,
}

impl Finish {
    pub fn new(ty: ScalarType, rounding: Option<Rounding>, ftz: bool, sat: bool) -> Self {
        Self { format: format(ty), mode: mode(rounding), ftz, sat, relu: false, satfinite: false }
    }

    pub fn bits(self, exact: Quad) -> u64 {
        let format = self.format;
        let mut bits = format.round(exact, self.mode);
        if format.is_nan(bits) {
            return if self.sat { 0 } else { bits };
        }
        if self.satfinite {
            bits = bits & format.sign() | format.largest().min(bits & !format.sign());
        }
        // Hardware flushes what is subnormal when rounded to full precision, as it would be one binade higher.
        if self.ftz
            && format.round(exact.abs().scalbn(1).copy_sign(exact), self.mode) & !format.sign()
                < 2 * format.smallest_normal()
        {
            bits &= format.sign();
        }
        if (self.sat || self.relu) && bits & format.sign() != 0 {
            bits = 0;
        }
        if self.sat { bits.min(format.encode(1.0)) } else { bits }
    }

    pub fn lane(self, exact: Quad) -> Lane {
        Lane::computed(self.format, self.bits(exact))
    }

    /// Hardware flushes a tiny quotient before it can round up to the smallest normal number.
    fn quotient(self, a: f64, b: f64) -> Quad {
        let (exact, normal) = (quotient(a, b), widen(self.format.decode(self.format.smallest_normal())));
        if self.ftz && exact.abs() < normal { Quad::ZERO.copy_sign(exact) } else { exact }
    }
}

pub(super) fn format(ty: ScalarType) -> Format {
    Format::of(ty).expect("the table gives this instruction a float type")
}

pub(super) fn mode(rounding: Option<Rounding>) -> Round {
    match rounding {
        Some(Rounding::Rz | Rounding::Rzi) => Round::TowardZero,
        Some(Rounding::Rm | Rounding::Rmi) => Round::TowardNegative,
        Some(Rounding::Rp | Rounding::Rpi) => Round::TowardPositive,
        Some(Rounding::Rna) => Round::NearestTiesToAway,
        _ => Round::NearestTiesToEven,
    }
}

/// The encodings in the lower and upper lane of `bits`.
pub(super) fn lanes(format: Format, bits: u128, ftz: bool) -> [u64; 2] {
    let lanes = [bits, bits >> format.width()].map(|bits| truncate(bits, format.width()) as u64);
    lanes.map(|bits| if ftz { format.flush(bits) } else { bits })
}

/// A value of type `ty`, given each of its lanes.
pub(super) fn each_lane(ty: ScalarType, lane: impl Fn(usize) -> Lane) -> Value {
    Value::floats(format(ty), lane(0), (ty.lanes().1 == 2).then(|| lane(1)))
}

/// The modifiers of `min` and `max`.
#[derive(Clone, Copy, Default)]
pub(super) struct Extremum {
    pub largest: bool,
    pub nan: bool,
    pub abs: bool,
    pub xorsign: bool,
}

impl Extremum {
    pub fn of(self, format: Format, inputs: &[u64]) -> Lane {
        let numbers = inputs.iter().filter(|&&bits| !format.is_nan(bits));
        let numbers = numbers.map(|&bits| if self.abs { bits & !format.sign() } else { bits });
        let chosen = numbers.max_by_key(|&bits| if self.largest { format.rank(bits) } else { !format.rank(bits) });
        match chosen {
            _ if self.nan && inputs.iter().any(|&bits| format.is_nan(bits)) => Lane::AnyNan,
            Some(bits) if self.xorsign => Lane::Exactly(bits | (inputs[0] ^ inputs[1]) & format.sign()),
            Some(bits) => Lane::Exactly(bits),
            None => Lane::AnyNan,
        }
    }
}

impl Block<'_> {
    /// The lanes of a float operand, for an instruction that treats all NaNs alike.
    pub(super) fn encodings(&mut self, operand: Operand, ftz: bool) -> [u64; 2] {
        let value = self.read(operand);
        if !value.is_exact_as(format(operand.ty)) {
            self.guess();
        }
        lanes(format(operand.ty), value.bits, ftz)
    }

    pub(super) fn numbers(&mut self, operand: Operand, ftz: bool) -> [f64; 2] {
        self.encodings(operand, ftz).map(|bits| format(operand.ty).decode(bits))
    }

    pub(super) fn float(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        let (d, result) = match *instruction {
            AddFloat(i) => {
                (i.d, self.add(Finish::new(i.ty, i.rounding, i.ftz, i.sat), [i.a, i.b], 1.0, i.rounding.is_none()))
            }
            SubFloat(i) => {
                (i.d, self.add(Finish::new(i.ty, i.rounding, i.ftz, i.sat), [i.a, i.b], -1.0, i.rounding.is_none()))
            }
            AddMixed(i) => (i.d, self.add(Finish::new(i.ty, i.rounding, false, i.sat), [i.a, i.c], 1.0, false)),
            SubMixed(i) => (i.d, self.add(Finish::new(i.ty, i.rounding, false, i.sat), [i.a, i.c], -1.0, false)),
            MulFloat(i) => {
                let finish = Finish::new(i.ty, i.rounding, i.ftz, i.sat);
                let mut result = self.rounded(i.ty, finish, [i.a, i.b], |[a, b]| product(a, b));
                if i.rounding.is_none() && !i.sat && result.is_exact() {
                    result.freedom = Freedom::Product(self.read(i.a).bits as u64, self.read(i.b).bits as u64);
                }
                (i.d, result)
            }
            Fma(i) if !i.oob => {
                let finish = Finish { relu: i.relu, ..Finish::new(i.ty, Some(i.rounding), i.ftz, i.sat) };
                (i.d, self.fma(i.ty, finish, [i.a, i.b, i.c]))
            }
            Fma(i) => {
                let finish = Finish { relu: i.relu, ..Finish::new(i.ty, Some(i.rounding), i.ftz, i.sat) };
                // The manual does not say which NaN stands for "out of bounds". This is the hardware's.
                let factors = [i.a, i.b].map(|factor| self.encodings(factor, false));
                let [a, b, c] = [i.a, i.b, i.c].map(|operand| self.numbers(operand, false));
                let result = |lane: usize| match factors.iter().any(|factor| factor[lane] & 0x7fff == 0x7ff7) {
                    true => Lane::Exactly(0),
                    false => finish.lane(sum(product(a[lane], b[lane]), c[lane], finish.mode)),
                };
                (i.d, each_lane(i.ty, result))
            }
            MadFloat(i) => (i.d, self.fma(i.ty, Finish::new(i.ty, i.rounding, i.ftz, i.sat), [i.a, i.b, i.c])),
            FmaMixed(i) => (i.d, self.fma(i.ty, Finish::new(i.ty, Some(i.rounding), false, i.sat), [i.a, i.b, i.c])),
            DivFloat(i) if i.rounding.is_some() => {
                let finish = Finish::new(i.ty, i.rounding, i.ftz, false);
                (i.d, self.rounded(i.ty, finish, [i.a, i.b], |[a, b]| finish.quotient(a, b)))
            }
            Rcp(i) if !i.approx => {
                let mut reciprocal = |ftz| {
                    let finish = Finish::new(i.ty, i.rounding, ftz, false);
                    self.rounded(i.ty, finish, [i.a], |[a]| finish.quotient(1.0, a))
                };
                // NVIDIA's assembler takes `.ftz` on `.f64` too, which the manual gives no meaning.
                let open = i.ty == ScalarType::F64 && i.ftz && reciprocal(true).bits != reciprocal(false).bits;
                (i.d, if open { Value::UNSPECIFIED } else { reciprocal(i.ftz) })
            }
            Sqrt(i) if !i.approx => {
                (i.d, self.rounded(i.ty, Finish::new(i.ty, i.rounding, i.ftz, false), [i.a], |[a]| root(a)))
            }
            AbsFloat(i) => {
                (i.d, self.rounded(i.ty, Finish::new(i.ty, None, i.ftz, false), [i.a], |[a]| widen(a.abs())))
            }
            NegFloat(i) => (i.d, self.rounded(i.ty, Finish::new(i.ty, None, i.ftz, false), [i.a], |[a]| widen(-a))),
            MinFloat(i) => {
                let rule = Extremum { largest: false, nan: i.nan, abs: i.abs, xorsign: i.xorsign };
                (i.d, self.extremum(rule, i.a, i.b, i.c, i.ftz))
            }
            MaxFloat(i) => {
                let rule = Extremum { largest: true, nan: i.nan, abs: i.abs, xorsign: i.xorsign };
                (i.d, self.extremum(rule, i.a, i.b, i.c, i.ftz))
            }
            Copysign(i) => {
                let sign = format(i.ty).sign();
                let bits = self.bits(i.a) as u64 & sign | self.encodings(i.b, false)[0] & !sign;
                (i.d, each_lane(i.ty, |_| Lane::computed(format(i.ty), bits)))
            }
            Testp(i) => (i.p, belongs(format(i.ty), self.encodings(i.a, false)[0], i.class).into()),
            _ => return self.approximate(instruction),
        };
        self.write(d, result);
        Ok(())
    }

    pub(super) fn rounded<const N: usize>(
        &mut self,
        ty: ScalarType,
        finish: Finish,
        operands: [Operand; N],
        operation: impl Fn([f64; N]) -> Quad,
    ) -> Value {
        let numbers = operands.map(|operand| self.numbers(operand, finish.ftz));
        each_lane(ty, |lane| finish.lane(operation(numbers.map(|lanes| lanes[lane]))))
    }

    fn fma(&mut self, ty: ScalarType, finish: Finish, operands: [Operand; 3]) -> Value {
        self.rounded(ty, finish, operands, |[a, b, c]| sum(product(a, b), c, finish.mode))
    }

    /// `a + sign * b`. If it `fuses`, an operand that is an unrounded product may go in exactly.
    fn add(&mut self, finish: Finish, [a, b]: [Operand; 2], sign: f64, fuses: bool) -> Value {
        let (x, y) = (self.numbers(a, finish.ftz), self.numbers(b, finish.ftz).map(|b| sign * b));
        let (factors, sign, addend) = match (fuses, self.read(a).freedom, self.read(b).freedom) {
            (true, Freedom::Product(..), Freedom::Product(..)) => {
                self.guess();
                (None, sign, x)
            }
            (true, Freedom::Product(p, q), _) => (Some([p, q]), 1.0, y),
            (true, _, Freedom::Product(p, q)) => (Some([p, q]), sign, x),
            _ => (None, sign, x),
        };
        each_lane(b.ty, |lane| {
            let separate = finish.bits(sum(widen(x[lane]), y[lane], finish.mode));
            let factor = |bits: u64| finish.format.decode(lanes(finish.format, bits.into(), finish.ftz)[lane]);
            match factors
                .map(|[p, q]| finish.bits(sum(product(sign * factor(p), factor(q)), addend[lane], finish.mode)))
            {
                Some(fused) if fused != separate => Lane::Either(separate, fused),
                _ => Lane::computed(finish.format, separate),
            }
        })
    }

    fn extremum(&mut self, rule: Extremum, a: Operand, b: Operand, c: Option<Operand>, ftz: bool) -> Value {
        let inputs = [a, b, c.unwrap_or(b)].map(|operand| self.encodings(operand, ftz));
        each_lane(a.ty, |lane| rule.of(format(a.ty), &inputs.map(|lanes| lanes[lane])))
    }
}

fn belongs(format: Format, bits: u64, class: FloatClass) -> bool {
    let (number, subnormal) = (format.decode(bits), format.flush(bits) != bits);
    match class {
        FloatClass::Finite => number.is_finite(),
        FloatClass::Infinite => number.is_infinite(),
        FloatClass::Number => !number.is_nan(),
        FloatClass::NotANumber => number.is_nan(),
        // Zero counts as normal.
        FloatClass::Normal => number.is_finite() && !subnormal,
        FloatClass::Subnormal => subnormal,
    }
}
