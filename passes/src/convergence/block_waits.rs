//! Turns a wait of the whole block into a barrier, so that a pipeline of bulk copies needs no scheduler.
//!
//! Once all threads spin on one word of shared memory, none is left to change it, and copies are done as they start.
//! So either the wait is over by then, or the kernel would never end.
//!
//! Requires a reducible kernel, and that no other function synchronises.

use super::add_latches;
use super::clusters::barriers::widen_barriers;
use super::named_barriers::is_part_of_block;
use super::polling::{Poll, polling_loops};
use crate::analysis::loops::Loops;
use crate::analysis::uniformity::{Uniformity, Varies};
use crate::ir::cfg::Cfg;
use crate::ir::{Access, AtomicOp, BarrierKind, Function, Op, Order, Program, Space, Terminator, Type, Value};
use crate::options::Options;
use crate::transform::cleanup::clean_up;
use crate::util::Table;

pub fn replace_by_barriers(program: &mut Program, options: &Options) {
    if program.joined.is_none()
        && program.kernel().has(is_test)
        && let Some(mut kernel) = without_waits(program.kernel(), program.interface.required_block)
    {
        clean_up(&mut kernel, options);
        *program.kernel_mut() = kernel;
        // The waits may be what kept other barriers narrow.
        widen_barriers(program, options);
    }
}

fn is_test(op: &Op) -> bool {
    matches!(op, Op::Atomic { op: AtomicOp::Load, access, .. } if (access.space, access.order) == (Space::Shared, Order::Acquire))
}

/// All of the loops that poll must qualify, since a barrier would also hold up what ends any other.
fn without_waits(kernel: &Function, shape: Option<[u32; 3]>) -> Option<Function> {
    let is_partial = |op: &Op| matches!(*op, Op::Barrier { count, .. } if is_part_of_block(kernel.bits(count)));
    if kernel.has(is_partial) {
        return None;
    }
    let mut kernel = kernel.clone();
    add_latches(&mut kernel);
    let (polls, cfg) = (polling_loops(&kernel), Cfg::of(&kernel));
    let (loops, uses) = (Loops::new(&cfg), kernel.uses());
    for poll in &polls {
        let test = only_effect(&kernel, &loops, &uses, poll)?;
        let Op::Atomic { address, .. } = kernel[test].op else { return None };
        // The analysis knows that threads agree on what a plain load gives.
        kernel[test].op = Op::Load { access: Access::plain(Space::Shared, kernel[test].ty), address };
        let (zero, predicate) = (kernel.constant(Type::I32, 0), kernel.constant(Type::BOOL, 0));
        let barrier = Op::Barrier { kind: BarrierKind::Sync, aligned: true, id: zero, count: zero, predicate };
        let barrier = kernel.add_value(barrier, Type::VOID);
        kernel[poll.header].insts.insert(0, barrier);
    }
    let uniformity = Uniformity::new(&kernel, &cfg, &loops, shape).ok()?;
    for &Poll { header, .. } in &polls {
        if uniformity.apart[header].max(uniformity.branches[header]) != Varies::Never {
            return None;
        }
        let exit = kernel[header].terminator.edges.iter().find(|edge| !loops.contains(header, edge.target))?;
        kernel[header].terminator = Terminator::jump(exit.clone());
    }
    (!polls.is_empty()).then_some(kernel)
}

/// The test of a loop that does nothing else, and leaves nothing behind.
fn only_effect(kernel: &Function, loops: &Loops, uses: &Table<Value, u32>, poll: &Poll) -> Option<Value> {
    let (header, &[test]) = (&kernel[poll.header], &poll.reads[..]) else { return None };
    let is_bare =
        header.params.is_empty() && header.terminator.edges.len() == 2 && loops.blocks(poll.header).len() == 2;
    let mut outcomes = vec![test];
    let mut uses_within = u32::from(header.terminator.operand.is_some());
    for &value in header.insts.iter().filter(|&&value| value != test) {
        let before = uses_within;
        kernel.operands(value, |operand| uses_within += u32::from(outcomes.contains(&operand)));
        outcomes.extend((uses_within > before).then_some(value));
        kernel[value].op.is_pure().then_some(())?;
    }
    let is_forgotten = outcomes.iter().map(|&value| uses[value]).sum::<u32>() == uses_within;
    (is_bare && is_forgotten && is_test(&kernel[test].op)).then_some(test)
}
