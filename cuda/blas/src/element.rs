//! The types of numbers.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    F64,
    F32,
    F16,
    Bf16,
    I8,
    I32,
    I64,
}

impl Element {
    pub const fn bytes(self) -> i64 {
        match self {
            Self::F64 | Self::I64 => 8,
            Self::F32 | Self::I32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::I8 => 1,
        }
    }

    pub const fn is_float(self) -> bool {
        !matches!(self, Self::I8 | Self::I32 | Self::I64)
    }

    /// The type that it is computed in.
    pub const fn widened(self) -> Self {
        match self {
            Self::F16 | Self::Bf16 => Self::F32,
            Self::I8 => Self::I32,
            other => other,
        }
    }

    /// The number at the start of `bytes`.
    pub fn decode(self, bytes: &[u8]) -> f64 {
        let bits = bytes[..self.bytes() as usize].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::Bf16 => bf16::from_bits(bits as u16).into(),
            Self::I8 => (bits as i8).into(),
            Self::I32 => (bits as i32).into(),
            Self::I64 => bits as i64 as f64,
        }
    }

    /// The bits of `number` in this type.
    pub fn encode(self, number: f64) -> u64 {
        match self {
            Self::F64 => number.to_bits(),
            Self::F32 => (number as f32).to_bits().into(),
            Self::F16 => f16::from_f64(number).to_bits().into(),
            Self::Bf16 => bf16::from_f64(number).to_bits().into(),
            Self::I8 | Self::I32 | Self::I64 => number as i64 as u64,
        }
    }

    /// Its name in PTX's arithmetic.
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::F64 => "f64",
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::I8 => "s8",
            Self::I32 => "s32",
            Self::I64 => "s64",
        }
    }
}
