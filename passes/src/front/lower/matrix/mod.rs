//! The matrix instructions of a warp. Most are one operation of the IR, which [`crate::legalise::matrix`] expands.

mod bytes;
mod narrow;
mod scaled;
pub mod warpgroup;
mod wmma;

use ptx_parser::{BoolOp, Instruction, Layout, MatrixShape, PackedFormat, Rounding, ScalarType, StateSpace};

use self::bytes::Packing;
use super::{Lowered, UNTRANSLATED, float, shared_address};
use crate::ir::{Builder, Element, Op, Product, Sum, Type, Value};

pub fn lower(b: &Builder, instruction: &Instruction<Value>) -> Lowered {
    let fragment = |registers| b.vector(&b.items(registers));
    let define = |d, op| {
        let parts = b.items(d);
        b.define_all(d, b.lanes(b.emit(op, b.ty(parts[0]).by(parts.len()))));
    };
    // A `wmma` fragment of halves may end in copies of its first registers.
    let dense = |product: Product, [x, y, c]: [Value; 3]| {
        let first = |registers, tiles: u8| b.vector(&b.items(registers)[..usize::from(tiles * product.steps)]);
        Op::Mma { product, a: first(x, product.row_tiles), b: first(y, product.column_tiles), c: fragment(c) }
    };
    match *instruction {
        Instruction::Mma(mut i) => {
            (i.a_type, i.a) = narrow::widen(b, i.a_type, i.a);
            (i.b_type, i.b) = narrow::widen(b, i.b_type, i.b);
            let sum = sum(i.a_type, i.satfinite, i.rounding, i.bit_op);
            let product = product(i.shape, [i.a_type, i.b_type, i.c_type, i.d_type], sum);
            if (i.shape, i.a_type) == (MatrixShape::M8n8k4, ScalarType::F16) {
                let (a_by_rows, b_by_columns) = (i.a_layout == Layout::Row, i.b_layout == Layout::Col);
                let [a, b, c] = [i.a, i.b, i.c].map(fragment);
                define(i.d, Op::QuadMma { product, a_by_rows, b_by_columns, a, b, c });
            } else {
                define(i.d, dense(product, [i.a, i.b, i.c]));
            }
        }
        Instruction::MmaSparse(mut i) => {
            (i.a_type, i.a) = narrow::widen(b, i.a_type, i.a);
            (i.b_type, i.b) = narrow::widen(b, i.b_type, i.b);
            let sum = sum(i.a_type, i.satfinite, None, None);
            let product = product(i.shape, [i.a_type, i.b_type, i.c_type, i.d_type], sum);
            define(i.d, dense_or_sparse(b, product, [i.a, i.b, i.c].map(fragment), Some((i.metadata, i.selector))));
        }
        Instruction::MmaScaled(i) => scaled::multiply(b, i),
        Instruction::WmmaMma(i) => {
            let sum = sum(i.a_type, i.satfinite, i.rounding, i.bit_op);
            define(i.d, dense(product(i.shape, [i.a_type, i.b_type, i.c_type, i.d_type], sum), [i.a, i.b, i.c]));
        }
        Instruction::WmmaMmaHalf(i) => {
            let types = [ScalarType::F16, ScalarType::F16, i.c_type, i.d_type];
            define(i.d, dense(product(i.shape, types, sum(types[0], i.satfinite, None, None)), [i.a, i.b, i.c]));
        }
        Instruction::WmmaLoad(i) => wmma::load(b, i),
        Instruction::WmmaStore(i) => wmma::store(b, i),
        Instruction::Ldmatrix(i) if i.shape == MatrixShape::M8n8 => {
            define(i.d, Op::LoadMatrix { transposed: i.trans, row: row_address(b, i.space, i.a) });
        }
        Instruction::Ldmatrix(i) => {
            let bits = i.packed.map_or(8, |format| if format == PackedFormat::B6x16P32 { 6 } else { 4 });
            bytes::load(b, i.d, row_address(b, i.space, i.a), i.shape, Packing { bits, is_signed: false });
        }
        Instruction::LdmatrixWiden(i) => {
            bytes::load(b, i.d, row_address(b, i.space, i.a), MatrixShape::M8n16, Packing { bits: 4, is_signed: true });
        }
        Instruction::Stmatrix(i) if i.shape == MatrixShape::M8n8 => {
            let (row, tiles) = (row_address(b, i.space, i.a), fragment(i.b));
            b.emit(Op::StoreMatrix { transposed: i.trans, row, tiles }, Type::VOID);
        }
        Instruction::Stmatrix(i) => bytes::store(b, row_address(b, i.space, i.a), i.b),
        Instruction::Movmatrix(i) => define(i.d, Op::TransposeMatrix { tile: i.a }),
        _ => return UNTRANSLATED,
    }
    Ok(())
}

/// The product of the fragments A, B and C. `sparsity` is the metadata and its selector.
fn dense_or_sparse(b: &Builder, product: Product, [x, y, c]: [Value; 3], sparsity: Option<(Value, Value)>) -> Op {
    match sparsity {
        None => Op::Mma { product, a: x, b: y, c },
        Some((metadata, selector)) => {
            Op::SparseMma { product, operands: b.function().list(&[x, y, c, metadata, selector]) }
        }
    }
}

fn product(shape: MatrixShape, types: [ScalarType; 4], sum: Sum) -> Product {
    let ([m, n, k], [a, b, c, d]) = (shape.dimensions(), types.map(element));
    let [row_tiles, column_tiles, steps] = [m / 8, n / 8, k / 4 / a.per_register()].map(|count| count as u8);
    Product { row_tiles, column_tiles, steps, a, b, c, d, sum }
}

fn sum(input: ScalarType, satfinite: bool, rounding: Option<Rounding>, bit_op: Option<BoolOp>) -> Sum {
    match bit_op {
        Some(BoolOp::And) => Sum::And,
        Some(_) => Sum::Xor,
        None if input == ScalarType::F64 => Sum::Fused(float::round(rounding)),
        None if satfinite => Sum::Saturating,
        None => Sum::Plain,
    }
}

fn element(ty: ScalarType) -> Element {
    match ty {
        ScalarType::B1 => Element::B1,
        ScalarType::U4 => Element::U4,
        ScalarType::S4 => Element::S4,
        ScalarType::U8 => Element::U8,
        ScalarType::S8 => Element::S8,
        ScalarType::S32 => Element::S32,
        ScalarType::E4m3 => Element::E4m3,
        ScalarType::E5m2 => Element::E5m2,
        ScalarType::F16 => Element::F16,
        ScalarType::Bf16 => Element::Bf16,
        ScalarType::Tf32 => Element::Tf32,
        ScalarType::F32 => Element::F32,
        ScalarType::F64 => Element::F64,
        _ => unreachable!("no product has elements of {ty:?} once they are widened"),
    }
}

fn row_address(b: &Builder, space: Option<StateSpace>, address: Value) -> Value {
    b.zext(shared_address(b, space, address), Type::I32)
}
