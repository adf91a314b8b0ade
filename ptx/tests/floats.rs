//! What exact arithmetic costs in the SPIR-V. The differential tests check its results.

use ptx::{Capabilities, Error, Options, Target};

/// `%x`, `%y` and `%z` are unknown f32, `%d` an unknown f64 and `%n` an unknown integer. The result is in `%x`.
fn translate(body: &str, options: &Options) -> Result<String, Error> {
    let source = format!(
        ".version 8.0\n.target sm_80\n.entry k(.param .u64 data) {{
            .reg .f32 %x, %y, %z; .reg .f64 %d; .reg .b32 %n; .reg .b64 %p;
            ld.param.u64 %p, [data]; ld.global.v4.b32 {{%x, %y, %z, %n}}, [%p]; ld.global.f64 %d, [%p+16];
            {body}
            st.global.f32 [%p], %x;
        }}"
    );
    Ok(ptx::translate(source.as_str(), options)?.disassemble())
}

fn on(target: Target) -> Options {
    Options { target, ..Options::default() }
}

fn count(word: &str, body: &str, options: &Options) -> usize {
    translate(body, options).unwrap().split_whitespace().filter(|&other| other == word).count()
}

#[test]
fn only_an_unmarked_product_and_sum_are_fused() {
    for (_, target) in Target::NAMED {
        let options = Options { allow_flushed_subnormals: true, ..on(target) };
        for (mul, add, fused) in [("", "", 1), (".rn", "", 0), ("", ".rn", 0), (".rn", ".rn", 0)] {
            let body = format!("mul{mul}.f32 %x, %x, %y; add{add}.f32 %x, %x, %z;");
            assert_eq!((count("fma", &body, &options), count("ContractionOff", &body, &options)), (fused, 1), "{body}");
        }
    }
}

#[test]
fn subnormals_are_guarded_only_where_the_device_might_flush_them() {
    let guards = |body, options| count("OpBranchConditional", body, &options);
    let product = "mul.rn.f32 %x, %x, %y;";
    assert_ne!(guards(product, on(Target::AMD_GPU)), 0);
    assert_eq!(guards(product, on(Target::INTEL_GPU)), 0);
    assert_eq!(guards(product, Options { allow_flushed_subnormals: true, ..on(Target::AMD_GPU) }), 0);
    assert_eq!(guards("mul.rn.ftz.f32 %x, %x, %y;", on(Target::AMD_GPU)), 0);
    assert_eq!(guards("add.rn.f32 %x, %x, 1.0;", on(Target::AMD_GPU)), 0);
    assert_eq!(guards("cvt.rn.f32.s32 %x, %n; mul.rn.f32 %x, %x, 0.1;", on(Target::AMD_GPU)), 0);
}

#[test]
fn a_value_is_flushed_once() {
    let flushes = |body, target| count("OpSelect", body, &on(target));
    let chain = "mul.rn.ftz.f32 %x, %x, %y; mul.rn.ftz.f32 %x, %x, %z;";
    assert_eq!(flushes(chain, Target::INTEL_CPU), 5, "three inputs and two results");
    assert_eq!(flushes(chain, Target::AMD_GPU), 0);
}

#[test]
fn sums_and_products_of_halves_and_integers_are_never_flushed() {
    let sum = ".reg .b16 %h; .reg .pred %more; mov.f32 %x, 0.0;
        again: cvt.u16.u32 %h, %n; cvt.f32.f16 %y, %h; cvt.rn.f32.s32 %z, %n; fma.rn.ftz.f32 %x, %y, %z, %x;
        sub.u32 %n, %n, 1; setp.ne.u32 %more, %n, 0; @%more bra again;";
    assert_eq!(count("OpSelect", sum, &on(Target::INTEL_CPU)), 0);
    let product = sum.replace("0.0", "1.0").replace("%y, %z, %x", "%x, %y, %z");
    assert_ne!(count("OpSelect", &product, &on(Target::INTEL_CPU)), 0);
}

#[test]
fn a_quotient_needs_no_slow_path_where_subnormals_are_kept_or_may_be_flushed() {
    let quotient = "div.rn.f32 %x, %x, %y;";
    assert_eq!(count("OpFunctionCall", quotient, &on(Target::INTEL_GPU)), 0);
    let flushing = Options { allow_flushed_subnormals: true, ..on(Target::AMD_GPU) };
    assert_eq!(count("OpBranchConditional", quotient, &flushing), 0);
}

#[test]
fn saturation_is_left_to_the_device_unless_it_may_meet_minus_zero() {
    let selections = |addend| {
        let body = format!("fma.rn.f32 %x, %x, %y, {addend}; cvt.sat.f32.f32 %x, %x;");
        count("OpSelect", &body, &on(Target::INTEL_GPU))
    };
    assert_eq!([selections("0.5"), selections("%z")], [0, 1]);
}

#[test]
fn a_slow_path_is_emitted_once() {
    let body = "fma.rz.f32 %x, %x, %y, %z;".repeat(10);
    assert_eq!(count("OpFunction", &body, &on(Target::INTEL_GPU)), 2);
}

#[test]
fn without_double_precision_only_its_use_is_refused() {
    let options = on(Target::PORTABLE.without(Capabilities::FLOAT64));
    let error = translate("cvt.rn.f32.f64 %x, %d;", &options).unwrap_err();
    assert!(matches!(error, Error::Unsupported(_)) && error.to_string().contains("no double precision"), "{error}");
    for body in ["div.rz.f32 %x, %x, %y;", "sqrt.rp.f32 %x, %x;", "fma.rm.f32 %x, %x, %y, %z;"] {
        assert_eq!(count("Float64", body, &options), 0, "{body}");
    }
}
