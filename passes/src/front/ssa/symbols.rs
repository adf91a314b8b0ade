//! The addresses of variables and functions, and address operands.

use ptx_parser::{
    Diagnostic, DiagnosticKind, Name, OperandId, OperandKind, ScalarType, StateSpace, TypeKind, VariableId,
};

use super::body::{Body, Converted};
use crate::front::check::{narrow_address, needs_full_width};
use crate::front::link::{Symbol, references};
use crate::front::lower::movement::widen_address;
use crate::front::names::Binding;
use crate::ir::{Op, SharedVariable, Slot, SlotId, Space, Type, Value};
use crate::manifest::HiddenArgument;

/// Where a `.local` or `.param` variable is.
#[derive(Clone, Copy)]
pub enum Place {
    Slot(SlotId),
    /// In the caller's frame, at this local address.
    Caller(Value),
}

impl Body<'_, '_> {
    /// The i64 address that an operand names, or for shared and local memory perhaps an i32.
    pub fn address(&mut self, operand: OperandId, space: Option<StateSpace>) -> Converted<Value> {
        let b = self.b;
        let offset = match self.unit.module[operand].kind {
            OperandKind::Address { offset, .. } => b.i64(offset),
            _ => self.element_offset(operand)?,
        };
        Ok(match self.unit.names[operand] {
            Binding::Register(register) => {
                let base = self.registers.read(b, register, 0, self.registers.parts(register).0);
                // The type check, like ptxas, lets this pass in some instructions.
                if b.ty(base).bits() < 64 && needs_full_width(space) {
                    return Err(Diagnostic { kind: DiagnosticKind::Unsupported, ..narrow_address(self.span(operand)) });
                }
                let base = if b.ty(base).bits() < 32 { b.zext(base, Type::I32) } else { base };
                widen_address(b, b.add(base, b.sext(offset, b.ty(base))), space)
            }
            Binding::Variable(variable) => {
                let (own_space, address) = self.variable_address(operand, variable)?;
                let address = b.add(address, offset);
                if space.is_none() { b.to_generic(own_space, address) } else { address }
            }
            _ => offset,
        })
    }

    /// How many bytes `array[index]` lies past the start of the array.
    pub fn element_offset(&mut self, operand: OperandId) -> Converted<Value> {
        let (b, module) = (self.b, &self.unit.module);
        let (OperandKind::Index(_, index), Binding::Variable(array)) = (module[operand].kind, self.unit.names[operand])
        else {
            return Ok(b.i64(0));
        };
        let ty = match self.unit.names[index] {
            Binding::Register(register) => ScalarType::untyped(self.registers.parts(register).0.bits()),
            _ => None,
        };
        let index = b.sext(self.source(index, ty.unwrap_or(ScalarType::B64))?, Type::I64);
        Ok(b.mul(index, references::element_size(&module[array])))
    }

    /// What a variable's name means as a source: its address, or the handle that a parameter of an opaque type holds.
    pub fn variable_value(&mut self, operand: OperandId, id: VariableId) -> Converted<Value> {
        let (space, address) = self.variable_address(operand, id)?;
        let variable = &self.unit.module[id];
        let holds_handle = variable.ty.kind() == TypeKind::Opaque && variable.space == StateSpace::Param;
        Ok(if holds_handle { self.b.load_invariant(space, address, Type::I64) } else { address })
    }

    fn variable_address(&mut self, operand: OperandId, id: VariableId) -> Converted<(Space, Value)> {
        let (b, linked) = (self.b, self.linked);
        let symbol = linked.resolve_variable(Symbol { unit: self.symbol.unit, id });
        let variable = linked.variable(symbol);
        Ok(match variable.space {
            StateSpace::Local | StateSpace::Param => {
                let shared = self.thread_address(id, self.unit.module[id].name);
                (Space::Local, shared.unwrap_or_else(|| self.local_address(id)))
            }
            StateSpace::Shared => {
                let size = (!variable.is_unsized()).then(|| variable.size());
                let variable = self.reached.shared(Some(symbol), SharedVariable { size, align: variable.alignment() });
                (Space::Shared, self.shapes.cluster.own(b, b.emit(Op::SharedAddress { variable }, Type::I64)))
            }
            _ => {
                let name = &self.unit.module[self.unit.module[id].name];
                let offset =
                    linked.offset(symbol).ok_or_else(|| linked.missing(name, self.symbol.unit, self.span(operand)))?;
                (Space::Global, b.add(b.hidden(HiddenArgument::ModuleBlock), offset))
            }
        })
    }

    /// The address of a `.local` or `.param` variable, which gets its slot when first used.
    pub fn local_address(&mut self, id: VariableId) -> Value {
        let (b, variable) = (self.b, &self.unit.module[id]);
        let slot = Slot { size: variable.size(), align: variable.alignment(), argument: None };
        match *self.places.entry(id).or_insert_with(|| Place::Slot(b.function().slots.push(slot))) {
            Place::Slot(slot) => b.emit(Op::SlotAddress { slot }, Type::I64),
            Place::Caller(address) => address,
        }
    }

    /// The local address of a register or `.local` variable, if it is declared outside any function.
    pub fn thread_address(&self, id: VariableId, name: Name) -> Option<Value> {
        let offset = self.linked.thread_offset(Symbol { unit: self.symbol.unit, id }, name)?;
        Some(self.b.add(self.registers.thread_frame?, offset))
    }

    pub fn function_address(&self, id: ptx_parser::FunctionId) -> Value {
        self.b.i64(self.linked.function_address(self.linked.resolve_function(Symbol { id, unit: self.symbol.unit })))
    }
}
