//! Functions in SSA form. Blocks take parameters, and edges pass them arguments.

use std::cell::RefCell;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use smallvec::{SmallVec, smallvec};

use super::{Binary, Block, List, Op, SlotId, Space, Type, Value};
use crate::ir::cfg::Cfg;
use crate::util::{Entity, Table};

/// A place in the PTX, as a byte offset into all the module's sources laid end to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin(pub u32);

impl Origin {
    /// A span for a diagnostic about what starts here.
    pub fn span(self) -> ptx_parser::Span {
        ptx_parser::Span::new(self.0, self.0)
    }
}

/// An operation with the type of its value.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub origin: Origin,
}

/// The values that an edge passes, or that a block receives.
pub type Arguments = SmallVec<[Value; 4]>;

/// A jump to a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: Block,
    pub arguments: Arguments,
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Self { target, arguments: Arguments::new() }
    }
}

impl Edge {
    pub fn new(target: Block, arguments: impl AsRef<[Value]>) -> Self {
        Self { target, arguments: Arguments::from_slice(arguments.as_ref()) }
    }
}

/// How a block ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Flow {
    /// Takes the only edge.
    Jump,
    /// Takes the first edge if the operand is true, else the second.
    Branch,
    /// Takes the edge that the i32 operand indexes, or the last if it is out of range.
    Switch,
    /// Returns the operand, if there is one.
    Return,
    /// Ends the thread, from whatever depth of calls.
    #[default]
    Exit,
}

/// The end of a block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terminator {
    pub flow: Flow,
    pub operand: Option<Value>,
    pub edges: SmallVec<[Edge; 2]>,
}

impl Terminator {
    pub fn jump(edge: impl Into<Edge>) -> Self {
        Self { flow: Flow::Jump, operand: None, edges: smallvec![edge.into()] }
    }

    pub fn branch(condition: Value, then: impl Into<Edge>, otherwise: impl Into<Edge>) -> Self {
        Self { flow: Flow::Branch, operand: Some(condition), edges: smallvec![then.into(), otherwise.into()] }
    }

    pub fn switch<E: Into<Edge>>(index: Value, edges: impl IntoIterator<Item = E>) -> Self {
        Self { flow: Flow::Switch, operand: Some(index), edges: edges.into_iter().map(Into::into).collect() }
    }

    pub fn ret(result: Option<Value>) -> Self {
        Self { flow: Flow::Return, operand: result, edges: SmallVec::new() }
    }

    pub fn exit() -> Self {
        Self::default()
    }

    /// The target of each edge.
    pub fn targets(&self) -> impl Iterator<Item = Block> {
        self.edges.iter().map(|edge| edge.target)
    }

    /// The operand, and the arguments of every edge.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.operand.into_iter().chain(self.edges.iter().flat_map(|edge| edge.arguments.iter().copied()))
    }

    /// Lets `change` change the operand, and the arguments of every edge.
    pub fn for_each_value(&mut self, mut change: impl FnMut(&mut Value)) {
        self.operand.iter_mut().for_each(&mut change);
        self.edges.iter_mut().for_each(|edge| edge.arguments.iter_mut().for_each(&mut change));
    }
}

/// The contents of a block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Arguments,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    /// If it heads a loop, the driver is asked not to unroll that.
    pub rolled: bool,
}

/// A variable in a function's frame.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub size: u64,
    pub align: u32,
    /// The kernel parameter of which it is a read-only copy.
    pub argument: Option<u32>,
}

impl Slot {
    /// Its alignment, raised so that a slot as small as a register can be moved as one.
    pub fn access_align(self) -> u32 {
        if matches!(self.size, 2 | 4 | 8) { self.align.max(self.size as u32) } else { self.align }
    }
}

/// A kernel, a device function or the body of a routine.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub origin: Origin,
    pub result: Type,
    pub insts: Table<Value, Inst>,
    /// Blocks that the entry does not reach may linger until the next clean-up.
    pub blocks: Table<Block, BlockData>,
    pub slots: Table<SlotId, Slot>,
    /// Whether the driver is asked not to inline it. Only passes build such a function, and in it no values meet behind
    /// a divergent branch.
    pub outlined: bool,
    /// Whether a value has been replaced since aliases were last resolved.
    pub(super) has_aliases: bool,
    /// For [`Cfg::of`].
    pub(crate) last_cfg: RefCell<Option<Arc<Cfg>>>,
    lists: Vec<Value>,
    constants: FxHashMap<(Type, u64), Value>,
}

impl Function {
    /// A function whose entry block exits at once.
    pub fn new(name: impl Into<String>, params: &[Type], result: Type) -> Self {
        let mut function = Self {
            name: name.into(),
            origin: Origin::default(),
            result,
            insts: Table::default(),
            blocks: Table::default(),
            slots: Table::default(),
            outlined: false,
            has_aliases: false,
            last_cfg: RefCell::default(),
            lists: Vec::new(),
            constants: FxHashMap::default(),
        };
        function.add_block(params);
        function
    }

    /// The function's parameters.
    pub fn params(&self) -> &[Value] {
        &self[Block::ENTRY].params
    }

    /// A new block with parameters of these types.
    pub fn add_block(&mut self, params: &[Type]) -> Block {
        let params = params.iter().map(|&ty| self.add_value(Op::Param {}, ty)).collect();
        self.blocks.push(BlockData { params, ..BlockData::default() })
    }

    /// Appends a parameter to a block; the caller extends the edges that lead there.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.add_value(Op::Param {}, ty);
        self[block].params.push(param);
        param
    }

    /// A new instruction that is in no block yet.
    pub fn add_value(&mut self, op: Op, ty: Type) -> Value {
        self.insts.push(Inst { op, ty, origin: self.origin })
    }

    /// The constant with the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        let inst = Inst { op: Op::Const { bits }, ty, origin: self.origin };
        *self.constants.entry((ty, bits)).or_insert_with(|| self.insts.push(inst))
    }

    /// The bits of `value`, if it is a constant.
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const { bits } => Some(bits),
            _ => None,
        }
    }

    /// Stores a list of operands. No two instructions may share one.
    pub fn list(&mut self, items: &[Value]) -> List {
        List::new(&mut self.lists, items)
    }

    /// Calls `visit` with each operand of `value`.
    #[inline]
    pub fn operands(&self, value: Value, visit: impl FnMut(Value)) {
        self[value].op.visit(&self.lists, visit);
    }

    /// Replaces each operand of `value` by what `map` gives for it.
    pub fn map_operands(&mut self, value: Value, mut map: impl FnMut(Value) -> Value) {
        self.insts[value].op.visit_mut(&mut self.lists, |operand| *operand = map(*operand));
    }

    /// Replaces the operands of `value`, in the order of [`Self::operands`].
    pub fn set_operands(&mut self, value: Value, mut operands: impl Iterator<Item = Value>) {
        self.map_operands(value, |old| operands.next().unwrap_or(old));
    }

    /// The operation of `value` with one and the same operand throughout. Two that have lists never become equal.
    pub fn without_operands(&self, value: Value) -> Op {
        let mut op = self[value].op;
        if op.list_mut().is_none() {
            op.visit_mut(&mut [], |operand| *operand = Value::new(0));
        }
        op
    }

    /// Copies an instruction of `source`, operands unchanged, into no block.
    pub fn import(&mut self, source: &Function, value: Value) -> Value {
        let mut inst = source[value];
        if let Op::Const { bits } = inst.op {
            return self.constant(inst.ty, bits);
        }
        if let Some(list) = inst.op.list_mut() {
            *list = self.list(&source[*list]);
        }
        self.insts.push(inst)
    }

    /// Makes `old` stand for `new`. Its uses follow at the next [`Self::resolve_aliases`] or [`Self::rewrite`].
    pub fn replace(&mut self, old: Value, new: Value) {
        if let Some(bits) = self.bits(old) {
            self.constants.remove(&(self[old].ty, bits));
        }
        self[old].op = Op::Alias { value: new };
        self.has_aliases = true;
    }

    /// The value that `value` stands for.
    pub fn resolve(&mut self, value: Value) -> Value {
        resolve(&mut self.insts, value)
    }

    /// Makes the operands of `value` name what they stand for.
    #[inline]
    pub fn resolve_operands(&mut self, value: Value) {
        let mut is_stale = false;
        self.operands(value, |operand| is_stale |= matches!(self[operand].op, Op::Alias { .. }));
        if is_stale {
            let mut op = self[value].op;
            op.visit_mut(&mut self.lists, |operand| *operand = resolve(&mut self.insts, *operand));
            self[value].op = op;
        }
    }

    /// Removes replaced instructions from their blocks, and every use of an alias.
    pub fn resolve_aliases(&mut self) {
        if !std::mem::take(&mut self.has_aliases) {
            return;
        }
        for block in self.blocks.keys() {
            let mut insts = std::mem::take(&mut self[block].insts);
            insts.retain(|&value| {
                let stays = !matches!(self[value].op, Op::Alias { .. });
                if stays {
                    self.resolve_operands(value);
                }
                stays
            });
            self[block].insts = insts;
            self.blocks[block].terminator.for_each_value(|value| *value = resolve(&mut self.insts, *value));
        }
    }

    /// Whether any instruction has an operation that passes `test`.
    pub fn has(&self, test: impl Fn(&Op) -> bool) -> bool {
        self.blocks.values().any(|block| block.insts.iter().any(|&value| test(&self[value].op)))
    }

    /// Whether threads that would have skipped an instruction may run it: it has no effect, and cannot trap.
    pub fn may_speculate(&self, value: Value) -> bool {
        match self[value].op {
            Op::Load { access, address } => access.invariant && self[address].ty == Type::pointer(Space::Local),
            Op::Binary { op: Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem, .. } => false,
            op => op.is_pure(),
        }
    }

    /// The instructions of all blocks.
    pub fn placed(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| block.insts.iter().copied())
    }

    /// How often each value is an operand of an instruction or a terminator.
    pub fn uses(&self) -> Table<Value, u32> {
        let mut uses = Table::filled(self.insts.len(), 0);
        self.placed().for_each(|value| self.operands(value, |operand| uses[operand] += 1));
        self.blocks.values().flat_map(|block| block.terminator.values()).for_each(|value| uses[value] += 1);
        uses
    }

    /// The block that defines each value. Constants count as the entry's.
    pub fn defining_blocks(&self) -> Table<Value, Block> {
        let mut defined_in = Table::filled(self.insts.len(), Block::ENTRY);
        for (block, data) in self.blocks.iter() {
            data.params.iter().chain(&data.insts).for_each(|&value| defined_in[value] = block);
        }
        defined_in
    }

    /// Puts a new block on an edge, and gives that block.
    pub fn split_edge(&mut self, from: Block, edge: usize) -> Block {
        let middle = self.add_block(&[]);
        let onward = std::mem::replace(&mut self[from].terminator.edges[edge], middle.into());
        self[middle].terminator = Terminator::jump(onward);
        middle
    }
}

/// Follows a chain of aliases and shortens it.
fn resolve(insts: &mut Table<Value, Inst>, mut value: Value) -> Value {
    while let Op::Alias { value: next } = insts[value].op {
        if let alias @ Op::Alias { .. } = insts[next].op {
            insts[value].op = alias;
        }
        value = next;
    }
    value
}

impl Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}

impl Index<List> for Function {
    type Output = [Value];

    fn index(&self, list: List) -> &[Value] {
        &self.lists[list.range()]
    }
}

#[test]
fn an_instruction_takes_half_a_cache_line() {
    assert_eq!(size_of::<Inst>(), 32);
}
