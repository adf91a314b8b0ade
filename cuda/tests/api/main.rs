//! The built library on real devices, called through cudarc's raw bindings.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every call is into the C API under test")]

mod attributes;
mod contexts;
mod exit;
mod faults;
mod graphs;
mod launches;
mod memory;
mod modules;
mod streams;
mod symbols;
mod tensor_maps;
mod textures;
mod workers;

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::mpsc;

use cudarc::driver::sys::{CUresult::*, *};

const KERNELS: &str = concat!(include_str!("kernels.ptx"), "\0");
const DEFAULT: CUstream = null_mut();

/// Runs `body` on each device, in a process of its own, with a fresh current context.
fn in_context(body: impl FnOnce()) {
    harness::with_libcuda(|_| {
        ok(unsafe { cuInit(0) });
        new_context();
        body();
    });
}

fn new_context() -> CUcontext {
    get(|context| unsafe { cuCtxCreate_v4(context, null_mut(), 0, 0) })
}

#[track_caller]
fn ok(result: CUresult) {
    assert_eq!(result, CUDA_SUCCESS);
}

/// The result of a call that succeeds.
#[track_caller]
fn get<T>(call: impl FnOnce(*mut T) -> CUresult) -> T {
    let mut value = MaybeUninit::zeroed();
    ok(call(value.as_mut_ptr()));
    unsafe { value.assume_init() }
}

/// A place for a result that is of no interest.
fn ignored<T>() -> *mut T {
    Box::leak(Box::new(MaybeUninit::zeroed())).as_mut_ptr()
}

/// Not on AMD's GPUs.
fn can_map_host_memory() -> bool {
    get(|can| unsafe { cuDeviceGetAttribute(can, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 0) }) == 1
}

fn address_of<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

fn upload(words: &[u32]) -> CUdeviceptr {
    let address = get(|address| unsafe { cuMemAlloc_v2(address, size_of_val(words)) });
    ok(unsafe { cuMemcpyHtoD_v2(address, words.as_ptr().cast(), size_of_val(words)) });
    address
}

#[track_caller]
fn download<const N: usize>(address: CUdeviceptr) -> [u32; N] {
    get(|words: *mut [u32; N]| unsafe { cuMemcpyDtoH_v2(words.cast(), address, N * 4) })
}

fn stream(flags: u32) -> CUstream {
    get(|stream| unsafe { cuStreamCreate(stream, flags) })
}

fn event() -> CUevent {
    get(|event| unsafe { cuEventCreate(event, 0) })
}

fn load(ptx: &str) -> CUmodule {
    get(|module| unsafe { cuModuleLoadData(module, ptx.as_ptr().cast()) })
}

fn function(module: CUmodule, name: &CStr) -> CUfunction {
    get(|function| unsafe { cuModuleGetFunction(function, module, name.as_ptr()) })
}

fn launch(function: CUfunction, threads: u32, stream: CUstream, parameters: &[*mut c_void]) -> CUresult {
    unsafe { cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, parameters.as_ptr().cast_mut(), null_mut()) }
}

/// Launches `affine` on two words.
fn affine(function: CUfunction, stream: CUstream, data: CUdeviceptr, factor: u32, offset: u16) -> CUresult {
    launch(function, 2, stream, &[address_of(&factor), address_of(&data), address_of(&offset)])
}

/// Holds `stream` up until the result is dropped.
fn hold(stream: CUstream) -> mpsc::Sender<()> {
    unsafe extern "C" fn wait(held: *mut c_void) {
        _ = unsafe { Box::<mpsc::Receiver<()>>::from_raw(held.cast()) }.recv();
    }
    let (release, held) = mpsc::channel();
    ok(unsafe { cuLaunchHostFunc(stream, Some(wait), Box::into_raw(Box::new(held)).cast()) });
    release
}
