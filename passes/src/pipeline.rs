//! The passes, in order.

use ptx_parser::{Diagnostic, FunctionId};

use crate::convergence::{
    self, Objection, barriers, block_waits, clusters, early_exits, lock_step, polling, redundant_syncs, shape,
    subgroups, tickets, trees,
};
use crate::front::link::{Linked, Symbol};
use crate::front::ssa;
use crate::ir::{AtomicAccess, Effects, Function, Op, Program, Routine, Scope, Type};
use crate::legalise::matrix::Units;
use crate::legalise::{dot, float, half, matrix};
use crate::manifest::Strategy;
use crate::options::Options;
use crate::quirks::*;
use crate::target::{Capabilities, Quirks};
use crate::transform::calls::{context, exits, faults, inline, procedures, recursion, stack, watch};
use crate::transform::cleanup::{blocks, clean_up, polish, remove_dead_code};
use crate::transform::control::{chains, edges, reducible};
use crate::transform::memory::{layout, pointers, promote, reserved, state_spaces};
use crate::transform::optimise::{self, builtins, fences, gathers, guards, indices, prefetches, remainders};
use crate::transform::{cooperative, opaque};

/// One step from IR to IR.
pub enum Pass {
    EachFunction(fn(&mut Function, &Options)),
    Whole(fn(&mut Program, &Options)),
    MayRefuse(fn(&mut Program, &Options) -> Result<(), Diagnostic>),
    /// Runs only for a target that has the quirk.
    Around(Quirks, &'static Pass),
}
use Pass::{Around, EachFunction, MayRefuse, Whole};

impl Pass {
    pub fn run(&self, program: &mut Program, options: &Options) -> Result<(), Diagnostic> {
        match *self {
            EachFunction(pass) => program.functions.values_mut().for_each(|function| pass(function, options)),
            Whole(pass) => pass(program, options),
            MayRefuse(pass) => pass(program, options)?,
            Around(quirk, pass) if options.target.suffers(quirk) => pass.run(program, options)?,
            Around(..) => {}
        }
        Ok(())
    }
}

const PASSES: &[(&str, Pass)] = &[
    ("procedures", Whole(procedures::instantiate_procedures)),
    ("cooperative", Whole(cooperative::prepare_grid)),
    ("promote", EachFunction(promote)),
    ("stack", Whole(stack::pass_stack)),
    ("recursion", MayRefuse(recursion::flatten_recursion)),
    ("inline", MayRefuse(inline)),
    ("faults", Whole(faults::report_faults)),
    ("join blocks", Whole(clusters::workgroup::join_blocks)),
    ("state spaces", Whole(state_spaces::resolve_state_spaces)),
    ("reducible", MayRefuse(|program, _| Ok(reducible::make_reducible(program)?))),
    ("cluster barriers", Whole(clusters::barriers::widen_barriers)),
    ("block waits", Whole(block_waits::replace_by_barriers)),
    ("watch", Whole(watch::watch_for_faults)),
    ("exits", Whole(exits::unwind_exits)),
    ("matrices", Whole(expand_matrices)),
    ("convergence", MayRefuse(converge)),
    ("dropped threads", Around(Quirks::DROPPED_THREADS, &Whole(dropped_threads::anchor_threads))),
    ("threaded loop entries", Around(Quirks::THREADED_LOOP_ENTRIES, &Whole(threaded_loop_entries::conceal))),
    ("reserved memory", Whole(reserved::reserve_shared_memory)),
    ("block shape", Whole(shape::resolve_block_shape)),
    ("mixed shared atomics", Around(Quirks::MIXED_SHARED_ATOMICS, &Whole(mixed_shared_atomics::widen_shared_atomics))),
    ("stale loads", Around(Quirks::STALE_LOADS, &Whole(stale_loads::bypass_caches))),
    ("atomic loads write", Around(Quirks::ATOMIC_LOADS_WRITE, &EachFunction(atomic_loads_write::replace_by_fences))),
    ("unguarded loads", Around(Quirks::UNGUARDED_LOADS, &Whole(unguarded_loads::vary_addresses))),
    ("dot products", EachFunction(dot::expand)),
    ("halves", EachFunction(half::expand)),
    ("floats", EachFunction(float::expand)),
    ("undefined nans", Around(Quirks::UNDEFINED_NANS, &EachFunction(undefined_nans::pass_nans_on))),
    ("uniform negation", Around(Quirks::UNIFORM_NEGATION, &Whole(uniform_negation::conceal_around_barriers))),
    ("prefetches", EachFunction(prefetches::prefetch_streams)),
    ("gathers", EachFunction(gathers::widen_gathers)),
    ("memory", MayRefuse(place_memory)),
    ("polish", EachFunction(polish)),
    ("context", Whole(context::pass_context)),
    ("unseen indirect access", Around(Quirks::UNSEEN_INDIRECT_ACCESS, &Whole(unseen_indirect_access::reveal))),
    ("optimise", Whole(optimise::optimise)),
    ("roll chains", EachFunction(chains::roll_chains)),
    ("repeated loads", Around(Quirks::REPEATED_LOADS, &EachFunction(repeated_loads::pin_loads))),
    ("lowest bit tests", Around(Quirks::LOWEST_BIT_TESTS, &EachFunction(lowest_bit_tests::disguise_bits))),
    ("toggled flags", Around(Quirks::TOGGLED_FLAGS, &EachFunction(toggled_flags::disguise_flags))),
    ("uniform joins", Around(Quirks::UNIFORM_JOINS, &Whole(uniform_joins::guard_joins))),
    ("opaque zeros", EachFunction(opaque::build_opaque_zeros)),
    ("logical not", Around(Quirks::LOGICAL_NOT, &EachFunction(logical_not::replace_by_xor))),
    ("tangled loops", Around(Quirks::TANGLED_LOOPS, &Whole(tangled_loops::keep_scalar))),
    ("large frames", Around(Quirks::LARGE_FRAMES, &Whole(large_frames::keep_scalar))),
    ("edges", EachFunction(|function, _| edges::legalise_edges(function))),
    ("describe blocks", Whole(|program, _| program.describe_blocks())),
    ("target", MayRefuse(check_target)),
];

/// The passes that those above are made of.
const PARTS: &[(&str, Pass)] = &[
    ("clean up", EachFunction(clean_up)),
    ("trivial parameters", EachFunction(|function, _| blocks::remove_trivial_params(function))),
    ("fold branches", EachFunction(|function, _| _ = blocks::fold_branches(function))),
    ("merge blocks", EachFunction(|function, _| blocks::merge(function))),
    ("dead code", EachFunction(|function, _| remove_dead_code(function))),
    ("lock step", Whole(|program, _| lock_step::add_reconvergence(program))),
    ("yields", EachFunction(|function, _| polling::add_yields(function, &polling::polling_loops(function)))),
    ("redundant syncs", EachFunction(|function, _| redundant_syncs::drop_redundant_syncs(function))),
    ("reduction trees", EachFunction(trees::reduce_trees)),
    ("subgroups", Whole(subgroups::use_subgroups)),
    ("workgroup barriers", Whole(barriers::use_workgroup_barriers)),
    ("early exits", MayRefuse(|program, options| Ok(early_exits::keep_arriving(program, options)?))),
    ("block order", Whole(tickets::order_blocks)),
    ("shared calls", EachFunction(builtins::spell_out_shared_calls)),
    ("sink guards", EachFunction(|function, _| guards::sink_guards(function))),
    ("copy remainders", EachFunction(|function, _| remainders::copy_unrolled_loops(function))),
    ("widen indices", Whole(indices::widen_terms)),
    ("narrow barriers", EachFunction(|function, _| fences::narrow_barriers(function))),
];

/// Every pass and part by its name, so that a test can run one alone.
pub fn passes() -> impl Iterator<Item = (&'static str, &'static Pass)> {
    PASSES.iter().chain(PARTS).map(|(name, pass)| (*name, pass))
}

/// Takes a kernel from typed PTX to IR that can be emitted. `observe` sees the program after each pass.
pub fn translate(
    linked: &Linked,
    kernel: Symbol<FunctionId>,
    options: &Options,
    mut observe: impl FnMut(&'static str, &Program),
) -> Result<Program, Diagnostic> {
    let mut finished = |pass, program: &Program| {
        observe(pass, program);
        let verdict = if cfg!(debug_assertions) { program.verify() } else { Ok(()) };
        verdict.map_err(|fault| Diagnostic::internal(program.kernel().origin.span(), format!("after {pass}: {fault}")))
    };
    let mut program = ssa::convert(linked, kernel, options)?;
    finished("ssa", &program)?;
    for (name, pass) in PASSES {
        pass.run(&mut program, options)?;
        finished(name, &program)?;
    }
    Ok(program)
}

/// The body of a pure routine, ready to be emitted.
pub fn routine(routine: &Routine, variant: u16, params: &[Type], result: Type, options: &Options) -> Function {
    let mut function = routine.build(variant, params, result, options);
    float::expand(&mut function, options);
    if options.target.suffers(Quirks::UNDEFINED_NANS) {
        undefined_nans::pass_nans_on(&mut function, options);
    }
    if options.target.suffers(Quirks::UNIFORM_NEGATION) {
        uniform_negation::conceal_negations(&mut function, options);
    }
    clean_up(&mut function, options);
    opaque::build_opaque_zeros(&mut function, options);
    if options.target.suffers(Quirks::LOGICAL_NOT) {
        logical_not::replace_by_xor(&mut function, options);
    }
    edges::legalise_edges(&mut function);
    debug_assert_eq!(function.verify(), Ok(()));
    function
}

/// Promoting a slot that held the address of another makes that one promotable in turn.
fn promote(function: &mut Function, options: &Options) {
    const MAX_ROUNDS: usize = 4;
    for _ in 0..MAX_ROUNDS {
        if !promote::promote_slots(function, options) {
            break;
        }
        clean_up(function, options);
    }
}

fn inline(program: &mut Program, options: &Options) -> Result<(), Diagnostic> {
    if program.functions.len() > 1 {
        inline::inline_calls(program)?;
        for function in program.functions.values_mut() {
            clean_up(function, options);
            promote(function, options);
        }
    }
    Ok(())
}

/// Matrix units need subgroups, and only the convergence passes can tell whether a kernel gets those.
fn expand_matrices(program: &mut Program, options: &Options) {
    if matrix::could_use_units(program, options) {
        let mut on_units = program.clone();
        matrix::expand(&mut on_units, Units::Used, options);
        let mut trial = on_units.clone();
        let gets_subgroups = converge(&mut trial, options).is_ok() && trial.interface.strategy == Strategy::Subgroups;
        if gets_subgroups || options.target.has(Capabilities::SIMULATED_MATRIX_UNITS) {
            return *program = on_units;
        }
    }
    matrix::expand(program, Units::Unused, options);
}

fn converge(program: &mut Program, options: &Options) -> Result<(), Diagnostic> {
    let objections: [(Quirks, Objection); 2] = [
        (Quirks::LARGE_FRAMES, &large_frames::object_to_subgroups),
        (Quirks::TANGLED_LOOPS, &tangled_loops::object_to_subgroups),
    ];
    convergence::converge(program, options, &|program, plan| {
        objections
            .iter()
            .filter(|(quirk, _)| options.target.suffers(*quirk))
            .find_map(|(_, object)| object(program, plan))
    })
}

fn place_memory(program: &mut Program, options: &Options) -> Result<(), Diagnostic> {
    let bases = layout::lay_out(program, options)?;
    program.functions.values_mut().for_each(|function| pointers::recover_pointers(function, bases, options));
    Ok(())
}

/// Refuses what the target lacks, and makes sure that the emitter gets nothing that it does not know.
fn check_target(program: &mut Program, options: &Options) -> Result<(), Diagnostic> {
    const REACHES_HOST: Capabilities = Capabilities::SYSTEM_SCOPE.union(Capabilities::DEVICE_SCOPE_SUFFICES);
    let mut insts = program.functions.values().flat_map(|function| function.placed().map(move |value| function[value]));
    insts.try_for_each(|inst| {
        let lacks = |what| Err(Diagnostic::unsupported(inst.origin.span(), format!("the target has no {what}")));
        match inst.op {
            op if op.effects().contains(Effects::ABSTRACT) => {
                Err(Diagnostic::internal(inst.origin.span(), format!("{op:?} is left over")))
            }
            _ if inst.ty.element() == Type::F64 && !options.target.has(Capabilities::FLOAT64) => {
                lacks("double precision, in hardware or emulated by its driver")
            }
            Op::Atomic { .. } if inst.ty == Type::I64 && !options.target.has(Capabilities::INT64_ATOMICS) => {
                lacks("64-bit atomics")
            }
            Op::Fence { scope: Scope::System, .. }
            | Op::Atomic { access: AtomicAccess { scope: Scope::System, .. }, .. }
                if !options.target.capabilities.intersects(REACHES_HOST) =>
            {
                lacks("way to order accesses with those of the host")
            }
            _ => Ok(()),
        }
    })
}
