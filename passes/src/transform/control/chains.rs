//! Rolls a loop up again that NVIDIA's compiler has unrolled in full, with an exit from each copy.
//!
//! PyTorch works out each address in such a loop over 25 dimensions, of which few ever run. The copies are nine tenths
//! of a reduction's code, and a CPU's driver takes seconds over them. The loop indexes the kernel's parameters, which
//! a GPU's compiler would then copy to each thread.

use rustc_hash::FxHashMap;

use crate::ir::cfg::{Cfg, Incoming};
use crate::ir::{Access, Block, Builder, Edge, Flow, Function, Inst, Op, Terminator, Type, Value};
use crate::options::Options;
use crate::transform::cleanup::remove_dead_code;
use crate::util::Table;

/// Fewer copies cost little to build.
const MIN_COPIES: usize = 8;
/// Bounds the searches within a block.
const MAX_INSTS: usize = 64;

pub fn roll_chains(function: &mut Function, options: &Options) {
    if !options.target.is_vectorised() {
        return;
    }
    let cfg = Cfg::of(function);
    let chains = chains(function, &cfg);
    if chains.is_empty() {
        return;
    }
    chains.iter().flatten().for_each(|link| fetch_hoisted(function, link.block));
    let uses = function.uses();
    for chain in chains {
        let mut steps: Vec<Step> = Vec::new();
        for link in chain {
            steps.push(Step::new(function, link, steps.last().map_or(&[], |previous| &previous.values)));
        }
        let mut start = 0;
        while start < steps.len() {
            let copies = &steps[start..][..count_copies(function, &steps[start..])];
            if copies.len() >= MIN_COPIES && keep_their_values(copies, &uses) {
                roll(&Builder::new(function, options), copies);
            }
            start += copies.len();
        }
    }
    remove_dead_code(function);
}

/// A block that either leaves for a join, or goes on to a block that only it leads to.
#[derive(Clone, Copy)]
struct Link {
    block: Block,
    /// The index of the edge that goes on.
    onward: usize,
}

impl Link {
    fn of(function: &Function, incoming: &Incoming, block: Block) -> Option<Self> {
        let data = &function[block];
        let Terminator { flow: Flow::Branch, edges, .. } = &data.terminator else { return None };
        let goes_on = |edge: &Edge| incoming[edge.target].len() == 1 && edge.arguments.is_empty();
        let only_computes = |&value: &Value| match function[value].op {
            Op::Load { access, .. } => access.invariant,
            op => op.is_pure(),
        };
        let fits = goes_on(&edges[0]) != goes_on(&edges[1]) && data.insts.len() <= MAX_INSTS;
        (fits && data.insts.iter().all(only_computes)).then(|| Self { block, onward: goes_on(&edges[1]).into() })
    }
}

fn chains(function: &Function, cfg: &Cfg) -> Vec<Vec<Link>> {
    let (incoming, mut seen) = (cfg.incoming(), Table::filled(cfg.blocks(), false));
    let mut link = |block: Block| match std::mem::replace(&mut seen[block], true) {
        true => None,
        false => Link::of(function, incoming, block),
    };
    let chains = cfg.order().iter().map(|&block| {
        let first = link(block);
        let next = |from: &Link| link(function[from.block].terminator.edges[from.onward].target);
        Vec::from_iter(std::iter::successors(first, next))
    });
    chains.filter(|chain| chain.len() >= MIN_COPIES).collect()
}

/// Gives a block its own loads of parameters. In an outer loop, NVIDIA's compiler hoists some of them and not others.
fn fetch_hoisted(function: &mut Function, block: Block) {
    let (own, mut copies) = (std::mem::take(&mut function[block].insts), FxHashMap::default());
    for &value in &own {
        let mut operands = Vec::new();
        function.operands(value, |operand| operands.push(operand));
        for operand in operands.iter_mut().filter(|operand| !own.contains(operand)) {
            if let Op::Load { access: access @ Access { invariant: true, .. }, address } = function[*operand].op
                && let Inst { op: offset @ Op::Offset { .. }, ty, .. } = function[address]
            {
                *operand = *copies.entry(*operand).or_insert_with(|| {
                    let address = function.add_value(offset, ty);
                    let copy = function.add_value(Op::Load { access, address }, function[*operand].ty);
                    function[block].insts.extend([address, copy]);
                    copy
                });
            }
        }
        function.set_operands(value, operands.into_iter());
        function[block].insts.push(value);
    }
}

/// Where an operand comes from. A place is an index into [`Step::values`].
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Own(usize),
    Previous(usize),
    Outside(Value),
    /// An integer that may differ between copies.
    Number(Type),
}

/// What the copies of a block have in common, in whatever order their instructions are.
#[derive(PartialEq)]
struct Shape {
    exit: Block,
    onward: usize,
    operations: Vec<(Op, Type)>,
    sources: Vec<Source>,
}

struct Step {
    block: Block,
    /// Its instructions, in the order that a search from the terminator meets them.
    values: Vec<Value>,
    /// Those of the terminator, and then those of each of `values`.
    operands: Vec<Value>,
    shape: Shape,
    /// Whether the search has met every instruction.
    is_whole: bool,
}

impl Step {
    fn new(function: &Function, Link { block, onward }: Link, previous: &[Value]) -> Self {
        let data = &function[block];
        let (mut values, mut operations, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        let mut operands = Vec::from_iter(data.terminator.values());
        let mut may_vary = vec![true; operands.len()];
        while let Some(&operand) = operands.get(sources.len()) {
            let (op, ty) = (function[operand].op, function[operand].ty);
            if data.insts.contains(&operand) && !values.contains(&operand) {
                values.push(operand);
                operations.push((function.without_operands(operand), ty));
                function.operands(operand, |operand| operands.push(operand));
                may_vary
                    .resize(operands.len(), matches!(op, Op::Offset { .. } | Op::Binary { .. } | Op::Compare { .. }));
            }
            let place = |among: &[Value]| among.iter().position(|&value| value == operand);
            let is_number = matches!(op, Op::Const { .. }) && [Type::I32, Type::I64].contains(&ty);
            let other =
                if is_number && may_vary[sources.len()] { Source::Number(ty) } else { Source::Outside(operand) };
            sources.push(place(&values).map(Source::Own).or(place(previous).map(Source::Previous)).unwrap_or(other));
        }
        let exit = data.terminator.edges[1 - onward].target;
        Self {
            block,
            is_whole: values.len() == data.insts.len(),
            values,
            operands,
            shape: Shape { exit, onward, operations, sources },
        }
    }

    /// How much larger each of its numbers is in `next`. The other operands get zeros.
    fn increments(&self, function: &Function, next: &Self) -> Vec<u64> {
        let increment = |(&own, &other): (&Value, &Value)| {
            Some(function.bits(other)?.wrapping_sub(function.bits(own)?) & function[own].ty.mask())
        };
        self.operands.iter().zip(&next.operands).map(|pair| increment(pair).unwrap_or(0)).collect()
    }
}

/// How many of the first steps have one shape, and numbers that grow evenly.
fn count_copies(function: &Function, steps: &[Step]) -> usize {
    let increments = |pair: &[Step]| pair[0].increments(function, &pair[1]);
    let is_regular = |pair: &&[Step]| pair[0].shape == pair[1].shape && increments(pair) == increments(steps);
    1 + steps.windows(2).take_while(is_regular).count()
}

/// Whether all but the last compute only what they and their successors use.
fn keep_their_values(copies: &[Step], uses: &Table<Value, u32>) -> bool {
    let is_inner = |source: &&Source| matches!(source, Source::Own(_) | Source::Previous(_));
    let inner = copies[0].shape.sources.iter().filter(is_inner).count() as u32;
    let all = |copy: &Step| copy.values.iter().map(|&value| uses[value]).sum::<u32>();
    copies.iter().all(|copy| copy.is_whole) && copies[..copies.len() - 1].iter().all(|copy| all(copy) == inner)
}

/// The last copy becomes the body, so that later blocks keep its values.
fn roll(b: &Builder, copies: &[Step]) {
    let (first, last) = (&copies[0], &copies[copies.len() - 1]);
    let increments = first.increments(&b.function(), &copies[1]);
    let (mut initial, mut next) = (vec![b.i32(0)], Vec::new());
    for (&source, &operand) in first.shape.sources.iter().zip(&first.operands) {
        if let Source::Previous(place) = source {
            initial.push(operand);
            next.push(last.values[place]);
        }
    }
    let mut body = std::mem::take(&mut b.function()[last.block]);
    b.function()[first.block].insts.clear();
    b.switch_to(first.block);
    b.repeat(initial, |state| {
        b.keep_rolled();
        let (count, mut carried) = (state[0], state[1..].iter());
        let sources = last.shape.sources.iter().zip(&last.operands).zip(first.operands.iter().zip(increments));
        let operands = Vec::from_iter(sources.map(|((&source, &own), (&start, increment))| match source {
            Source::Previous(_) => carried.next().copied().unwrap_or(own),
            Source::Number(ty) if increment != 0 => b.add(b.mul(b.zext(count, ty), increment), start),
            _ => own,
        }));
        let mut operands = operands.into_iter();
        body.terminator.for_each_value(|value| *value = operands.next().unwrap_or(*value));
        last.values.iter().for_each(|&value| b.function().set_operands(value, &mut operands));
        body.insts.iter().for_each(|&value| b.append(value));

        let (count, test) = (b.add(count, 1), body.terminator.values().next().expect("a branch has an operand"));
        let goes_on = if last.shape.onward == 0 { test } else { b.not(test) };
        ([&[count], &next[..]].concat(), b.and(goes_on, b.ult(count, copies.len())))
    });
    b.terminate(body.terminator);
}
