//! Works around a fault of Intel's CPU driver. Where threads part, run a loop on either side and join again, and each
//! side computes a value that its threads share, its vectoriser gives all threads the first one's value.
//!
//! Requires reducible functions. Must come after all passes that add block parameters.

use crate::analysis::cfg::Cfg;
use crate::analysis::loops::Loops;
use crate::analysis::steps::guess_steps;
use crate::ir::{Binary, Block, Builder, Builtin, Function, FunctionId, Op, Program, Table, Type, Value};
use crate::options::Options;
use crate::target::Capabilities;

pub fn guard_parted_loops(program: &mut Program, options: &Options) {
    if options.target.has(Capabilities::SOUND_OPTIMISER) {
        return;
    }
    for id in program.functions.keys() {
        let function = &mut program.functions[id];
        let cfg = Cfg::of(function);
        let loops = Loops::new(&cfg);
        if loops.headers().next().is_none() {
            continue;
        }
        let steps = guess_steps(function, &cfg);
        let is_shared = |value| steps.get(value).is_none_or(|&step| step == Some(0));
        // What a device function is given may differ between threads, and may not.
        let may_part = |block: Block| {
            let terminator = &function[block].terminator;
            terminator.edges.len() > 1 && (id != FunctionId::KERNEL || !terminator.operand.is_some_and(is_shared))
        };
        let parting: Table<Block, bool> = function.blocks.keys().map(may_part).collect();
        let b = Builder::new(function, options);
        vary_at_joins(&b, &cfg, &loops, &parting, is_shared);
        keep_branches_in_loops(&b, &cfg, &loops, &parting);
    }
}

/// Makes the shared values that meet after parted loops seem to differ between threads.
fn vary_at_joins(
    b: &Builder,
    cfg: &Cfg,
    loops: &Loops,
    parting: &Table<Block, bool>,
    is_shared: impl Fn(Value) -> bool,
) {
    // The loops and the partings ahead of each position.
    let mut ahead = vec![(0, 0)];
    for (position, &block) in loops.order().iter().enumerate() {
        let (headers, partings) = ahead[position];
        ahead.push((headers + u32::from(loops.contains(block, block)), partings + u32::from(parting[block])));
    }
    for &join in &loops.order()[1..] {
        let fork = cfg.dominators().parent(join).unwrap_or(Block::ENTRY);
        let [start, end] = [fork, join].map(|block| ahead[loops.position(block) as usize]);
        if end.0 - start.0 < 2 || end.1 == start.1 {
            continue;
        }
        let edges = cfg.incoming()[join].iter().filter(|edge| loops.position(edge.0) < loops.position(join));
        for index in 0..b.params(join).len() {
            let argument =
                |&(from, edge): &(Block, u32)| b.function()[from].terminator.edges[edge as usize].arguments[index];
            // Were all changed alike, the compiler would move the change behind the join.
            for (source, nth) in edges.clone().filter(|&source| is_shared(argument(source))).zip(0..).skip(1) {
                b.switch_to(source.0);
                let zero = b.mul(b.and(b.builtin(Builtin::ThreadId(0)), b.conceal(b.i32(0))), nth);
                let varied = plus(b, argument(source), zero);
                b.function()[source.0].terminator.edges[source.1 as usize].arguments[index] = varied;
            }
        }
    }
}

/// The compiler makes two loops of one in which a branch always goes the same way. So each such condition gets a
/// zero that seems to change from round to round.
fn keep_branches_in_loops(b: &Builder, cfg: &Cfg, loops: &Loops, parting: &Table<Block, bool>) {
    let changes_in = changes_in(&b.function(), cfg, loops);
    let is_steady = |block: Block| {
        let (header, terminator) = (loops.around(block).next(), &b.function()[block].terminator);
        let changes = |operand| Some(changes_in[operand]) == header.map(|header| loops.position(header));
        parting[block] && header.is_some() && !terminator.operand.is_some_and(changes)
    };
    let steady: Vec<_> = loops.order().iter().copied().filter(|&block| is_steady(block)).collect();
    let (affected, mut zeros) = (loops.holding(is_steady), Table::filled(cfg.blocks(), None));
    for header in loops.headers().filter(|&header| affected[header]) {
        let zero = b.function().add_param(header, Type::I32);
        zeros[header] = Some(zero);
        for &(from, edge) in &cfg.incoming()[header] {
            b.switch_to(from);
            let argument = match loops.around(header).nth(1).and_then(|outer| zeros[outer]) {
                _ if loops.contains(header, from) => b.add(zero, zero),
                outer => outer.unwrap_or_else(|| b.conceal(b.i32(0))),
            };
            b.function()[from].terminator.edges[edge as usize].arguments.push(argument);
        }
    }
    for block in steady {
        let (operand, zero) =
            (b.function()[block].terminator.operand, loops.around(block).find_map(|header| zeros[header]));
        b.switch_to(block);
        let concealed = operand.zip(zero).map(|(operand, zero)| plus(b, operand, zero));
        b.function()[block].terminator.operand = concealed;
    }
}

/// For each value, the position of the last loop with whose rounds it changes, or else zero.
fn changes_in(function: &Function, cfg: &Cfg, loops: &Loops) -> Table<Value, u32> {
    let mut changes_in = Table::filled(function.insts.len(), 0);
    for &block in loops.order() {
        let innermost = loops.around(block).next().map_or(0, |header| loops.position(header));
        for (index, &param) in function[block].params.iter().enumerate() {
            let edges =
                cfg.incoming()[block].iter().map(|&(from, edge)| &function[from].terminator.edges[edge as usize]);
            let latest = edges.map(|edge| changes_in[edge.arguments[index]]).max().unwrap_or(0);
            changes_in[param] = if loops.contains(block, block) { innermost } else { latest };
        }
        for &value in &function[block].insts {
            let mut latest = 0;
            function.operands(value, |operand| latest = changes_in[operand].max(latest));
            changes_in[value] = match function[value].op {
                // The compiler also splits a loop on one half of a condition.
                Op::Binary { op: Binary::And | Binary::Or, a, b } if function[value].ty == Type::BOOL => {
                    changes_in[a].min(changes_in[b])
                }
                Op::Atomic { .. } => innermost,
                _ => latest,
            };
        }
    }
    changes_in
}

/// A scalar of any type, plus an i32 that is zero.
fn plus(b: &Builder, value: Value, zero: Value) -> Value {
    match b.ty(value) {
        Type::BOOL => b.xor(value, b.ne(zero, 0)),
        ty if ty.pointee_space().is_some() => b.offset(value, b.zext(zero, Type::I64), 1),
        ty => b.bitcast(b.add(b.as_int(value), b.zext(zero, ty.as_int())), ty),
    }
}
