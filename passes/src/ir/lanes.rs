//! The numbers in a register of any float format. Those narrower than f32 are computed on as f32.

use smallvec::SmallVec;

use super::format::{Format, Rounding, power_of_two, sign};
use super::{Builder, Clamp, FloatMode, FloatOp, Round, Type, Value, Values};

/// The zero bits below a tf32 in its register.
const TF32_PADDING: u32 = Format::F32.bits() - Format::TF32.bits();

impl Format {
    /// The number in the low bits of `encoded`, exactly, as an f32 unless it is an f64.
    pub fn decode(self, b: &Builder, encoded: Value) -> Value {
        let from_half = |half| b.float(FloatOp::FromHalf, FloatMode::NEAREST, &[half]);
        match self {
            Self::F64 => b.bitcast(encoded, Type::F64),
            Self::F32 => b.bitcast(encoded, Type::F32),
            Self::TF32 => b.bitcast(b.and(b.as_int(encoded), u32::MAX << TF32_PADDING), Type::F32),
            Self::F16 => from_half(b.zext(encoded, Type::I16)),
            Self::E5M2 => from_half(b.shl(b.zext(encoded, Type::I16), 8)),
            _ => self.widen(b, encoded),
        }
    }

    /// Rounds an f32 or f64 to a format narrower than f32, and gives the smallest integer that holds it. A value that
    /// has this format already stays as it is.
    pub fn encode(self, b: &Builder, value: Value, rounding: impl Into<Rounding>) -> Value {
        match (self, rounding.into()) {
            (Self::F32 | Self::F64, _) => value,
            (Self::F16, Rounding::Nearest) if b.ty(value) == Type::F32 => {
                b.float(FloatOp::ToHalf, FloatMode::NEAREST, &[value])
            }
            (_, rounding) if self.bits() == Self::TF32.bits() => b.shl(self.narrow(b, value, rounding), TF32_PADDING),
            (_, rounding) => b.zext(self.narrow(b, value, rounding), Type::int(self.bits().next_multiple_of(8))),
        }
    }
}

/// Operands that each hold one or more numbers of 16, 32 or 64 bits, and whether subnormals count as zeros.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub format: Format,
    pub ftz: bool,
}

impl Lanes {
    /// The mode for operations on the numbers. An f16 is flushed as an encoding instead.
    pub fn mode(self) -> FloatMode {
        FloatMode::flushing(self.ftz && self.format != Format::F16)
    }

    /// Flushes the encoding of an f16, if `.ftz` asks for that.
    fn flush_half(self, b: &Builder, encoded: Value) -> Value {
        if self.ftz && self.format == Format::F16 { Format::F16.flush(b, encoded) } else { encoded }
    }

    /// Flushes the f32 result of an f16 operation if it is subnormal when rounded to all 11 bits.
    fn flush_result(self, b: &Builder, number: Value) -> Value {
        if !self.ftz || self.format != Format::F16 {
            return number;
        }
        let is_tiny = b.flt(b.fabs(number), power_of_two(-14) - power_of_two(-26));
        b.select(is_tiny, b.bitcast(sign(b, number), Type::F32), number)
    }

    /// [`Self::flush_half`] on each lane of an integer.
    pub fn flush_halves(self, b: &Builder, packed: Value) -> Value {
        let flushed = || self.split(b, packed).into_iter().map(|lane| self.flush_half(b, lane));
        if self.ftz { b.join(&Values::from_iter(flushed())) } else { packed }
    }

    fn split(self, b: &Builder, packed: Value) -> Values {
        let bits = self.format.bits();
        if b.ty(packed).bits() == bits { Values::from_slice(&[packed]) } else { b.split(packed, Type::int(bits)) }
    }

    /// Calls `compute` for each lane with the numbers that the operands have there.
    pub fn each(self, b: &Builder, operands: &[Value], compute: impl Fn(&[Value]) -> Value) -> Values {
        let split: SmallVec<[Values; 3]> = operands.iter().map(|&operand| self.split(b, operand)).collect();
        let numbers = |nth: usize| split.iter().map(move |lanes| self.format.decode(b, self.flush_half(b, lanes[nth])));
        (0..split[0].len()).map(|nth| compute(&Values::from_iter(numbers(nth)))).collect()
    }

    /// [`Self::each`], with the results rounded and packed like the operands.
    pub fn map(self, b: &Builder, round: Round, operands: &[Value], compute: impl Fn(&[Value]) -> Value) -> Value {
        let encode = |numbers: &[Value]| self.format.encode(b, self.flush_result(b, compute(numbers)), round);
        pack(b, &self.each(b, operands, encode))
    }

    /// Applies `op` to each lane. A sum or product of 16-bit floats is rounded to f32 first, which changes nothing,
    /// since f32 has more than twice their precision.
    pub fn compute(self, b: &Builder, op: FloatOp, mode: FloatMode, clamp: Clamp, operands: &[Value]) -> Value {
        // Rounding twice in one direction is like rounding once; only rounding to nearest needs more care.
        let op = match (op, self.format, mode.round) {
            (FloatOp::Neg | FloatOp::Abs, Format::F16 | Format::BF16, _) => {
                return self.change_sign(b, op, operands[0]);
            }
            (FloatOp::Fma, Format::F16, Round::Nearest) => FloatOp::HalfFma,
            (FloatOp::Fma, Format::BF16, Round::Nearest) => FloatOp::BfloatFma,
            _ => op,
        };
        let mode = FloatMode { ftz: self.mode().ftz, ..mode };
        self.map(b, mode.round, operands, |numbers| clamp.apply(b, b.float(op, mode, numbers)))
    }

    fn change_sign(self, b: &Builder, op: FloatOp, operand: Value) -> Value {
        let operand = self.flush_halves(b, operand);
        if op == FloatOp::Neg { b.xor(operand, 0x8000_8000_u32) } else { b.and(operand, 0x7fff_7fff) }
    }
}

/// Packs lanes into one integer, the lowest first. A single lane keeps its type.
pub fn pack(b: &Builder, lanes: &[Value]) -> Value {
    if let [only] = *lanes { only } else { b.join(lanes) }
}
