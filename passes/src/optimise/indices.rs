//! Widens the terms of an unsigned index such as `row * width + threadIdx.x` in place of their sum. A vectoriser must
//! otherwise allow for the sum to wrap between one thread and the next, and gathers.

use rustc_hash::FxHashMap;

use crate::analysis::cfg::Cfg;
use crate::analysis::steps::guess_steps;
use crate::cleanup::polish;
use crate::ir::{Binary, Builder, Builtin, Convert, Op, Program, Type, Value};
use crate::memory::offsets::{Parts, Splitter};
use crate::options::Options;

/// A value as it is unless an index wraps within the block.
#[derive(Clone, Copy)]
struct Unwrapped {
    value: Value,
    /// Whether none does. All threads agree, so asking costs a vectoriser one scalar branch.
    holds: Value,
}

pub fn widen_terms(program: &mut Program, options: &Options) {
    let interface = &program.interface;
    let width = match interface.required_block {
        Some([x, _, _]) if !interface.flattened => x,
        _ => interface.max_threads,
    };
    let kernel = program.kernel_mut();
    let cfg = Cfg::of(kernel);
    let steps = guess_steps(kernel, &cfg);
    let mut splitter = Splitter::new(kernel, &cfg, Some(&steps));
    let mut unwrapped = FxHashMap::default();
    kernel.rewrite(options, |b, value, inst| {
        let twin = match inst.op {
            Op::Convert { op: Convert::ZeroExtend, a } if b.ty(a) == Type::I32 && steps.get(a) == Some(&Some(1)) => {
                widen(b, splitter.parts(b, a), width)
            }
            Op::Binary { op: Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl, .. } | Op::Offset { .. } => {
                recompute(b, value, &unwrapped)
            }
            _ => None,
        }?;
        if b.bits(twin.holds) == Some(1) {
            return Some(twin.value);
        }
        unwrapped.insert(value, twin);
        None
    });
    splitter.finish(&Builder::new(kernel, options), cfg.incoming());
    if !unwrapped.is_empty() {
        kernel.rewrite(options, |b, _, inst| access_either_way(b, inst.op, inst.ty, &unwrapped));
    }
    polish(kernel, options);
}

fn widen(b: &Builder, Parts { rest, step, constant }: Parts, width: u32) -> Option<Unwrapped> {
    let start = (step == 1).then(|| b.add(rest, constant))?;
    // Nothing carries if the coordinate fits into bits that are zero in the start.
    let has_room = zero_bits(b, start) >= width.next_power_of_two().ilog2();
    let holds = if has_room { b.bool(true) } else { b.ule(start, width.wrapping_neg()) };
    let thread = b.builtin(Builtin::ThreadId(0));
    Some(Unwrapped { value: b.add(b.zext(start, Type::I64), b.zext(thread, Type::I64)), holds })
}

/// How many low bits of a value are sure to be zero.
fn zero_bits(b: &Builder, value: Value) -> u32 {
    match b.op(value) {
        Op::Binary { op: Binary::Mul, b: factor, .. } => b.bits(factor).map_or(0, u64::trailing_zeros),
        Op::Binary { op: Binary::Shl, b: amount, .. } => b.bits(amount).map_or(0, |amount| amount as u32 % 32),
        _ => 0,
    }
}

/// A copy of an instruction on its operands' unwrapped values, if any has one.
fn recompute(b: &Builder, value: Value, unwrapped: &FxHashMap<Value, Unwrapped>) -> Option<Unwrapped> {
    let (mut op, mut holds) = (b.op(value), None);
    let (Op::Binary { a: x, b: y, .. } | Op::Offset { pointer: x, index: y, .. }) = &mut op else { return None };
    for operand in [x, y] {
        if let Some(twin) = unwrapped.get(operand) {
            *operand = twin.value;
            holds = Some(holds.map_or(twin.holds, |others| b.and(others, twin.holds)));
        }
    }
    holds.map(|holds| Unwrapped { value: b.emit(op, b.ty(value)), holds })
}

/// The data of the general access is concealed, or the driver's compiler would merge the two again.
fn access_either_way(b: &Builder, op: Op, ty: Type, unwrapped: &FxHashMap<Value, Unwrapped>) -> Option<Value> {
    match op {
        Op::Load { access, address } if ty.lanes() == 1 => {
            let (twin, load) = (unwrapped.get(&address)?, |address| b.emit(Op::Load { access, address }, ty));
            Some(b.if_else(twin.holds, || [load(twin.value)], || [b.conceal(load(address))])[0])
        }
        Op::Store { access, address, value } if b.ty(value).lanes() == 1 => {
            let twin = unwrapped.get(&address)?;
            let store = |address, value| {
                b.emit(Op::Store { access, address, value }, ty);
                []
            };
            b.if_else(twin.holds, || store(twin.value, value), || store(address, b.conceal(value)));
            Some(value)
        }
        _ => None,
    }
}
