//! Float operations with the results that PTX defines. [`crate::legalise::float`] builds them from what the device has.

use std::fmt;

use serde::Deserialize;

use super::format::Format;
use super::{Builder, Compare, Op, Round, Space, Type, Value, Values};
use crate::target::Capabilities;

/// An operation on f32 or f64 that is correctly rounded and keeps subnormals. A NaN result is any NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum FloatOp {
    /// Only flushes, if the mode says so.
    Copy,
    Neg,
    Abs,
    Add,
    Mul,
    Fma,
    /// These two are an `Fma` on f32 operands that were f16 or bf16. They round to odd, so that rounding the result
    /// to 16 bits is like rounding only once.
    HalfFma,
    BfloatFma,
    Div,
    Sqrt,
    /// These two skip a NaN, and order -0 below +0.
    Min,
    Max,
    Compare(Compare),
    /// Rounds to a whole number.
    Integral,
    /// Between f32 and f64.
    Resize,
    /// From the i16 that holds an f16, to f32.
    FromHalf,
    /// From f32, to the i16 that holds the nearest f16.
    ToHalf,
    Approximate(Approximation),
}

/// A function with the error that PTX allows its `.approx` or `.full` form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Approximation {
    Div,
    Reciprocal,
    Sqrt,
    Rsqrt,
    Exp2,
    Log2,
}

/// The modifiers of a [`FloatOp`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FloatMode {
    pub round: Round,
    /// Subnormal f32 operands and results count as zeros of their sign.
    pub ftz: bool,
    /// A multiplication and an addition that both have this may round only once.
    pub fusable: bool,
}

impl FloatMode {
    /// The default of IEEE 754.
    pub const NEAREST: Self = Self { round: Round::Nearest, ftz: false, fusable: false };

    /// Rounds to nearest, and flushes if `ftz`.
    pub const fn flushing(ftz: bool) -> Self {
        Self { ftz, ..Self::NEAREST }
    }
}

impl fmt::Debug for FloatMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ftz, fusable) = (if self.ftz { ".ftz" } else { "" }, if self.fusable { ".fusable" } else { "" });
        write!(f, "{:?}{ftz}{fusable}", self.round)
    }
}

/// The limits that an instruction's modifiers put on a float result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Clamp {
    Unclamped,
    /// To the range from +0 to 1. A NaN becomes +0.
    Saturate,
    /// A negative number becomes +0, and a NaN the canonical one.
    Relu,
}

impl Clamp {
    /// Limits an f32, or with `Saturate` an f64 too.
    pub fn apply(self, b: &Builder, number: Value) -> Value {
        let limit = |op, number, bound: f64| b.float(op, FloatMode::NEAREST, &[number, b.like(number, bound)]);
        match self {
            Self::Unclamped => number,
            Self::Saturate => limit(FloatOp::Min, limit(FloatOp::Max, number, 0.0), 1.0),
            Self::Relu => b.keep_nans(&[number], limit(FloatOp::Max, number, 0.0)),
        }
    }
}

/// What [`AtomicOp::FAdd`](super::AtomicOp::FAdd) needs, if any device has it for this type and space.
pub fn atomic_add_capability(ty: Type, space: Space) -> Option<Capabilities> {
    match (ty, space) {
        (Type::F32, Space::Global) => Some(Capabilities::F32_ATOMIC_ADD),
        (Type::F64, Space::Global) => Some(Capabilities::F64_ATOMIC_ADD),
        (Type::F32, Space::Shared) => Some(Capabilities::SHARED_F32_ATOMIC_ADD),
        _ => None,
    }
}

impl Builder<'_> {
    pub fn any_nan(&self, numbers: &[Value]) -> Value {
        numbers.iter().fold(self.bool(false), |any, &number| self.or(any, self.is_nan(number)))
    }

    /// Gives the canonical f32 NaN if any of `numbers` is a NaN.
    pub fn keep_nans(&self, numbers: &[Value], otherwise: Value) -> Value {
        self.select(self.any_nan(numbers), self.constant(Type::F32, Format::F32.canonical_nan()), otherwise)
    }

    /// Applies `op` to the one or two f16 in each integer, and gives an integer like them.
    pub fn half(&self, op: FloatOp, mode: FloatMode, clamp: Clamp, operands: &[Value]) -> Value {
        let register = self.ty(operands[0]);
        let ty = Type::F16.by(register.bits() as usize / 16);
        let operands = Values::from_iter(operands.iter().map(|&operand| self.bitcast(operand, ty)));
        let operands = self.function().list(&operands);
        self.bitcast(self.emit(Op::Half { op, mode, clamp, operands }, ty), register)
    }

    /// Applies `op` to its one, two or three operands.
    pub fn float(&self, op: FloatOp, mode: FloatMode, operands: &[Value]) -> Value {
        let source = self.ty(operands[0]);
        let ty = match op {
            FloatOp::Compare(_) => Type::BOOL,
            FloatOp::ToHalf => Type::I16,
            FloatOp::Resize if source == Type::F32 => Type::F64,
            FloatOp::Resize | FloatOp::FromHalf => Type::F32,
            _ => source,
        };
        let [a, b, c] = [0, 1, 2].map(|nth| operands.get(nth).copied().unwrap_or_else(|| self.constant(source, 0)));
        self.emit(Op::Float { op, mode, a, b, c }, ty)
    }
}
