//! Turns a kernel into a loop, in which each thread runs from one suspension point to the next.
//!
//! ```text
//! loop {
//!     if proceed { switch (point) { ...run on, up to another point or an exit... } }
//!     the scheduler's code, which all threads run together
//!     if nobody is alive { return }
//! }
//! ```

use rustc_hash::FxHashMap;

use super::scratch::Scratch;
use crate::analysis::budget::TooComplex;
use crate::ir::cfg::Cfg;
use crate::ir::{AtomicOp, Block, Builder, Edge, Function, Op, Program, Terminator, Type, Value};
use crate::options::Options;
use crate::transform::control::dispatch::Dispatch;
use crate::transform::ssa::repair::{live_into, reconnect};
use crate::util::Table;

/// A place where a thread stops. Until [`drive`], `before` just jumps to `after`.
pub struct Point {
    before: Block,
    /// Its first parameter is the scheduler's result.
    after: Block,
    /// What the thread tells the scheduler, as i32s. An exited thread tells it zeros.
    request: Vec<Value>,
}

/// What the scheduler has decided for a thread.
pub struct Decision {
    pub proceed: Value,
    /// The i32 that the thread's suspension point gives, if it proceeds.
    pub result: Value,
    /// The thread's request in the next round, if it does not.
    pub request: Vec<Value>,
    /// Must be the same for all threads.
    pub anyone_alive: Value,
}

/// Makes a suspension point of each instruction for which `request` gives one.
pub fn cut(
    function: &mut Function,
    options: &Options,
    mut request: impl FnMut(&Builder, Value, Op) -> Option<Vec<Value>>,
) -> Vec<Point> {
    let mut points = Vec::new();
    function.rewrite(options, |b, value, inst| {
        let (request, zero) = (request(b, value, inst.op)?, b.i32(0));
        let (before, after) = (b.block(), b.add_block_like(&[zero]));
        b.terminate(Terminator::jump(Edge::new(after, [zero])));
        b.switch_to(after);
        points.push(Point { before, after, request });
        Some(b.params(after)[0])
    });
    points
}

/// Builds the loop. `scheduler` gets the round's number and the thread's request.
pub fn drive(
    function: &mut Function,
    options: &Options,
    mut points: Vec<Point>,
    scheduler: impl FnOnce(&Builder, Value, &[Value]) -> Decision,
) -> Result<(), TooComplex> {
    points.iter_mut().flat_map(|point| &mut point.request).for_each(|value| *value = function.resolve(*value));
    let start = function.add_block(&[Type::I32]);
    let zero = function.constant(Type::I32, 0);
    function[start].insts = std::mem::take(&mut function[Block::ENTRY].insts);
    function[start].terminator =
        std::mem::replace(&mut function[Block::ENTRY].terminator, Terminator::jump(Edge::new(start, [zero])));

    points.iter_mut().filter(|point| point.before == Block::ENTRY).for_each(|point| point.before = start);

    let body = Cfg::of(function).order()[1..].to_vec();
    let requests = points.iter().flat_map(|point| point.request.iter().map(|&value| (value, point.before)));
    let mut live = live_into(function, &Vec::from_iter(points.iter().map(|point| point.after)), requests)?;
    hoist_invariants(function, &body, &mut live);
    let mut copies: FxHashMap<Block, Vec<(Value, Value)>> = FxHashMap::default();
    for (point, live) in points.iter().zip(&live) {
        copies.insert(
            point.after,
            live.iter().map(|&value| (value, function.add_param(point.after, function[value].ty))).collect(),
        );
    }

    let targets: Vec<_> = std::iter::once(start).chain(points.iter().map(|point| point.after)).collect();
    let dispatch = Dispatch::new(function, &targets);
    let words = points.iter().map(|point| point.request.len()).max().unwrap_or(1);
    let state_types = [vec![Type::I32; words], dispatch.types.clone()].concat();
    let state = |function: &mut Function, request: &[Value], target: usize, live: &[Value]| {
        let request = request.iter().copied().chain(std::iter::repeat(zero)).take(words);
        request.chain(dispatch.pack(function, target, &[&[zero], live].concat())).collect::<Vec<_>>()
    };
    let head = function.add_block(&[&[Type::I32, Type::BOOL][..], &state_types].concat());
    let (suspend, end) = (function.add_block(&state_types), function.add_block(&[]));

    let idle = state(function, &[], 0, &[]);
    for &block in &body {
        if function[block].terminator.edges.is_empty() {
            function[block].terminator = Terminator::jump(Edge::new(suspend, idle.clone()));
        }
    }
    for (nth, (point, live)) in points.iter().zip(&live).enumerate() {
        function[point.before].terminator =
            Terminator::jump(Edge::new(suspend, state(function, &point.request, nth + 1, live)));
    }

    let b = Builder::new(function, options);
    b.terminate(Terminator::jump(Edge::new(head, [&[b.i32(1), b.bool(true)][..], &idle].concat())));
    let carried = b.params(head);
    let (round, proceed, old_state) = (carried[0], carried[1], &carried[2..]);
    b.switch_to(head);
    let mut resume = dispatch.switch(&old_state[words..]);
    resume.edges.push(Edge::new(suspend, old_state));
    // A compiler that knows where a thread resumes may jump straight there, and so make the loop irreducible. Intel's
    // CPU driver then fails on subgroup operations.
    resume.operand = Some(b.conceal(b.select(proceed, old_state[words], targets.len())));
    b.terminate(resume);

    b.switch_to(suspend);
    let mut state = b.params(suspend);
    let decision = scheduler(&b, round, &state[..words]);
    state[..words].copy_from_slice(&decision.request);
    // Each target's first parameter travels right after the selector.
    state[words + 1] = decision.result;
    let again = Edge::new(head, [&[b.add(round, 1), decision.proceed][..], &state].concat());
    b.terminate(Terminator::branch(decision.anyone_alive, again, end));
    reconnect(function, options, &body, &copies);
    Ok(())
}

/// Moves the live values that depend only on the launch in front of the loop, where they need no carrying.
fn hoist_invariants(function: &mut Function, body: &[Block], live: &mut [Vec<Value>]) {
    let defined_in = function.defining_blocks();
    let mut invariant: Table<Value, bool> = defined_in.values().map(|&def_block| def_block == Block::ENTRY).collect();
    let mut candidates = Vec::new();
    for &value in body.iter().flat_map(|&block| &function[block].insts) {
        let mut movable = function.may_speculate(value);
        function.operands(value, |operand| movable &= invariant[operand]);
        invariant[value] = movable;
        candidates.extend(movable.then_some(value));
    }

    let mut hoisted = Table::filled(defined_in.len(), false);
    for live in live {
        live.extract_if(.., |value| invariant[*value]).for_each(|value| hoisted[value] = true);
    }
    for &value in candidates.iter().rev() {
        if hoisted[value] {
            function.operands(value, |operand| hoisted[operand] = true);
        }
    }
    body.iter().for_each(|&block| function[block].insts.retain(|&value| !hoisted[value]));
    function[Block::ENTRY].insts.extend(candidates.into_iter().filter(|&value| hoisted[value]));
}

/// Tells all threads whether any is alive. Rounds alternate between two words, so that one barrier between
/// [`Self::beat`] and [`Self::heard`] is enough. Stale contents can only cost an idle round.
#[derive(Clone, Copy)]
pub struct Heartbeat(Scratch);

impl Heartbeat {
    pub fn new(program: &mut Program) -> Self {
        Self(Scratch::new(program, 3))
    }

    /// The other threads write to a third word. Given a branch here, Intel's CPU driver gives them a loop and a copy of
    /// the barrier to themselves, and then sends the whole block after its last thread.
    pub fn beat(self, b: &Builder, round: Value, alive: Value) {
        self.0.update(b, b.select(alive, b.and(round, 1), 2), AtomicOp::Store, round);
    }

    pub fn heard(self, b: &Builder, round: Value) -> Value {
        b.eq(self.0.get(b, b.and(round, 1)), round)
    }
}
