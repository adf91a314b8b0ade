//! The quick search for refusals finds those of a whole translation.

use ptx::{Module, Options, Refusal};

#[test]
fn screening_refuses_what_translation_does() {
    let kernels = [
        ("fine", "st.global.f32 [p], x;"),
        ("unknown", "multimem.st.global.f32 [p], x;"),
        ("crowded", ".shared .b32 all[70000]; st.shared.f32 [all], x;"),
        ("deep", ".local .b32 all[140000]; mov.u64 q, all; add.u64 q, q, p; st.local.f32 [q], x;"),
    ];
    let kernels = kernels.map(|(name, body)| {
        format!(".entry {name}(.param .u64 at) {{ .reg .b64 p, q; .reg .f32 x; ld.param.u64 p, [at]; {body} }}\n")
    });
    let text = format!(".version 8.1\n.target sm_90\n.address_size 64\n{}", kernels.concat());
    let module = Module::new(vec![text.as_str().into()]).unwrap();
    let describe = |all: Vec<Refusal>| Vec::from_iter(all.into_iter().map(|it| (it.kernel, it.error.to_string())));
    let refused = describe(module.translate(&Options::default()).unwrap().refused);
    assert_eq!(Vec::from_iter(refused.iter().map(|(kernel, _)| kernel)), ["unknown", "crowded", "deep"]);
    assert_eq!(describe(module.refusals()), refused);
}
