//! `ldmatrix` and `stmatrix` of elements that take a byte each in a register. As with halves, each lane gives the
//! address of a row of 16 bytes.

use ptx_parser::MatrixShape;

use crate::ir::{Builder, Exchange, Space, Type, Value, Values, WarpKind};

/// Elements that lie one after the other from the start of their row.
#[derive(Clone, Copy)]
pub struct Packing {
    pub bits: u32,
    pub is_signed: bool,
}

impl Packing {
    /// A word whose low bits have the elements from `column` up to the next multiple of four.
    fn read(self, b: &Builder, row: Value, column: Value) -> Value {
        let bit = b.mul(column, self.bits);
        let address = b.add(row, b.shl(b.lshr(bit, 5), 2));
        // Elements of six bits reach into the next word, which is at worst the row's padding.
        let count = if self.bits == 6 { 2 } else { 1 };
        let words: Values = (0..count).map(|nth| b.load(Space::Shared, b.add(address, 4 * nth), Type::I32)).collect();
        b.zext(b.lshr(b.join(&words), b.and(bit, 31)), Type::I32)
    }

    fn byte(self, b: &Builder, word: Value, nth: u32) -> Value {
        let (at_top, down) = (b.shl(word, 32 - (nth + 1) * self.bits), 32 - self.bits);
        b.zext(if self.is_signed { b.ashr(at_top, down) } else { b.lshr(at_top, down) }, Type::I8)
    }
}

/// A register has four neighbours in a row of an `m8n16`, or in a column of an `m16n16`.
pub fn load(b: &Builder, destination: Value, address: Value, shape: MatrixShape, packing: Packing) {
    let addresses = b.aligned_warp(WarpKind::Share(Exchange::Matrix), &[address]);
    let (line, part) = b.place_in_tile();
    let read = |row, column| packing.read(b, b.peek(addresses, 0, row), column);
    let register = |nth: u32| {
        b.join(&if shape == MatrixShape::M8n16 {
            let word = read(b.add(line, 8 * nth), b.shl(part, 2));
            [0, 1, 2, 3].map(|column| packing.byte(b, word, column))
        } else {
            let (first_row, column) = (b.add(b.shl(part, 2), nth / 2 * 16), b.add(line, nth % 2 * 8));
            [0, 1, 2, 3].map(|row| packing.byte(b, read(b.add(first_row, row), column), 0))
        })
    };
    let registers: Values = (0..b.items(destination).len() as u32).map(register).collect();
    b.define_all(destination, registers);
    b.stay_together();
}

/// A register has a lane's four elements of an accumulator of 16 by 8, whose columns become the rows.
pub fn store(b: &Builder, address: Value, registers: Value) {
    let addresses = b.aligned_warp(WarpKind::Share(Exchange::Matrix), &[address]);
    let (line, part) = b.place_in_tile();
    for (matrix, register) in b.items(registers).into_iter().enumerate() {
        let rows = [0, 1].map(|row| b.peek(addresses, 0, b.add(b.shl(part, 1), 8 * matrix + row)));
        for (nth, byte) in b.split(register, Type::I8).into_iter().enumerate() {
            b.store(Space::Shared, b.add(b.add(rows[nth % 2], line), nth / 2 * 8), byte);
        }
    }
    b.aligned_warp(WarpKind::Sync, &[]);
}
