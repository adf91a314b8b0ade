//! Under `exec`, whoever asks for machine code gets an image that runs, and that no cache hands to a real GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use harness::{Device, build_folder, repository, succeed};

use crate::programs::TOOLKIT;
use crate::{INSTALLED, PYTHON, exec, text};

/// A folder with the packages of `compilers.txt`.
static PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    let (folder, list) = (build_folder().join("client-compilers"), repository().join("tests/clients/compilers.txt"));
    let installed = folder.join("compilers.txt");
    if fs::read(&installed).ok() != fs::read(&list).ok() {
        _ = fs::remove_dir_all(&folder);
        let mut pip = Command::new(&*PYTHON);
        succeed(
            pip.args(["-m", "pip", "install", "--no-deps", "--no-compile", "--target"])
                .arg(&folder)
                .arg("-r")
                .arg(&list),
        );
        fs::copy(list, installed).unwrap();
    }
    folder
});

fn toolkit(program: &str) -> PathBuf {
    TOOLKIT.join("bin").join(program)
}

fn exec_anywhere() -> Command {
    exec(Device::selected()[0])
}

#[test]
fn triton_agrees_with_numpy() {
    let cache = tempfile::tempdir().unwrap();
    for (index, device) in Device::selected().into_iter().enumerate() {
        // Matrix instructions take long to build.
        let (kernels, count): (&[&str], _) = if index == 0 { (&[], 5) } else { (&["vector_sum", "softmax"], 2) };
        let mut command = exec(device);
        command.arg(&*PYTHON).arg("examples/kernels_triton.py").args(kernels);
        let printed = text(command.env("PYTHONPATH", &*PACKAGES).env("TRITON_CACHE_DIR", cache.path()));
        assert_eq!(printed.matches("agrees with NumPy").count(), count, "on {device}");
    }
}

#[test]
fn triton_multiplies_through_tensor_descriptors_at_capability_9() {
    let (cache, mut command) = (tempfile::tempdir().unwrap(), exec_anywhere());
    command.args(["--capability", "9.0"]).arg(&*PYTHON).args(["examples/kernels_triton.py", "descriptor_product"]);
    let printed = text(command.env("PYTHONPATH", &*PACKAGES).env("TRITON_CACHE_DIR", cache.path()));
    assert_eq!(printed, "descriptor_product agrees with NumPy\n");
}

#[test]
fn nvrtc_and_nvjitlink_make_what_runs() {
    let mut command = exec_anywhere();
    command.arg(&*PYTHON).args(["-B", "-m", "pytest", "-p", "no:cacheprovider", "tests/clients/test_linking.py"]);
    succeed(command.env("NVJITLINK", PACKAGES.join("nvidia/nvjitlink/lib/libnvJitLink.so.12")));
}

#[test]
fn a_program_that_links_the_compilers_gets_ptx_however_it_binds() {
    let (folder, packages) = (tempfile::tempdir().unwrap(), &*PACKAGES.join("nvidia/cu13"));
    let program = folder.path().join("link");
    for binding in ["-Wl,-z,lazy", "-Wl,-z,now"] {
        let mut cc = Command::new("cc");
        cc.arg(repository().join("tests/clients/link.c"))
            .args([binding, "-pthread", "-Iinclude"])
            .current_dir(packages);
        cc.args(["lib/libnvrtc.so.13", "lib/libnvJitLink.so.13", "-Xlinker", "-rpath", "-Xlinker"])
            .arg(packages.join("lib"));
        succeed(cc.arg("-o").arg(&program));
        assert_eq!(text(exec_anywhere().arg(&program)).matches(".entry k").count(), 2, "{binding}");
    }
}

#[test]
fn nvcc_makes_a_cubin_of_ptx_and_an_object_file_as_ever() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.cu"), r#"extern "C" __global__ void k(int *x) { *x = 7; }"#).unwrap();
    let inside = |program: PathBuf, arguments: &str| {
        text(exec_anywhere().arg(program).args(arguments.split(' ')).current_dir(folder.path()))
    };
    let ptx2spv = || PathBuf::from(env!("CARGO_BIN_EXE_ptx2spv"));
    // This is PyCUDA's command line.
    inside(toolkit("nvcc"), "--cubin -arch sm_89 k.cu");
    assert_eq!(inside(ptx2spv(), "run k.cubin --grid 1 --block 1 s32[1]"), "arg0 s32[1]: 7\n");
    inside(toolkit("nvcc"), "-c -arch sm_89 k.cu");
    assert!(inside(ptx2spv(), "list k.o").contains("machine code for sm_89"));
}

#[test]
fn ptxas_refuses_invalid_ptx() {
    let output =
        exec_anywhere().arg(toolkit("ptxas")).args(["-ias", ".version nine", "-o", "/dev/null"]).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("1 | .version nine"));
}

#[test]
fn cache_keys_and_folders_differ_from_those_of_a_real_gpu() {
    for program in ["ptxas", "nvcc"].map(toolkit) {
        let real = text(Command::new(&program).arg("--version"));
        assert_eq!(text(exec_anywhere().arg(&program).arg("--version")), format!("[ptx2spv] {real}"));
    }
    let (cache, script) = (tempfile::tempdir().unwrap(), "from numba.cuda import config; print(config.CACHE_DIR)");
    let mut command = exec_anywhere();
    command.arg(&*PYTHON).args(["-c", script]).env("NUMBA_CACHE_DIR", "shared").env("PTX2SPV_CACHE_DIR", cache.path());
    assert_eq!(PathBuf::from(text(&mut command).trim_end()), cache.path().join("clients/numba"));
}

#[test]
fn a_program_whose_library_has_much_thread_local_storage_still_starts() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("big.c"), "__thread char big[1 << 16]; int last(void) { return big[65535]; }")
        .unwrap();
    let main = "int last(void), puts(char *); int main(int n, char **v) { while (*++v) puts(*v); return last(); }";
    fs::write(folder.path().join("main.c"), main).unwrap();
    for line in ["-shared -fPIC -ftls-model=initial-exec big.c -o big.so", "main.c ./big.so -o main"] {
        succeed(Command::new("cc").args(line.split(' ')).current_dir(folder.path()));
    }
    assert_eq!(text(exec_anywhere().args(["./main", "a b", ""]).current_dir(folder.path())), "a b\n\n");
}

#[test]
fn a_static_libcudart_is_named_in_one_line() {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("static.c"), folder.path().join("static"));
    fs::write(&source, "int cudaFree(void *); int main() { return !cudaFree(0) + !cudaFree(0); }").unwrap();
    let runtime = TOOLKIT.join("lib/libcudart_static.a");
    succeed(
        Command::new("c++")
            .args(["-s", "-x", "c"])
            .arg(source)
            .args(["-x", "none"])
            .arg(runtime)
            .arg("-o")
            .arg(&program),
    );
    let summary = summary(&program);
    assert!(summary.starts_with("runtime    static\n") && summary.contains("no: a static libcudart"), "{summary}");
    let output = exec_anywhere().arg(&program).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && stderr.lines().count() == 1, "{stderr}");
    assert!(
        stderr.contains("/static has NVIDIA's libcudart linked in statically") && stderr.contains("-cudart shared")
    );
}

fn summary(file: &Path) -> String {
    let output = Command::new(INSTALLED.join("bin/ptx2spv")).args(["list", "--summary"]).arg(file).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn list_names_the_imports_that_we_lack() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (folder.path().join("imports.c"), folder.path().join("imports.so"));
    let names = ["cuInit", "cuNothing", "cuGraphicsMapResources_ptsz", "cudaMalloc", "cudaIpcGetMemHandle", "cube"];
    fs::write(&source, names.map(|name| format!("void {name}(void), *to_{name} = {name};\n")).concat()).unwrap();
    let runtime = TOOLKIT.join("lib/libcudart.so.13");
    succeed(Command::new("cc").args(["-shared", "-fPIC"]).arg(source).arg(runtime).arg("-o").arg(&library));
    let expected = "\
runtime    shared, libcudart.so.13
imports    2 of 5 implemented; we lack cuGraphicsMapResources_ptsz cuNothing cudaIpcGetMemHandle
modules    0 of 0 have PTX
kernels    0 of 0 translate
will run   unless it calls an import that we lack
";
    assert_eq!(summary(&library), expected);
}
