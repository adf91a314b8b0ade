//! Matrix operations for a CPU, where an exchange between lanes costs more than a whole product does.
//!
//! The lanes put their registers into a [`Board`] in shared memory. One of them then does the work of the warp with
//! the processor's own vectors, in a function that reads its jobs from a table. What one job leaves on the board the
//! next one finds there, so a run of operations costs the kernel one call.

mod batch;
mod board;
mod job;
mod numbers;
mod tiles;

use self::batch::Batches;
use self::board::Board;
use self::job::{Task, Workers};
use crate::ir::cfg::Cfg;
use crate::ir::{Builder, FunctionId, Program};
use crate::options::Options;
use crate::util::Entity;

/// Replaces the operations that can be jobs, unless shared memory has no room for a board. Requires that no product is
/// wider than one piece.
pub fn delegate(program: &mut Program, options: &Options) {
    let kernel = program.kernel();
    if !kernel.placed().any(|value| Task::of(kernel[value]).is_some()) {
        return;
    }
    let Some(board) = Board::new(program, options) else { return };
    let mut workers = Workers::new(FunctionId::new(program.functions.len()), options);

    let kernel = program.kernel_mut();
    let cfg = Cfg::of(kernel);
    let b = Builder::new(kernel, options);
    let mut batches = Batches::new(&b, board, &mut workers);
    cfg.order().iter().for_each(|&block| batches.rewrite(block));
    let slots = batches.slots_used();

    if workers.jobs.iter().flatten().any(|job| matches!(job.task, Task::Load { .. } | Task::Store { .. })) {
        kernel.prepend(options, |b| board.publish_shared_base(b));
    }
    workers.jobs.iter().for_each(|jobs| _ = program.functions.push(job::worker(jobs, board, options)));
    board.reserve(program, slots);
}
