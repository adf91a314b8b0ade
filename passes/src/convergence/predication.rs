//! Makes every thread of the block run each of some operations, in the order of the code. A thread that is not due at
//! one skips the code behind it, and counts for nothing in its result.
//!
//! ```text
//! if (c) { a; stop; b }        next = c ? (a, 1) : 2
//! d                            stop
//!                              if (next == 1) { b; next = 2 }
//!                              d
//! ```
//!
//! A loop with a stop goes on for as long as any thread is in it. Control flow on which the block agrees stays as it is.
//!
//! Requires what [`Segments`] does, that no loop waits for another thread of the block, and that threads which wait for
//! each other do so at one instruction.

use rustc_hash::FxHashMap;

use super::barriers::workgroup_barrier;
use super::coroutine::Heartbeat;
use super::segments::{Segment, Segments, Stops};
use crate::ir::{Block, Builder, Edge, Op, Program, Terminator, Type, Value, Values, Variable, WarpKind};
use crate::options::Options;
use crate::transform::cleanup::clean_up;
use crate::transform::ssa::dominance::restore_dominance;
use crate::transform::ssa::variables::Variables;

/// On failure, gives the reason and leaves the kernel's meaning as it is.
pub fn predicate(program: &mut Program, options: &Options, stops: Stops) -> Result<(), &'static str> {
    let shape = program.interface.required_block;
    let segments = Segments::cut(program.kernel_mut(), shape, options, stops)
        .map_err(|_| "its control flow is too tangled to analyse")?;
    if segments.delays_writes {
        return Err("threads may skip a barrier, and go on to write in code that they share with the others");
    }
    if segments.list.iter().any(|segment| segment.guarded) {
        let votes =
            segments.list.iter().enumerate().any(|(index, segment)| guarded_back_edge(index, segment).is_some());
        let heartbeat = votes.then(|| Heartbeat::new(program));
        let kernel = program.kernel_mut();
        let b = Builder::new(kernel, options);
        let mut chain = Chain::new(&b, &segments, heartbeat);
        (0..segments.list.len()).for_each(|index| chain.add(index));
        chain.variables.finish(kernel);
        kernel.resolve_aliases();
        restore_dominance(kernel, options);
    }
    clean_up(program.kernel_mut(), options);
    Ok(())
}

/// The header of the loop whose latch this is, if threads may leave that loop at different times.
fn guarded_back_edge(index: usize, segment: &Segment) -> Option<usize> {
    segment.targets.first().copied().filter(|&target| target < index && segment.guarded)
}

/// Strings the segments together.
struct Chain<'a, 'b> {
    b: &'a Builder<'b>,
    segments: &'a Segments,
    /// The block in front of each segment, which all threads run.
    gates: Vec<Block>,
    /// What `next` is in a thread that is due at each segment. Segments that the same threads run have the same.
    labels: Vec<usize>,
    variables: Variables,
    next: Variable,
    /// The arguments that are on their way to each parameter of a head.
    arguments: FxHashMap<Value, Variable>,
    /// Tells whether any thread is still in a loop, and counts how often it has.
    vote: Option<(Heartbeat, Variable)>,
}

impl<'a, 'b> Chain<'a, 'b> {
    fn new(b: &'a Builder<'b>, segments: &'a Segments, heartbeat: Option<Heartbeat>) -> Self {
        let list = &segments.list;
        let mut sources = vec![0; list.len()];
        list.iter().flat_map(|segment| &segment.targets).for_each(|&target| sources[target] += 1);
        let mut labels = vec![0];
        for index in 1..list.len() {
            let follows = list[index - 1].targets == [index] && sources[index] == 1;
            labels.push(if follows { labels[index - 1] } else { index });
        }
        let mut variables = Variables::default();
        let params = list[1..].iter().flat_map(|segment| b.params(segment.blocks[0]));
        Self {
            gates: list.iter().map(|_| b.add_block()).collect(),
            arguments: params.map(|param| (param, variables.declare())).collect(),
            vote: heartbeat.map(|heartbeat| (heartbeat, variables.declare())),
            next: variables.declare(),
            b,
            segments,
            labels,
            variables,
        }
    }

    fn add(&mut self, index: usize) {
        let (b, segment) = (self.b, &self.segments.list[index]);
        let merge = (segment.guarded || segment.diverges).then(|| b.add_block());
        let is_due = if index > 0 { self.gate(index, merge) } else { b.bool(true) };
        for &block in &segment.blocks {
            let mut terminator = std::mem::take(&mut b.function()[block].terminator);
            for edge in terminator.edges.iter_mut().filter(|edge| self.segments.owners[edge.target] != index) {
                *edge = self.leave(index, edge, merge).into();
            }
            b.function()[block].terminator = terminator;
        }
        let Some(merge) = merge else { return };
        b.switch_to(merge);
        let onward = self.gates[index + 1];
        let Some((header, (heartbeat, rounds))) = guarded_back_edge(index, segment).zip(self.vote) else {
            return b.terminate(Terminator::jump(onward));
        };
        let round = b.add(self.variables.read(b, rounds, Type::I32), 1);
        self.variables.write(b, rounds, round);
        heartbeat.beat(b, round, is_due);
        workgroup_barrier(b);
        b.terminate(Terminator::branch(heartbeat.heard(b, round), self.gates[header], onward));
    }

    /// Builds the way into a segment, and gives whether the thread takes it.
    fn gate(&mut self, index: usize, merge: Option<Block>) -> Value {
        let (b, segment) = (self.b, &self.segments.list[index]);
        let head = segment.blocks[0];
        b.switch_to(self.gates[index]);
        let skip = merge.filter(|_| segment.guarded);
        let is_due = match skip {
            Some(_) => b.eq(self.variables.read(b, self.next, Type::I32), self.labels[index]),
            None => b.bool(true),
        };
        let read = |param: Value| self.variables.read(b, self.arguments[&param], b.ty(param));
        let mut arguments: Values = b.params(head).into_iter().map(read).collect();
        if let Some(stop) = segment.stop {
            b.function()[head].insts.remove(0);
            if b.ty(stop) == Type::VOID {
                b.append(stop);
            } else {
                // As a parameter, it keeps its value in a thread that is not due when the block comes by again.
                arguments.push(among_those_due(b, stop, is_due));
                b.function()[stop].op = Op::Param {};
                b.function()[head].params.push(stop);
            }
        }
        if b.function()[head].rolled {
            b.keep_rolled();
        }
        let enter = Edge::new(head, arguments);
        b.terminate(skip.map_or(Terminator::jump(enter.clone()), |skip| Terminator::branch(is_due, enter, skip)));
        is_due
    }

    /// A new block that notes where an edge out of a segment leads.
    fn leave(&mut self, index: usize, edge: &Edge, merge: Option<Block>) -> Block {
        let (b, target) = (self.b, self.segments.owners[edge.target]);
        b.switch_to(b.add_block());
        for (param, &argument) in b.params(edge.target).iter().zip(&edge.arguments) {
            self.variables.write(b, self.arguments[param], argument);
        }
        if self.labels[target] != self.labels[index] {
            self.variables.write(b, self.next, b.i32(self.labels[target]));
        }
        b.terminate(Terminator::jump(merge.unwrap_or(self.gates[target])));
        b.block()
    }
}

/// Runs a stop so that the other threads do not count.
fn among_those_due(b: &Builder, stop: Value, is_due: Value) -> Value {
    let inst = b.function()[stop];
    b.set_origin(inst.origin);
    let due_lanes = || b.warp(WarpKind::Ballot, b.i32(-1), &[is_due]);
    match inst.op {
        Op::ActiveMask {} => due_lanes(),
        Op::Barrier { kind, aligned, id, count, predicate } => {
            b.emit(Op::Barrier { kind, aligned, id, count, predicate: b.and(predicate, is_due) }, inst.ty)
        }
        Op::Warp { kind, mask, items, .. } => {
            let item = b.function()[items][0];
            match kind {
                WarpKind::Ballot => b.warp(kind, mask, &[b.and(item, is_due)]),
                WarpKind::Reduce(op) => b.warp(kind, mask, &[b.select(is_due, item, op.step().1)]),
                _ if b.bits(is_due).is_some() => b.warp(kind, mask, &[item]),
                _ => b.warp(kind, b.and(mask, due_lanes()), &[item]),
            }
        }
        op => b.emit(op, inst.ty),
    }
}
