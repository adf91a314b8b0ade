//! A module made ready to run: its instructions typed, and its variables placed.

use std::ops::Range;

use passes::front::names::{self, Binding, Names};
use ptx_parser::{
    Diagnostic, FunctionId, Instruction, Module, Opcode, OperandId, ScalarType, Span, StateSpace, StatementKind,
    Tuning, VariableId,
};

use crate::memory::{self, Memory, Region};
use crate::{Argument, Error, Launch, Result};

/// A function's address is this plus its index.
pub(crate) const FUNCTIONS: u64 = 0xf000;

/// An operand, with the type and state space that its instruction gives it.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub id: OperandId,
    pub ty: ScalarType,
    pub space: Option<StateSpace>,
}

pub(crate) struct Step {
    pub instruction: Instruction<Operand>,
    pub opcode: Opcode,
    pub guard: Option<OperandId>,
    pub span: Span,
}

pub(crate) struct Routine {
    /// One for each statement; `None` for labels and declarations.
    pub steps: Vec<Option<Step>>,
    /// Where each register starts in a frame, and after those, the frame's size.
    pub slots: Vec<usize>,
    /// The variables that each call makes anew.
    pub locals: Vec<VariableId>,
}

/// Where a variable is.
#[derive(Clone, Copy)]
pub(crate) enum Home {
    Fixed(u64),
    /// At this position in [`Routine::locals`].
    Frame(usize),
}

pub(crate) struct Program<'a> {
    source: &'a str,
    pub module: Module,
    pub names: Names,
    pub kernel: FunctionId,
    pub routines: Vec<Routine>,
    pub homes: Vec<Home>,
    /// The shared memory that each block starts with.
    pub shared: Region,
}

impl<'a> Program<'a> {
    /// Also gives the memory, and the addresses of the buffers in it.
    pub fn load(source: &'a str, kernel: &str, launch: &Launch) -> Result<(Self, Memory, Vec<Range<u64>>)> {
        let invalid = |error: &Diagnostic| Error::Invalid(format!("{} {}", error.message, quote(source, error.span)));
        let module = ptx_parser::parse(source.as_bytes()).map_err(|errors| invalid(&errors[0]))?;
        let names = names::resolve(&module).map_err(|errors| invalid(&errors[0]))?;
        let named = module.functions().find(|(_, function)| function.is_kernel && &module[function.name] == kernel);
        let kernel = names.definition(named.ok_or_else(|| Error::Invalid(format!("there is no kernel `{kernel}`")))?.0);
        let homes = vec![Home::Fixed(0); module.variables.len()];
        let mut program =
            Self { source, module, names, kernel, routines: Vec::new(), homes, shared: Region::default() };
        let mut memory = Memory::default();
        let buffers = program.place_arguments(launch, &mut memory)?;
        program.place_variables(launch, &mut memory);
        program.routines =
            (0..program.module.functions.len() as u32).map(|id| program.routine(FunctionId(id))).collect();
        Ok((program, memory, buffers))
    }

    /// The shape of a cluster, if the kernel asks for one.
    pub fn explicit_cluster(&self) -> Option<[u32; 3]> {
        self.module[self.kernel].signature.directives.iter().find_map(|directive| match directive.0 {
            Tuning::RequiredBlocksPerCluster(shape) => Some(shape),
            _ => None,
        })
    }

    pub fn cluster(&self) -> [u32; 3] {
        self.explicit_cluster().unwrap_or([1; 3])
    }

    /// Names the instruction at `span`, for a message.
    pub fn quote(&self, span: Span) -> String {
        quote(self.source, span)
    }

    fn place_arguments(&mut self, launch: &Launch, memory: &mut Memory) -> Result<Vec<Range<u64>>> {
        let parameters = &self.module[self.kernel].signature.params;
        if parameters.len() != launch.arguments.len() {
            return Err(Error::Invalid(format!("the kernel has {} parameters", parameters.len())));
        }
        let mut buffers = Vec::new();
        for (&parameter, argument) in parameters.iter().zip(&launch.arguments) {
            let alignment = self.module[parameter].alignment() as usize;
            self.homes[parameter.index()] = Home::Fixed(match argument {
                Argument::Value(bytes) => memory.parameters.place(bytes, alignment),
                Argument::Buffer(bytes) => {
                    let address = memory.global.place(bytes, 256);
                    buffers.push(address..memory.global.end());
                    memory.parameters.place(&address.to_le_bytes(), alignment)
                }
            });
        }
        Ok(buffers)
    }

    fn place_variables(&mut self, launch: &Launch, memory: &mut Memory) {
        let dynamic = self.shared.allocate(launch.shared as usize, 1024);
        for (variable, home) in self.module.variables.iter().zip(&mut self.homes) {
            let (size, alignment) = (variable.size() as usize, variable.alignment() as usize);
            *home = Home::Fixed(match variable.space {
                StateSpace::Shared if variable.is_unsized() => dynamic,
                StateSpace::Shared => self.shared.allocate(size, alignment),
                StateSpace::Global => memory.global.place(&vec![0; size], alignment),
                StateSpace::Const => memory.constant.place(&vec![0; size], alignment),
                _ => continue,
            });
        }
        for (variable, &home) in self.module.variables.iter().zip(&self.homes) {
            let (Some(initializer), Home::Fixed(start)) = (&variable.initializer, home) else { continue };
            let region = if variable.space == StateSpace::Const { &mut memory.constant } else { &mut memory.global };
            initializer.runs.iter().for_each(|run| region.initialize(start + run.offset, &run.bytes));
            for element in &initializer.addresses {
                let address = self.symbol(element.symbol, element.generic).wrapping_add_signed(element.addend);
                let bytes = element.byte.map_or(address, |byte| address >> (8 * byte) & 0xff).to_le_bytes();
                region.initialize(start + element.offset, &bytes[..variable.ty.bytes() as usize]);
            }
        }
    }

    fn symbol(&self, symbol: OperandId, generic: bool) -> u64 {
        match self.names[symbol] {
            Binding::Function(function) => FUNCTIONS + u64::from(function.0),
            Binding::Variable(variable) => match self.homes[variable.index()] {
                Home::Fixed(address) if generic => address + memory::window(self.module[variable].space),
                Home::Fixed(address) => address,
                Home::Frame(_) => 0,
            },
            _ => 0,
        }
    }

    fn routine(&mut self, id: FunctionId) -> Routine {
        let (module, function) = (&self.module, &self.module[id]);
        let mut locals = match function.is_kernel {
            true => Vec::new(),
            false => [&function.signature.returns[..], &function.signature.params].concat(),
        };
        let mut steps = Vec::new();
        for statement in function.body.iter().flatten() {
            steps.push(match statement.kind {
                StatementKind::Instruction(stored) => {
                    let opcode = module[stored.opcode].opcode;
                    let operands =
                        module.operands_of(stored).map(|(id, info)| Operand { id, ty: info.ty, space: info.space });
                    let instruction = Instruction::new(&opcode, operands);
                    Some(Step { instruction, opcode, guard: stored.guard(), span: statement.span })
                }
                StatementKind::Variable(variable) => {
                    locals.push(variable);
                    None
                }
                _ => None,
            });
        }
        locals.retain(|&variable| matches!(module[variable].space, StateSpace::Local | StateSpace::Param));
        for (position, variable) in locals.iter().enumerate() {
            self.homes[variable.index()] = Home::Frame(position);
        }
        let mut slots = vec![0];
        for register in self.names.registers(id) {
            slots.push(slots[slots.len() - 1] + usize::from(register.lanes));
        }
        Routine { steps, slots, locals }
    }
}

fn quote(source: &str, span: Span) -> String {
    let (before, rest) = source.split_at(span.start as usize);
    format!("at line {}: {}", before.matches('\n').count() + 1, rest.lines().next().unwrap_or_default())
}
