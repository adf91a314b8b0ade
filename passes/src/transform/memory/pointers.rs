//! Pointer recovery: gives every access a pointer in place of its integer address.
//!
//! Drivers vectorise `base[index]` far better than a converted sum, so the root of a global address is converted once
//! and the rest becomes indexing. Any choice of root is right, because a converted integer may point anywhere.

use super::layout::Bases;
use super::offsets::{Parts, Splitter};
use crate::analysis::lane_strides::guess_lane_strides;
use crate::ir::cfg::Cfg;
use crate::ir::{Binary, Block, Builder, Builtin, Convert, Function, Op, Space, Type, Value};
use crate::options::Options;
use crate::util::Table;

const GLOBAL: Type = Type::pointer(Space::Global);

/// How a value is had as a global pointer.
#[derive(Clone, Copy)]
enum Recipe {
    Convert,
    Index {
        base: Value,
        offset: Value,
    },
    /// A block parameter gets a twin that is a pointer.
    Merge,
}

pub fn recover_pointers(function: &mut Function, bases: Bases, options: &Options) {
    let cfg = Cfg::of(function);
    let recipes = plan(function, &cfg);
    let mut pointers: Table<Value, Option<Value>> = Table::filled(function.insts.len(), None);
    let strides = options.target.is_vectorised().then(|| guess_lane_strides(function, &cfg));
    let mut splitter = Splitter::new(function, &cfg, strides.as_ref());

    let mut merged = Vec::new();
    for &block in cfg.order() {
        for (index, param) in function[block].params.clone().into_iter().enumerate() {
            if let Some(Recipe::Merge) = recipes[param] {
                pointers[param] = Some(function.add_param(block, GLOBAL));
                merged.push((block, index));
            }
        }
    }
    // The other roots that belong to no block are constants and the function's parameters.
    let defined_in = function.defining_blocks();
    for value in recipes.keys().filter(|&value| matches!(recipes[value], Some(Recipe::Convert))) {
        if matches!(function[value].op, Op::Param {} | Op::Const { .. }) {
            let pointer = function.add_value(Op::Convert { op: Convert::IntToPointer, a: value }, GLOBAL);
            function[defined_in[value]].insts.insert(0, pointer);
            pointers[value] = Some(pointer);
        }
    }

    function.rewrite(options, |b, value, mut inst| {
        if let Op::SharedBase {} = inst.op {
            return Some(bases.pointer(b, Space::Shared));
        }
        if let Some((address, &mut space)) = inst.op.memory_mut().filter(|access| b.ty(*access.0).is_int()) {
            *address = match pointers[*address] {
                Some(pointer) if space == Space::Global => pointer,
                _ => within(b, &mut splitter, bases.pointer(b, space), *address),
            };
            b.function()[value].op = inst.op;
        }
        let recipe = (*recipes.get(value)?)?;
        b.append(value);
        pointers[value] = match recipe {
            Recipe::Index { base, offset } => pointers[base].map(|base| index(b, base, offset)),
            _ => Some(b.convert(Convert::IntToPointer, value, GLOBAL)),
        };
        Some(value)
    });

    let incoming = cfg.incoming();
    for (block, index) in merged {
        for &(from, edge) in &incoming[block] {
            let arguments = &mut function[from].terminator.edges[edge as usize].arguments;
            arguments.extend(pointers[arguments[index]]);
        }
    }
    splitter.finish(&Builder::new(function, options), incoming);
}

/// The pointer for a shared or local address. A GPU does best with one 32-bit sum. A vectoriser needs the lane
/// stride as an index of its own.
fn within(b: &Builder, splitter: &mut Splitter, base: Value, address: Value) -> Value {
    if !b.options.target.is_vectorised() {
        let sum = if b.ty(address) == Type::I32 { address } else { splitter.parts(b, address).sum(b) };
        return b.offset(base, b.zext(sum, Type::I64), 1);
    }
    let (Parts { rest, stride, constant }, thread) = (splitter.parts(b, address), b.builtin(Builtin::ThreadId(0)));
    let row = b.offset(base, b.sext(rest, Type::I64), 1);
    b.offset(index(b, row, b.mul(b.zext(thread, Type::I64), stride)), constant, 1)
}

/// `base` plus `offset` bytes.
fn index(b: &Builder, base: Value, offset: Value) -> Value {
    let Op::Binary { op, a, b: constant } = b.op(offset) else { return b.offset(base, offset, 1) };
    match (op, b.bits(constant)) {
        (Binary::Add, Some(bits)) if (bits as i64).unsigned_abs() < 1 << 24 => b.offset(index(b, base, a), constant, 1),
        (Binary::Mul, Some(stride @ (2 | 4 | 8 | 16))) => b.offset(base, a, stride as u8),
        (Binary::Shl, Some(amount @ 1..=4)) => b.offset(base, a, 1 << amount),
        _ => b.offset(base, offset, 1),
    }
}

/// A recipe for each global address, and for the values that those recipes name.
fn plan(function: &Function, cfg: &Cfg) -> Table<Value, Option<Recipe>> {
    let rooted = rooted(function, cfg);
    let (incoming, defined_in) = (cfg.incoming(), function.defining_blocks());
    let mut recipes = Table::filled(function.insts.len(), None);
    let accesses = function.placed().filter_map(|value| function[value].op.memory());
    let mut work: Vec<_> = accesses
        .filter(|&(address, space)| space == Space::Global && function[address].ty.is_int())
        .map(|access| access.0)
        .collect();
    while let Some(value) = work.pop() {
        if recipes[value].is_some() {
            continue;
        }
        recipes[value] = Some(match function[value].op {
            Op::Binary { op: Binary::Add, a, b } if rooted[value] => {
                let (base, offset) = if rooted[a] { (a, b) } else { (b, a) };
                work.push(base);
                Recipe::Index { base, offset }
            }
            Op::Param {} if defined_in[value] != Block::ENTRY && rooted[value] => {
                let index =
                    function[defined_in[value]].params.iter().position(|&param| param == value).unwrap_or_default();
                let edges = incoming[defined_in[value]]
                    .iter()
                    .map(|&(from, edge)| &function[from].terminator.edges[edge as usize]);
                work.extend(edges.map(|edge| edge.arguments[index]));
                Recipe::Merge
            }
            _ => Recipe::Convert,
        });
    }
    recipes
}

/// Which values look like an address rather than an offset.
fn rooted(function: &Function, cfg: &Cfg) -> Table<Value, bool> {
    let mut rooted = Table::filled(function.insts.len(), false);
    function.params().iter().for_each(|&param| rooted[param] = true);
    for &block in cfg.order() {
        for &value in &function[block].insts {
            rooted[value] = match function[value].op {
                Op::Binary { op: Binary::Add, a, b } | Op::Select { a, b, .. } => rooted[a] || rooted[b],
                Op::Binary { op: Binary::Sub | Binary::And | Binary::Or, a, b } => rooted[a] && !rooted[b],
                Op::Load { .. } | Op::Extract { .. } | Op::Atomic { .. } | Op::Call { .. } | Op::Hidden { .. } => true,
                _ => false,
            };
        }
        for edge in &function[block].terminator.edges {
            edge.arguments
                .iter()
                .zip(&function[edge.target].params)
                .for_each(|(&argument, &param)| rooted[param] |= rooted[argument]);
        }
    }
    rooted
}
