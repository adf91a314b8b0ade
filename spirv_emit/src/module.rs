//! The module under construction: rspirv's builder, and what it has declared, each thing once.

use std::collections::BTreeSet;

use passes::ir::{Space, Type};
use rspirv::binary::Assemble;
use rspirv::dr::{self, Builder};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionModel, MemoryModel, StorageClass, Word,
};
use rustc_hash::FxHashMap;

/// The builder fails only on an instruction outside a block, or a block outside a function.
pub type Result<T = ()> = std::result::Result<T, dr::Error>;

/// Variables outside all functions.
pub type Variables = Vec<(StorageClass, Word)>;

/// A SPIR-V type, by the operands of its declaration.
#[derive(PartialEq, Eq, Hash)]
pub enum SpirvType {
    Void,
    Bool,
    Int { width: u32 },
    Float { width: u32 },
    Vector { component: Word, count: u32 },
    Array { element: Word, length: Word },
    Struct { member: Word },
    Pointer { class: StorageClass, pointee: Word },
    Function { result: Word, params: Vec<Word> },
}

#[derive(Default)]
pub struct Module {
    pub builder: Builder,
    pub opencl_std: Word,
    /// Each kernel's function, name and variables. Which of those it must list depends on the module's version.
    pub entry_points: Vec<(Word, String, Variables)>,
    /// The sections from the entry points to the global variables, and the functions, as far as they are assembled.
    sections: [Vec<Word>; 6],
    code: Vec<Word>,
    minor_version: u8,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static str>,
    /// There are so few that a search is quicker than a hash.
    ir_types: Vec<(Type, Word)>,
    types: FxHashMap<SpirvType, Word>,
    constants: FxHashMap<(Type, u64), Word>,
    builtins: FxHashMap<BuiltIn, Word>,
    files: FxHashMap<usize, Word>,
}

impl Module {
    pub fn new() -> Self {
        let mut builder = Builder::new();
        builder.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
        let opencl_std = builder.ext_inst_import("OpenCL.std");
        let capabilities = [Capability::Addresses, Capability::Kernel, Capability::Int64].into();
        Self { builder, opencl_std, capabilities, ..Self::default() }
    }

    /// Declares a capability that SPIR-V has from version 1.`minor` on.
    pub fn require(&mut self, capability: Capability, minor: u8) {
        self.capabilities.insert(capability);
        self.minor_version = self.minor_version.max(minor);
    }

    /// Declares a capability that `extension` adds.
    pub fn require_extension(&mut self, capability: Capability, extension: &'static str) {
        self.capabilities.insert(capability);
        self.extensions.insert(extension);
    }

    /// Attaches a text for the driver's compiler to a function.
    pub fn annotate(&mut self, function: Word, text: &str) {
        self.minor_version = self.minor_version.max(4);
        self.builder.decorate(function, Decoration::UserSemantic, [text.into()]);
    }

    /// The string with the path of source file number `index`.
    pub fn file(&mut self, index: usize, path: &str) -> Word {
        *self.files.entry(index).or_insert_with(|| self.builder.string(path))
    }

    pub fn declare(&mut self, ty: SpirvType) -> Word {
        let builder = &mut self.builder;
        *self.types.entry(ty).or_insert_with_key(|ty| {
            // Without an id, the builder would compare the type with every declaration so far.
            let id = Some(builder.id());
            match *ty {
                SpirvType::Void => builder.type_void_id(id),
                SpirvType::Bool => builder.type_bool_id(id),
                SpirvType::Int { width } => builder.type_int_id(id, width, 0),
                SpirvType::Float { width } => builder.type_float_id(id, width, None),
                SpirvType::Vector { component, count } => builder.type_vector_id(id, component, count),
                SpirvType::Array { element, length } => builder.type_array_id(id, element, length),
                SpirvType::Struct { member } => builder.type_struct_id(id, [member]),
                SpirvType::Pointer { class, pointee } => builder.type_pointer(id, class, pointee),
                SpirvType::Function { result, ref params } => builder.type_function_id(id, result, params.clone()),
            }
        })
    }

    #[inline]
    pub fn ty(&mut self, ty: Type) -> Word {
        let known = self.ir_types.iter().find(|known| known.0 == ty).map(|known| known.1);
        known.unwrap_or_else(|| self.new_type(ty))
    }

    #[cold]
    fn new_type(&mut self, ty: Type) -> Word {
        let declaration = match (ty.pointee_space(), ty) {
            (Some(space), _) => SpirvType::Pointer { class: storage_class(space), pointee: self.ty(Type::I8) },
            (_, Type::VOID) => SpirvType::Void,
            (_, Type::BOOL) => SpirvType::Bool,
            _ if ty.lanes() > 1 => SpirvType::Vector { component: self.ty(ty.element()), count: ty.lanes() as u32 },
            _ if ty.is_float() => SpirvType::Float { width: ty.bits() },
            _ => SpirvType::Int { width: ty.bits() },
        };
        match ty {
            Type::I8 => self.require(Capability::Int8, 0),
            Type::I16 => self.require(Capability::Int16, 0),
            Type::F16 => self.require(Capability::Float16, 0),
            Type::F64 => self.require(Capability::Float64, 0),
            _ if ty.lanes() > 4 => self.require(Capability::Vector16, 0),
            _ => {}
        }
        let id = self.declare(declaration);
        self.ir_types.push((ty, id));
        id
    }

    pub fn array(&mut self, element: Type, bytes: u32) -> Word {
        let length = bytes.div_ceil(element.bytes()).max(1);
        let (element, length) = (self.ty(element), self.constant(Type::I64, length.into()));
        self.declare(SpirvType::Array { element, length })
    }

    pub fn pointer_to(&mut self, space: Space, pointee: Type) -> Word {
        let pointee = self.ty(pointee);
        self.declare(SpirvType::Pointer { class: storage_class(space), pointee })
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Word {
        if let Some(&id) = self.constants.get(&(ty, bits)) {
            return id;
        }
        let result_type = self.ty(ty);
        let id = match (ty, bits) {
            (Type::BOOL, 1) => self.builder.constant_true(result_type),
            _ if !(ty.is_int() || ty.is_float()) || ty.lanes() > 1 => self.builder.constant_null(result_type),
            _ if ty.bits() > 32 => self.builder.constant_bit64(result_type, bits),
            _ => self.builder.constant_bit32(result_type, bits as u32),
        };
        self.constants.insert((ty, bits), id);
        id
    }

    /// A variable of class `Function` goes into the current block, and any other outside all functions.
    pub fn variable(&mut self, class: StorageClass, pointee: Word) -> Result<Word> {
        let (pointer, block) = (self.declare(SpirvType::Pointer { class, pointee }), self.builder.selected_block());
        self.builder.select_block(block.filter(|_| class == StorageClass::Function))?;
        let id = self.builder.variable(pointer, None, class, None);
        self.builder.select_block(block)?;
        Ok(id)
    }

    /// An array of constants in constant memory: the type of a pointer to one of them, and its variable.
    pub fn table(&mut self, element: Type, items: Vec<Word>) -> (Word, Word) {
        let class = StorageClass::UniformConstant;
        let array = self.array(element, items.len() as u32 * element.bytes());
        let [item, whole] =
            [self.ty(element), array].map(|pointee| self.declare(SpirvType::Pointer { class, pointee }));
        let (contents, id) = (self.builder.constant_composite(array, items), self.builder.id());
        let operands = vec![class.into(), dr::Operand::IdRef(contents)];
        let variable = dr::Instruction::new(rspirv::spirv::Op::Variable, Some(whole), Some(id), operands);
        self.builder.module_mut().types_global_values.push(variable);
        self.builder.decorate(id, Decoration::Constant, []);
        (item, id)
    }

    /// The variable that holds a built-in vector of three sizes.
    pub fn builtin(&mut self, builtin: BuiltIn) -> Result<Word> {
        if let Some(&id) = self.builtins.get(&builtin) {
            return Ok(id);
        }
        let ty = self.ty(Type::I64.by(3));
        let id = self.variable(StorageClass::Input, ty)?;
        self.builder.name(id, format!("__spirv_BuiltIn{builtin:?}"));
        self.builder.decorate(id, Decoration::BuiltIn, [builtin.into()]);
        self.builder.decorate(id, Decoration::Constant, []);
        self.builtins.insert(builtin, id);
        Ok(id)
    }

    /// Assembles and drops what the builder holds of the current function. The builder allocates for each instruction,
    /// which is cheap only if the last ones have just been freed.
    pub fn flush(&mut self) {
        let in_block = self.builder.selected_block().is_some();
        let function = &mut self.builder.module_mut().functions[0];
        function.assemble_into(&mut self.code);
        function.def = None;
        function.parameters.clear();
        if !in_block {
            function.blocks.clear();
        }
        for block in &mut function.blocks {
            block.label = None;
            block.instructions.clear();
        }
    }

    pub fn end_function(&mut self) -> Result {
        self.builder.end_function()?;
        self.flush();
        self.builder.module_mut().functions.clear();
        Ok(())
    }

    /// Assembles and drops the declarations, which as words take a fraction of the memory.
    pub fn flush_declarations(&mut self) {
        let module = self.builder.module_mut();
        let sections = [&mut module.entry_points, &mut module.execution_modes, &mut module.debug_string_source]
            .into_iter()
            .chain([&mut module.debug_names, &mut module.annotations, &mut module.types_global_values]);
        for (instructions, words) in sections.zip(&mut self.sections) {
            instructions.drain(..).for_each(|instruction| instruction.assemble_into(words));
        }
    }

    /// The module's words.
    pub fn finish(mut self) -> Vec<Word> {
        for (function, name, variables) in std::mem::take(&mut self.entry_points) {
            let listed = variables.iter().filter(|(class, _)| self.minor_version >= 4 || *class == StorageClass::Input);
            self.builder.entry_point(ExecutionModel::Kernel, function, name, Vec::from_iter(listed.map(|it| it.1)));
        }
        self.flush_declarations();
        if self.code.is_empty() {
            // Only a library may have no entry point.
            self.require(Capability::Linkage, 0);
        }
        self.builder.set_version(1, self.minor_version);
        self.capabilities.iter().for_each(|&capability| self.builder.capability(capability));
        self.extensions.iter().for_each(|&extension| self.builder.extension(extension));
        let mut head = self.builder.module();
        // This generator has no registered number.
        head.header.iter_mut().for_each(|header| header.generator = 0);
        self.code.splice(..0, head.assemble().into_iter().chain(self.sections.concat()));
        self.code
    }
}

pub fn storage_class(space: Space) -> StorageClass {
    match space {
        Space::Global => StorageClass::CrossWorkgroup,
        Space::Shared => StorageClass::Workgroup,
        Space::Local => StorageClass::Function,
        Space::Generic => unreachable!("state-space resolution leaves no generic access"),
    }
}
