//! Measures what libcudart and libcuda add to an OpenCL device: to each kind of call, to a first launch, to memory use,
//! and to the loading of a library with many kernels.
//!
//! ```sh
//! cargo build --release -p ptx2spv -p ptx2spv-cuda --lib --bins --example overhead
//! target/release/ptx2spv exec -- target/release/examples/overhead [DEPENDENCY...] [LIBRARY]
//! ```

#![allow(clippy::undocumented_unsafe_blocks, reason = "every such block calls OpenCL or CUDA as documented")]

#[macro_use]
#[path = "../foreign.rs"]
mod foreign;

mod calls;
mod cudart;
mod opencl;

use std::ffi::{CString, c_void};
use std::process::Command;
use std::ptr::null_mut;
use std::time::Instant;
use std::{env, fs};

use cudarc::driver::{CudaContext, result, sys};
use runtime::variables;

use crate::foreign::{Result, open, succeed};

const SAXPY: &str = concat!(include_str!("../../../kernels/saxpy.ptx"), "\0");
const MATMUL: &str = concat!(include_str!("../../../kernels/matmul.ptx"), "\0");
const BLOCK: [u32; 3] = [32, 1, 1];

fn main() -> Result {
    let arguments = Vec::from_iter(env::args().skip(1));
    if let [mode, dependencies @ .., library] = &arguments[..]
        && mode == "--load"
    {
        dependencies.iter().try_for_each(|name| open(name).map(drop))?;
        return seconds(|| open(library).map(drop)).map(|seconds| println!("{seconds}"));
    }
    CudaContext::new(0).map(std::mem::forget)?;
    if arguments == ["--first-launch"] {
        return seconds(|| Loaded::new(MATMUL, "matmul")?.multiply()).map(|seconds| println!("{seconds}"));
    }
    println!("{}", runtime::Device::select(None)?);
    calls::compare(&cudart::Cudart::new()?, &opencl::OpenCl::new()?)?;
    registration(&arguments)?;
    first_launches()?;
    memory()
}

/// The seconds that a new process of this program reports.
fn in_child(configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<f64> {
    let output = configure(&mut Command::new(env::current_exe()?)).stderr(std::process::Stdio::inherit()).output()?;
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn seconds(work: impl FnOnce() -> Result) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Loading the last of `libraries` registers its kernels. The time includes all else that the dynamic linker does.
fn registration(libraries: &[String]) -> Result {
    let Some(library) = libraries.last() else { return Ok(()) };
    let rounds = (0..9).map(|_| in_child(|child| child.arg("--load").args(libraries))).collect::<Result<Vec<_>>>()?;
    println!("registration   {:.1} ms to load {library}", median(rounds.into_iter()) * 1e3);
    Ok(())
}

/// From loading the module to the end of its first launch, each time in a new process.
fn first_launches() -> Result {
    let round = |_| {
        let cache = tempfile::tempdir()?;
        // The drivers' own caches would hide the difference.
        let uncached = [("POCL_KERNEL_CACHE", "0"), ("MESA_SHADER_CACHE_DISABLE", "1"), ("NEO_CACHE_PERSISTENT", "0")];
        let attempt =
            || in_child(|child| child.arg("--first-launch").env(variables::CACHE_DIR, cache.path()).envs(uncached));
        Ok([attempt()?, attempt()?])
    };
    let rounds = (0..5).map(round).collect::<Result<Vec<_>>>()?;
    let [cold, cached] = [0, 1].map(|way| median(rounds.iter().map(|round| round[way] * 1e3)));
    println!("first launch   {cached:.1} ms from the cache, {cold:.1} ms without: {:.1} times quicker", cold / cached);
    Ok(())
}

fn memory() -> Result {
    let resident = || -> Result<f64> {
        let status = fs::read_to_string("/proc/self/status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    };
    let reload = |count| (0..count).try_for_each(|_| Loaded::new(SAXPY, "saxpy")?.saxpy(1));
    reload(100)?;
    let start = resident()?;
    Loaded::new(SAXPY, "saxpy")?.saxpy(100_000)?;
    let launched = resident()?;
    reload(1000)?;
    let reloaded = resident()?;
    println!(
        "memory         {start:.1} MiB, {launched:.1} after 100,000 launches, {reloaded:.1} after 1,000 module loads"
    );
    Ok(())
}

fn pointer<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

/// A module in libcuda, and one of its kernels.
struct Loaded(sys::CUmodule, sys::CUfunction);

impl Loaded {
    fn new(ptx: &str, kernel: &str) -> Result<Self> {
        let module = unsafe { result::module::load_data(ptx.as_ptr().cast()) }?;
        Ok(Self(module, unsafe { result::module::get_function(module, CString::new(kernel)?) }?))
    }

    fn launch(&self, count: u32, block: [u32; 3], parameters: &mut [*mut c_void]) -> Result {
        for _ in 0..count {
            unsafe { result::launch_kernel(self.1, (1, 1, 1), block.into(), 0, null_mut(), parameters) }?;
        }
        Ok(result::ctx::synchronize()?)
    }

    fn saxpy(&self, count: u32) -> Result {
        self.launch(count, BLOCK, &mut [pointer(&0u64); 4])
    }

    fn multiply(&self) -> Result {
        let matrices = unsafe { result::malloc_sync(2048) }?;
        let product = matrices + 1024;
        self.launch(1, [16, 16, 1], &mut [pointer(&product), pointer(&matrices), pointer(&matrices), pointer(&16)])
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        _ = unsafe { result::module::unload(self.0) };
    }
}
