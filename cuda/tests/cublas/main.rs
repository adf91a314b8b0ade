//! The built cuBLAS, cuBLASLt and cuSOLVER on real devices, against the definitions of their routines in f64.
//!
//! Away from our libcuda, the binary tests whichever libraries the system has. NVIDIA's give less than these tests ask:
//! `docs/cublas.md` says where.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every call is into the C API under test")]

mod data;
mod factorisations;
mod gemm;
mod level1;
mod level2;
mod lt;
mod statuses;
mod streams;
mod trsm;

use std::env;
use std::io::Write;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::LazyLock;

use blas::Element::{self, *};
use cudarc::cublas::sys::cublasOperation_t::*;
use cudarc::cublas::sys::cublasStatus_t::*;
use cudarc::cublas::sys::*;
use cudarc::driver::sys as cu;
use fastrand::Rng;
use libloading::Library;

use crate::data::*;

/// Runs `body` on each device, in a process of its own, with a new handle.
fn with_handle(body: impl FnOnce(cublasHandle_t, &mut Rng)) {
    harness::with_libcuda(|_| {
        install_libraries();
        let seed = env::var("PTX2SPV_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
        driver(unsafe { cu::cuInit(0) });
        let handle = get(|handle| unsafe { cublasCreate_v2(handle) });
        body(handle, &mut Rng::with_seed(seed));
        ok(unsafe { cublasDestroy_v2(handle) });
    });
}

fn is_ours() -> bool {
    env::current_exe().unwrap().with_file_name("libcuda.so").exists()
}

/// Puts them first on the search path, under the names that cudarc tries first.
fn install_libraries() {
    let folder = env::current_exe().unwrap().with_file_name("");
    for library in stubs::LIBRARIES.iter().filter(|it| is_ours() && it.major == 13 && it.name != "cudart") {
        let mut file = tempfile::NamedTempFile::new_in(&folder).unwrap();
        file.write_all(library.bytes).unwrap();
        file.persist(folder.join(format!("lib{}.so", library.name))).unwrap();
    }
}

#[track_caller]
fn ok(status: cublasStatus_t) {
    assert_eq!(status, CUBLAS_STATUS_SUCCESS);
}

#[track_caller]
fn driver(result: cu::CUresult) {
    assert_eq!(result, cu::CUresult::CUDA_SUCCESS);
}

/// The result of a call that succeeds.
#[track_caller]
fn get<T, Status: std::fmt::Debug>(call: impl FnOnce(*mut T) -> Status) -> T {
    let mut value = MaybeUninit::zeroed();
    let status = format!("{:?}", call(value.as_mut_ptr()));
    assert!(status.ends_with("_SUCCESS"), "{status}");
    unsafe { value.assume_init() }
}

/// The status of a function whose arguments all fit integer registers.
fn call(name: &str, arguments: &[i64]) -> u32 {
    #[rustfmt::skip]
    type Function = unsafe extern "C" fn(
        i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64,
    ) -> u32;
    static LIBRARIES: LazyLock<[Library; 2]> =
        LazyLock::new(|| ["libcublas.so", "libcusolver.so"].map(|file| unsafe { Library::new(file) }.unwrap()));
    let function: Function = *LIBRARIES.iter().find_map(|it| unsafe { it.get(name.as_bytes()) }.ok()).expect(name);
    let mut all = [0; 20];
    all[..arguments.len()].copy_from_slice(arguments);
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t] = all;
    unsafe { function(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t) }
}

fn operation(is_transposed: bool) -> cublasOperation_t {
    if is_transposed { CUBLAS_OP_T } else { CUBLAS_OP_N }
}

fn data_type(element: Element) -> cudaDataType {
    match element {
        F64 => cudaDataType::CUDA_R_64F,
        F32 => cudaDataType::CUDA_R_32F,
        F16 => cudaDataType::CUDA_R_16F,
        Bf16 => cudaDataType::CUDA_R_16BF,
        I8 => cudaDataType::CUDA_R_8I,
        I32 => cudaDataType::CUDA_R_32I,
        I64 => cudaDataType::CUDA_R_64I,
    }
}

/// Chooses a pointer mode at random, and returns whether it is the device's.
fn any_pointer_mode(handle: cublasHandle_t, random: &mut Rng) -> bool {
    use cublasPointerMode_t::*;
    let on_device = random.bool();
    ok(unsafe {
        cublasSetPointerMode_v2(handle, if on_device { CUBLAS_POINTER_MODE_DEVICE } else { CUBLAS_POINTER_MODE_HOST })
    });
    on_device
}

/// A size that is often zero, one or next to the edge of a tile.
fn any_size(random: &mut Rng, limit: usize) -> usize {
    match random.u8(..16) {
        0 => 0,
        1 => 1,
        2..5 => random.usize(2..10),
        5..9 => (1 << random.u32(4..=limit.ilog2())) + random.usize(..3) - 1,
        _ => random.usize(9..limit),
    }
}

fn any_stride(random: &mut Rng) -> i32 {
    random.choice([1, 1, 1, 2, 3, -1, -2]).unwrap()
}

fn any_factor(random: &mut Rng) -> f64 {
    random.choice([0., 1., 1., -1., 2., -3.]).unwrap()
}
