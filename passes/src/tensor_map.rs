//! The [`BYTES`] of a tensor map, which programs treat as opaque. Offsets are in bytes, numbers are little endian, and
//! each array starts with the innermost dimension. A kernel may build a map in zeroed memory, field by field.

/// The u64 address of the tensor. The eight bytes after it are never read, because libraries patch them.
pub const ADDRESS: u32 = 0;
/// Four u64: the bytes between neighbours in each dimension but the first.
pub const STRIDES: u32 = 16;
/// Five u32: the size of the tensor.
pub const SIZES: u32 = 48;
/// Five u16: the size of the box. For im2col, the channels of a pixel and then the pixels of a column.
pub const BOX: u32 = 68;
/// Five u8: the steps through the box, in elements.
pub const STEPS: u32 = 78;
/// A u8 [`Element`].
pub const ELEMENT: u32 = 83;
/// A u8: 0, or 1 and 2 for interleaved slices of 16 and 32 bytes.
pub const INTERLEAVE: u32 = 84;
/// A u8: 0, or 1 to 3 for swizzles of 32 to 128 bytes.
pub const SWIZZLE: u32 = 85;
/// A u8: 1 to fill with [`OUT_OF_BOUNDS_NAN`] in place of zeros.
pub const FILL: u32 = 86;
/// A u8 [`Atomicity`].
pub const ATOMICITY: u32 = 87;
/// Three i16, for the width, height and depth: how far im2col's box starts from the start of the tensor.
pub const LOWER_CORNER: u32 = 88;
/// Three i16: how far it ends from the end.
pub const UPPER_CORNER: u32 = 94;
/// The size of a map.
pub const BYTES: u32 = 128;

/// Every 16 bits of what fills a box outside its tensor. It is a NaN of each float type.
pub const OUT_OF_BOUNDS_NAN: u16 = 0x7ff7;

/// The type of a tensor's elements, as `tensormap.replace` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "they are PTX's types")]
pub enum Element {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Ftz,
    F64,
    Bf16,
    Tf32,
    Tf32Ftz,
    B4x16,
    B4x16P64,
    /// A store takes it for `.b6p2x16`, which has an element in each byte of shared memory.
    B6x16P32,
}

impl Element {
    /// In the order of their numbers.
    pub const ALL: [Self; 16] = {
        use Element::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F32Ftz, F64, Bf16, Tf32, Tf32Ftz, B4x16, B4x16P64, B6x16P32]
    };

    /// What it takes up in shared memory, with its share of any padding.
    pub fn bits(self) -> u32 {
        match self {
            Self::B4x16 => 4,
            Self::U8 | Self::B4x16P64 | Self::B6x16P32 => 8,
            Self::U16 | Self::F16 | Self::Bf16 => 16,
            Self::U64 | Self::S64 | Self::F64 => 64,
            _ => 32,
        }
    }

    /// Whether it has NaNs.
    pub fn is_float(self) -> bool {
        (Self::F16..=Self::Tf32Ftz).contains(&self)
    }
}

/// The pieces that a swizzle of 128 bytes moves, as `tensormap.replace` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are sizes")]
pub enum Atomicity {
    Bytes16,
    Bytes32,
    /// In every other line, a load also exchanges the halves of each 16 bytes.
    Bytes32Flipped,
    Bytes64,
}
