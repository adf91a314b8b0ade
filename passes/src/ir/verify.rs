//! Checks the IR's invariants: definitions dominate their uses, and types agree.

use std::iter::repeat_n;

use super::attributes::*;
use super::print::Instruction;
use super::{Block, FloatOp, Flow, Function, Op, Product, Program, Role, Type, Value};
use crate::ir::cfg::Cfg;
use crate::util::Table;

impl Program {
    /// Describes the first broken invariant.
    pub fn verify(&self) -> Result<(), String> {
        for function in self.functions.values() {
            function.verify()?;
            for value in function.placed() {
                let Op::Call { callee, arguments } = function[value].op else { continue };
                let callee = &self.functions[callee];
                if callee.result != function[value].ty
                    || !types(function, &function[arguments]).eq(types(callee, callee.params()))
                {
                    return Err(format!(
                        "in {}, `{}` does not fit its callee",
                        function.name,
                        Instruction(function, value)
                    ));
                }
            }
        }
        Ok(())
    }
}

fn types(function: &Function, values: &[Value]) -> impl Iterator<Item = Type> {
    values.iter().map(|&value| function[value].ty)
}

impl Function {
    /// Describes the first broken invariant.
    pub fn verify(&self) -> Result<(), String> {
        let cfg = Cfg::of(self);
        let dominators = cfg.dominators();
        let fail = |what: String, why: &str| Err(format!("in {}, `{what}` {why}", self.name));
        if !cfg.incoming()[Block::ENTRY].is_empty() {
            return fail("b0".into(), "has a predecessor");
        }
        let mut defined_in: Table<Value, Option<Block>> = Table::filled(self.insts.len(), None);
        for &block in cfg.order() {
            let visible = |defined_in: &Table<Value, Option<Block>>, value: Value| match defined_in.get(value) {
                Some(Some(def_block)) => dominators.dominates(*def_block, block),
                Some(None) => self.bits(value).is_some(),
                None => false,
            };
            for &value in self[block].params.iter().chain(&self[block].insts) {
                let mut defined = true;
                self.operands(value, |operand| defined &= visible(&defined_in, operand));
                if !defined {
                    return fail(Instruction(self, value).to_string(), "uses a value that does not dominate it");
                }
                if defined_in[value].replace(block).is_some() || !self.is_well_typed(value) {
                    return fail(Instruction(self, value).to_string(), "is ill-typed or placed twice");
                }
            }
            if !self[block].terminator.values().all(|value| visible(&defined_in, value)) {
                return fail(format!("{block:?}"), "ends with a value that does not dominate it");
            }
            if !self.ends_well(block) {
                return fail(format!("{block:?}"), "has an ill-typed terminator");
            }
        }
        Ok(())
    }

    fn ends_well(&self, block: Block) -> bool {
        let terminator = &self[block].terminator;
        let operand = terminator.operand.map_or(Type::VOID, |value| self[value].ty);
        let edges = &terminator.edges;
        edges.iter().all(|edge| types(self, &edge.arguments).eq(types(self, &self[edge.target].params)))
            && match terminator.flow {
                Flow::Jump => operand == Type::VOID && edges.len() == 1,
                Flow::Branch => operand == Type::BOOL && edges.len() == 2,
                Flow::Switch => operand == Type::I32 && !edges.is_empty(),
                Flow::Return => operand == self.result && edges.is_empty(),
                Flow::Exit => operand == Type::VOID && edges.is_empty(),
            }
    }

    fn is_well_typed(&self, value: Value) -> bool {
        let ty = self[value].ty;
        let of = |value: Value| self[value].ty;
        let addresses =
            |address: Value, space| matches!(of(address), Type::I32 | Type::I64) || of(address) == Type::pointer(space);
        let storable = |ty: Type| ty.is_int() || ty.is_float() || ty.pointee_space().is_some();
        match self[value].op {
            Op::Const { .. } | Op::Alias { .. } | Op::Pending {} | Op::Bundle { .. } => false,
            Op::Unary { op: Unary::Not, a } => of(a) == ty && (ty.is_int() || ty == Type::BOOL),
            Op::Unary { op: Unary::Popcount | Unary::LeadingZeros, a } => of(a) == ty && ty.is_int(),
            Op::Unary { a, .. } => of(a) == ty && ty.is_float(),
            Op::Binary { op, a, b } => {
                use Binary::*;
                of(a) == ty
                    && match op {
                        And | Or | Xor => of(b) == ty && (ty.is_int() || ty == Type::BOOL),
                        FAdd | FSub | FMul | FDiv | FMin | FMax | CopySign => of(b) == ty && ty.is_float(),
                        _ => of(b) == ty && ty.is_int(),
                    }
            }
            Op::Compare { op, a, b } => {
                use Compare::*;
                let integer = matches!(op, Eq | Ne | ULt | ULe | SLt | SLe);
                ty == Type::BOOL && of(a) == of(b) && if integer { of(a).is_int() } else { of(a).is_float() }
            }
            Op::Fma { a, b, c } => ty.is_float() && [a, b, c].map(of) == [ty; 3],
            Op::Float { a, b, c, .. } => [b, c].map(of) == [of(a); 2],
            Op::Half { op, operands, .. } => {
                let count = match op {
                    FloatOp::Neg | FloatOp::Abs => 1,
                    FloatOp::Add | FloatOp::Mul | FloatOp::Min | FloatOp::Max => 2,
                    FloatOp::Fma => 3,
                    _ => return false,
                };
                [Type::F16, Type::F16.by(2)].contains(&ty) && types(self, &self[operands]).eq(repeat_n(ty, count))
            }
            Op::Dot { left, right, first, a, b, c } => {
                let fits = u32::from(first) + left.per_register() <= right.per_register();
                fits && ty == Type::I32 && [a, b, c].map(of) == [ty; 3]
            }
            Op::ByteDot { a_signed, b_signed, a, b } => a_signed >= b_signed && [of(a), of(b), ty] == [Type::I32; 3],
            Op::Mma { product, a, b, c } => [of(a), of(b), of(c), ty] == fragments(product),
            Op::SparseMma { product, operands } => {
                let [a, b, c, d] = fragments(product);
                ty == d && types(self, &self[operands]).eq([a.by(a.lanes() / 2), b, c, Type::I32, Type::I32])
            }
            // Its fragments are as large as those of one row of four tiles, and two steps.
            Op::QuadMma { product, a, b, c, .. } => {
                let [pair, _, addend, result] =
                    fragments(Product { row_tiles: 1, column_tiles: 4, steps: 2, ..product });
                [of(a), of(b), of(c), ty] == [pair, pair, addend, result]
            }
            Op::LoadMatrix { row, .. } => [of(row), ty.element()] == [Type::I32; 2],
            Op::StoreMatrix { row, tiles, .. } => [of(row), of(tiles).element()] == [Type::I32; 2],
            Op::TransposeMatrix { tile } => [of(tile), ty] == [Type::I32; 2],
            Op::ToUnit { role, element, .. } | Op::LoadForUnit { role, element, .. } => ty == role.ty(element),
            Op::FromUnit { element, sums } => of(sums) == Role::Sums.ty(element),
            Op::UnitMma { left, right, a, b, c } => {
                [a, b, c].map(of) == [Role::Left.ty(left), Role::Right.ty(right), ty]
            }
            Op::Permute { low, high, sources } => {
                let is_lane = |&source| self.bits(source).is_some_and(|lane| lane < 2 * of(low).lanes() as u64);
                of(low) == of(high) && ty == of(low).by(self[sources].len()) && self[sources].iter().all(is_lane)
            }
            Op::Lookup { index, table } => {
                of(index) == Type::I32 && self[table].iter().all(|&item| of(item) == ty && self.bits(item).is_some())
            }
            Op::Select { condition, a, b } => [condition, a, b].map(of) == [Type::BOOL, ty, ty],
            Op::Convert { op, a } => converts(op, of(a), ty),
            Op::Vector { items } => types(self, &self[items]).eq(repeat_n(ty.element(), ty.lanes())),
            Op::Extract { lane, vector } => of(vector).element() == ty && usize::from(lane) < of(vector).lanes(),
            Op::ToGeneric { address, .. } | Op::FromGeneric { address, .. } => [ty, of(address)] == [Type::I64; 2],
            Op::Offset { pointer, index, .. } => {
                of(pointer) == ty && ty.pointee_space().is_some() && of(index).is_int()
            }
            Op::Load { access, address } => addresses(address, access.space) && storable(ty),
            Op::Store { access, address, value } => addresses(address, access.space) && storable(of(value)),
            Op::Atomic { op, access, address, value, expected } => {
                let operand = match op {
                    AtomicOp::FAdd => matches!(of(value), Type::F32 | Type::F64),
                    AtomicOp::Store => of(value).is_int(),
                    _ => matches!(of(value), Type::I32 | Type::I64),
                };
                addresses(address, access.space) && operand && of(expected) == of(value)
            }
            Op::Barrier { id, count, predicate, .. } => {
                [id, count, predicate].map(of) == [Type::I32, Type::I32, Type::BOOL]
            }
            Op::Warp { kind, mask, items, .. } => {
                let item = if kind == WarpKind::Ballot { Type::BOOL } else { Type::I32 };
                of(mask) == Type::I32 && types(self, &self[items]).all(|ty| ty == item)
            }
            Op::Peek { item, share, lane } => {
                let offered = matches!(self[share].op, Op::Warp { items, .. } if usize::from(item) < self[items].len());
                offered && of(lane) == Type::I32
            }
            _ => true,
        }
    }
}

/// The types of A, B, C and D in a dense product.
fn fragments(product: Product) -> [Type; 4] {
    let [rows, columns, steps] = product.tiles();
    let [c, d] = [product.c, product.d].map(|ty| ty.register().by(product.accumulator_registers(ty)));
    [product.a.register().by(rows * steps), product.b.register().by(columns * steps), c, d]
}

fn converts(op: Convert, from: Type, to: Type) -> bool {
    let integers = from.is_int() && to.is_int();
    match op {
        Convert::Truncate => integers && from.bits() > to.bits(),
        Convert::ZeroExtend | Convert::SignExtend => integers && from.bits() < to.bits(),
        Convert::Bitcast => from.bytes() == to.bytes() && from != to,
        Convert::FloatResize(_) => from.is_float() && to.is_float() && from != to,
        Convert::SignedToFloat(_) | Convert::UnsignedToFloat(_) => from.is_int() && to.is_float(),
        Convert::FloatToSigned | Convert::FloatToUnsigned => from.is_float() && to.is_int(),
        Convert::HalfToF32 => (from, to) == (Type::I16, Type::F32),
        Convert::F32ToHalf => (from, to) == (Type::F32, Type::I16),
        Convert::IntToPointer => (from, to) == (Type::I64, Type::pointer(super::Space::Global)),
    }
}
