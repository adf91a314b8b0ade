//! Carries a plan out on a stream.

use std::sync::Arc;

use cuda_core::context::Context;
use cuda_core::error::*;
use cuda_core::handle::Object;
use cuda_core::launch::{Launch, Shape};
use cuda_core::module::{Function, Module, Program};
use cuda_core::operation::Operation;
use cuda_core::stream::Stream;

use crate::{Kernel, Machine, Plan};

/// A kernel that a context has loaded.
struct Loaded(Arc<Function>);

impl Object for Loaded {}

/// Enqueues the launches that `routine` plans.
///
/// # Safety
/// Every operand is valid for its sizes whenever the launches run.
pub unsafe fn run(stream: &Stream, machine: Machine, routine: impl FnOnce(&mut Plan<'_>) -> Result) -> Result {
    let mut scratch = Vec::new();
    let mut allocate = |len| Ok(scratch.push_mut(stream.context.scratch(len)?).address());
    let mut plan = Plan::new(machine, &mut allocate);
    routine(&mut plan)?;

    let mut operations = Vec::new();
    for step in plan.steps {
        let shape = Shape::new([step.blocks, 1, 1], step.kernel.block().map(|threads| threads as u32));
        let function = function(&stream.context, step.kernel)?;
        // SAFETY: A kernel stays within its operands.
        operations.push(Operation::Launch(unsafe { Launch::new(function, shape, step.parameters) }?));
    }
    if !scratch.is_empty() {
        // A graph keeps the memory for as long as it may be launched.
        operations.insert(0, Operation::Hold(Arc::new(scratch)));
    }
    operations.iter().try_for_each(|operation| stream.enqueue(operation.clone()))
}

fn function(context: &Context, kernel: Kernel) -> Result<Arc<Function>> {
    let name = kernel.name();
    let load = |_| {
        let program = Program::new(vec![ptx::Source::new(&name, kernel.ptx())])?;
        Module::load(context, program)?.function(&name).map(Loaded)
    };
    Ok(context.handle.member(&name, load)?.0.clone())
}
