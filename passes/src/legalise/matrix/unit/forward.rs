//! Finds a cheaper source for each [`Op::ToUnit`].

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::loops::WarpLoops;
use crate::ir::cfg::Cfg;
use crate::ir::dominators::Dominators;
use crate::ir::{Block, Builder, Element, Function, Op, Role, Value, Values};
use crate::legalise::matrix::register::Register;
use crate::options::Options;
use crate::util::Table;

/// Registers that are wanted in the unit's layout.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Wanted {
    role: Role,
    element: Element,
    registers: Vec<Register>,
}

pub fn forward(function: &mut Function, loops: &WarpLoops, options: &Options) {
    let (cfg, defined_in) = (Cfg::of(function), function.defining_blocks());
    let placed = cfg.order().iter().flat_map(|&block| function[block].insts.iter().map(move |&value| (value, block)));
    let work = placed.filter(|&(value, _)| matches!(function[value].op, Op::ToUnit { .. })).collect();
    let b = &Builder::new(function, options);
    let (known, loads) = Default::default();
    let mut search = Search { b, loops, dominators: cfg.dominators(), defined_in, work, known, loads };
    while let Some((conversion, block)) = search.work.pop_front() {
        search.improve(conversion, block);
    }

    let mut loads = search.loads;
    for &block in cfg.order() {
        let insts = std::mem::take(&mut function[block].insts).into_iter();
        function[block].insts = insts.flat_map(|it| loads.remove(&it).into_iter().flatten().chain([it])).collect();
    }
    function.resolve_aliases();
}

struct Search<'a> {
    b: &'a Builder<'a>,
    loops: &'a WarpLoops,
    dominators: &'a Dominators,
    defined_in: Table<Value, Block>,
    /// Those of one block are in their order.
    work: VecDeque<(Value, Block)>,
    known: FxHashMap<Wanted, (Value, Block)>,
    /// What is to stand in front of each `ldmatrix`.
    loads: FxHashMap<Value, Values>,
}

impl Search<'_> {
    fn improve(&mut self, conversion: Value, block: Block) {
        let b = self.b;
        let Op::ToUnit { role, element, fragment } = b.op(conversion) else { return };
        let wanted = Wanted { role, element, registers: Register::all(b, fragment) };
        if wanted.registers.iter().all(|register| b.bits(register.source) == Some(0)) {
            let ty = role.ty(element);
            let zeros = vec![b.constant(ty.element(), 0); ty.lanes()];
            let items = b.function().list(&zeros);
            b.function()[conversion].op = Op::Vector { items };
            return;
        }
        let known = self.known.get(&wanted).copied().filter(|known| self.dominators.dominates(known.1, block));
        let found = known
            .or_else(|| self.as_result(&wanted))
            .or_else(|| self.as_load(&wanted))
            .or_else(|| self.as_parameter(&wanted));
        if let Some((value, _)) = found {
            b.function().replace(conversion, value);
        } else if let Some(entry) = self.entry_of_loop(&wanted, block) {
            let hoisted = self.convert_in(entry, &wanted);
            return b.function().replace(conversion, hoisted);
        }
        self.known.insert(wanted, found.unwrap_or((conversion, block)));
    }

    /// The instruction that gives all of the registers.
    fn only_source(&self, wanted: &Wanted) -> Option<Value> {
        let source = wanted.registers[0].source;
        wanted.registers.iter().all(|register| register.source == source).then_some(source)
    }

    fn as_result(&self, wanted: &Wanted) -> Option<(Value, Block)> {
        let source = self.only_source(wanted)?;
        let Op::FromUnit { element, sums } = self.b.op(source) else { return None };
        let is_whole = wanted.registers == Register::all(self.b, source);
        (is_whole && (wanted.role, wanted.element) == (Role::Sums, element)).then(|| (sums, self.defined_in[source]))
    }

    fn as_load(&mut self, wanted: &Wanted) -> Option<(Value, Block)> {
        let (source, &Wanted { role, element, .. }) = (self.only_source(wanted)?, wanted);
        let Op::LoadMatrix { transposed, row } = self.b.op(source) else { return None };
        if role == Role::Sums || transposed && (role == Role::Left || element == Element::Tf32) {
            return None;
        }
        let tiles = wanted.registers.iter().rfold(0, |tiles, register| tiles << 2 | register.lane);
        let op = Op::LoadForUnit { role, element, transposed, tiles, row };
        let load = self.b.function().add_value(op, role.ty(element));
        self.loads.entry(source).or_default().push(load);
        Some((load, self.defined_in[source]))
    }

    /// Registers that a loop carries get a twin, which it carries in the unit's layout.
    fn as_parameter(&mut self, wanted: &Wanted) -> Option<(Value, Block)> {
        let (b, header) = (self.b, *self.defined_in.get(wanted.registers[0].source)?);
        let edges = self.loops.edges.get(&header)?;
        let position = |register: &Register| b.function()[header].params.iter().position(|&it| it == register.source);
        let positions: Vec<_> = wanted.registers.iter().map(position).collect::<Option<_>>()?;
        for block in [edges.entry, edges.back] {
            let block = self.last_on_edge(block, header);
            let argument = |(register, &nth): (&Register, &usize)| Register {
                source: b.function()[block].terminator.edges[0].arguments[nth],
                ..*register
            };
            let registers = wanted.registers.iter().zip(&positions).map(argument).collect();
            let converted = self.convert_in(block, &Wanted { registers, ..*wanted });
            b.function()[block].terminator.edges[0].arguments.push(converted);
        }
        Some((b.function().add_param(header, wanted.role.ty(wanted.element)), header))
    }

    /// Where one loop's exit is another's edge, that has been split twice.
    fn last_on_edge(&self, mut block: Block, header: Block) -> Block {
        let next = |block: Block| self.b.function()[block].terminator.edges[0].target;
        while next(block) != header {
            block = next(block);
        }
        block
    }

    /// Where the loop around `block` is entered, if it does not change the registers.
    fn entry_of_loop(&self, wanted: &Wanted, block: Block) -> Option<Block> {
        let header = self.loops.all.around(block).next()?;
        let is_fixed = |register: &Register| {
            self.defined_in.get(register.source).is_some_and(|&block| !self.loops.all.contains(header, block))
        };
        let entry = self.last_on_edge(self.loops.edges.get(&header)?.entry, header);
        wanted.registers.iter().all(is_fixed).then_some(entry)
    }

    fn convert_in(&mut self, block: Block, wanted: &Wanted) -> Value {
        let (b, &Wanted { role, element, .. }) = (self.b, wanted);
        b.switch_to(block);
        let words: Values = wanted.registers.iter().map(|register| b.as_int(register.value(b))).collect();
        let conversion = b.emit(Op::ToUnit { role, element, fragment: b.vector(&words) }, role.ty(element));
        self.work.push_back((conversion, block));
        conversion
    }
}
