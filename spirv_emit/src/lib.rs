//! Writes the ptx2spv IR as SPIR-V, nearly one instruction for one.

#![forbid(unsafe_code)]

mod function;
mod instruction;
mod memory;
mod module;
mod writer;

use passes::front::link::Linked;
use passes::front::link::lines::Lines;
use passes::ir::cfg::Cfg;
use passes::ir::{Function, FunctionId, Op, Program};
use passes::manifest;
use passes::options::Options;
use passes::target::Capabilities;
use passes::util::Table;
use rspirv::binary::Disassemble;
use rspirv::spirv::{Capability, ExecutionMode, Word};

use crate::module::Module;
use crate::writer::{Callees, Needs, Routines, Writer};

const FOUR_INTS: Word = 4 << 16 | 2;

/// A SPIR-V module under construction. The same programs in the same order give the same words.
pub struct Emitter<'a> {
    options: &'a Options,
    /// `None` unless the options ask for them.
    lines: Option<&'a Lines>,
    module: Module,
    routines: Routines,
}

impl<'a> Emitter<'a> {
    /// An empty module, for programs that come from `linked`.
    pub fn new(linked: &'a Linked, options: &'a Options) -> Self {
        let lines = options.line_info.then(|| linked.lines());
        Self { options, lines, module: Module::new(), routines: Routines::default() }
    }

    /// Adds a program that has been through all the passes, and gives its kernel's entry in the manifest.
    pub fn add(&mut self, program: Program) -> manifest::Kernel {
        let ids: Callees = program.functions.keys().map(|_| self.module.builder.id()).collect();
        let mut needs = Needs::default();
        for (id, function) in program.functions.iter() {
            let kernel = (id == FunctionId::KERNEL).then_some(&program);
            needs.include(&self.function(function, ids[id], &ids, kernel));
        }

        let mut kernel = program.interface;
        let (id, builder) = (ids[FunctionId::KERNEL], &mut self.module.builder);
        // GPU compilers would fuse what PTX forbids them to; the lowering has fused what it allows.
        builder.execution_mode(id, ExecutionMode::ContractionOff, []);
        if let Some(block) = kernel.required_block {
            builder.execution_mode(id, ExecutionMode::LocalSize, kernel.workgroup(block));
        }
        // A driver does not vectorise a kernel that claims to work on vectors already.
        if program.scalar && kernel.subgroup_size.is_none() {
            builder.execution_mode(id, ExecutionMode::VecTypeHint, [FOUR_INTS]);
        }
        if let Some(size) = kernel.subgroup_size {
            builder.execution_mode(id, ExecutionMode::SubgroupSize, [size]);
            self.module.require(Capability::SubgroupDispatch, 1);
            needs.capabilities |= Capabilities::SUBGROUPS_32;
            if program.needs_registers {
                self.module.annotate(id, "num-thread-per-eu 4");
            }
        }
        self.module.entry_points.push((id, kernel.name.clone(), needs.variables));
        self.module.flush_declarations();
        kernel.capabilities |= needs.capabilities;
        kernel
    }

    /// The module's words.
    pub fn finish(self) -> Vec<Word> {
        self.module.finish()
    }

    /// Writes a function, after those of its routines that no other has called.
    fn function(&mut self, function: &Function, id: Word, callees: &Callees, kernel: Option<&Program>) -> Needs {
        let cfg = Cfg::of(function);
        for &value in cfg.order().iter().flat_map(|&block| &function[block].insts) {
            if let Op::CallRoutine { routine, variant, arguments } = function[value].op
                && !self.routines.contains_key(&(routine, variant))
            {
                let params: Vec<_> = function[arguments].iter().map(|&argument| function[argument].ty).collect();
                let body = passes::pipeline::routine(routine, variant, &params, function[value].ty, self.options);
                let id = self.module.builder.id();
                let needs = self.function(&body, id, &Callees::default(), None);
                self.routines.insert((routine, variant), (id, needs));
            }
        }
        let Self { options, lines, ref mut module, ref routines } = *self;
        let (ids, windows, needs) = (Table::filled(function.insts.len(), None), Table::default(), Needs::default());
        let writer = Writer { module, options, lines, routines, callees, function, windows, ids, needs };
        writer.write(id, &cfg, kernel).expect("each block is begun in a function, and ends in one terminator")
    }
}

/// One line for each instruction of the module, or a comment that says why the words are not a module.
pub fn disassemble(words: &[u32]) -> String {
    rspirv::dr::load_words(words).map_or_else(|error| format!("; {error}"), |module| module.disassemble()) + "\n"
}
