//! What PyTorch needs of `exec`, without PyTorch. `tests/pytorch` has the runs with it.

use std::fs;
use std::process::Command;

use harness::{Device, repository, succeed};

use crate::{INSTALLED, exec, text};

#[test]
fn the_plug_in_is_found_and_chooses_pytorchs_own_kernels() {
    let mut command = exec(Device::selected()[0]);
    command.args(["python3", "-B", "-c", "import torch; torch.report()"]);
    let printed = text(command.env("PYTHONPATH", repository().join("tests/clients/mock")));
    assert_eq!(printed, "cudnn=False cudnn_attention=False attention=[0, 1, 2, 3]\n");
}

#[test]
fn it_is_steered_from_magma_to_our_cusolver() {
    let script = "import ctypes, os; version = ctypes.c_int()
ctypes.CDLL('libcusolver.so.11').cusolverGetVersion(ctypes.byref(version))
print(os.environ['TORCH_LINALG_PREFER_CUSOLVER'], version.value)";
    assert_eq!(text(exec(Device::selected()[0]).args(["python3", "-c", script])), "1 11705\n");
}

#[test]
fn its_kernel_cache_can_be_made_without_parents() {
    let cache = tempfile::tempdir().unwrap();
    let mut command = exec(Device::selected()[0]);
    command.args(["sh", "-c", r#"mkdir "$PYTORCH_KERNEL_CACHE_PATH""#]);
    succeed(command.env("PTX2SPV_CACHE_DIR", cache.path().join("new")));
}

#[test]
fn a_closed_library_is_named_without_advice_to_rebuild_it() {
    let folder = tempfile::tempdir().unwrap();
    let library = "int cuGetExportTable(void *, void *);
        int start(void) { void *table, *id[2] = {0}; return !cuGetExportTable(&table, id); }";
    fs::write(folder.path().join("library.c"), library).unwrap();
    fs::write(folder.path().join("main.c"), "int start(void); int main(void) { return start(); }").unwrap();
    for line in ["-shared -fPIC library.c -o libcufft.so.12", "main.c ./libcufft.so.12 -o main"] {
        let libcuda = INSTALLED.join("lib/ptx2spv/libcuda.so");
        succeed(Command::new("cc").args(line.split(' ')).arg("-Wl,--no-as-needed").arg(libcuda).current_dir(&folder));
    }
    let output = exec(Device::selected()[0]).arg("./main").current_dir(&folder).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains("cuFFT needs NVIDIA's own driver") && !stderr.contains("rebuild"), "{stderr}");
}
