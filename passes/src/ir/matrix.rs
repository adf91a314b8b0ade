//! The attributes of dot products and of a warp's matrix operations. [`crate::legalise`] expands them.
//!
//! A fragment is a vector of a lane's registers, or the only one. Nearly every fragment is made of tiles, one to a
//! register. A tile has eight lines, which are rows of A, C and D and columns of B. Lane `4 * line + part` holds one of
//! the four parts of a line: a word of A or B, however many elements that is, or two elements of an accumulator.

use serde::Deserialize;

use super::format::Format;
use super::{Builder, Exchange, Round, Type, Value, WarpKind};

/// A type of which a register holds as many as fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Element {
    B1,
    U4,
    S4,
    U8,
    S8,
    U16,
    S16,
    S32,
    E4m3,
    E5m2,
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
}

impl Element {
    /// In the order of their declaration.
    pub const ALL: [Self; 15] = {
        use Element::*;
        [B1, U4, S4, U8, S8, U16, S16, S32, E4m3, E5m2, F16, Bf16, Tf32, F32, F64]
    };

    /// The bits that it takes up in a register.
    pub fn bits(self) -> u32 {
        match self {
            Self::B1 => 1,
            Self::U4 | Self::S4 => 4,
            Self::U8 | Self::S8 | Self::E4m3 | Self::E5m2 => 8,
            Self::U16 | Self::S16 | Self::F16 | Self::Bf16 => 16,
            Self::S32 | Self::Tf32 | Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn per_register(self) -> u32 {
        (32 / self.bits()).max(1)
    }

    /// The type of a register of them.
    pub fn register(self) -> Type {
        match self {
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            _ => Type::I32,
        }
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::S4 | Self::S8 | Self::S16 | Self::S32)
    }

    /// Its format, if it is a float.
    pub fn format(self) -> Option<Format> {
        Some(match self {
            Self::E4m3 => Format::E4M3,
            Self::E5m2 => Format::E5M2,
            Self::F16 => Format::F16,
            Self::Bf16 => Format::BF16,
            Self::Tf32 => Format::TF32,
            Self::F32 => Format::F32,
            Self::F64 => Format::F64,
            _ => return None,
        })
    }
}

/// The shape and the types of `d = a * b + c`.
///
/// Tiles are numbered down the matrix first: A's by row and then along `k`, B's along `k` and then by column, and an
/// accumulator's by row and then by column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Product {
    /// `m / 8`.
    pub row_tiles: u8,
    /// `n / 8`.
    pub column_tiles: u8,
    /// The tiles along `k` in B.
    pub steps: u8,
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub d: Element,
    pub sum: Sum,
}

impl Product {
    /// `row_tiles`, `column_tiles` and `steps`.
    pub fn tiles(self) -> [usize; 3] {
        [self.row_tiles, self.column_tiles, self.steps].map(usize::from)
    }

    /// Whether it adds products, and does no more to the sum than to saturate an integer.
    pub fn only_sums(self) -> bool {
        self.sum == Sum::Plain || (self.sum, self.d) == (Sum::Saturating, Element::S32)
    }

    /// How many registers a lane has of C or D, if those are their elements.
    pub fn accumulator_registers(self, element: Element) -> usize {
        2 * usize::from(self.row_tiles) * usize::from(self.column_tiles) / element.per_register() as usize
    }
}

/// An operand of Intel's matrix unit, which multiplies 16 rows by 8 columns of 8 words each.
///
/// Its registers have 16 words, so each component of a vector is two of them: with `high` for the fifth bit of the
/// lane and `low` for the rest, component `j` is word `low` of register `2 * j + high`. In the unit's own terms the
/// product is transposed: these rows are its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Role {
    /// Register `k` has word `k` of each row.
    Left,
    /// The columns lie one after another. Each component takes the next 32 halves of them, or words if they are tf32.
    Right,
    /// Register `n` has column `n`.
    Sums,
}

impl Role {
    /// The type of a lane's part of an operand with these elements.
    pub fn ty(self, element: Element) -> Type {
        match (self, element) {
            (Self::Right, Element::Tf32) => Type::F32.by(2),
            (Self::Right, _) => Type::I16.by(4),
            (Self::Left, Element::Tf32) | (Self::Sums, Element::F16 | Element::F32) => Type::F32.by(4),
            _ => Type::I32.by(4),
        }
    }
}

/// How a matrix product adds up its terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Sum {
    /// Integers wrap. Floats are added in any order, with at least the precision of the accumulator.
    Plain,
    /// The same, but the result is limited to the finite numbers of its type, and a NaN becomes zero.
    Saturating,
    /// Each term is added by an fma.
    Fused(Round),
    /// These two count the bits that the operation leaves set.
    And,
    Xor,
}

impl Builder<'_> {
    /// The line of a tile that this lane holds a part of, and which part.
    pub fn place_in_tile(&self) -> (Value, Value) {
        (self.lshr(self.lane(), 2), self.and(self.lane(), 3))
    }

    /// Keeps any lane from running ahead. A warp reads or writes a matrix as one access, and programs rely on that in
    /// place of a `bar.warp.sync`. It costs nothing with subgroups.
    pub fn stay_together(&self) {
        self.aligned_warp(WarpKind::Share(Exchange::Matrix), &[]);
    }
}
