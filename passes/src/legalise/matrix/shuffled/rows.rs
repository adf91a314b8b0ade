//! `ldmatrix`, `stmatrix` and `movmatrix`: tiles of 8 by 8 halves.

use super::Offer;
use crate::ir::{Builder, Space, Type, Value, Values, WarpKind};

pub fn load(b: &Builder, row: Value, transposed: bool, count: usize) -> Values {
    let rows = Rows::new(b, row, transposed);
    let tile = |tile| {
        let pieces = rows.pieces(b, tile).into_iter().map(|address| b.load(Space::Shared, address, rows.piece));
        b.join(&pieces.collect::<Values>())
    };
    let tiles = (0..count).map(tile).collect();
    b.stay_together();
    tiles
}

pub fn store(b: &Builder, row: Value, transposed: bool, tiles: &[Value]) -> Value {
    let rows = Rows::new(b, row, transposed);
    for (tile, &register) in tiles.iter().enumerate() {
        let pieces = rows.pieces(b, tile).into_iter().zip(b.split(register, rows.piece));
        pieces.for_each(|(address, piece)| b.store(Space::Shared, address, piece));
    }
    b.aligned_warp(WarpKind::Sync, &[])
}

pub fn transpose(b: &Builder, register: Value) -> Value {
    let [tile] = Offer::all(b, [&[register]]);
    let (line, part) = b.place_in_tile();
    let (holder, shift) = (b.add(b.shl(part, 3), b.lshr(line, 1)), b.shl(b.and(line, 1), 4));
    b.join(&[0, 4].map(|row| b.zext(b.lshr(tile.read(b, 0, b.add(holder, row)), shift), Type::I16)))
}

/// Where this lane's part of each tile is. Transposed, it is two halves in neighbouring rows.
struct Rows {
    addresses: Offer,
    piece: Type,
    first_row: Value,
    offset: Value,
}

impl Rows {
    fn new(b: &Builder, address: Value, transposed: bool) -> Self {
        let [addresses] = Offer::all(b, [&[address]]);
        let (line, part) = b.place_in_tile();
        match transposed {
            true => Self { addresses, piece: Type::I16, first_row: b.shl(part, 1), offset: b.shl(line, 1) },
            false => Self { addresses, piece: Type::I32, first_row: line, offset: b.shl(part, 2) },
        }
    }

    fn pieces(&self, b: &Builder, tile: usize) -> Values {
        let address = |row| b.add(self.addresses.read(b, 0, b.add(self.first_row, 8 * tile + row)), self.offset);
        (0..4 / self.piece.bytes() as usize).map(address).collect()
    }
}
