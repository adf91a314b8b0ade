//! That each optimisation happens where it should, and not where it would be wrong. `tests/cases/optimise` runs them.

use ptx::{Module, Options, Source, Target};

/// The IR of a kernel in which `%p` is a global address, `%s` a shared one, `%t` the thread and `%c` a predicate.
fn ir(body: &str, target: Target) -> String {
    let source = format!(
        ".version 8.0\n.target sm_80\n.entry k(.param .u64 data, .param .u32 n) {{
            .shared .align 4 .b32 cells[256];
            .reg .b32 %t, %n, %s, %v, %w; .reg .b64 %p, %q; .reg .pred %c;
            ld.param.u64 %p, [data]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x; mov.u32 %v, %t; mov.u32 %s, cells;
            setp.ne.u32 %c, %n, 0;
            {body}
            st.global.u32 [%p], %v;
        }}"
    );
    let options = Options { target, block: Some([64, 1, 1]), ..Options::default() };
    Module::new(vec![Source::new("k", source.into_bytes())]).unwrap().print_ir(&options).unwrap()
}

fn count(body: &str, text: &str) -> usize {
    ir(body, Target::INTEL_GPU).matches(text).count()
}

#[test]
fn an_instruction_is_reused_only_where_it_has_run() {
    let square = "mul.lo.u32 %w, %n, %n; xor.b32 %v, %v, %w;";
    assert_eq!(count(&format!("{square} @%c bra END; {square} END:"), "Binary.Mul"), 1);
    assert_eq!(count(&format!("@%c bra END; {square} END: {square}"), "Binary.Mul"), 2);
    let load = "ld.shared.u32 %w, [%s]; add.u32 %v, %v, %w; st.shared.u32 [%s], %v;";
    assert_eq!(count(&load.repeat(2), "Load"), 2);
}

#[test]
fn a_barrier_orders_global_memory_only_after_an_access_to_it() {
    let global = |body| -> Vec<bool> {
        let text = ir(body, Target::INTEL_GPU);
        text.split("WorkgroupBarrier.").skip(1).map(|rest| rest.starts_with("true")).collect()
    };
    assert_eq!(global("ld.global.u32 %v, [%p]; bar.sync 0; st.shared.u32 [%s], %v; bar.sync 0;"), [true, false]);
    assert_eq!(global("ld.global.nc.u32 %v, [%p]; bar.sync 0; @%c st.global.u32 [%p], 1; bar.sync 0;"), [false, true]);
    assert_eq!(global("red.global.add.u32 [%p], 1; bar.sync 0; membar.gl; bar.sync 0;"), [true, true]);
    let round = "LOOP: bar.sync 0; st.global.u32 [%p], %n; sub.u32 %n, %n, 1; setp.ne.u32 %c, %n, 0; @%c bra LOOP;";
    assert_eq!(global(round), [true]);
}

#[test]
fn a_whole_butterfly_of_integers_is_one_reduction() {
    let step = |distance| format!("shfl.sync.bfly.b32 %w, %v, {distance}, 31, -1; add.u32 %v, %v, %w;");
    let tree = [16, 8, 4, 2, 1].map(step).concat();
    assert_eq!([count(&tree, "SubgroupReduce"), count(&tree, "SubgroupShuffle")], [1, 0]);

    // The upper half has done its part when it leaves.
    let leaving = format!("{} and.b32 %w, %t, 16; setp.ne.u32 %c, %w, 0; @%c exit;", step(16));
    for other in [
        tree.replace("add.u32", "add.f32"),
        tree.replace("-1;", "0xffff;"),
        tree.replace("31,", "0x101f,"),
        tree.replace(&step(16), &leaving),
    ] {
        assert_eq!(count(&other, "SubgroupReduce"), 0, "{other}");
    }
}

#[test]
fn a_gpu_computes_shared_addresses_in_32_bits() {
    let wide = "mul.wide.s32 %q, %t, 4; add.u64 %q, %q, 8; ld.shared.u32 %v, [%q];";
    assert_eq!([count(wide, "i64 = Binary"), count(wide, "i32 = Binary")], [0, 2]);
    let carried = "mul.wide.s32 %q, %t, 4;
        LOOP: ld.shared.u32 %v, [%q]; add.u64 %q, %q, 8; setp.ne.u32 %c, %v, %n; @%c bra LOOP;";
    assert_eq!(count(carried, "i64 = Binary"), 0);
}

#[test]
fn a_vectoriser_gets_the_thread_as_an_index_of_its_own() {
    let shared = "add.u32 %w, %t, %n; mad.lo.u32 %w, %w, 4, %s; ld.shared.u32 %v, [%w];";
    assert!(ir(shared, Target::INTEL_CPU).contains("*Shared = Offset.4"));

    let carried = "mad.lo.u32 %w, %t, 4, %s;
        LOOP: ld.shared.u32 %v, [%w]; add.u32 %w, %w, 8; setp.ne.u32 %c, %w, %n; @%c bra LOOP;";
    assert!(ir(carried, Target::INTEL_CPU).contains("*Shared = Offset.4"));
}

#[test]
fn an_unsigned_index_is_tested_only_if_it_may_wrap_within_the_block() {
    let widened_and_stores = |start: &str| {
        let text = ir(&format!("{start} add.u32 %w, %w, %t; mad.wide.u32 %p, %w, 4, %p;"), Target::INTEL_CPU);
        (text.contains("i64 = Binary.Add"), text.matches("Store").count())
    };
    assert_eq!(widened_and_stores("mul.lo.u32 %w, %n, 64;"), (true, 1));
    assert_eq!(widened_and_stores("mul.lo.u32 %w, %n, 32;"), (true, 2));
    // This start differs from thread to thread, so the access gathers anyway.
    assert_eq!(widened_and_stores("mul.lo.u32 %w, %t, %t;"), (false, 1));
}

#[test]
fn a_loop_that_must_stay_rolled_tells_the_driver() {
    let hints =
        |source: &str| ptx::translate(source, &Options::default()).unwrap().disassemble().matches("DontUnroll").count();
    let source = include_str!("../../kernels/hash.ptx");
    assert_eq!([hints(source), hints(&source.replace("nounroll", "other"))], [1, 0]);
}

#[test]
fn threads_that_skip_one_half_of_an_unrolled_loop_get_their_own_other_half() {
    let count = |operation, source: &str, target| {
        let options = Options { target, ..Options::default() };
        let module = Module::new(vec![Source::new("k", source.as_bytes().to_vec())]).unwrap();
        module.print_ir(&options).unwrap().matches(operation).count()
    };
    let targets = [Target::INTEL_GPU, Target::INTEL_CPU];
    let strided = include_str!("../../tests/cases/optimise/odd_iterations.ptx");
    assert_eq!(targets.map(|target| count("Load.Global", strided, target)), [4 + 1, 4 + 1 + 1]);
    // The bounds of these loops come from memory, so their threads were never side by side.
    let sparse = include_str!("../../kernels/spmv.ptx");
    assert_eq!(targets.map(|target| count("Fma", sparse, target)), [4 + 1; 2]);
}
