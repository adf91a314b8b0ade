//! Turns source operands into values, and writes values to destination operands.

use ptx_parser::{Diagnostic, OperandId, OperandInfo, OperandKind, Role, Rules, ScalarType, Shape};

use super::body::{Body, Converted};
use crate::front::lower::{Unsupported, special, value_type};
use crate::front::names::{Binding, SpecialRegister};
use crate::ir::{Op, Type, Value, Values};
use crate::manifest::HiddenArgument;

impl Body<'_, '_> {
    /// The value of a source, or stand-ins for a destination.
    pub fn operand(&mut self, operand: OperandId, info: &OperandInfo) -> Converted<Value> {
        let b = self.b;
        if info.ty == ScalarType::F64 && self.unit.module.target.maps_f64_to_f32() {
            let refusal = Diagnostic::unsupported(b.origin().span(), "`.f64` is not supported under `map_f64_to_f32`");
            return Err(
                refusal.with_help("PTX does not say which half of the value counts; compile for sm_13 or later")
            );
        }
        match (info.role, info.shape) {
            (Role::Write, Shape::Vector(count)) => Ok(self.stand_ins(value_type(info.ty), count.into())),
            (Role::Write, _) if info.ty == ScalarType::B128 => Ok(self.stand_ins(Type::I64, 2)),
            (Role::Write, _) => Ok(self.stand_in(value_type(info.ty))),
            (Role::ReadWrite, Shape::Vector(count)) => {
                Ok(b.bundle(&[self.vector(operand, count, info)?, self.stand_ins(value_type(info.ty), count.into())]))
            }
            (_, Shape::Address) => self.address(operand, info.space),
            (_, Shape::Vector(count)) => self.vector(operand, count, info),
            (_, Shape::Tuple { coordinates, .. }) => {
                let mut parts = self.unit.module[operand].kind.parts().iter();
                let last = parts.next_back().into_iter().map(|last| self.vector(last, coordinates, info));
                let last = last.collect::<Converted<Values>>()?;
                let handles = parts.map(|handle| self.source(handle, ScalarType::B64)).chain(last.into_iter().map(Ok));
                Ok(b.bundle(&handles.collect::<Converted<Values>>()?))
            }
            _ => match self.unit.names[operand] {
                Binding::Register(register)
                    if info.rules.contains(Rules::OR_PREDICATE) && self.registers.parts(register).0 == Type::BOOL =>
                {
                    self.source(operand, ScalarType::Pred)
                }
                Binding::Variable(_) if info.group.is_some() => self.address(operand, None),
                _ => self.source(operand, info.ty),
            },
        }
    }

    fn stand_ins(&mut self, ty: Type, count: usize) -> Value {
        let parts: Values = (0..count).map(|_| self.stand_in(ty)).collect();
        self.b.bundle(&parts)
    }

    fn vector(&mut self, operand: OperandId, count: u8, info: &OperandInfo) -> Converted<Value> {
        let ty = |index| info.element_type(index);
        let items: Converted<Values> = match (self.unit.module[operand].kind, self.unit.names[operand]) {
            (OperandKind::Vector(parts), _) => {
                parts.iter().enumerate().map(|(index, part)| self.source(part, ty(index))).collect()
            }
            (_, Binding::Register(register)) if self.registers.is_vector(register) => {
                let count = self.registers.parts(register).1.min(count.into());
                Ok((0..count).map(|part| self.registers.read(self.b, register, part, value_type(ty(part)))).collect())
            }
            (_, Binding::Special(register)) => {
                (0..count).map(|axis| self.special(operand, register, axis, value_type(info.ty))).collect()
            }
            _ => self.source(operand, ty(0)).map(|only| Values::from_slice(&[only])),
        };
        Ok(self.b.bundle(&items?))
    }

    /// A scalar source as a `ty`; two halves for `.b128`. A variable stands for its address in its own space.
    pub fn source(&mut self, operand: OperandId, ty: ScalarType) -> Converted<Value> {
        let (b, kind) = (self.b, self.unit.module[operand].kind);
        let wanted = if ty == ScalarType::B128 { Type::I64 } else { value_type(ty) };
        let part = if let OperandKind::Element(_, part) = kind { part } else { 0 };
        let as_wanted = |address| b.bitcast(b.zext(address, wanted.as_int()), wanted);
        let value = match (self.unit.names[operand], kind) {
            (Binding::Register(register), _) if ty == ScalarType::B128 => {
                return Ok(b.bundle(&self.registers.read_all(b, register)));
            }
            (Binding::Register(register), _) => self.registers.read(b, register, part.into(), wanted),
            (Binding::Special(register), _) => self.special(operand, register, part, wanted)?,
            (Binding::Variable(variable), _) => as_wanted(self.variable_value(operand, variable)?),
            (Binding::Function(function), _) => as_wanted(self.function_address(function)),
            (_, OperandKind::Literal(literal)) => {
                let low = b.constant(wanted, literal.bits(ty).unwrap_or_default());
                return Ok(if ty == ScalarType::B128 { b.bundle(&[low, b.i64(0)]) } else { low });
            }
            // Only a store's vector may hold `_`.
            _ => return Ok(b.bundle(&[])),
        };
        Ok(match kind {
            OperandKind::Not(_) => b.not(value),
            OperandKind::Offset(_, offset) => b.bitcast(b.add(b.as_int(value), offset), wanted),
            OperandKind::Index(..) => b.add(value, b.sext(self.element_offset(operand)?, wanted)),
            _ => value,
        })
    }

    fn special(&mut self, operand: OperandId, register: SpecialRegister, axis: u8, ty: Type) -> Converted<Value> {
        let b = self.b;
        let value = match register {
            SpecialRegister::TotalSmemSize | SpecialRegister::AggrSmemSize => {
                let variable = self.reached.dynamic_start();
                let dynamic_start = b.emit(Op::SharedAddress { variable }, Type::I64);
                let all = b.add(b.hidden(HiddenArgument::DynamicSharedBytes), b.zext(dynamic_start, Type::I32));
                let is_total = register == SpecialRegister::TotalSmemSize;
                if is_total { b.sub(all, b.emit(Op::ReservedBytes {}, Type::I32)) } else { all }
            }
            _ => special::read(b, register, axis, self.shapes).map_err(|Unsupported(reason)| {
                let diagnostic = Diagnostic::unsupported(self.span(operand), format!("`{register}` is not supported"));
                Diagnostic { help: reason.map(Into::into), ..diagnostic }
            })?,
        };
        Ok(if ty == Type::BOOL { b.ne(value, 0) } else { b.bitcast(b.zext(value, ty.as_int()), ty) })
    }

    /// Writes what the lowering has defined `stand_in` as.
    pub fn write(&mut self, operand: OperandId, stand_in: Value, signed: bool, guard: Option<Value>) -> Converted {
        let b = self.b;
        if let Op::Alias { value } = b.op(stand_in) {
            self.assign(operand, &[value], signed, guard);
            return Ok(());
        }
        let values = b.items(stand_in).into_iter().map(|part| self.defined(part)).collect::<Converted<Values>>()?;
        match self.unit.module[operand].kind {
            OperandKind::Vector(parts) => {
                parts.iter().zip(values).for_each(|(part, value)| self.assign(part, &[value], signed, guard))
            }
            _ => self.assign(operand, &values, signed, guard),
        }
        Ok(())
    }

    /// Writes consecutive parts of a register; does nothing for `_`.
    pub fn assign(&mut self, operand: OperandId, values: &[Value], signed: bool, guard: Option<Value>) {
        let (b, Binding::Register(register)) = (self.b, self.unit.names[operand]) else { return };
        let first = if let OperandKind::Element(_, part) = self.unit.module[operand].kind { part.into() } else { 0 };
        for (&value, part) in values.iter().zip(first..) {
            self.registers.write(b, register, part, value, signed, guard);
        }
        if let ([narrow], false, (_, 2)) = (values, self.registers.is_vector(register), self.registers.parts(register))
        {
            let high = if signed { b.ashr(b.sext(*narrow, Type::I64), 63) } else { b.i64(0) };
            self.registers.write(b, register, 1, high, false, guard);
        }
    }

    pub fn span(&self, operand: OperandId) -> ptx_parser::Span {
        self.unit.span(self.unit.module[operand].span)
    }
}
