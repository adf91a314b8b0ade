//! The fields of a [tensor map](crate::tensor_map).

use ptx_parser::TensorMapField;
use ptx_parser::forms::TensormapReplace;

use crate::front::lower::{Lowered, space, unsupported};
use crate::ir::{Builder, Space, Type, Value};
use crate::tensor_map;

/// An array of a map, or a single number.
#[derive(Clone, Copy)]
pub struct Field(u32, Type);

pub const ADDRESS: Field = Field(tensor_map::ADDRESS, Type::I64);
pub const STRIDES: Field = Field(tensor_map::STRIDES, Type::I64);
pub const SIZES: Field = Field(tensor_map::SIZES, Type::I32);
pub const BOX: Field = Field(tensor_map::BOX, Type::I16);
pub const STEPS: Field = Field(tensor_map::STEPS, Type::I8);
pub const ELEMENT: Field = Field(tensor_map::ELEMENT, Type::I8);
pub const INTERLEAVE: Field = Field(tensor_map::INTERLEAVE, Type::I8);
pub const SWIZZLE: Field = Field(tensor_map::SWIZZLE, Type::I8);
pub const ATOMICITY: Field = Field(tensor_map::ATOMICITY, Type::I8);
pub const FILL: Field = Field(tensor_map::FILL, Type::I8);
pub const LOWER_CORNER: Field = Field(tensor_map::LOWER_CORNER, Type::I16);
pub const UPPER_CORNER: Field = Field(tensor_map::UPPER_CORNER, Type::I16);

impl Field {
    fn address(self, b: &Builder, map: Value, nth: usize) -> Value {
        b.add(map, self.0 + self.1.bytes() * nth as u32)
    }

    /// From the map at a generic address, as an i32 unless it is wider.
    pub fn read(self, b: &Builder, map: Value, nth: usize) -> Value {
        let value = b.load(Space::Generic, self.address(b, map, nth), self.1);
        // Only the corners can be large enough to have a sign.
        if self.1.bits() < 32 { b.sext(value, Type::I32) } else { value }
    }
}

pub fn replace(b: &Builder, i: TensormapReplace<Value>) -> Lowered {
    let [nth, code] =
        [i.dimension, i.code].map(|constant| constant.and_then(|value| b.bits(value)).unwrap_or(0) as usize);
    let field = match i.field {
        TensorMapField::GlobalAddress => ADDRESS,
        TensorMapField::GlobalStride if nth < 4 => STRIDES,
        TensorMapField::GlobalDim => SIZES,
        TensorMapField::BoxDim => BOX,
        TensorMapField::ElementStride => STEPS,
        TensorMapField::Elemtype => ELEMENT,
        TensorMapField::InterleaveLayout if code <= 2 => INTERLEAVE,
        TensorMapField::SwizzleMode if code <= 3 => SWIZZLE,
        TensorMapField::SwizzleAtomicity if code <= 3 => ATOMICITY,
        TensorMapField::FillMode if code <= 1 => FILL,
        // Each copy names the rank itself, and no tensor has a fifth stride.
        TensorMapField::Rank | TensorMapField::GlobalStride => return Ok(()),
        _ => return unsupported("only the values that sm_90 and sm_120 have are translated"),
    };
    let value = i.value.unwrap_or_else(|| b.i32(code));
    b.store(space(i.space), field.address(b, i.a, nth), b.zext(value, field.1));
    Ok(())
}
