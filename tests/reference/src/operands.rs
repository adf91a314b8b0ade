//! Reads and writes the current thread's operands.

use passes::front::names::{Binding, RegisterId, SpecialRegister};
use ptx_parser::{OperandId, OperandKind, ScalarType, StateSpace, VariableId};

use crate::block::Block;
use crate::memory::{self, KERNEL_PARAMETERS, Region};
use crate::program::{FUNCTIONS, Home, Operand};
use crate::value::{Freedom, Value, extend, truncate};

impl Block<'_> {
    pub(crate) fn kind(&self, operand: Operand) -> OperandKind {
        self.program.module[operand.id].kind
    }

    /// Where a register starts in the frame, and its width.
    pub(crate) fn register(&self, register: RegisterId) -> (usize, u32) {
        let function = self.thread().frame().function;
        let width = self.program.names.registers(function)[register.index()].ty.bits();
        (self.program.routines[function.index()].slots[register.index()], width)
    }

    pub(crate) fn variable(&self, variable: VariableId) -> u64 {
        match self.program.homes[variable.index()] {
            Home::Fixed(address) if self.program.module[variable].space == StateSpace::Shared => {
                memory::in_block(address, self.rank())
            }
            Home::Fixed(address) => address,
            Home::Frame(position) => self.thread().frame().locals[position],
        }
    }

    /// The value of the name in an operand, or of one of its elements.
    fn named(&self, id: OperandId, element: usize) -> Value {
        match self.program.names[id] {
            Binding::Register(register) => self.thread().frame().registers[self.register(register).0 + element],
            Binding::Special(special) => self.special(special, element),
            Binding::Variable(variable) => self.variable(variable).into(),
            Binding::Function(function) => (FUNCTIONS + u64::from(function.0)).into(),
            _ => Value::default(),
        }
    }

    fn special(&self, special: SpecialRegister, element: usize) -> Value {
        let coordinate = |index: u32, shape: [u32; 3]| {
            [index % shape[0], index / shape[0] % shape[1], index / shape[0] / shape[1], 0]
        };
        let lane = 1u32 << (self.current % 32);
        let cluster = self.program.cluster();
        let clusters = [0, 1, 2].map(|axis| self.launch.grid[axis] / cluster[axis]);
        let size = |shape: [u32; 3]| shape.get(element).copied().unwrap_or(0);
        let [outer, inner] = [(self.index, clusters), (self.rank(), cluster)]
            .map(|(nth, shape)| move || coordinate(nth, shape)[element]);
        Value::from(match special {
            SpecialRegister::Tid => coordinate(self.thread_in_block(), self.launch.block)[element],
            SpecialRegister::Ctaid => outer() * size(cluster) + inner(),
            SpecialRegister::Ntid => size(self.launch.block),
            SpecialRegister::Nctaid => size(self.launch.grid),
            SpecialRegister::Clusterid => outer(),
            SpecialRegister::Nclusterid => size(clusters),
            SpecialRegister::ClusterCtaid => inner(),
            SpecialRegister::ClusterNctaid => size(cluster),
            SpecialRegister::ClusterCtarank => self.rank(),
            SpecialRegister::ClusterNctarank => cluster.iter().product(),
            SpecialRegister::IsExplicitCluster => self.program.explicit_cluster().is_some().into(),
            SpecialRegister::Laneid => lane.ilog2(),
            SpecialRegister::LanemaskEq => lane,
            SpecialRegister::LanemaskLt => lane - 1,
            SpecialRegister::LanemaskLe => lane | (lane - 1),
            SpecialRegister::LanemaskGe => !(lane - 1),
            SpecialRegister::LanemaskGt => !(lane | (lane - 1)),
            SpecialRegister::DynamicSmemSize => self.launch.shared,
            _ => return Value::UNSPECIFIED,
        })
    }

    /// A scalar operand, to be copied. To compute with it, use [`Self::bits`] or one of its kin.
    pub(crate) fn read(&self, operand: Operand) -> Value {
        let named = |element| self.named(operand.id, element);
        let plus = |offset: i128| Value { bits: named(0).bits.wrapping_add_signed(offset), ..named(0) };
        let value = match self.kind(operand) {
            OperandKind::Literal(literal) => literal.bits(operand.ty).map_or(Value::UNSPECIFIED, Value::from),
            OperandKind::Not(_) => Value { bits: named(0).bits ^ 1, ..named(0) },
            OperandKind::Element(_, element) => named(element.into()),
            OperandKind::Offset(_, offset) | OperandKind::Address { offset, .. } => plus(offset.into()),
            OperandKind::Index(_, index) => {
                let Binding::Variable(array) = self.program.names[operand.id] else { return Value::UNSPECIFIED };
                let index = self.read(Operand { id: index, ty: ScalarType::S32, space: None }).bits;
                plus(extend(index, 32, true) * i128::from(self.program.module[array].element_size()))
            }
            _ => named(0),
        };
        narrow(value, operand.ty.bits())
    }

    /// The elements of a vector operand, or the one value of a scalar.
    pub(crate) fn read_vector(&self, operand: Operand, count: usize) -> Vec<Value> {
        match self.kind(operand) {
            OperandKind::Vector(parts) => parts.iter().map(|id| self.read(Operand { id, ..operand })).collect(),
            _ if count == 1 => vec![self.read(operand)],
            _ => (0..count).map(|element| narrow(self.named(operand.id, element), operand.ty.bits())).collect(),
        }
    }

    pub(crate) fn exact(&mut self, value: Value) -> u128 {
        if !value.is_exact() {
            self.guess();
        }
        value.bits
    }

    pub(crate) fn bits(&mut self, operand: Operand) -> u128 {
        self.exact(self.read(operand))
    }

    /// The operand as a number, which is signed if its type is.
    pub(crate) fn integer(&mut self, operand: Operand) -> i128 {
        extend(self.bits(operand), operand.ty.bits(), operand.ty.is_signed())
    }

    pub(crate) fn word(&mut self, operand: Operand) -> u32 {
        self.bits(operand) as u32
    }

    pub(crate) fn is_true(&mut self, id: OperandId) -> bool {
        self.bits(Operand { id, ty: ScalarType::Pred, space: None }) != 0
    }

    /// Writes a scalar, extended to the register's width as its type asks.
    pub(crate) fn write(&mut self, operand: Operand, value: impl Into<Value>) {
        let element = if let OperandKind::Element(_, element) = self.kind(operand) { element.into() } else { 0 };
        self.write_element(operand, element, value.into());
    }

    pub(crate) fn write_integer(&mut self, operand: Operand, value: i128) {
        self.write(operand, value as u128);
    }

    pub(crate) fn write_vector(&mut self, operand: Operand, values: &[Value]) {
        match (self.kind(operand), values) {
            (OperandKind::Vector(parts), _) => {
                parts.iter().zip(values).for_each(|(id, &value)| self.write(Operand { id, ..operand }, value));
            }
            (_, &[value]) => self.write(operand, value),
            _ => values.iter().enumerate().for_each(|(element, &value)| self.write_element(operand, element, value)),
        }
    }

    fn write_element(&mut self, operand: Operand, element: usize, value: Value) {
        let Binding::Register(register) = self.program.names[operand.id] else { return };
        let (slot, width) = self.register(register);
        let bits = truncate(extend(value.bits, operand.ty.bits(), operand.ty.is_signed()) as u128, width);
        self.thread_mut().frame_mut().registers[slot + element] = Value { bits, ..value };
    }

    /// The state space that an address operand leads to, and the address there.
    pub(crate) fn address(&mut self, operand: Operand) -> (StateSpace, u64) {
        let narrow = matches!(self.program.names[operand.id], Binding::Register(base) if self.register(base).1 < 64);
        let address =
            self.bits(Operand { ty: if narrow { ScalarType::U32 } else { ScalarType::U64 }, ..operand }) as u64;
        match (operand.space, self.program.names[operand.id]) {
            (Some(space), _) => (space, address),
            (None, Binding::Variable(variable)) => (self.program.module[variable].space, address),
            (None, _) => memory::locate(address),
        }
    }

    pub(crate) fn region(&mut self, space: StateSpace, address: u64) -> &mut Region {
        match space {
            StateSpace::Global => &mut self.memory.global,
            StateSpace::Const => &mut self.memory.constant,
            StateSpace::Param if address >= KERNEL_PARAMETERS => &mut self.memory.parameters,
            StateSpace::Param | StateSpace::Local => &mut self.threads[self.current].local,
            // An address in a block that the cluster lacks is out of the bounds of any other.
            _ => {
                let rank = memory::owner(address) as usize % self.shared.len();
                &mut self.shared[rank]
            }
        }
    }
}

/// The low `width` bits of a value.
fn narrow(value: Value, width: u32) -> Value {
    let freedom = match value.freedom {
        Freedom::Floats(format, _, high) if format.width() << u32::from(high.is_some()) > width => Freedom::Unspecified,
        freedom => freedom,
    };
    Value { bits: truncate(value.bits, width), freedom }
}
