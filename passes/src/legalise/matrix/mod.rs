//! Builds the matrix operations of a warp from what the target has. Each way takes what those before it have left.
//!
//! Requires that only the kernel has any. Guarantees that none is left, nor a vector that was one's fragment. The
//! convergence passes must follow.

mod anchors;
mod cpu;
mod pieces;
mod product;
mod reconverge;
mod register;
mod shuffled;
mod stage;
mod staged;
mod unit;

use self::stage::Stage;
use crate::ir::{Op, Program};
use crate::options::Options;
use crate::target::Capabilities;
use crate::transform::cleanup::remove_dead_code;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Units {
    Used,
    Unused,
}

/// Whether the target has matrix units for some of the kernel's products.
pub fn could_use_units(program: &Program, options: &Options) -> bool {
    options.target.has(Capabilities::MATRIX_UNITS) && program.kernel().has(|op| unit::takes(op, options.target))
}

/// Runs the pass.
pub fn expand(program: &mut Program, units: Units, options: &Options) {
    let is_matrix_operation =
        |op: &Op| staged::takes(op) || matches!(op, Op::Mma { .. } | Op::SparseMma { .. } | Op::QuadMma { .. });
    if !program.kernel().has(is_matrix_operation) {
        return;
    }
    if !options.target.has(Capabilities::SUBGROUPS_32) {
        reconverge::order_shared_loads(program.kernel_mut(), options);
    }
    let windows = program.windows.len();
    pieces::cut(program.kernel_mut(), options);
    program.needs_registers = options.target.has(Capabilities::LARGE_REGISTER_FILE) && would_spill(program, units);
    if options.target.has(Capabilities::CPU_VECTORS) && units == Units::Unused {
        cpu::delegate(program, options);
    }
    if program.kernel().has(staged::takes)
        && let Some(stage) = Stage::new(program, options)
    {
        if units == Units::Used {
            unit::expand(program.kernel_mut(), stage, options);
        }
        staged::expand(program, stage, options);
    }
    shuffled::expand(program.kernel_mut(), options);
    remove_dead_code(program.kernel_mut());
    if options.target.has(Capabilities::SUBGROUPS_32) && program.windows.len() > windows {
        anchors::add(program, options);
    }
}

/// A product in software takes half of the registers that a lane usually has, and so do the sums of a few on units.
fn would_spill(program: &Program, units: Units) -> bool {
    let kernel = program.kernel();
    let products = kernel.placed().filter(|&value| matches!(kernel[value].op, Op::Mma { .. })).count();
    products > if units == Units::Used { 16 } else { 0 }
}

/// How much shared memory is left to speed these operations up.
fn spare_shared_bytes(program: &Program, options: &Options) -> u32 {
    /// For alignment, and for the exchanges of a strategy for warps.
    const KEPT_PER_THREAD: u64 = 32;
    let limit = options.shared_limit.unwrap_or(match options.target {
        target if target.has(Capabilities::CPU_VECTORS) => 192 << 10,
        target if target.has(Capabilities::SUBGROUPS_32) => 64 << 10,
        _ => 32 << 10,
    });
    let interface = &program.interface;
    let variables = program.shared.values().map(|it| it.size.unwrap_or(0).saturating_add(it.align.into()));
    let declared = variables.fold(0, u64::saturating_add).saturating_mul(interface.cluster.blocks().into());
    let kept = KEPT_PER_THREAD * u64::from(interface.max_threads) + u64::from(interface.scratch_bytes);
    u64::from(limit).saturating_sub(declared.saturating_add(kept)) as u32
}
