//! PTX inside fatbins. The library's tests cover the formats.

use std::process::Command;

use harness::fatbin::{Compression, ImageKind, RAW_SIZE_OFFSET, container, image, put};
use harness::validate;

use crate::{Folder, HEADER, Outcome, PTX2SPV};

fn module(kernels: &[&str]) -> String {
    kernels.iter().fold(HEADER.to_owned(), |text, name| text + &format!(".visible .entry {name}() {{ ret; }}\n"))
}

fn library() -> Folder {
    let folder = Folder::new();
    let ptx = |sm, kernels| image(ImageKind::Ptx, sm, Compression::Zstd, module(kernels).as_bytes());
    let first = container(&[ptx(75, &["alpha", "both"]), ptx(90, &["newer"])]);
    let second =
        container(&[image(ImageKind::MachineCode, 75, Compression::None, b"12345678"), ptx(75, &["beta", "both"])]);
    folder.write("two.fatbin", [first, second].concat());
    folder
}

#[test]
fn lists_modules_images_and_kernels() {
    let expected = "\
module 0
  PTX for sm_75, 110 bytes, zstd
  PTX for sm_90, 78 bytes, zstd
  kernel alpha
  kernel both
module 1
  machine code for sm_75, 16 bytes
  PTX for sm_75, 109 bytes, zstd
  kernel beta
  kernel both
";
    assert_eq!(library().run("list two.fatbin").text(), expected);
    assert_eq!(library().run("list saxpy.ptx").text(), "saxpy\n");
}

#[test]
fn extracts_the_chosen_ptx() {
    let folder = library();
    assert_eq!(
        folder.run("extract two.fatbin -o out").text(),
        "out/two.fatbin.0.sm_75.ptx\nout/two.fatbin.1.sm_75.ptx\n"
    );
    assert_eq!(folder.read("out/two.fatbin.1.sm_75.ptx"), module(&["beta", "both"]).as_bytes());
    assert_eq!(folder.run("extract two.fatbin --module 0 --sm 90 -o -").text(), module(&["newer"]));
    folder.run("extract two.fatbin --module 2").fails(2, &["no module 2"]);
    folder.run("extract saxpy.ptx").fails(1, &["is not a fatbin"]);
}

#[test]
fn modules_that_share_a_name_are_translated_apart() {
    let folder = library();
    folder.run("check two.fatbin").bytes();
    folder.run("two.fatbin").fails(1, &["both", "--module N"]);
    validate(&folder.run("two.fatbin --module 1 -o -").bytes());
    validate(&folder.run("two.fatbin --kernel alpha -o -").bytes());
    folder.run("two.fatbin --kernel gamma").fails(2, &["no kernel \"gamma\""]);
}

#[test]
fn machine_code_alone_says_how_to_rebuild() {
    let folder = Folder::new();
    folder.write("sass.fatbin", container(&[image(ImageKind::MachineCode, 75, Compression::None, b"")]));
    for command in ["", "check", "list", "extract"] {
        folder.run(&format!("{command} sass.fatbin")).fails(1, &["sass.fatbin", "code=compute_75"]);
    }
}

/// A module that claims to unpack to `size` bytes.
fn declaring(size: u64) -> Vec<u8> {
    let mut image = image(ImageKind::Ptx, 75, Compression::Zstd, module(&[]).as_bytes());
    put(&mut image, RAW_SIZE_OFFSET, &size.to_le_bytes());
    container(&[image])
}

#[test]
fn the_limit_is_on_each_module() {
    let folder = library();
    folder.write("large.fatbin", [folder.read("two.fatbin"), declaring(1 << 30).repeat(2)].concat());
    validate(&folder.run("large.fatbin --module 1 -o -").bytes());

    folder.write("one.fatbin", [folder.read("two.fatbin"), declaring(2 << 30)].concat());
    folder.write("all.fatbin", declaring(1 << 30).repeat(17));
    for command in ["", "check", "list", "extract"] {
        folder.run(&format!("{command} one.fatbin")).fails(1, &["module 2", "the limit is 1073741824"]);
        folder.run(&format!("{command} all.fatbin")).fails(1, &["the limit is 17179869184", "--module N"]);
    }
}

#[test]
fn one_module_is_in_memory_at_a_time() {
    const MODULES: usize = 24;
    let folder = Folder::new();
    let padded = |kernel| {
        let text = format!("/*{}*/{}", "-".repeat(1 << 20), module(&[kernel]));
        container(&[image(ImageKind::Ptx, 75, Compression::Lz4, text.as_bytes())])
    };
    folder.write("many.fatbin", [padded("other").repeat(MODULES - 1), padded("last")].concat());
    for arguments in ["check", "list", "extract -o out", "--kernel last"] {
        let mut limited = Command::new("sh");
        limited.args(["-c", r#"ulimit -d 16384 && exec "$@""#, "sh", PTX2SPV]);
        Outcome::of(&mut folder.prepare(limited, &format!("{arguments} many.fatbin"))).bytes();
    }
    assert_eq!(folder.path("out").read_dir().unwrap().count(), MODULES);
    validate(&folder.read("many.spv"));
}

#[test]
fn names_of_files_cannot_steer_the_terminal() {
    let folder = library();
    folder.write("a\x1b[2J.so", folder.read("two.fatbin"));
    assert_eq!(folder.run("extract a\x1b[2J.so --module 1 -o \x07").text(), "\\u{7}/a_[2J.so.1.sm_75.ptx\n");
    assert_eq!(folder.read("\x07/a_[2J.so.1.sm_75.ptx"), module(&["beta", "both"]).as_bytes());
    folder.run("a\x1b[2J.so").fails(1, &[r"already defined in a\u{1b}[2J.so.0", r"--> a\u{1b}[2J.so.1"]);
}

/// Three kernels, of which two are refused for one reason.
fn partly_refused() -> String {
    let refused = |name| format!(".visible .entry {name}() {{ .reg .b64 x; multimem.ld_reduce.add.u64 x, [x]; }}\n");
    (module(&["fine"]) + &refused("one") + &refused("two")).replace("8.0\n.target sm_75", "8.1\n.target sm_90")
}

#[test]
fn the_summary_groups_refusals_and_fails_unless_all_is_well() {
    let folder = library();
    let expected =
        "modules    2 of 2 have PTX\nkernels    4 of 4 translate\nwill run   yes, as far as this file shows\n";
    assert_eq!(folder.run("list --summary two.fatbin").text(), expected);

    folder.write("partly.ptx", partly_refused());
    folder.write("invalid.ptx", ".version nine");
    folder.write("sass.fatbin", container(&[image(ImageKind::MachineCode, 75, Compression::None, b"")]));
    for (file, parts) in [
        (
            "partly.ptx",
            &["1 of 3 translate\n        2  ", "multimem.ld_reduce", "unless it launches a refused kernel\n"][..],
        ),
        ("invalid.ptx", &["1  a whole module: ", "no: none of its kernels"]),
        ("sass.fatbin", &["0 of 1 have PTX", "no: it has no PTX"]),
    ] {
        let Outcome(output) = folder.run(&format!("list --summary {file}"));
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.code() == Some(1) && parts.iter().all(|part| printed.contains(part)), "{printed}");
    }
}

#[test]
fn a_librarys_summary_stays_out_of_its_list() {
    let folder = library();
    folder.write("two.s", ".section .nv_fatbin, \"a\"\n.incbin \"two.fatbin\"\n");
    Outcome::of(&mut folder.prepare(Command::new("cc"), "-shared -nostdlib two.s -o two.so")).bytes();
    let (Outcome(full), Outcome(quick)) = (folder.run("list two.so"), folder.run("list --no-summary two.so"));
    let list = folder.run("list two.fatbin").bytes();
    assert!(full.status.success() && full.stdout == list && quick.stdout == list && quick.stderr.is_empty());
    assert_eq!(full.stderr, folder.run("list --summary two.so").bytes());
    assert!(full.stderr.starts_with(b"runtime    not linked\n"));
}
