//! What the code for matrix operations looks like, which decides how quickly it builds and runs.

use ptx::{Module, Options, Target};

fn ir(source: &str, target: Target, shared_limit: Option<u32>) -> String {
    let options = Options { target, block: Some([128, 1, 1]), shared_limit, ..Options::default() };
    let module = Module::new(vec![source.into()]).unwrap();
    harness::validate(&module.translate(&options).unwrap().complete().unwrap().spirv_bytes());
    module.print_ir(&options).unwrap()
}

fn tiled_product() -> String {
    std::fs::read_to_string(harness::repository().join("kernels/tiled_tensor.ptx")).unwrap()
}

#[test]
fn a_tiled_product_keeps_its_sums_on_the_unit_and_loads_its_rows_for_it() {
    let ir = ir(&tiled_product(), Target::INTEL_XE2, None);
    let body = ir.split("WorkgroupBarrier").nth(1).unwrap();
    let count = |text| body.matches(text).count();
    // Only the two loads of B go through the stage.
    assert_eq!([count("UnitMma"), count("Store.Shared.align"), count("SubgroupShuffle")], [8, 2, 0], "{body}");
}

#[test]
fn matrix_units_need_subgroups_and_a_stage() {
    let partial_barrier = tiled_product().replacen("bar.sync \t0;", "bar.sync 1, 64;", 1);
    assert!(!ir(&partial_barrier, Target::INTEL_XE2, None).contains("UnitMma"));
    assert!(!ir(&tiled_product(), Target::INTEL_XE2, Some(0)).contains("UnitMma"));
}

#[test]
fn a_further_product_adds_little_code() {
    let chain = |length| {
        let product = "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {x, y}, {a, a}, {a}, {x, y};".repeat(length);
        format!(
            ".version 8.0\n.target sm_80\n.address_size 64
            .entry k(.param .u64 to) {{ .reg .b32 a, x, y; .reg .b64 p; ld.param.u64 p, [to]; mov.u32 a, %tid.x;
            {product} st.global.v2.b32 [p], {{x, y}}; }}"
        )
    };
    for (target, lines_each) in [(Target::INTEL_CPU, 1), (Target::INTEL_GPU, 4)] {
        let [short, long] = [100, 300].map(|length| ir(&chain(length), target, None).lines().count());
        assert!(long - short <= 200 * lines_each, "{short} and {long} lines");
    }
}
