//! Writes one function: its signature, variables, blocks and phis.

use passes::front::link::lines::Line;
use passes::ir::cfg::Cfg;
use passes::ir::{self, Block, Flow, Program, Space, Terminator, Type, Value};
use passes::util::Table;
use rspirv::spirv::{Decoration, FunctionControl, FunctionParameterAttribute, LoopControl, StorageClass, Word};

use crate::module::{Result, SpirvType, storage_class};
use crate::writer::{Needs, Writer};

/// The widest access to workgroup or private memory, and so the strictest alignment that it needs.
const QUAD: Type = Type::I32.by(4);

impl Writer<'_> {
    /// Appends the function to the module under `id`. `kernel` is its program if it is the entry point.
    pub fn write(mut self, id: Word, cfg: &Cfg, kernel: Option<&Program>) -> Result<Needs> {
        let mut labels = Table::filled(cfg.blocks(), 0);
        cfg.order().iter().for_each(|&block| labels[block] = self.builder().id());
        self.prologue(id, labels[Block::ENTRY], kernel)?;
        self.blocks(cfg, &labels)?;
        self.module.end_function()?;
        Ok(self.needs)
    }

    fn prologue(&mut self, id: Word, label: Word, kernel: Option<&Program>) -> Result {
        let function = self.function;
        let (result, mut params) = (self.ty(function.result), Vec::new());
        for (index, &param) in function.params().iter().enumerate() {
            params.push(match kernel {
                Some(program) => self.kernel_param_type(program, index, function[param].ty),
                None => self.ty(function[param].ty),
            });
        }
        let function_type = self.module.declare(SpirvType::Function { result, params: params.clone() });
        let control = if function.outlined { FunctionControl::DONT_INLINE } else { FunctionControl::NONE };
        self.builder().begin_function(result, Some(id), control, function_type)?;
        if kernel.is_none() {
            // Drivers take functions of one name for the same function, even if it is one of OpenCL's.
            self.builder().name(id, format!("ptx.{:.1024}.{id}", function.name));
        }

        let mut casts = Vec::new();
        for (index, (&param, declared)) in function.params().iter().zip(params).enumerate() {
            let id = self.builder().function_parameter(declared)?;
            if declared == self.ty(function[param].ty) {
                self.ids[param] = Some(id);
            } else {
                casts.push((param, id));
                if function[param].ty == Type::pointer(Space::Local) {
                    self.builder().decorate(id, Decoration::FuncParamAttr, [FunctionParameterAttribute::ByVal.into()]);
                }
            }
            if let Some(argument) = kernel.and_then(|program| program.interface.arguments.get(index)) {
                self.builder().name(id, &argument.name[..argument.name.floor_char_boundary(1024)]);
            }
        }
        self.builder().begin_block(Some(label))?;
        if let Some(program) = kernel {
            self.windows = program.windows.values().map(|&window| self.window(window)).collect::<Result<_>>()?;
        }
        casts.into_iter().try_for_each(|(param, declared)| self.define(param, |b, ty, id| b.bitcast(ty, id, declared)))
    }

    /// Drivers take an argument's size and alignment from the type that it points to.
    fn kernel_param_type(&mut self, program: &Program, index: usize, ty: Type) -> Word {
        match ty.pointee_space() {
            Some(Space::Local) => {
                let argument = &program.interface.arguments[index];
                let member = self.module.array(ir::argument_word(argument.size, argument.align), argument.size);
                let pointee = self.module.declare(SpirvType::Struct { member });
                self.module.declare(SpirvType::Pointer { class: StorageClass::Function, pointee })
            }
            Some(Space::Shared) => self.module.pointer_to(Space::Shared, QUAD),
            _ => self.ty(ty),
        }
    }

    fn window(&mut self, window: ir::Window) -> Result<Word> {
        let element = match window.align {
            0..=4 => Type::I32,
            8 => Type::I64,
            _ => QUAD,
        };
        let array = self.module.array(element, window.size);
        let id = self.module.variable(storage_class(window.space), array)?;
        self.needs.add_variable(storage_class(window.space), id);
        self.builder().decorate(id, Decoration::Alignment, [element.bytes().into()]);
        Ok(id)
    }

    /// Says which source line `value` comes from, unless that is the `current` one.
    fn locate(&mut self, value: Value, current: &mut Option<Line>) {
        let Some(lines) = self.lines else { return };
        match lines.at(self.function[value].origin) {
            same if same == std::mem::replace(current, same) => {}
            Some(Line { file, line, column }) => {
                let file = self.module.file(file, &lines.files[file]);
                self.builder().line(file, line, column);
            }
            None => self.builder().no_line(),
        }
    }

    fn blocks(&mut self, cfg: &Cfg, labels: &Table<Block, Word>) -> Result {
        let (function, incoming) = (self.function, cfg.incoming());
        let (mut sources, mut merges, ranks) = (Vec::new(), Vec::new(), cfg.ranks());
        for &block in cfg.order() {
            if block != Block::ENTRY {
                self.builder().begin_block(Some(labels[block]))?;
                for (index, &param) in function[block].params.iter().enumerate() {
                    for &(from, edge) in &incoming[block] {
                        let argument = function[from].terminator.edges[edge as usize].arguments[index];
                        sources.push((self.id(argument), labels[from]));
                    }
                    self.define(param, |b, ty, id| b.phi(ty, id, sources.drain(..)))?;
                }
            }
            // An `OpLine` holds to the end of its block.
            let mut line = None;
            for &value in &function[block].insts {
                self.locate(value, &mut line);
                self.instruction(value)?;
                self.module.flush();
            }

            let terminator = &function[block].terminator;
            if function[block].rolled
                && terminator.flow != Flow::Switch
                && let Some(&(latch, _)) = incoming[block].last().filter(|edge| ranks[edge.0] >= ranks[block])
            {
                let merge = self.builder().id();
                self.builder().loop_merge(merge, labels[latch], LoopControl::DONT_UNROLL, [])?;
                merges.push(merge);
            }
            self.terminator(terminator, labels)?;
            self.module.flush();
        }
        // A kernel's loops need no structure, but each hint must name a merge block of its own.
        let builder = self.builder();
        merges.into_iter().try_for_each(|merge| builder.begin_block(Some(merge)).and_then(|_| builder.unreachable()))
    }

    fn terminator(&mut self, terminator: &Terminator, labels: &Table<Block, Word>) -> Result {
        let (operand, label) = (terminator.operand.map(|value| self.id(value)), |edge: &ir::Edge| labels[edge.target]);
        match (terminator.flow, operand, &terminator.edges[..]) {
            (Flow::Jump, None, [target]) => self.builder().branch(label(target)),
            (Flow::Branch, Some(condition), [on_true, on_false]) => {
                self.builder().branch_conditional(condition, label(on_true), label(on_false), [])
            }
            (Flow::Switch, Some(selector), [cases @ .., default]) => {
                let cases = (0u32..).zip(cases).map(|(literal, case)| (literal.into(), label(case)));
                self.builder().switch(selector, label(default), cases)
            }
            (Flow::Return, Some(value), []) => self.builder().ret_value(value),
            (Flow::Return | Flow::Exit, None, []) => self.builder().ret(),
            (flow, ..) => unreachable!("a {flow:?} has the operand and edges of its kind"),
        }
    }
}
