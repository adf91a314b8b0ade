//! Gives CUDA's warps and barriers their meaning on a device that promises none of it.
//!
//! Requires a reducible kernel, and that no other function exits or synchronises. Guarantees that the only convergent
//! operations left are the device's own, and that every work-item reaches every workgroup barrier.

mod awaited;
pub mod barriers;
pub mod block_waits;
pub mod clusters;
mod column;
mod coroutine;
mod divergent_waits;
pub mod early_exits;
pub mod exchange;
mod exchange_buffer;
pub mod lock_step;
mod named_barriers;
mod patience;
pub mod polling;
pub mod predication;
pub mod redundant_syncs;
mod resumable;
pub mod scratch;
mod segments;
pub mod shape;
mod sources;
mod spill;
mod strategy;
pub mod subgroups;
pub mod tickets;
pub mod trees;

use ptx_parser::Diagnostic;

use self::segments::Stops;
pub use self::strategy::{Objection, Plan};
use crate::analysis::budget::TooComplex;
use crate::ir::cfg::Cfg;
use crate::ir::{Function, Op, Program};
use crate::manifest::Strategy;
use crate::options::Options;
use crate::transform::cleanup::remove_dead_code;
use crate::transform::control::edges::funnel;
use crate::transform::control::reducible::make_reducible;

pub fn converge(program: &mut Program, options: &Options, objection: Objection) -> Result<(), Diagnostic> {
    let kernel = program.kernel();
    if !kernel.has(Op::synchronises) {
        program.interface.strategy_reason = "it has no barrier and no warp operation".into();
        return Ok(());
    }
    add_latches(program.kernel_mut());
    let mut polls = polling::polling_loops(program.kernel());
    let may_await_other_block = polls.iter().any(|poll| poll.may_await_other_block(program.kernel()));
    polls.retain(|poll| !poll.whole_block && program.interface.max_threads > 1);
    lock_step::add_reconvergence(program);

    let mut plan = strategy::choose(program, &polls, options.target, objection);
    if plan.strategy == Strategy::Exchange
        && let Err(reason) = exchange::line_up(program, options)
    {
        plan = Plan::resumable(reason, &polls);
    }
    if plan.yields {
        polling::add_yields(program.kernel_mut(), &polls);
    }
    program.interface.strategy = plan.strategy;
    program.interface.strategy_reason = plan.reason.into();
    let is_coroutine = match plan.strategy {
        Strategy::Resumable => resumable::schedule(program, &polls, options).map(|()| true)?,
        Strategy::Exchange => {
            barriers::use_workgroup_barriers(program, options);
            exchange::exchange(program, options);
            false
        }
        _ => use_native_operations(program, &plan, options)?,
    };
    if may_await_other_block {
        tickets::order_blocks(program, options);
    }
    if is_coroutine {
        remove_dead_code(program.kernel_mut());
        make_reducible(program)?;
    }
    Ok(())
}

/// Tells whether the kernel has become a coroutine, so that all threads keep arriving at its barriers.
fn use_native_operations(program: &mut Program, plan: &Plan, options: &Options) -> Result<bool, TooComplex> {
    let stops = Stops { is_stop: |op| matches!(op, Op::Barrier { .. }), allows_forks: true };
    let all_arrive = !plan.early_exits || plan.in_order && predication::predicate(program, options, stops).is_ok();
    if plan.strategy == Strategy::Subgroups {
        trees::reduce_trees(program.kernel_mut(), options);
        subgroups::use_subgroups(program, options);
    }
    barriers::use_workgroup_barriers(program, options);
    let is_coroutine = plan.yields || !all_arrive;
    if is_coroutine {
        early_exits::keep_arriving(program, options)?;
    }
    Ok(is_coroutine)
}

/// Leads the back edges of each loop through one new block, where the threads of an iteration meet.
fn add_latches(function: &mut Function) {
    let cfg = Cfg::of(function);
    let (ranks, incoming) = (cfg.ranks(), cfg.incoming());
    for &header in cfg.order() {
        let back_edges: Vec<_> =
            incoming[header].iter().copied().filter(|edge| ranks[edge.0] >= ranks[header]).collect();
        if !back_edges.is_empty() {
            funnel(function, header, &back_edges);
        }
    }
}
