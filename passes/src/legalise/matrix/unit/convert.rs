//! The conversions to and from the unit's layout.
//!
//! The unit does not mind in which order it has the words of a line, or the columns. Its number `2 * j + high` of either
//! is our `4 * high + j`, so that the components of a lane lie side by side in memory.

use super::simulate::simulate;
use crate::ir::format::Format;
use crate::ir::{Builder, Element, Exchange, Function, Op, Role, Round, Space, Type, Value, Values, WarpKind};
use crate::legalise::matrix::stage::{FIRST_OF_B, LINE, SLOT_BYTES, Stage};
use crate::options::Options;
use crate::target::Capabilities;

/// Requires that every lane gives a load the address of some row.
pub fn expand(function: &mut Function, stage: Stage, options: &Options) {
    // The address whose rows the last instruction has put on the stage.
    let mut staged = None;
    function.rewrite(options, |b, _, inst| {
        let (before, high) = (staged.take(), || b.lshr(b.lane(), 4));
        let result = match inst.op {
            Op::ToUnit { role: Role::Sums, element, fragment } => {
                return Some(sums_to_unit(b, stage, element, fragment));
            }
            Op::FromUnit { element, sums } => return Some(sums_from_unit(b, stage, element, sums)),
            Op::UnitMma { left, right, a, b: y, c } if b.has(Capabilities::SIMULATED_MATRIX_UNITS) => {
                simulate(b, stage, [left, right], [a, y, c])
            }
            Op::ToUnit { role, fragment, .. } => {
                let first = if role == Role::Left { 0 } else { FIRST_OF_B };
                (first..).zip(b.lanes(fragment)).for_each(|(slot, register)| stage.put(b, slot, register));
                b.stay_together();
                match role {
                    Role::Left => stage.read(b, b.shl(b.lane(), 4), 0, inst.ty),
                    _ => columns(b, stage, [first, first + 1], inst.ty),
                }
            }
            Op::LoadForUnit { role: Role::Left, tiles, row, .. } => {
                let holder = b.or(b.shl(tile(b, tiles, b.lshr(b.lane(), 3)), 3), b.and(b.lane(), 7));
                let row = if tiles == IN_ORDER { together(b, row) } else { of_lane(b, row, holder) };
                return Some(b.load(Space::Shared, row, inst.ty));
            }
            Op::LoadForUnit { transposed: true, tiles, row, .. } => {
                let (step, part) = place_of_word(b, b.lshr(b.lane(), 1));
                let holder = b.or(b.shl(tile(b, tiles, step), 3), b.or(b.shl(part, 1), b.and(b.lane(), 1)));
                return Some(b.load(Space::Shared, b.add(of_lane(b, row, holder), b.shl(high(), 3)), inst.ty));
            }
            Op::LoadForUnit { tiles, row, .. } => {
                let slots = [tiles & 3, tiles >> 2].map(usize::from);
                if before != Some(row) {
                    stage.write(b, b.shl(b.lane(), 4), 0, b.load(Space::Shared, together(b, row), LINE));
                    b.stay_together();
                }
                staged = Some(row);
                columns(b, stage, slots, inst.ty)
            }
            _ => return None,
        };
        b.stay_together();
        Some(result)
    });
}

/// Tiles 0, 1, 2 and 3.
const IN_ORDER: u8 = 0b11_10_01_00;

fn tile(b: &Builder, tiles: u8, register: Value) -> Value {
    b.and(b.lshr(b.i32(u32::from(tiles)), b.shl(register, 1)), 3)
}

fn together(b: &Builder, value: Value) -> Value {
    b.stay_together();
    value
}

fn of_lane(b: &Builder, value: Value, lane: Value) -> Value {
    b.peek(b.aligned_warp(WarpKind::Share(Exchange::Matrix), &[value]), 0, lane)
}

/// The step and the part of the unit's word with the number in the low three bits of `word`.
fn place_of_word(b: &Builder, word: Value) -> (Value, Value) {
    (b.and(word, 1), b.and(b.lshr(word, 1), 3))
}

/// B, from the slots that have its two steps.
fn columns(b: &Builder, stage: Stage, [first, second]: [usize; 2], ty: Type) -> Value {
    let (lane, high) = (b.lane(), b.lshr(b.lane(), 4));
    let (word, within) = match ty.element() {
        Type::I16 => (b.lshr(lane, 1), b.or(b.shl(high, 6), b.shl(b.and(lane, 1), 1))),
        _ => (lane, b.or(b.shl(b.and(lane, 8), 3), b.shl(high, 4))),
    };
    let (step, part) = place_of_word(b, word);
    let (lowest, is_later) = (first.min(second), if first < second { step } else { b.xor(step, 1) });
    let start = b.add(b.mul(is_later, first.abs_diff(second) * SLOT_BYTES), b.or(within, b.shl(part, 2)));
    let component = |nth| stage.read(b, start, lowest * SLOT_BYTES + 64 / ty.lanes() * nth, ty.element());
    b.vector(&(0..ty.lanes()).map(component).collect::<Values>())
}

/// On the stage the sums lie by rows. This is where a lane has its four of them in the unit's layout.
fn sums_in_unit(b: &Builder) -> Value {
    b.or(b.shl(b.and(b.lane(), 15), 5), b.and(b.lane(), 16))
}

fn sums_to_unit(b: &Builder, stage: Stage, element: Element, fragment: Value) -> Value {
    let (ty, registers) = (Role::Sums.ty(element), b.lanes(fragment).into_iter());
    let sums: Values = match element {
        Element::F16 => registers.flat_map(|it| b.split(it, Type::I16)).map(|it| Format::F16.decode(b, it)).collect(),
        _ => registers.collect(),
    };
    for (tile, pair) in sums.chunks(2).enumerate() {
        stage.write(b, b.shl(b.lane(), 3), 2 * SLOT_BYTES * tile, b.vector(pair));
    }
    b.stay_together();
    together(b, stage.read(b, sums_in_unit(b), 0, ty))
}

fn sums_from_unit(b: &Builder, stage: Stage, element: Element, sums: Value) -> Value {
    stage.write(b, sums_in_unit(b), 0, sums);
    b.stay_together();
    let pairs = [0, 2 * SLOT_BYTES].map(|tile| b.lanes(stage.read(b, b.shl(b.lane(), 3), tile, b.ty(sums).by(2))));
    b.stay_together();
    let pack = |pair: &Values| b.join(&[0, 1].map(|nth| Format::F16.encode(b, pair[nth], Round::Nearest)));
    b.vector(&match element {
        Element::F16 => pairs.iter().map(pack).collect::<Values>(),
        _ => pairs.into_iter().flatten().collect(),
    })
}
