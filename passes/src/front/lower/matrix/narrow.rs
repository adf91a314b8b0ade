//! Floats of four and six bits that take a byte each. An `e4m3` holds every one of them.

use ptx_parser::ScalarType;

use crate::front::lower::float::lanes::format;
use crate::ir::format::Format;
use crate::ir::{Builder, Round, Routine, Type, Value, Values};

/// Each type, with the bit of its byte at which it starts.
const NARROW: [(ScalarType, u32); 3] = [(ScalarType::E3m2, 0), (ScalarType::E2m3, 0), (ScalarType::E2m1, 2)];

static WIDEN: Routine = Routine {
    name: "widen_bytes",
    body: |b, variant, params| {
        let (ty, start) = NARROW[usize::from(variant)];
        let widen = |byte| Format::E4M3.encode(b, format(ty).decode(b, b.lshr(byte, start)), Round::Nearest);
        Some(b.join(&b.split(params[0], Type::I8).into_iter().map(widen).collect::<Values>()))
    },
};

/// The same fragment in a type that the matrix operations have.
pub fn widen(b: &Builder, ty: ScalarType, registers: Value) -> (ScalarType, Value) {
    let Some(variant) = NARROW.iter().position(|known| known.0 == ty) else { return (ty, registers) };
    let widen = |register| b.call_routine(&WIDEN, variant as u16, &[register], Type::I32);
    (ScalarType::E4m3, b.bundle(&b.items(registers).into_iter().map(widen).collect::<Values>()))
}
