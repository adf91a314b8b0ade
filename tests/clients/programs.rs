//! The programs of `cuda/tests/programs`, built by NVIDIA's nvcc under `exec`. They check their own results.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use harness::{Device, build_folder, repository, succeed};
use tempfile::{TempDir, tempdir};

use crate::{INSTALLED, PYTHON, exec, text};

/// The `bin` of a virtual environment. It is not the other clients', which would take CUDA 13 for 12.
static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = build_folder().join("nvcc");
    if !folder.join("bin/pip").exists() {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(&folder));
    }
    succeed(Command::new(folder.join("bin/pip")).args(["install", "-q", "-r"]).arg(source("requirements.txt")));
    folder.join("bin")
});

pub static TOOLKIT: LazyLock<PathBuf> = LazyLock::new(|| nvidia_packages(&TOOLS.join("python")).join("cu13"));

fn nvidia_packages(python: &Path) -> PathBuf {
    text(Command::new(python).args(["-c", "import nvidia; print(nvidia.__path__[0], end='')"])).into()
}

fn source(name: &str) -> PathBuf {
    repository().join("cuda/tests/programs").join(name)
}

fn tool(program: impl AsRef<Path>) -> Command {
    let mut command = exec(Device::selected()[0]);
    command.arg(program.as_ref());
    command
}

fn nvcc(flags: &[&str]) -> Command {
    let mut command = tool(TOOLKIT.join("bin/nvcc"));
    command.args(flags);
    command
}

/// Makes `program` in a new folder. The source goes first, and so before any library.
fn build(mut compiler: Command, name: &str, libraries: &[&Path]) -> TempDir {
    let folder = tempdir().unwrap();
    let output =
        compiler.arg(source(name)).args(libraries).arg("-o").arg(folder.path().join("program")).output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("ptx2spv: "), "{output:?}");
    folder
}

/// Runs `program` on each device, and checks what it prints and which failures we name.
fn run(program: &Path, printed: &str, said: &[&str]) {
    for device in Device::selected() {
        let output = exec(device).arg(program).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && output.stdout == printed.as_bytes(), "on {device}: {output:?}");
        let ours = Vec::from_iter(stderr.lines().filter(|line| line.starts_with("ptx2spv: cu")));
        let is_expected = ours.len() == said.len() && ours.iter().zip(said).all(|(line, part)| line.contains(part));
        assert!(is_expected, "on {device}: {stderr}");
    }
}

fn passes(name: &str, flags: &[&str], printed: &str, said: &[&str]) {
    run(&build(nvcc(flags), name, &["-lcuda".as_ref()]).path().join("program"), printed, said);
}

#[test]
fn kernels_run_before_during_and_after_main() {
    passes("kernels.cu", &[], "destroyed\n", &[]);
}

#[test]
fn a_reset_mends_a_fault_and_a_build_for_machine_code_gets_ptx() {
    passes("kernels.cu", &["-DFAULT", "-gencode", "arch=compute_80,code=sm_80"], "", &["cudaErrorLaunchFailure"]);
}

#[test]
fn memory_and_textures_work() {
    passes("memory.cu", &["-arch=native", "-cudart=shared"], "", &[]);
}

#[test]
fn streams_pools_and_graphs_work_with_either_default_stream() {
    for flags in [["--default-stream=legacy", "-arch=sm_75"], ["--default-stream=per-thread", "-arch=sm_120"]] {
        passes("streams.cu", &flags, "", &[]);
    }
}

#[test]
fn virtual_memory_is_mapped_and_work_crosses_its_seams() {
    passes("virtual_memory.cu", &[], "", &[]);
}

#[test]
fn cooperative_grids_meet_at_their_barriers() {
    passes("cooperative.cu", &[], "", &["cudaErrorLaunchFailure"]);
}

#[test]
fn streams_write_values_and_wait_for_them() {
    passes("values.cu", &[], "", &[]);
}

#[test]
fn graphs_allocate_and_take_any_type_of_node() {
    passes("graphs.cu", &[], "", &[]);
}

#[test]
fn the_capability_fits_the_ptx_unless_it_is_chosen() {
    let targets = ["compute_75,code=compute_75", "compute_80,code=compute_80", "compute_86,code=sm_86"];
    let mut compiler = nvcc(&[]);
    compiler.args(targets.map(|target| format!("-gencode=arch={target}")));
    let folder = build(compiler, "capability.cu", &[]);
    let run =
        |chosen| exec(Device::selected()[0]).args(["--capability", chosen]).arg(folder.path().join("program")).output();
    for (chosen, printed) in [("", "8.6 860\n"), ("7.5", "7.5 750\n"), ("12.0", "12.0 860\n")] {
        assert_eq!(String::from_utf8_lossy(&run(chosen).unwrap().stdout), printed);
    }
    assert!(String::from_utf8_lossy(&run("eight").unwrap().stderr).contains("must be like 8.6"));
}

#[test]
fn thrust_sorts_and_scans() {
    passes("thrust.cu", &[], "", &[]);
}

#[test]
fn a_histogram_is_spread_over_a_cluster_at_capability_9() {
    let folder = build(nvcc(&["-arch=sm_90"]), "clusters.cu", &[]);
    for device in Device::selected() {
        succeed(exec(device).args(["--capability", "9.0"]).arg(folder.path().join("program")));
    }
}

#[test]
fn a_cmake_project_with_separate_compilation_runs() {
    let (folder, cmake) = (tempdir().unwrap(), TOOLS.join("cmake"));
    let mut configure = tool(&cmake);
    succeed(configure.arg(source("separate")).arg("-B").arg(folder.path()).env("CUDACXX", TOOLKIT.join("bin/nvcc")));
    succeed(tool(&cmake).arg("--build").arg(folder.path()));
    run(&folder.path().join("separate"), "", &[]);
}

/// These are built without `exec`, against NVIDIA's own libcudart, which their `RPATH` then names.
#[test]
fn programs_for_cuda_12_and_13_get_our_runtime() {
    let old = nvidia_packages(&PYTHON);
    for (headers, library) in [
        (
            vec![old.join("cuda_runtime/include"), old.join("cuda_nvcc/include")],
            old.join("cuda_runtime/lib/libcudart.so.12"),
        ),
        (vec![TOOLKIT.join("include")], TOOLKIT.join("lib/libcudart.so.13")),
    ] {
        let mut compiler = Command::new("c++");
        compiler.args(headers.iter().flat_map(|folder| ["-I".as_ref(), folder.as_os_str()]));
        compiler
            .args(["-Wl,--disable-new-dtags,-z,now", "-Xlinker", "-rpath", "-Xlinker"])
            .arg(library.parent().unwrap());
        let folder = build(compiler, "host.cpp", &[&library, &INSTALLED.join("lib/ptx2spv/libcuda.so")]);
        run(&folder.path().join("program"), "", &["cudaIpcCloseMemHandle"]);
    }
}

/// Python's wheels open NVIDIA's runtime by its path, or carry a copy under another name.
#[test]
fn our_runtime_wins_by_any_path_and_name() {
    let (folder, theirs) = (tempdir().unwrap(), TOOLKIT.join("lib/libcudart.so.13"));
    std::fs::copy(&theirs, folder.path().join("libcudart-0123abcd.so.13")).unwrap();
    let script = "import ctypes, sys; print(*(ctypes.CDLL(name).cudaFree(None) for name in sys.argv[1:]))";
    let mut python = tool("sh");
    python.args(["-c", r#"LD_LIBRARY_PATH=$0:${LD_LIBRARY_PATH#*:} exec "$@""#]).arg(folder.path());
    python.arg(&*PYTHON).args(["-c", script]).arg(theirs).args(["libcudart-0123abcd.so.13", "libcudart.so.12"]);
    assert_eq!(text(&mut python), "0 0 0\n");
}

#[test]
fn children_that_do_not_use_cuda_are_left_alone() {
    let folder = tempdir().unwrap();
    let script = "echo 'int main() {}' | cc -fsanitize=address -xc - && ./a.out && grep Threads /proc/self/status";
    let output = tool("sh").args(["-c", script]).current_dir(folder.path()).output().unwrap();
    assert!(output.stdout == b"Threads:\t1\n" && output.stderr.is_empty(), "{output:?}");
}
