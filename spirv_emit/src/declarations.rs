//! Everything that precedes the functions of a module, each declared once, in the order of first use.

use std::collections::BTreeSet;

use passes::ir::{Space, Type};
use rspirv::spirv::{self, BuiltIn, Capability, Decoration, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use crate::words::{Section, string};

/// The id of the `OpenCL.std` instruction set.
pub const OPENCL_STD: Word = 1;

#[derive(Default)]
pub struct Declarations {
    last_id: Word,
    minor_version: u8,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static str>,
    pub entry_points: Section,
    pub execution_modes: Section,
    strings: Section,
    names: Section,
    decorations: Section,
    globals: Section,
    /// There are so few that a search is quicker than a hash.
    types: Vec<(Type, Word)>,
    pointers: FxHashMap<(StorageClass, Word), Word>,
    composites: FxHashMap<(Op, Vec<Word>), Word>,
    constants: FxHashMap<(Type, u64), Word>,
    builtins: FxHashMap<BuiltIn, Word>,
    files: FxHashMap<usize, Word>,
}

impl Declarations {
    pub fn new() -> Self {
        let capabilities = [Capability::Addresses, Capability::Kernel, Capability::Int64].into();
        Self { last_id: OPENCL_STD, capabilities, ..Self::default() }
    }

    pub fn id(&mut self) -> Word {
        self.last_id += 1;
        self.last_id
    }

    /// Declares a capability that SPIR-V has from version 1.`minor` on.
    pub fn require(&mut self, capability: Capability, minor: u8) {
        self.capabilities.insert(capability);
        self.minor_version = self.minor_version.max(minor);
    }

    pub fn require_extension(&mut self, extension: &'static str) {
        self.extensions.insert(extension);
    }

    pub fn name(&mut self, id: Word, name: &str) {
        self.names.push_parts(Op::Name, &[id], &string(name));
    }

    /// The string with the path of source file number `index`.
    pub fn file(&mut self, index: usize, path: &str) -> Word {
        *self.files.entry(index).or_insert_with(|| {
            self.last_id += 1;
            self.strings.push_parts(Op::String, &[self.last_id], &string(path));
            self.last_id
        })
    }

    pub fn decorate(&mut self, id: Word, decoration: Decoration, operands: &[Word]) {
        self.decorations.push_parts(Op::Decorate, &[id, decoration as Word], operands);
    }

    #[inline]
    pub fn ty(&mut self, ty: Type) -> Word {
        let known = self.types.iter().find(|known| known.0 == ty).map(|known| known.1);
        known.unwrap_or_else(|| self.new_type(ty))
    }

    #[cold]
    fn new_type(&mut self, ty: Type) -> Word {
        let id = match (ty.pointee_space(), ty) {
            (Some(space), _) => self.pointer_to(space, Type::I8),
            (_, Type::VOID) => self.composite(Op::TypeVoid, &[]),
            (_, Type::BOOL) => self.composite(Op::TypeBool, &[]),
            _ if ty.lanes() > 1 => {
                let element = self.ty(ty.element());
                self.composite(Op::TypeVector, &[element, ty.lanes() as Word])
            }
            _ if ty.is_float() => self.composite(Op::TypeFloat, &[ty.bits()]),
            _ => self.composite(Op::TypeInt, &[ty.bits(), 0]),
        };
        match ty {
            Type::I8 => self.require(Capability::Int8, 0),
            Type::I16 => self.require(Capability::Int16, 0),
            Type::F64 => self.require(Capability::Float64, 0),
            _ if ty.lanes() > 4 => self.require(Capability::Vector16, 0),
            _ => {}
        }
        self.types.push((ty, id));
        id
    }

    pub fn half(&mut self) -> Word {
        self.require(Capability::Float16, 0);
        self.composite(Op::TypeFloat, &[16])
    }

    /// The type that `op` makes of `operands`.
    pub fn composite(&mut self, op: Op, operands: &[Word]) -> Word {
        *self.composites.entry((op, operands.to_vec())).or_insert_with(|| {
            self.last_id += 1;
            self.globals.push_parts(op, &[self.last_id], operands);
            self.last_id
        })
    }

    pub fn array(&mut self, element: Type, bytes: u32) -> Word {
        let operands = [self.ty(element), self.constant(Type::I64, bytes.div_ceil(element.bytes()).max(1).into())];
        self.composite(Op::TypeArray, &operands)
    }

    pub fn pointer_to(&mut self, space: Space, pointee: Type) -> Word {
        let pointee = self.ty(pointee);
        self.pointer(storage_class(space), pointee)
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Word) -> Word {
        *self.pointers.entry((class, pointee)).or_insert_with(|| {
            self.last_id += 1;
            self.globals.push(Op::TypePointer, &[self.last_id, class as Word, pointee]);
            self.last_id
        })
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Word {
        if let Some(&id) = self.constants.get(&(ty, bits)) {
            return id;
        }
        let head = [self.ty(ty), self.id()];
        match (ty, bits) {
            (Type::BOOL, 1) => self.globals.push(Op::ConstantTrue, &head),
            _ if !(ty.is_int() || ty.is_float()) || ty.lanes() > 1 => self.globals.push(Op::ConstantNull, &head),
            _ => {
                let words = [bits as Word, (bits >> 32) as Word];
                self.globals.push_parts(Op::Constant, &head, &words[..ty.bits().div_ceil(32) as usize]);
            }
        }
        self.constants.insert((ty, bits), head[1]);
        head[1]
    }

    /// A variable outside all functions.
    pub fn variable(&mut self, class: StorageClass, ty: Word) -> Word {
        let (pointer, id) = (self.pointer(class, ty), self.id());
        self.globals.push(Op::Variable, &[pointer, id, class as Word]);
        id
    }

    /// The variable that holds a built-in vector of three sizes.
    pub fn builtin(&mut self, builtin: BuiltIn) -> Word {
        if let Some(&id) = self.builtins.get(&builtin) {
            return id;
        }
        let ty = self.ty(Type::I64.by(3));
        let id = self.variable(StorageClass::Input, ty);
        self.name(id, &format!("__spirv_BuiltIn{builtin:?}"));
        self.decorate(id, Decoration::BuiltIn, &[builtin as Word]);
        self.decorate(id, Decoration::Constant, &[]);
        self.builtins.insert(builtin, id);
        id
    }

    /// The whole module, with `functions` last.
    pub fn finish(mut self, mut functions: Section) -> Vec<Word> {
        if self.entry_points.0.is_empty() {
            // Only a library may have no entry point.
            self.require(Capability::Linkage, 0);
        }
        let version = 1 << 16 | Word::from(self.minor_version) << 8;
        let mut head = Section(vec![spirv::MAGIC_NUMBER, version, 0, self.last_id + 1, 0]);
        self.capabilities.iter().for_each(|&capability| head.push(Op::Capability, &[capability as Word]));
        self.extensions.iter().for_each(|extension| head.push(Op::Extension, &string(extension)));
        head.push_parts(Op::ExtInstImport, &[OPENCL_STD], &string("OpenCL.std"));
        head.push(Op::MemoryModel, &[spirv::AddressingModel::Physical64 as Word, spirv::MemoryModel::OpenCL as Word]);
        for section in
            [self.entry_points, self.execution_modes, self.strings, self.names, self.decorations, self.globals]
        {
            head.0.extend(section.0);
        }
        functions.0.splice(0..0, head.0);
        functions.0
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
