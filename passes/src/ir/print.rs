//! The IR as text, for `--emit ir`, for the tests of passes and for reports of our own bugs.

use std::fmt::{self, Display, Formatter};

use super::syntax::implied_type;
use super::{Function, Program, Type, Value};
use crate::ir::cfg::Cfg;

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_settings(f)?;
        for (id, variable) in self.shared.iter() {
            let size = variable.size.map_or("dynamic".to_owned(), |size| format!("{size} bytes"));
            writeln!(f, "{id:?}: {size}, align {}", variable.align)?;
        }
        for (id, window) in self.windows.iter() {
            writeln!(f, "{id:?}: {:?}, {} bytes, align {}", window.space, window.size, window.align)?;
        }
        self.functions.iter().try_for_each(|(id, function)| writeln!(f, "{id:?}: {function}"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} -> {:?}{}", self.name, self.result, if self.outlined { " outlined" } else { "" })?;
        for (id, slot) in self.slots.iter() {
            let argument = slot.argument.map(|nth| format!(", argument {nth}")).unwrap_or_default();
            writeln!(f, "{id:?}: {} bytes, align {}{argument}", slot.size, slot.align)?;
        }
        for &block in Cfg::of(self).order() {
            let data = &self[block];
            let params = data.params.iter().map(|&param| format!("{param:?}: {:?}", self[param].ty));
            writeln!(f, "{block:?}{}:{}", parenthesised(params), if data.rolled { " rolled" } else { "" })?;
            data.insts.iter().try_for_each(|&value| writeln!(f, "    {}", Instruction(self, value)))?;

            let terminator = &data.terminator;
            let operand = |value| self.operand(value, Type::VOID);
            let edges = terminator
                .edges
                .iter()
                .map(|edge| format!("{:?}{}", edge.target, parenthesised(edge.arguments.iter().copied().map(operand))));
            let parts: Vec<_> = terminator.operand.map(operand).into_iter().chain(edges).collect();
            let separator = if parts.is_empty() { "" } else { " " };
            writeln!(f, "    {:?}{separator}{}", terminator.flow, parts.join(", "))?;
        }
        Ok(())
    }
}

/// One line of a function's text.
pub(super) struct Instruction<'a>(pub &'a Function, pub Value);

impl Display for Instruction<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(function, value) = *self;
        let inst = function[value];
        if inst.ty != Type::VOID || matches!(inst.op, super::Op::Warp { .. }) {
            write!(f, "{value:?}: {:?} = ", inst.ty)?;
        }
        inst.op.write_name(f)?;
        let mut operands = Vec::new();
        function.operands(value, |operand| operands.push(function.operand(operand, inst.ty)));
        if operands.is_empty() { Ok(()) } else { write!(f, " {}", operands.join(", ")) }
    }
}

impl Function {
    /// `value` as it is written in an instruction of type `result`.
    fn operand(&self, value: Value, result: Type) -> String {
        let Some(bits) = self.bits(value) else { return format!("{value:?}") };
        let (ty, single, double) = (self[value].ty, f32::from_bits(bits as u32), f64::from_bits(bits));
        let literal = match ty {
            Type::BOOL => (bits != 0).to_string(),
            Type::F32 if !single.is_nan() => format!("{single:?}"),
            Type::F64 if !double.is_nan() => format!("{double:?}"),
            _ if ty.is_int() && ty.signed(bits).unsigned_abs() < 0x10000 => ty.signed(bits).to_string(),
            _ => format!("{bits:#x}"),
        };
        if implied_type(&literal, result) == ty { literal } else { format!("{literal}:{ty:?}") }
    }
}

fn parenthesised(items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() { String::new() } else { format!("({})", items.join(", ")) }
}
