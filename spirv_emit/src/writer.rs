//! The state of the function that is being written: the id of each value, and what it needs so far.

use passes::front::link::lines::Lines;
use passes::ir::{self, Function, FunctionId, Routine, Type, Value, WindowId};
use passes::options::Options;
use passes::target::Capabilities;
use passes::util::Table;
use rspirv::dr::Builder;
use rspirv::spirv::{StorageClass, Word};
use rustc_hash::FxHashMap;

use crate::module::{Module, Result, Variables};

/// What a function and its callees ask of their entry point.
#[derive(Default)]
pub struct Needs {
    pub capabilities: Capabilities,
    pub variables: Variables,
}

impl Needs {
    pub fn include(&mut self, other: &Self) {
        self.capabilities |= other.capabilities;
        other.variables.iter().for_each(|&(class, id)| self.add_variable(class, id));
    }

    pub fn add_variable(&mut self, class: StorageClass, id: Word) {
        if class != StorageClass::Function && !self.variables.contains(&(class, id)) {
            self.variables.push((class, id));
        }
    }
}

/// The id of each function of a program.
pub type Callees = Table<FunctionId, Word>;
/// The function for each variant of a routine.
pub type Routines = FxHashMap<(&'static Routine, u16), (Word, Needs)>;

pub struct Writer<'a> {
    pub module: &'a mut Module,
    pub options: &'a Options,
    pub lines: Option<&'a Lines>,
    pub routines: &'a Routines,
    pub callees: &'a Callees,
    pub function: &'a Function,
    pub windows: Table<WindowId, Word>,
    /// `None` until a value is first named.
    pub ids: Table<Value, Option<Word>>,
    pub needs: Needs,
}

impl Writer<'_> {
    pub fn builder(&mut self) -> &mut Builder {
        &mut self.module.builder
    }

    pub fn ty(&mut self, ty: Type) -> Word {
        match ty.element() {
            Type::F16 => self.needs.capabilities |= Capabilities::FLOAT16_ARITHMETIC,
            Type::F64 => self.needs.capabilities |= Capabilities::FLOAT64,
            _ => {}
        }
        self.module.ty(ty)
    }

    pub fn id(&mut self, value: Value) -> Word {
        self.ids[value].unwrap_or_else(|| {
            let inst = self.function[value];
            let id = match inst.op {
                ir::Op::Const { bits } => {
                    self.ty(inst.ty);
                    self.module.constant(inst.ty, bits)
                }
                _ => self.builder().id(),
            };
            *self.ids[value].insert(id)
        })
    }

    pub fn ids(&mut self, values: &[Value]) -> Vec<Word> {
        values.iter().map(|&value| self.id(value)).collect()
    }

    /// Defines `value` by the instruction that `f` builds from its result type and result id.
    pub fn define(&mut self, value: Value, f: impl FnOnce(&mut Builder, Word, Option<Word>) -> Result<Word>) -> Result {
        let ty = self.ty(self.function[value].ty);
        self.ids[value] = Some(f(&mut self.module.builder, ty, self.ids[value])?);
        Ok(())
    }
}
