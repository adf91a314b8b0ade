//! `mma.block_scale`. Each block along K is a product of its own, whose sums are then scaled and added up.

use ptx_parser::forms::MmaScaled;
use ptx_parser::{MatrixKind, MatrixShape, ScalarType, ScaleVector};

use super::{narrow, product};
use crate::ir::format::Format;
use crate::ir::{Builder, Convert, Exchange, Product, Round, Routine, Sum, Type, Value, Values, WarpKind};

pub fn multiply(b: &Builder, i: MmaScaled<Value>) {
    let blocks = match (i.kind, i.scale_vector) {
        (MatrixKind::Mxf8f6f4, _) => 1,
        (_, Some(ScaleVector::X4)) => 4,
        _ => 2,
    };
    let ([rows, columns], mut sums) = (scale_factors(b, i), b.items(i.c));
    let scale = if i.scale_type == ScalarType::Ue8m0 { &SCALE_BY_POWERS } else { &SCALE_BY_FLOATS };
    for block in 0..blocks {
        let unscaled = if blocks == 1 { of_bytes(b, i) } else { of_nibbles(b, i, block, blocks) };
        for (nth, sum) in sums.iter_mut().enumerate() {
            let [x, y] = [rows[nth / 2], columns[nth % 2]].map(|factors| b.and(b.lshr(factors, 8 * block), 0xff));
            *sum = b.fadd(*sum, b.call_routine(scale, 0, &[unscaled[nth], x, y], Type::F32));
        }
    }
    b.define_all(i.d, sums);
}

/// Those of this lane's two rows and of its two columns, with a byte for each block.
fn scale_factors(b: &Builder, i: MmaScaled<Value>) -> [[Value; 2]; 2] {
    let [[a_byte, a_pair], [b_byte, b_part]] = [i.a_scale_selector, i.b_scale_selector]
        .map(|selector| [0, 1].map(|nth| b.and(b.zext(b.items(selector)[nth], Type::I32), 3)));
    let own = [(i.a_scale, a_byte), (i.b_scale, b_byte)].map(|(factors, first)| b.lshr(factors, b.shl(first, 3)));
    let (share, (line, part)) = (b.aligned_warp(WarpKind::Share(Exchange::Matrix), &own), b.place_in_tile());
    let row = b.add(b.shl(line, 2), b.shl(b.and(a_pair, 1), 1));
    let column = b.add(b.shl(part, 3), b_part);
    [[0, 1].map(|tile| b.peek(share, 0, b.add(row, tile))), [0, 4].map(|next| b.peek(share, 1, b.add(column, next)))]
}

/// The sums of the only block, whose elements take a byte each.
fn of_bytes(b: &Builder, i: MmaScaled<Value>) -> Values {
    let [(x, left), (y, right)] = [(i.a_type, i.a), (i.b_type, i.b)].map(|(ty, all)| narrow::widen(b, ty, all));
    let product = product(i.shape, [x, y, ScalarType::F32, ScalarType::F32], Sum::Plain);
    let zeros = [b.constant(Type::F32, 0); 4];
    accumulate(b, product, [&b.items(left), &b.items(right), &zeros], i.metadata.zip(i.selector))
}

/// The sums of a block of `e2m1`. Twice such a number is an `s8`, which has fast and exact products.
///
/// The two elements of a byte are in one block, and sparsity keeps or drops them together. So the low halves of all
/// bytes make a product, and the high halves another.
fn of_nibbles(b: &Builder, i: MmaScaled<Value>, block: usize, blocks: usize) -> Values {
    let (half, is_split) = (2 * block / blocks, blocks == 4);
    let (left, right) = (b.items(i.a), b.items(i.b));
    // With four blocks, two lanes of a line have one and the other two have the next.
    let is_own = b.or(b.bool(!is_split), b.eq(b.lshr(b.place_in_tile().1, 1), block % 2));
    let doubled = |registers: &[Value], shift: u32| -> Values {
        let own = registers.chunks(registers.len() / 2).nth(half).into_iter().flatten();
        own.map(|&register| b.call_routine(&DOUBLE, 0, &[b.lshr(register, shift)], Type::I32)).collect()
    };
    let left = [0, 4].map(|shift| Values::from_iter(doubled(&left, shift).iter().map(|&x| b.select(is_own, x, 0))));
    let right = [0, 4].map(|shift| doubled(&right, shift));

    let types = [ScalarType::S8, ScalarType::S8, ScalarType::S32, ScalarType::S32];
    let (product, zeros) = (product(MatrixShape::M16n8k32, types, Sum::Plain), Values::from_elem(b.i32(0), 4));
    let sums = match i.metadata {
        None => accumulate(b, product, [&left.concat(), &right.concat(), &zeros], None),
        Some(metadata) => (0..2).fold(zeros, |sums, nth| {
            accumulate(b, product, [&left[nth], &right[nth], &sums], Some((metadata, b.i32(half))))
        }),
    };
    let quarter = |sum| b.fmul(b.convert(Convert::SignedToFloat(Round::Nearest), sum, Type::F32), 0.25);
    sums.into_iter().map(quarter).collect()
}

/// `sparsity` is the metadata and its selector.
fn accumulate(b: &Builder, product: Product, registers: [&[Value]; 3], sparsity: Option<(Value, Value)>) -> Values {
    let [x, y, c] = registers.map(|fragment| b.vector(fragment));
    b.lanes(b.emit(super::dense_or_sparse(b, product, [x, y, c], sparsity), b.ty(c)))
}

/// Twice the `e2m1` in the low half of each byte, as an `s8`. The magnitudes are 0, 1, 2, 3, 4, 6, 8 and 12.
static DOUBLE: Routine = Routine {
    name: "double_e2m1",
    body: |b, _, params| {
        const ONES: u32 = 0x0101_0101;
        let [bit_0, bit_1, bit_2, sign] = [0, 1, 2, 3].map(|bit| b.and(b.lshr(params[0], bit), ONES));
        let above_four = b.and(params[0], b.mul(bit_2, 3));
        let at_seven = b.shl(b.and(b.and(bit_0, bit_1), bit_2), 1);
        let magnitude = b.add(b.and(params[0], 7 * ONES), b.add(above_four, at_seven));
        // The top bit of each byte keeps a borrow from the next.
        let negated = b.xor(b.sub(b.i32(ONES << 7), magnitude), ONES << 7);
        Some(b.xor(magnitude, b.and(b.xor(magnitude, negated), b.mul(sign, 0xff))))
    },
};

/// Multiplies an f32 by two `ue8m0`. It takes two equal steps, so that the first overflows only if the result does.
static SCALE_BY_POWERS: Routine = Routine {
    name: "scale_by_ue8m0",
    body: |b, _, params| {
        let exponents = b.umax(b.add(params[1], params[2]), 2);
        let first = b.lshr(exponents, 1);
        let [first, second] = [first, b.sub(exponents, first)].map(|half| b.shl(half, Format::F32.fraction_bits));
        let is_nan = b.eq(b.umax(params[1], params[2]), 0xff);
        let second = b.select(is_nan, b.i32(Format::F32.canonical_nan()), second);
        Some([first, second].into_iter().fold(params[0], |sum, power| b.fmul(sum, b.bitcast(power, Type::F32))))
    },
};

/// Multiplies an f32 by two `ue4m3`.
static SCALE_BY_FLOATS: Routine = Routine {
    name: "scale_by_ue4m3",
    body: |b, _, params| {
        Some(params[1..].iter().fold(params[0], |sum, &x| b.fmul(sum, Format::E4M3.decode(b, b.and(x, 0x7f)))))
    },
};
