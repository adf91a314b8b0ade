//! Walks a function's statements: blocks, branches and guards here, and everything else through the lowering.

use ptx_parser::{
    DescribedOpcode, Diagnostic, Effects, Instruction, OperandId, Role, Span, StatementKind, StoredInstruction,
    VariableId,
};
use rustc_hash::FxHashMap;

use super::Reached;
use super::abi::Abi;
use super::registers::Registers;
use super::symbols::Place;
use crate::front::link::{Linked, Symbol, Unit};
use crate::front::lower::special::Shapes;
use crate::front::lower::{self, Site, Unsupported};
use crate::front::names::Binding;
use crate::ir::{Block, Builder, Function, Op, Origin, Terminator, Type, Value};
use crate::options::Options;
use crate::transform::cleanup::clean_up;

pub type Converted<T = ()> = Result<T, Diagnostic>;

/// The state of converting one function.
pub struct Body<'a, 'f> {
    pub b: &'a Builder<'f>,
    pub linked: &'a Linked,
    pub unit: &'a Unit,
    pub symbol: Symbol<ptx_parser::FunctionId>,
    pub reached: &'a mut Reached,
    pub shapes: Shapes,
    pub registers: Registers,
    /// Where the `.local` and `.param` variables are.
    pub places: FxHashMap<VariableId, Place>,
    /// Stand-ins for destinations. Every instruction uses the same ones again.
    pub pending: Vec<Value>,
    pub pending_used: usize,
    /// By the index of the label's statement.
    labels: FxHashMap<u32, Block>,
    epilogue: Option<Block>,
}

pub fn convert(
    linked: &Linked,
    symbol: Symbol<ptx_parser::FunctionId>,
    reached: &mut Reached,
    shapes: Shapes,
    options: &Options,
) -> Converted<Function> {
    let (unit, source) = (&linked.units[symbol.unit], linked.function(symbol));
    let abi = Abi::new(&unit.module, &source.signature);
    let mut function = Function::new(linked.function_name(symbol), &abi.parameter_types(source.is_kernel), abi.result);
    function.origin = Origin(unit.span(source.span).start);
    // Most statements become one or two values.
    function.insts.reserve(source.body.as_ref().map_or(0, |body| 2 * body.len()));

    let b = Builder::new(&mut function, options);
    let registers = Registers::new(unit.names.registers(symbol.id));
    let (places, pending, labels) = Default::default();
    let mut body = Body {
        b: &b,
        linked,
        unit,
        symbol,
        reached,
        shapes,
        registers,
        places,
        pending,
        pending_used: 0,
        labels,
        epilogue: None,
    };
    body.receive_parameters(&abi);
    for (statement, index) in source.body.iter().flatten().zip(0..) {
        match statement.kind {
            StatementKind::Instruction(stored) => body.guarded(stored, statement.span)?,
            StatementKind::Label(_) => {
                let block = body.label(index);
                b.terminate(Terminator::jump(block));
                b.switch_to(block);
            }
            StatementKind::Pragma(text) if &unit.module[text] == "nounroll" => b.keep_rolled(),
            _ => {}
        }
    }
    b.terminate(body.returning());
    if let Some(epilogue) = body.epilogue {
        b.switch_to(epilogue);
        b.terminate(Terminator::ret(body.deliver_results(&abi)));
    }
    body.registers.finish(&mut b.function());
    clean_up(&mut function, options);
    Ok(function)
}

impl Body<'_, '_> {
    fn label(&mut self, statement: u32) -> Block {
        *self.labels.entry(statement).or_insert_with(|| self.b.add_block())
    }

    fn target(&mut self, operand: OperandId) -> Block {
        let Binding::Label(statement) = self.unit.names[operand] else {
            unreachable!("the type check wants a label here")
        };
        self.label(statement)
    }

    fn returning(&mut self) -> Terminator {
        if self.linked.function(self.symbol).is_kernel {
            return Terminator::exit();
        }
        Terminator::jump(*self.epilogue.get_or_insert_with(|| self.b.add_block()))
    }

    fn guarded(&mut self, stored: StoredInstruction, span: Span) -> Converted {
        let (b, module) = (self.b, &self.unit.module);
        b.set_origin(Origin(self.unit.span(span).start));
        let effects = module[stored.opcode].effects;
        let guard = stored.guard().map(|guard| self.source(guard, ptx_parser::ScalarType::Pred)).transpose()?;
        if effects.difference(Effects::READS_CARRY | Effects::WRITES_CARRY).is_empty() {
            return self.lower(stored, span, guard);
        }

        let instruction = effects.intersects(Effects::BRANCHES | Effects::OTHER).then(|| module.instruction(stored));
        let after = (guard.is_some() || effects.contains(Effects::BRANCHES)).then(|| b.add_block());
        if let (Some(guard), Some(after)) = (guard, after) {
            if let Some(Instruction::Bra(i)) = instruction {
                b.terminate(Terminator::branch(guard, self.target(i.target), after));
                self.registers.fall_through(b, after);
                b.switch_to(after);
                return Ok(());
            }
            let taken = b.add_block();
            b.terminate(Terminator::branch(guard, taken, after));
            self.registers.fall_through(b, taken);
            b.switch_to(taken);
        }
        let terminator = match instruction {
            Some(Instruction::Bra(i)) => Some(Terminator::jump(self.target(i.target))),
            Some(Instruction::BrxIdx(i)) => {
                let Binding::BranchTargets(list) = self.unit.names[i.targets] else {
                    unreachable!("the type check wants targets here")
                };
                let index = self.source(i.index, ptx_parser::ScalarType::U32)?;
                Some(Terminator::switch(index, module[list].targets.iter().map(|label| self.target(label))))
            }
            Some(Instruction::Ret(_)) => Some(self.returning()),
            Some(Instruction::Exit(_)) => Some(Terminator::exit()),
            Some(Instruction::Call(i)) => self.call(i).map(|()| None)?,
            _ => self.lower(stored, span, None).map(|()| None)?,
        };
        if let Some(after) = after {
            b.terminate(terminator.unwrap_or_else(|| Terminator::jump(after)));
            b.switch_to(after);
        }
        Ok(())
    }

    /// An instruction without effects runs whatever its `guard`, which then selects the registers' new values.
    fn lower(&mut self, stored: StoredInstruction, span: Span, guard: Option<Value>) -> Converted {
        let (b, module) = (self.b, &self.unit.module);
        let described @ &DescribedOpcode { ref opcode, effects, .. } = &module[stored.opcode];
        let refuse = |Unsupported(reason)| {
            let diagnostic = Diagnostic::unsupported(self.unit.span(span), format!("`{opcode}` is not supported"));
            Diagnostic { help: reason.map(Into::into), ..diagnostic }
        };
        let lowering = lower::lowering(opcode.family()).map_err(refuse)?;

        self.pending_used = 0;
        let instruction =
            described.try_map(&module.instruction(stored), |&operand, info| self.operand(operand, info))?;
        let site = Site {
            linked: self.linked,
            module,
            stored,
            cluster: self.shapes.cluster,
            carry_in: effects.contains(Effects::READS_CARRY).then(|| self.registers.read_carry(b)),
            carry_out: effects.contains(Effects::WRITES_CARRY).then(|| self.stand_in(Type::BOOL)),
        };
        lowering(b, &instruction, &site).map_err(refuse)?;

        let mut operands = stored.operands().iter();
        described.try_visit(&instruction, |&value, info| match (operands.next(), info.role) {
            (Some(operand), Role::Write) => self.write(operand, value, info.ty.is_signed(), guard),
            (Some(operand), Role::ReadWrite) => self.write(operand, b.items(value)[1], false, guard),
            _ => Ok(()),
        })?;
        if let Some(carry) = site.carry_out {
            self.registers.write_carry(b, self.defined(carry)?, guard);
        }
        Ok(())
    }

    /// A destination for the lowering to define.
    pub fn stand_in(&mut self, ty: Type) -> Value {
        let mut function = self.b.function();
        if self.pending_used == self.pending.len() {
            self.pending.push(function.add_value(Op::Pending {}, ty));
        }
        let value = self.pending[self.pending_used];
        self.pending_used += 1;
        (function[value].op, function[value].ty) = (Op::Pending {}, ty);
        value
    }

    /// What the lowering has defined a stand-in as.
    pub fn defined(&self, stand_in: Value) -> Converted<Value> {
        match self.b.op(stand_in) {
            Op::Alias { value } => Ok(value),
            _ => Err(Diagnostic::internal(self.b.origin().span(), "the lowering left a destination undefined")),
        }
    }
}
