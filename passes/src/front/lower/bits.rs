//! Logic, shifts and bit fields.

use ptx_parser::{Direction, Instruction, Overflow, PermuteMode};

use super::compare::combine;
use super::{Lowered, UNTRANSLATED};
use crate::ir::{Builder, Routine, Type, Value};

pub fn lower(b: &Builder, instruction: &Instruction<Value>) -> Lowered {
    let (destination, result) = match *instruction {
        Instruction::And(i) => (i.d, b.and(i.a, i.b)),
        Instruction::Or(i) => (i.d, b.or(i.a, i.b)),
        Instruction::Xor(i) => (i.d, b.xor(i.a, i.b)),
        Instruction::Not(i) => (i.d, b.not(i.a)),
        Instruction::Cnot(i) => (i.d, b.zext(b.eq(i.a, 0), b.ty(i.a))),
        Instruction::Lop3(i) => {
            let result = from_truth_table(b, b.bits(i.table).unwrap_or_default() as u8, [i.c, i.b, i.a]);
            i.p.inspect(|&p| b.define(p, combine(b, b.ne(result, 0), i.bool_op, i.q)));
            (i.d, result)
        }
        Instruction::Shl(i) => (i.d, shift_left(b, i.a, i.b)),
        Instruction::Shr(i) => (i.d, shift_right(b, i.a, i.b, i.ty.is_signed())),
        Instruction::Shf(i) => {
            let amount = if i.mode == Overflow::Clamp { b.umin(i.c, 32) } else { b.and(i.c, 31) };
            let rest = b.sub(b.i32(32), amount);
            let (left, right) = if i.direction == Direction::Left { (amount, rest) } else { (rest, amount) };
            (i.d, b.or(shift_left(b, i.b, left), shift_right(b, i.a, right, false)))
        }
        Instruction::Prmt(i) => (i.d, permute(b, i.a, i.b, i.mode.map_or(i.c, |mode| selectors(b, mode, i.c)))),
        Instruction::Popc(i) => (i.d, b.zext(b.popcount(i.a), Type::I32)),
        Instruction::Clz(i) => (i.d, b.zext(b.leading_zeros(i.a), Type::I32)),
        Instruction::Bfind(i) => {
            let top = i.ty.bits() - 1;
            let magnitude = if i.ty.is_signed() { b.xor(i.a, b.ashr(i.a, top)) } else { i.a };
            let zeros = b.zext(b.leading_zeros(magnitude), Type::I32);
            (i.d, if i.shiftamt { b.select(b.ne(magnitude, 0), zeros, -1) } else { b.sub(b.i32(top), zeros) })
        }
        Instruction::Fns(i) => (i.d, b.call_routine(&NTH_SET_BIT, 0, &[i.mask, i.base, i.offset], Type::I32)),
        Instruction::Brev(i) => (i.d, reverse(b, i.a)),
        Instruction::Bfe(i) => {
            let [position, length] = field_operands(b, i.a, [i.position, i.length]);
            (i.d, low_bits(b, shift_right(b, i.a, position, i.ty.is_signed()), length, i.ty.is_signed()))
        }
        Instruction::Bfi(i) => {
            let [position, length] = field_operands(b, i.a, [i.position, i.length]);
            let mask = shift_left(b, low_mask(b, b.ty(i.a), length), position);
            (i.d, b.or(b.and(i.b, b.not(mask)), b.and(shift_left(b, i.a, position), mask)))
        }
        Instruction::Szext(i) => (i.d, low_bits(b, i.a, wrapped(b, i.mode, i.b), i.ty.is_signed())),
        Instruction::Bmsk(i) => {
            (i.d, shift_left(b, low_mask(b, Type::I32, wrapped(b, i.mode, i.length)), wrapped(b, i.mode, i.position)))
        }
        _ => return UNTRANSLATED,
    };
    b.define(destination, result);
    Ok(())
}

/// PTX shifts every bit out where SPIR-V leaves the result unspecified.
fn shift_left(b: &Builder, value: Value, amount: Value) -> Value {
    b.select(b.ult(amount, b.ty(value).bits()), b.shl(value, amount), 0)
}

fn shift_right(b: &Builder, value: Value, amount: Value, signed: bool) -> Value {
    let width = b.ty(value).bits();
    if signed {
        b.ashr(value, b.umin(amount, width - 1))
    } else {
        b.select(b.ult(amount, width), b.lshr(value, amount), 0)
    }
}

fn wrapped(b: &Builder, mode: Overflow, amount: Value) -> Value {
    if mode == Overflow::Wrap { b.and(amount, 31) } else { amount }
}

/// The hardware takes the low byte of a position or length for 32 bits, but all of it for 64.
fn field_operands(b: &Builder, value: Value, operands: [Value; 2]) -> [Value; 2] {
    operands.map(|operand| if b.ty(value) == Type::I32 { b.and(operand, 0xff) } else { operand })
}

fn low_mask(b: &Builder, ty: Type, length: Value) -> Value {
    b.not(shift_left(b, b.value(ty, -1), length))
}

/// The low `length` bits of `value`, extended to its width.
fn low_bits(b: &Builder, value: Value, length: Value, signed: bool) -> Value {
    let ty = b.ty(value);
    if !signed {
        return b.and(value, low_mask(b, ty, length));
    }
    let unused = b.sub(b.i32(ty.bits()), b.umin(length, ty.bits()));
    b.select(b.ne(length, 0), b.ashr(b.shl(value, unused), unused), 0)
}

/// Writes the function as an exclusive or of conjunctions. Bit `n` of an index into `table` is `inputs[n]`.
fn from_truth_table(b: &Builder, table: u8, inputs: [Value; 3]) -> Value {
    let terms = [(0x55, 1), (0x33, 2), (0x0f, 4)]
        .into_iter()
        .fold(table, |terms, (half, shift)| terms ^ (terms & half) << shift);
    let term = |subset: usize| {
        (0..3).filter(|input| subset >> input & 1 == 1).fold(b.i32(-1), |all, input| b.and(all, inputs[input]))
    };
    (0..8).filter(|subset| terms >> subset & 1 == 1).fold(b.i32(0), |sum, subset| b.xor(sum, term(subset)))
}

/// Each nibble of `selectors` picks a byte, or with its top bit set, that byte's sign.
fn permute(b: &Builder, low: Value, high: Value, selectors: Value) -> Value {
    (0..4).fold(b.i32(0), |result, nth: u32| {
        let selector = b.lshr(selectors, 4 * nth);
        let word = b.select(b.any_bits(selector, 4), high, low);
        let byte = b.lshr(word, b.shl(b.and(selector, 3), 3));
        let byte = b.select(b.any_bits(selector, 8), b.ashr(b.shl(byte, 24), 31), byte);
        b.or(result, b.shl(b.and(byte, 0xff), 8 * nth))
    })
}

/// The selectors that a fixed pattern has for the low two bits of `choice`.
fn selectors(b: &Builder, mode: PermuteMode, choice: Value) -> Value {
    let patterns: u64 = match mode {
        PermuteMode::F4e => 0x6543_5432_4321_3210,
        PermuteMode::B4e => 0x0123_7012_6701_5670,
        PermuteMode::Rc8 => 0x3333_2222_1111_0000,
        PermuteMode::Ecl => 0x3333_3222_3211_3210,
        PermuteMode::Ecr => 0x3210_2210_1110_0000,
        PermuteMode::Rc16 => 0x3232_1010_3232_1010,
    };
    b.zext(b.lshr(b.i64(patterns), b.shl(b.and(choice, 3), 4)), Type::I32)
}

/// Swaps ever larger neighbouring groups of bits.
fn reverse(b: &Builder, value: Value) -> Value {
    (0..b.ty(value).bits().ilog2()).map(|step| 1u32 << step).fold(value, |value, width| {
        let even = u64::MAX / ((1 << width) + 1);
        b.or(b.shl(b.and(value, even), width), b.and(b.lshr(value, width), even))
    })
}

static NTH_SET_BIT: Routine = Routine {
    name: "nth_set_bit",
    body: |b, _, params| {
        let (mask, base, offset) = (params[0], params[1], params[2]);
        // A downward search is an upward one in the mirror image.
        let downward = b.slt(offset, 0);
        let mirror = |position| b.select(downward, b.xor(position, 31), position);
        let from_base = b.and(b.select(downward, reverse(b, mask), mask), shift_left(b, b.i32(-1), mirror(base)));
        let candidates = b.select(b.eq(offset, 0), b.and(mask, shift_left(b, b.i32(1), base)), from_base);
        let wanted = b.select(downward, b.neg(offset), offset);
        let [rest] = b.count(32, [candidates], |skipped, [rest]| {
            [b.select(b.ult(b.add(skipped, 1), wanted), b.and(rest, b.sub(rest, 1)), rest)]
        });
        // The hardware gives 0 for the one offset that has no negation.
        let none = b.select(b.eq(offset, i32::MIN), b.i32(0), -1);
        Some(b.select(b.ne(rest, 0), mirror(b.trailing_zeros(rest)), none))
    },
};
