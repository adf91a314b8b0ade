//! `build` and `cache`.

use harness::Device;

use crate::{Folder, Outcome, PTX2SPV};

const SAXPY: &str = "run saxpy.ptx --grid 1 --block 2 s32:2 f32:2 f32[]:1,2 f32[2]";

fn cached(folder: &Folder, device: Device, arguments: &str) -> std::process::Command {
    let mut command = folder.prepare(device.command(PTX2SPV), arguments);
    command.env("PTX2SPV_CACHE_DIR", "cache").env("PTX2SPV_LOG", "1");
    command
}

#[test]
fn build_fills_the_cache_and_a_launch_uses_it() {
    for device in Device::selected() {
        let folder = Folder::new();
        let run = |arguments| Outcome::of(&mut cached(&folder, device, arguments));
        assert!(run("cache").text().contains("binaries  0\n"));
        assert!(run("build saxpy.ptx").text().starts_with("1 built, 0 in the cache already"));
        assert!(run("build saxpy.ptx").text().starts_with("0 built, 1 in the cache already"));
        run(SAXPY).fails(0, &["reloaded saxpy"]);
        assert!(run("cache").text().contains("binaries  1\n"));
        assert!(run("cache clear").text().starts_with("removed 1 binaries"));
        run(SAXPY).fails(0, &["built saxpy for blocks of [2, 1, 1]"]);
    }
}

#[test]
fn a_second_run_translates_only_what_has_changed() {
    let folder = Folder::new();
    let translations = |arguments: &str, result: &str| {
        let outcome = Outcome::of(cached(&folder, Device::Intel, arguments).env("PTX2SPV_SKIP_PROBES", "1"));
        let count = String::from_utf8_lossy(&outcome.0.stderr).matches("translated saxpy").count();
        assert!(outcome.text().ends_with(result));
        count
    };
    assert_eq!([(); 2].map(|()| translations(SAXPY, "2.0 4.0\n")), [2, 0]);
    assert_eq!(translations(&SAXPY.replace("--block 2", "--block 1"), "2.0 0.0\n"), 1);
    let text = String::from_utf8(folder.read("saxpy.ptx")).unwrap();
    folder.write("saxpy.ptx", text.replace("setp.ge", "setp.lt").replace(".version", "// changed\n.version"));
    assert_eq!(translations(&SAXPY.replace("s32:2", "s32:1"), "0.0 4.0\n"), 2);
}

#[test]
fn a_profile_tells_what_was_built_and_what_came_from_the_cache() {
    for device in Device::selected() {
        let folder = Folder::new();
        let row = || {
            let mut command = cached(&folder, device, SAXPY);
            let said = Outcome::of(command.env("PTX2SPV_PROFILE", "1").env("PTX2SPV_SKIP_PROBES", "1")).0.stderr;
            let said = String::from_utf8(said).unwrap();
            Vec::from_iter(said.lines().last().unwrap().split_whitespace().map(str::to_owned))
        };
        let [first, second] = [row(), row()];
        assert!(first[3].parse::<f64>().unwrap() > 0.0 && first[4].parse::<f64>().is_ok(), "{first:?}");
        assert_eq!(
            [0, 2, 4, 5, 6, 7].map(|column| &*second[column]),
            ["100.0%", "1", "cached", "direct", "2,1,1", "saxpy"]
        );
    }
}

#[test]
fn a_binary_serves_only_the_compiler_settings_that_built_it() {
    let folder = Folder::new();
    let run = |variable, value| Outcome::of(cached(&folder, Device::Intel, SAXPY).env(variable, value));
    run("UNRELATED", "1").fails(0, &["built saxpy"]);
    run("UNRELATED", "2").fails(0, &["reloaded saxpy"]);
    run("CL_CONFIG_USE_VECTORIZER", "False").fails(0, &["built saxpy"]);
    run("CL_CONFIG_USE_VECTORIZER", "False").fails(0, &["reloaded saxpy"]);
}

#[test]
fn build_goes_on_after_a_refusal_and_fails_at_the_end() {
    let folder = Folder::new();
    folder.write_ptx("lost.ptx", ".extern .func nowhere();\n.entry lost() { call nowhere; ret; }");
    let run = |arguments| Outcome::of(&mut cached(&folder, Device::selected()[0], arguments));
    run("build lost.ptx saxpy.ptx --block 2").fails(1, &["nowhere", "1 of 2 builds failed"]);
    run(SAXPY).fails(0, &["reloaded saxpy"]);
    run("build saxpy.ptx --kernel daxpy").fails(2, &["no kernel `daxpy`"]);
}

#[test]
fn processes_share_the_cache() {
    let folder = Folder::new();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let printed = Outcome::of(&mut cached(&folder, Device::selected()[0], SAXPY)).text();
                assert!(printed.contains("arg3 f32[2]: 2.0 4.0"), "{printed}");
            });
        }
    });
    let names = std::fs::read_dir(folder.path("cache")).unwrap().map(|file| file.unwrap().file_name());
    let others = Vec::from_iter(names.filter(|name| !name.to_string_lossy().ends_with(".note")));
    assert!(matches!(&others[..], [binary] if binary.to_string_lossy().ends_with(".bin")), "{others:?}");
}

#[test]
fn a_cache_that_cannot_be_used_costs_only_a_warning() {
    let folder = Folder::new();
    folder.write("cache", "a file is in the way");
    let command = |arguments| cached(&folder, Device::selected()[0], arguments);
    Outcome::of(&mut command(SAXPY)).fails(0, &["cannot use the cache"]);
    Outcome::of(&mut command("build saxpy.ptx")).fails(1, &["cannot use \"cache\""]);
    Outcome::of(command("cache").env("PTX2SPV_CACHE_MIB", "1G"))
        .fails(2, &["PTX2SPV_CACHE_MIB must be a whole number"]);
}
