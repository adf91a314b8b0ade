//! Checks for faults that no CPU device has, so that only the GPU compilers' output can show them.

use clap::ValueEnum;

use crate::Result;
use crate::gpu::{Model, compiler_output};

pub fn check_contraction() -> Result {
    for &model in Model::value_variants() {
        // The unmarked pair must fuse, or the search for fused instructions proves nothing.
        for (rounding, may_fuse) in [(".rn", false), ("", true)] {
            let source = include_str!("contraction.ptx").replace(".rn", rounding);
            let is_fused = |line: &str| line.contains("v_fma") || line.contains(" mad ") && line.contains(":f ");
            let output = compiler_output(model, "contraction", &source)?;
            expect(model, &format!("mul{rounding} and add{rounding} are fused"), may_fuse, &output, is_fused)?;
        }
    }
    check_order_of_sums()
}

/// Intel's compiler makes its own reduction of a tree of shuffles that it recognises, whatever the order of the steps.
fn check_order_of_sums() -> Result {
    for (ty, suffix, reordered) in [("s32", ":d", true), ("f32", ":f", false)] {
        let steps = [1, 2, 4, 8, 16].map(|by| format!("shfl.sync.bfly.b32 %y, %x, {by}, 31, -1; add.{ty} %x, %x, %y;"));
        let output =
            compile(Model::Bmg, &format!("ld.global.u32 %x, [%a]; {} st.global.u32 [%a], %x;", steps.concat()))?;
        let adds_quarters = |line: &str| line.contains(" add (4|M0)") && line.contains(suffix);
        expect(Model::Bmg, &format!("a tree of add.{ty} is reordered"), reordered, &output, adds_quarters)?;
    }
    Ok(())
}

/// Each check has a twin with the other outcome, which shows that the search finds what it looks for.
pub fn check_memory_model() -> Result {
    let skips_cache = |line: &str| line.contains("global_load") && line.contains("offset:400") && line.contains("glc");
    for (order, acquires) in [("acquire", true), ("relaxed", false)] {
        let body = format!("ld.{order}.gpu.global.u32 %x, [%a]; ld.global.u32 %y, [%a+400]; add.u32 %x, %x, %y;");
        let output = compile(Model::Navi31, &format!("{body} st.global.u32 [%b], %x;"))?;
        expect(Model::Navi31, &format!("a load after ld.{order} skips the cache"), acquires, &output, skips_cache)?;
    }

    let strong = "ld.volatile.global.u32 %x, [%a]; ld.global.cg.u32 %y, [%a+400]; st.volatile.global.u32 [%b], %x;
        st.volatile.global.u8 [%b+4], %y;";
    for (what, body, atomic) in [("volatile accesses", strong, false), ("red", "red.global.add.u32 [%a], 1;", true)] {
        let output = compile(Model::Dg2, body)?;
        expect(Model::Dg2, &format!("atomics serve for {what}"), atomic, &output, |line| line.contains(" atomic_"))?;
    }

    let is_indirect = |line: &str| line.contains("is_ptr:") || line.contains("indirect_stateless_count:");
    let stores = [
        ("a minimum", "min.u64 %a, %a, %b; st.global.u32 [%a], 1;", true),
        ("a literal", "mov.b64 %a, 0x12345000; st.global.u32 [%a], 1;", true),
        ("a field of an argument", "ld.param.u64 %a, [fields+8]; st.global.u32 [%a], 1;", true),
        ("nothing", "", false),
    ];
    for model in [Model::Bmg, Model::Dg2] {
        for (address, body, resident) in stores {
            let claim = format!("a store through {address} makes allocations resident");
            expect(model, &claim, resident, &compile(model, body)?, is_indirect)?;
        }
    }
    Ok(())
}

fn compile(model: Model, body: &str) -> Result<String> {
    let source = format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .entry k(.param .u64 a, .param .u64 b, .param .align 8 .b8 fields[24]) {{
            .reg .b64 %a, %b; .reg .b32 %x, %y;
            ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; mov.u32 %x, %tid.x; mad.wide.u32 %a, %x, 4, %a;
            {body}
        }}"
    );
    compiler_output(model, "k", &source)
}

fn expect(model: Model, claim: &str, expected: bool, output: &str, shows: impl Fn(&str) -> bool) -> Result {
    let found = output.lines().any(shows);
    println!("{model}: {claim}: {}", if found { "yes" } else { "no" });
    if found == expected { Ok(()) } else { Err(output.into()) }
}
