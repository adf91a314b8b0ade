//! Builds each library from its list of functions. The C compiler links them, because rustc cannot version symbols.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Each library, its versions in CUDA 12 and 13, and the function of libcuda that stands in for those that it refuses.
const LIBRARIES: [(&str, [u32; 2], &str); 4] = [
    ("cudart", [12, 13], "ptx2spv_refuse"),
    ("cublasLt", [12, 13], "ptx2spv_refuse_cublas"),
    ("cublas", [12, 13], "ptx2spv_refuse_cublas"),
    ("cusolver", [11, 12], "ptx2spv_refuse_cusolver"),
];

struct Export {
    name: String,
    /// What tells it from its twin, if it is the second.
    suffix: String,
    /// The name of its code in libcuda, unless it is refused.
    target: Option<String>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let jump = if env::var("CARGO_CFG_TARGET_ARCH")? == "aarch64" { "b" } else { "jmp" };
    let link = |name: &str, source: &str, flags: &[&str]| -> Result<(), Box<dyn Error>> {
        fs::write(out.join("source.c"), source)?;
        let mut compiler = Command::new(env::var("RUSTC_LINKER").unwrap_or("cc".into()));
        compiler.args(["-shared", "-fPIC", "-nostdlib", "-s", "source.c", "-o", name, &format!("-Wl,-soname,{name}")]);
        compiler.args(flags).current_dir(&out).status()?.success().then_some(()).ok_or("the C compiler failed".into())
    };
    // The linker needs only the name of the library that they depend on.
    link("libcuda.so.1", "", &[])?;
    let mut table = String::new();
    for (name, versions, refuse) in LIBRARIES {
        println!("cargo::rerun-if-changed={name}.txt");
        for (major, version) in ["12", "13"].into_iter().zip(versions) {
            let exports = exports(&fs::read_to_string(format!("{name}.txt"))?, major);
            let soname = format!("lib{name}.so.{version}");
            fs::write(out.join("versions"), format!("{soname} {{ global: cu*; __cu*; local: *; }};"))?;
            let flags = ["-Wl,--version-script=versions,-rpath,$ORIGIN,-z,lazy,--no-as-needed", "libcuda.so.1"];
            link(&soname, &source(&exports, refuse, jump), &flags)?;

            let served = exports.iter().filter(|export| export.target.is_some());
            let served = Vec::from_iter(served.map(|export| export.name.clone() + &export.suffix));
            let bytes = format!("include_bytes!({:?})", out.join(soname));
            let fields = format!("name: {name:?}, major: {major}, version: {version}, bytes: {bytes}");
            table += &format!("Library {{ {fields}, served: &{served:?} }},");
        }
    }
    Ok(fs::write(out.join("libraries.rs"), format!("&[{table}]"))?)
}

fn exports(list: &str, major: &str) -> Vec<Export> {
    let (mut exports, mut section) = (Vec::new(), "");
    for word in list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace) {
        if word.starts_with('[') {
            section = word;
        } else if section.contains(major) {
            for word in alternatives(word) {
                let (word, twin) = word.split_once('+').map_or((&*word, None), |(word, twin)| (word, Some(twin)));
                let (name, target) = word.split_once('=').unwrap_or((word, word));
                exports.extend([""].into_iter().chain(twin).map(|suffix| Export {
                    name: name.into(),
                    suffix: suffix.into(),
                    target: (!section.contains("refused")).then(|| target.into()),
                }));
            }
        }
    }
    exports
}

/// Expands braces, as a shell does.
fn alternatives(word: &str) -> Vec<String> {
    let Some((before, (choices, after))) = word.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?))) else {
        return vec![word.into()];
    };
    choices.split(',').flat_map(|choice| alternatives(&format!("{before}{choice}{after}"))).collect()
}

fn source(exports: &[Export], refuse: &str, jump: &str) -> String {
    let mut source = format!("int {refuse}(const char *);\n");
    for Export { name, suffix, target } in exports {
        let symbol = format!("{name}{suffix}");
        source += &match target {
            None => format!("int {symbol}(void) {{ return {refuse}(\"{name}\"); }}\n"),
            Some(target) => {
                let code =
                    format!(".globl {symbol}; .type {symbol}, %function; {symbol}: {jump} ptx2spv_{target}{suffix}");
                format!("__asm__(\".text; {code}\");\n")
            }
        };
    }
    source
}
