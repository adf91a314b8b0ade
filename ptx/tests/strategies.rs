//! Which strategy the analysis gives each shape of kernel.

use ptx::manifest::HiddenArgument;
use ptx::manifest::Kernel;
use ptx::manifest::Strategy::{self, Direct, EarlyExits, Exchange, Resumable, Subgroups};
use ptx::{Capabilities, Options, Target};

/// A GPU whose subgroups make progress on their own.
const GPU: Target = Target::INTEL_GPU.with(Capabilities::INDEPENDENT_SUBGROUPS);

/// `%odd` differs by lane, `%first` tells the first warp of a row, and `%any` is the same in every thread.
fn kernel(body: &str, target: Target, block: Option<[u32; 3]>) -> Kernel {
    kernel_for("sm_80", body, target, block)
}

fn kernel_for(architecture: &str, body: &str, target: Target, block: Option<[u32; 3]>) -> Kernel {
    let options = Options { target, block, ..Options::default() };
    ptx::translate(source(architecture, body).as_str(), &options).unwrap().manifest.kernels.remove(0)
}

fn source(architecture: &str, body: &str) -> String {
    format!(
        ".version 8.0\n.target {architecture}\n.entry k(.param .u64 data, .param .u32 n, .param .u64 out) {{
            .shared .b32 s[256], t[256];
            .reg .b32 %x, %n, %v, %w, %m; .reg .b64 %p, %q; .reg .pred %odd, %first, %any, %c;
            ld.param.u64 %p, [data]; ld.param.u32 %n, [n]; mov.u32 %x, %tid.x; ld.global.u32 %v, [%p];
            and.b32 %w, %x, 1; setp.ne.u32 %odd, %w, 0; setp.lt.u32 %first, %x, 32; setp.ne.u32 %any, %n, 0;
            {body}
            ld.param.u64 %q, [out]; st.global.u32 [%q], %v;
        }}"
    )
}

#[track_caller]
fn assert_on_gpu(strategy: Strategy, body: &str) {
    let kernel = kernel(body, GPU, Some([128, 1, 1]));
    assert_eq!(kernel.strategy, strategy, "because {}", kernel.strategy_reason);
}

/// The first word of `OpControlBarrier`.
const CONTROL_BARRIER: u32 = 4 << 16 | 224;

const SHUFFLE: &str = "shfl.sync.bfly.b32 %v, %v, 1, 31, -1;";

#[test]
fn a_kernel_without_warp_operations_keeps_its_shape_and_subgroups() {
    for (_, target) in Target::NAMED {
        for body in ["", "bar.sync 0;", "mov.u32 %v, %laneid;", "@%odd ret; bar.sync 0;"] {
            let kernel = kernel(body, target, None);
            assert_eq!((kernel.subgroup_size, kernel.flattened), (None, false), "{body}");
        }
    }
}

#[test]
fn a_block_is_flattened_unless_its_rows_are_whole_warps() {
    let flattened = |block| kernel(SHUFFLE, Target::AMD_GPU, block).flattened;
    assert_eq!(
        [None, Some([16, 16, 1]), Some([64, 4, 1]), Some([40, 1, 1])].map(flattened),
        [true, true, false, false]
    );
}

#[test]
fn only_divergent_exits_matter_to_a_barrier() {
    assert_on_gpu(Direct, "@%any ret; bar.sync 0;");
    assert_on_gpu(Direct, "bar.sync 0; @%odd ret;");
    assert_on_gpu(Direct, "@%odd bra SKIP; add.u32 %v, %v, 1; SKIP: @%any ret; bar.sync 0;");
    assert_on_gpu(Direct, "LOOP: bar.sync 0; sub.u32 %n, %n, 1; setp.ne.u32 %c, %n, 0; @%c bra LOOP;");
    assert_on_gpu(EarlyExits, "@%odd ret; bar.sync 0;");
    assert_on_gpu(EarlyExits, "@%first ret; bar.sync 0;");
    assert_on_gpu(EarlyExits, "@%odd bra SKIP; @%any ret; SKIP: bar.sync 0;");
    assert_on_gpu(EarlyExits, "LOOP: bar.sync 0; add.u32 %x, %x, 128; setp.lt.u32 %c, %x, %n; @%c bra LOOP;");
}

#[test]
fn a_value_is_divergent_after_a_divergent_join_or_loop() {
    let exit_on = |prefix: &str| format!("{prefix} setp.eq.u32 %c, %w, 2; @%c ret; bar.sync 0;");
    assert_on_gpu(EarlyExits, &exit_on("mov.u32 %w, 1; @%odd bra JOIN; ld.global.u32 %w, [%p]; JOIN:"));
    assert_on_gpu(
        EarlyExits,
        &exit_on("mov.u32 %w, 0; LOOP: add.u32 %w, %w, 1; setp.lt.u32 %c, %w, %x; @%c bra LOOP;"),
    );
    assert_on_gpu(Direct, &exit_on("mov.u32 %w, 0; LOOP: add.u32 %w, %w, 1; setp.lt.u32 %c, %w, %n; @%c bra LOOP;"));
}

#[test]
fn barriers_for_part_of_the_block_need_the_scheduler() {
    assert_on_gpu(Direct, "bar.sync 1, 128;");
    assert_on_gpu(Resumable, "bar.sync 1, 64;");
    assert_on_gpu(Resumable, "bar.arrive 1, 128;");
}

#[test]
fn subgroups_serve_unless_lanes_may_meet_at_two_instructions() {
    let in_both_arms =
        |condition| format!("@{condition} bra OTHER; {SHUFFLE} bra JOIN; OTHER: add.u32 %v, %v, 1; {SHUFFLE} JOIN:");
    assert_on_gpu(Resumable, &in_both_arms("%odd"));
    assert_on_gpu(Subgroups, &in_both_arms("%first"));
    assert_on_gpu(Subgroups, &in_both_arms("%any"));
    assert_on_gpu(Subgroups, &format!("@%odd ret; {SHUFFLE} {SHUFFLE}"));
    assert_on_gpu(Resumable, &format!("@%odd {SHUFFLE} {SHUFFLE}"));
    assert_on_gpu(Subgroups, &format!("@%odd {SHUFFLE} bar.sync 0; {SHUFFLE}"));
    assert_on_gpu(Subgroups, &format!("@%odd shfl.sync.bfly.b32 %v, %v, 2, 31, 0xaaaaaaaa; {SHUFFLE}"));
    assert_on_gpu(
        Subgroups,
        &format!("vote.sync.ballot.b32 %m, %odd, -1; @%odd shfl.sync.bfly.b32 %v, %v, 2, 31, %m; {SHUFFLE}"),
    );
    assert_eq!(kernel(SHUFFLE, Target::PORTABLE, None).strategy, Exchange);
}

#[test]
fn without_subgroups_the_block_exchanges_through_memory() {
    let strategy = |body: &str| kernel(body, Target::PORTABLE, Some([128, 1, 1])).strategy;
    let counted_by = |counter| {
        format!("LOOP: {SHUFFLE} sub.u32 {counter}, {counter}, 1; setp.gt.s32 %c, {counter}, 0; @%c bra LOOP;")
    };
    for body in [
        SHUFFLE.to_owned(),
        format!("@%first ret; {SHUFFLE} bar.sync 0;"),
        format!("{SHUFFLE} bar.sync 0; @%first {SHUFFLE}"),
        format!("@%odd shfl.sync.bfly.b32 %v, %v, 2, 31, 0xaaaaaaaa; {SHUFFLE}"),
        counted_by("%n"),
        format!("shr.u32 %w, %x, 5; {}", counted_by("%w")),
    ] {
        assert_eq!(strategy(&body), Exchange, "{body}");
    }
    for body in [
        format!("@%odd {SHUFFLE} {SHUFFLE}"),
        format!("{SHUFFLE} bar.sync 1, 64;"),
        SHUFFLE.repeat(500),
        format!("{SHUFFLE} LOOP: ld.volatile.shared.u32 %w, [s]; setp.eq.u32 %c, %w, 0; @%c bra LOOP;"),
        // The other warps must have stored their result before the barrier lets the first go on.
        format!("@!%first bra END; bar.sync 0; {SHUFFLE} END:"),
    ] {
        assert_eq!(strategy(&body), Resumable, "{body}");
    }
}

#[test]
fn a_tree_of_shuffles_takes_two_barriers() {
    let barriers = |mode: &str, step: &str, then: &str| {
        let steps = [16, 8, 4, 2, 1].map(|by| format!("shfl.sync.{mode}.b32 %w, %v, {by}, 31, -1; {step} %v, %v, %w;"));
        let source = source("sm_80", &(steps.concat() + then));
        let options = Options { block: Some([128, 1, 1]), ..Options::default() };
        let words = ptx::translate(source.as_str(), &options).unwrap().spirv;
        words.iter().filter(|&&word| word == CONTROL_BARRIER).count()
    };
    for step in ["add.s32", "add.f32", "max.f32", "add.f16x2"] {
        assert_eq!(barriers("bfly", step, ""), 2, "{step}");
        assert_eq!(barriers("down", step, "and.b32 %w, %x, 31; setp.ne.u32 %c, %w, 0; @%c ret;"), 2, "{step}");
        assert_eq!(barriers("down", step, "@%odd ret;"), 5, "{step}");
    }
    assert_eq!(barriers("bfly", "sub.f32", ""), 5);
}

#[test]
fn loops_that_get_on_by_themselves_do_not_poll() {
    let retry = "LOOP: add.u32 %w, %v, %x; atom.global.cas.b32 %m, [%p], %v, %w; setp.ne.u32 %c, %m, %v; mov.u32 %v, %m; @%c bra LOOP;";
    let queue = "LOOP: atom.global.add.u32 %v, [%p], 1; setp.lt.u32 %c, %v, %n; @%c bra LOOP;";
    let probe = "LOOP: atom.global.cas.b32 %v, [%p], 0, %x; add.u64 %p, %p, 4; setp.ne.u32 %c, %v, 0; @%c bra LOOP;";
    let float_sum = "LOOP: atom.global.add.f32 %v, [%p], %x; sub.u32 %n, %n, 1; setp.ne.u32 %c, %n, 0; @%c bra LOOP;";
    let maximum = "LOOP: atom.global.cas.b32 %v, [%p], %v, %x; setp.gt.u32 %c, %x, %v; @%c bra LOOP;";
    let sum_in_branches = "LOOP: @%odd bra JOIN; atom.global.add.f32 %w, [%p], %x; sub.u32 %n, %n, 1;
        JOIN: sub.u32 %n, %n, 1; setp.gt.s32 %c, %n, 0; @%c bra LOOP;";
    for body in [retry, queue, probe, float_sum, maximum, sum_in_branches] {
        assert_eq!(kernel(body, Target::PORTABLE, None).strategy, Direct, "{body}");
    }
}

#[test]
fn a_loop_that_may_wait_for_its_own_block_yields() {
    let poll = "LOOP: ld.volatile.global.u32 %v, [%q]; setp.eq.u32 %c, %v, 0; @%c bra LOOP;";
    let own_column = format!(
        "mad.wide.u32 %q, %x, 4, %p; {poll} add.u32 %w, %x, 128; mad.wide.u32 %q, %w, 4, %p; st.volatile.global.u32 [%q], 1;"
    );
    assert_on_gpu(Resumable, "LOOP: atom.global.cas.b32 %v, [%p], 0, 1; setp.ne.u32 %c, %v, 0; @%c bra LOOP;");
    assert_on_gpu(Resumable, "LOOP: atom.global.cas.b32 %v, [%p], %v, %x; setp.ge.u32 %c, %x, %v; @%c bra LOOP;");
    assert_on_gpu(Resumable, "LOOP: atom.global.add.f32 %v, [%p], 0.0; setp.eq.u32 %c, %v, 0; @%c bra LOOP;");
    assert_on_gpu(Resumable, &own_column.replace("128", "1"));
    assert_on_gpu(Direct, &own_column);
    assert_eq!(kernel(&own_column, Target::INTEL_CPU, None).strategy, Resumable);
    // Two rows of a warp may share a column.
    assert_eq!([None, Some([16, 8, 1])].map(|block| kernel(&own_column, GPU, block).strategy), [Resumable; 2]);
    for target in [Target::INTEL_GPU, Target::AMD_GPU] {
        // Thread 128 reads what thread 0 writes, unless a branch keeps it out.
        let guarded = format!("setp.gt.s32 %c, %x, 127; @%c ret; {own_column}");
        let launches = [(&own_column, 128), (&own_column, 160), (&guarded, 160), (&guarded.replace("127", "128"), 160)];
        let strategies = launches.map(|(body, threads)| kernel(body, target, Some([threads, 1, 1])).strategy);
        assert_eq!(strategies, [Direct, Resumable, Direct, Resumable]);
    }
    assert_on_gpu(Resumable, &format!("add.u64 %q, %p, 8; @%odd st.global.u32 [%p+8], 1; {poll}"));
}

#[test]
fn a_loop_waits_unless_it_is_shown_to_end() {
    let poll_at = |next: &str| {
        format!(
            "LOOP: mad.wide.u32 %q, %w, 4, %p; ld.volatile.global.u32 %v, [%q]; {next} setp.eq.u32 %c, %v, 0; @%c bra LOOP;"
        )
    };
    let count = |test: &str| format!("LOOP: atom.global.add.u32 %v, [%p], 1; {test} @%c bra LOOP;");
    let steps = ["xor.b32 %w, %w, 1;", "add.u32 %w, %w, %n;", "add.u32 %w, %w, 0x40000000;", "mul.lo.u32 %w, %w, 3;"];
    let tests =
        ["setp.gt.u32 %c, %v, %n;", "setp.ne.u32 %c, %v, %n;", "setp.lt.u32 %c, %v, %n; red.global.add.u32 [%q], -1;"];
    for body in steps.map(poll_at).into_iter().chain(tests.map(count)) {
        assert_eq!(kernel(&body, Target::PORTABLE, None).strategy, Resumable, "{body}");
    }
    assert_on_gpu(Direct, &poll_at("sub.u32 %w, %w, 2;"));
}

#[test]
fn subgroups_yield_where_no_warp_operation_can_miss_a_lane() {
    let on_amd = |body: &str| {
        kernel(&format!("@%first st.volatile.global.u32 [%p], 1; {body}"), Target::AMD_GPU, Some([128, 1, 1]))
    };
    let poll = |vote| format!("LOOP: ld.volatile.global.u32 %v, [%p]; setp.eq.u32 %c, %v, 0; {vote} @%c bra LOOP;");
    let together = on_amd(&format!("{} {SHUFFLE}", poll("vote.sync.any.pred %c, %c, -1;")));
    assert_eq!((together.strategy, together.scratch_bytes > 0), (Subgroups, true));
    // The only writers are lanes of the warp that waits.
    let first_warp = on_amd(&format!(
        "shr.u32 %w, %x, 5; setp.ne.u32 %c, %w, 0; @%c ret; {}",
        poll("vote.sync.any.pred %c, %c, -1;")
    ));
    assert_eq!((first_warp.strategy, first_warp.scratch_bytes), (Subgroups, 0));
    assert_eq!(on_amd(&format!("{} bar.sync 0; {SHUFFLE}", poll(""))).strategy, Subgroups);
    assert_eq!(on_amd(&format!("{} {SHUFFLE}", poll(""))).strategy, Resumable);
}

#[test]
fn only_a_kernel_that_may_wait_on_global_memory_counts_its_blocks() {
    let counts = |load: &str| {
        let body = format!("mov.u32 %m, %ctaid.y; LOOP: {load} setp.eq.u32 %c, %v, %m; @%c bra LOOP;");
        kernel(&body, GPU, Some([1, 1, 1])).hidden_arguments.contains(&HiddenArgument::BlockCounter)
    };
    assert!(counts("ld.volatile.global.u32 %v, [%p];"));
    assert!(!counts("ld.volatile.shared.u32 %v, [s];"));
    assert!(!counts("ld.global.u32 %v, [%p]; add.u64 %p, %p, 4;"));
}

#[test]
fn only_lanes_that_exchange_through_volatile_memory_pay_for_lock_step() {
    let strategy = |architecture, body: &str| {
        let body = format!("mov.u32 %m, s; mad.lo.u32 %m, %x, 4, %m; mad.wide.u32 %q, %x, 4, %p; {body}");
        kernel_for(architecture, &body, GPU, Some([128, 1, 1])).strategy
    };
    let exchange = "st.volatile.shared.u32 [%m], %x; ld.volatile.shared.u32 %v, [%m+4];";
    assert_eq!(["sm_62", "sm_70"].map(|architecture| strategy(architecture, exchange)), [Subgroups; 2]);
    let in_global_memory = "st.volatile.global.u32 [%q], %x; ld.volatile.global.u32 %v, [%q+4];";
    assert_eq!(["sm_62", "sm_70"].map(|architecture| strategy(architecture, in_global_memory)), [Subgroups, Direct]);
    for body in [
        "st.shared.u32 [%m], %x; ld.shared.u32 %v, [%m+4];",
        "st.volatile.shared.u32 [%m], %x; bar.sync 0; ld.volatile.shared.u32 %v, [%m+4];",
        "st.volatile.shared.u32 [%m], %x; ld.volatile.shared.u32 %v, [%m];",
        "st.volatile.shared.u32 [%m], %x; ld.volatile.shared.u32 %v, [%m+128];",
        "st.volatile.shared.u32 [%m], %x; ld.volatile.shared.u32 %v, [t];",
        "setp.ne.u32 %c, %x, 0; @%c bra END; ld.volatile.shared.u32 %w, [s]; st.volatile.shared.u32 [s], %n; END:",
        "ld.global.u64 %q, [%p+8]; st.volatile.global.u32 [%q], %v; membar.gl;",
    ] {
        assert_eq!(strategy("sm_52", body), Direct, "{body}");
    }
}
