//! The types of values. Floats narrower than 32 bits travel as integers, but for the operands and the results of
//! [`Op::Half`](super::Op::Half) and of the device's f16 arithmetic.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::Deserialize;

use crate::manifest::HiddenArgument;

/// Where an address points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
pub enum Space {
    /// Any of the others, told by a tag in the high bits. None is left after state-space resolution.
    Generic,
    /// Device memory, by its real address. Constant memory is part of it.
    Global,
    /// An offset into the block's shared memory.
    Shared,
    /// An offset into the thread's frame.
    Local,
}

impl Space {
    /// What a generic address adds to an address in this space. No device address has these high bits.
    pub const fn tag(self) -> u64 {
        match self {
            Self::Generic | Self::Global => 0,
            Self::Shared => 0x7e00_0001 << 32,
            Self::Local => 0x7e00_0002 << 32,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Void,
    Bool,
    Int,
    Float,
    Pointer,
}

/// A scalar, or a vector: what is loaded or stored whole, a matrix fragment or a pair of f16. Its four bytes are
/// compared and hashed as one word.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, align(4))]
pub struct Type {
    kind: Kind,
    bits: u8,
    lanes: u8,
    /// `Generic` for all but pointers.
    space: Space,
}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(u32::from_le_bytes([self.kind as u8, self.bits, self.lanes, self.space as u8]));
    }
}

impl Type {
    /// No value that an instruction could compute with.
    pub const VOID: Self = Self::scalar(Kind::Void, 0);
    pub const BOOL: Self = Self::scalar(Kind::Bool, 1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F16: Self = Self::float(16);
    pub const F32: Self = Self::float(32);
    pub const F64: Self = Self::float(64);

    const fn scalar(kind: Kind, bits: u32) -> Self {
        Self { kind, bits: bits as u8, lanes: 1, space: Space::Generic }
    }

    /// The integer of 8, 16, 32 or 64 bits.
    pub const fn int(bits: u32) -> Self {
        Self::scalar(Kind::Int, bits)
    }

    /// The float of that width.
    pub const fn float(bits: u32) -> Self {
        Self::scalar(Kind::Float, bits)
    }

    /// A pointer to bytes.
    pub const fn pointer(space: Space) -> Self {
        Self { space, ..Self::scalar(Kind::Pointer, 64) }
    }

    /// The type of an argument that the host adds.
    pub const fn of_hidden(argument: HiddenArgument) -> Self {
        match argument {
            HiddenArgument::SharedMemory { .. } => Self::pointer(Space::Shared),
            HiddenArgument::DynamicSharedBytes => Self::I32,
            _ => Self::I64,
        }
    }

    /// A vector of this element.
    pub const fn by(self, lanes: usize) -> Self {
        Self { lanes: lanes as u8, ..self }
    }

    /// The type of one lane.
    pub const fn element(self) -> Self {
        self.by(1)
    }

    /// The number of lanes, which is 1 for a scalar.
    pub const fn lanes(self) -> usize {
        self.lanes as usize
    }

    /// The width of one lane.
    pub const fn bits(self) -> u32 {
        self.bits as u32
    }

    /// The size of all lanes in memory.
    pub const fn bytes(self) -> u32 {
        self.bits() / 8 * self.lanes as u32
    }

    /// One lane with every bit set.
    pub const fn mask(self) -> u64 {
        ((1u128 << self.bits()) - 1) as u64
    }

    /// `bits`, read as a signed number of this width.
    pub const fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        ((bits << unused) as i64) >> unused
    }

    /// The integer of the same width.
    pub const fn as_int(self) -> Self {
        Self::int(self.bits())
    }

    pub const fn is_int(self) -> bool {
        matches!(self.kind, Kind::Int)
    }

    pub const fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float)
    }

    /// Where it points, if it is a pointer.
    pub const fn pointee_space(self) -> Option<Space> {
        if matches!(self.kind, Kind::Pointer) { Some(self.space) } else { None }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Void => f.write_str("void"),
            Kind::Bool => f.write_str("bool"),
            Kind::Int => write!(f, "i{}", self.bits),
            Kind::Float => write!(f, "f{}", self.bits),
            Kind::Pointer => write!(f, "*{:?}", self.space),
        }?;
        if self.lanes > 1 { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}
