//! Other people's programs, unmodified, under the `ptx2spv exec` of an unpacked archive.
//!
//! The archive is a release build, unless `CARGO_PROFILE` names another.

mod compilers;
mod programs;
mod pytorch;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use harness::{Device, build_folder, repository, succeed};

/// The modules of numba-cuda's tests that are run here. `cuda/tests/numba/suite.py` runs them all.
const NUMBA_SLICE: [&str; 7] =
    ["test_cuda_driver", "test_events", "test_linker", "test_streams", "test_exception", "test_sm", "test_warp_ops"];

/// Some of what `cuda/tests/ggml/compare.py` runs: a kernel of each kind that a language model spends its time in.
const GGML_SLICE: [&str; 5] =
    ["mul_mat/q4_K/1", "mul_mat_broadcast/f16/5", "mul_mat_odd_rows/f16/19", "fused_rms_norm/67", "soft_max/31/f16"];

/// The unpacked archive, far from where it was built.
static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("an unpacked archive");
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let archive = text(&mut Command::new(repository().join("scripts/package.sh")));
    succeed(Command::new("tar").args(["--strip-components=1", "-xf", archive.trim_end(), "-C"]).arg(&folder));
    folder
});

static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = build_folder().join("clients");
    succeed(Command::new(repository().join("scripts/setup-clients.sh")).arg(&folder));
    folder.join("bin/python")
});

fn text(command: &mut Command) -> String {
    String::from_utf8(succeed(command)).unwrap()
}

fn exec(device: Device) -> Command {
    let mut command = device.command(INSTALLED.join("bin/ptx2spv"));
    command.arg("exec").current_dir(repository());
    command
}

#[test]
fn tinygrad_trains_to_the_same_loss_as_on_its_cpu_back_end() {
    let losses = |command: &mut Command, back_end| -> Vec<f64> {
        let printed = text(command.arg(repository().join("examples/train_tinygrad.py")).env("DEV", back_end));
        printed.lines().map(|line| line.parse().unwrap()).collect()
    };
    let clang = harness::tool("clang-19");
    let expected = losses(Command::new(&*PYTHON).env("CC", clang.get_program()).env("CACHELEVEL", "0"), "CPU");
    assert!(expected.len() == 20 && expected[19] < expected[0] / 5.0, "{expected:?}");
    for device in Device::selected() {
        let found = losses(exec(device).arg(&*PYTHON), "CUDA:PTX");
        let close = |(found, expected): (&f64, &f64)| (found - expected).abs() < 1e-4;
        assert!(found.len() == 20 && found.iter().zip(&expected).all(close), "on {device}: {found:?}\n{expected:?}");
    }
}

#[test]
fn a_numba_program_runs() {
    for device in Device::selected() {
        let printed = text(exec(device).arg(&*PYTHON).arg("examples/histogram_numba.py"));
        assert!(printed.contains("as on the host"), "{printed}");
    }
}

#[test]
fn a_slice_of_numbas_own_tests_passes() {
    print!("{}", text(exec(Device::selected()[0]).arg(&*PYTHON).arg("cuda/tests/numba/suite.py").args(NUMBA_SLICE)));
}

#[test]
fn a_slice_of_ggmls_operations_agrees_with_its_cpu_back_end_and_a_second_run_needs_only_the_cache() {
    let libraries =
        fs::canonicalize(harness::tool("llama-bench").get_program()).unwrap().ancestors().nth(2).unwrap().join("lib");
    let cache = tempfile::tempdir().unwrap();
    let steps = || {
        let mut command = exec(Device::selected()[0]);
        command.args(["--log", "python3", "cuda/tests/ggml/compare.py"]).arg(&libraries).args(GGML_SLICE);
        let output = command.env("PTX2SPV_CACHE_DIR", cache.path()).output().unwrap();
        let [printed, said] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(
            output.status.success() && printed.ends_with(&format!(" {} agreed\n", GGML_SLICE.len())),
            "{printed}{said}"
        );
        ["parsed", "translated", "built", "reloaded"].map(|step| said.contains(&format!("ptx2spv: {step} ")))
    };
    assert_eq!([steps(), steps()], [[true, true, true, false], [false, false, false, true]]);
}

#[test]
fn a_cudarc_program_runs_and_its_code_can_be_dumped() {
    succeed(Command::new(env!("CARGO")).args(["build", "--locked", "--workspace", "--example", "cudarc"]));
    for device in Device::selected() {
        let dump = tempfile::tempdir().unwrap();
        let printed =
            text(exec(device).arg("--dump").arg(dump.path()).arg(build_folder().join("debug/examples/cudarc")));
        assert_eq!(printed, "[10.5, 11.0, 11.5, 12.0]\n");
        let mut files = Vec::from_iter(fs::read_dir(dump.path()).unwrap().map(|file| file.unwrap().path()));
        files.sort_by_key(|file| file.extension().unwrap().to_owned());
        assert_eq!(fs::read(&files[0]).unwrap(), fs::read(repository().join("kernels/saxpy.ptx")).unwrap());
        harness::validate(&fs::read(&files[1]).unwrap());
    }
}

#[test]
fn a_linked_program_is_told_what_is_wrong() {
    let (folder, device) = (tempfile::tempdir().unwrap(), Device::selected()[0]);
    let (program, library) = (folder.path().join("load"), INSTALLED.join("lib/ptx2spv/libcuda.so"));
    succeed(Command::new("cc").arg(repository().join("tests/clients/load.c")).arg(library).arg("-o").arg(&program));
    for (flags, status, message) in
        [(["--device", "0"], 21, "1 | .version nine"), (["--device", "GeForce"], 10, "no device matches `GeForce`")]
    {
        let output = exec(device).args(flags).arg(&program).arg(".version nine").output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && stderr.contains(message), "{}: {stderr}", output.status);
    }
}

#[test]
fn exec_passes_arguments_as_they_are() {
    let arguments = ["--log", "a b", "$HOME;", ""];
    let printed = text(exec(Device::selected()[0]).args(["--", "printf", "[%s]"]).args(arguments));
    assert_eq!(printed, "[--log][a b][$HOME;][]");
}

/// As after `cargo install`. A debug build has no libraries to bring.
#[test]
fn the_command_alone_brings_its_libraries() {
    let alone = INSTALLED.join("share/doc/alone");
    fs::hard_link(INSTALLED.join("bin/ptx2spv"), &alone).unwrap();
    let mut command = Device::selected()[0].command(alone);
    let printed = text(command.arg("exec").arg(&*PYTHON).arg(repository().join("examples/histogram_numba.py")));
    assert!(printed.contains("as on the host"), "{printed}");
}
