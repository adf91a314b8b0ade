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
}

impl Element {
    /// In the order of their numbers.
    pub const ALL: [Self; 13] = {
        use Element::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F32Ftz, F64, Bf16, Tf32, Tf32Ftz]
    };

    /// Its size.
    pub fn bytes(self) -> u32 {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::U64 | Self::S64 | Self::F64 => 8,
            _ => 4,
        }
    }

    /// Whether it has NaNs.
    pub fn is_float(self) -> bool {
        self >= Self::F16
    }
}
