//! Times `cublasSgemm` against CLBlast on the same device, and compares their results.
//!
//! ```sh
//! cargo build --release -p ptx2spv -p ptx2spv-cuda --lib --bins --example sgemm
//! target/release/ptx2spv exec -- target/release/examples/sgemm libclblast.so.1 [NT:MxNxK]...
//! ```

#![allow(clippy::undocumented_unsafe_blocks, reason = "every such block calls a C library as documented")]

#[macro_use]
mod foreign;

use std::env;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use cudarc::driver::{CudaContext, CudaStream};

use crate::foreign::{Object, Result, find_device, open, succeed};

const SHAPES: &str = "NN:64x64x64 NN:128x128x128 NN:256x256x256 NN:512x512x512 NN:1024x1024x1024 NN:2048x2048x2048 \
    NT:1024x1024x1024 TN:1024x1024x1024 NN:1000x1000x1000 NN:2048x1x2048 TN:2048x1x2048 NN:2048x8x2048 TN:2048x8x2048 \
    NN:2048x32x2048 TN:2048x32x2048 NN:16x2048x2048 NN:2048x2048x16 TN:32x32x32768";

/// The two take turns for this long, and at least three times.
const PATIENCE: Duration = Duration::from_millis(300);

functions! {
    struct OpenCl {
        fn clCreateContext(usize, u32, &Object, usize, usize, usize) -> Object;
        fn clCreateCommandQueueWithProperties(Object, Object, usize, usize) -> Object;
        fn clCreateBuffer(Object, u64, usize, *const f32, usize) -> Object;
        fn clReleaseMemObject(Object) -> i32;
        fn clEnqueueReadBuffer(Object, Object, u32, usize, usize, *mut f32, u32, usize, usize) -> i32;
        fn clFinish(Object) -> i32;
    }
}

functions! {
    struct ClBlast {
        fn CLBlastSgemm(
            i32, i32, i32, usize, usize, usize, f32, Object, usize, usize, Object, usize, usize, f32, Object, usize,
            usize, &Object, usize,
        ) -> i32;
    }
}

struct Rivals {
    cublas: CudaBlas,
    stream: Arc<CudaStream>,
    clblast: ClBlast,
    cl: OpenCl,
    context: Object,
    queue: Object,
}

fn main() -> Result {
    let mut arguments = env::args().skip(1);
    let rivals = Rivals::new(&arguments.next().ok_or("name CLBlast's library")?)?;
    let given = Vec::from_iter(arguments).join(" ");
    println!("{}\n\n| Shape | GFLOP/s | CLBlast's | Ratio |\n|---|--:|--:|--:|", runtime::Device::select(None)?);
    for shape in if given.is_empty() { SHAPES } else { &given }.split_whitespace() {
        let product = parse(shape).ok_or("a shape is like NT:64x32x16")?;
        let operations = 2e-9 * f64::from(product.m) * f64::from(product.n) * f64::from(product.k);
        let [ours, theirs] = rivals.race(product)?.map(|seconds| operations / seconds);
        println!("| {shape} | {ours:.1} | {theirs:.1} | {:.2} |", ours / theirs);
    }
    Ok(())
}

fn parse(shape: &str) -> Option<GemmConfig<f32>> {
    let (transposes, sizes) = shape.split_once(':')?;
    let [m, n, k] = sizes.split('x').map(|size| size.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()?;
    let (transa, lda) = if transposes.starts_with('T') { (CUBLAS_OP_T, k) } else { (CUBLAS_OP_N, m) };
    let (transb, ldb) = if transposes.ends_with('T') { (CUBLAS_OP_T, n) } else { (CUBLAS_OP_N, k) };
    Some(GemmConfig { transa, transb, m, n, k, alpha: 1., lda, ldb, beta: 0., ldc: m })
}

/// Small integers, whose sums are exact in any order.
fn numbers(len: usize) -> Vec<f32> {
    let mut numbers = Vec::from_iter((0..251u8).map(|index| f32::from(index % 7) - 3.)).repeat(len.div_ceil(251));
    numbers.truncate(len);
    numbers
}

impl Rivals {
    fn new(clblast: &str) -> Result<Self> {
        let (stream, cl) = (CudaContext::new(0)?.default_stream(), OpenCl::find(open("libOpenCL.so.1")?)?);
        let (_, device) = find_device(&runtime::Device::select(None)?.info().name)?;
        let context = (cl.clCreateContext)(0, 1, &device, 0, 0, 0);
        let queue = (cl.clCreateCommandQueueWithProperties)(context, device, 0, 0);
        Ok(Self {
            cublas: CudaBlas::new(stream.clone())?,
            stream,
            clblast: ClBlast::find(open(clblast)?)?,
            cl,
            context,
            queue,
        })
    }

    /// The best time of each, in seconds.
    fn race(&self, product: GemmConfig<f32>) -> Result<[f64; 2]> {
        const COLUMN_MAJOR: i32 = 102;
        const NO_TRANSPOSE: i32 = 111;
        const COPY_HOST_PTR: u64 = 1 << 5;
        let Self { cublas, stream, clblast, cl, context, queue } = self;
        let [m, n, k, lda, ldb] = [product.m, product.n, product.k, product.lda, product.ldb].map(|size| size as usize);
        let mut host = [m * k, k * n, m * n].map(numbers);

        let (a, b, mut ours) =
            (stream.clone_htod(&host[0])?, stream.clone_htod(&host[1])?, stream.clone_htod(&host[2])?);
        let mut run_ours = || {
            unsafe { cublas.gemm(product, &a, &b, &mut ours) }?;
            Ok(stream.synchronize()?)
        };
        let upload =
            |numbers: &Vec<f32>| (cl.clCreateBuffer)(*context, COPY_HOST_PTR, 4 * numbers.len(), numbers.as_ptr(), 0);
        let buffers @ [a, b, theirs] = host.each_ref().map(upload);
        let [ta, tb] = [product.transa, product.transb].map(|operation| NO_TRANSPOSE + operation as i32);
        let mut run_theirs = || {
            succeed((clblast.CLBlastSgemm)(
                COLUMN_MAJOR,
                ta,
                tb,
                m,
                n,
                k,
                1.,
                a,
                0,
                lda,
                b,
                0,
                ldb,
                0.,
                theirs,
                0,
                m,
                queue,
                0,
            ))?;
            succeed((cl.clFinish)(*queue))
        };
        let times = best_times([&mut run_ours, &mut run_theirs])?;

        succeed((cl.clEnqueueReadBuffer)(*queue, theirs, 1, 0, 4 * m * n, host[2].as_mut_ptr(), 0, 0, 0))?;
        buffers.into_iter().try_for_each(|buffer| succeed((cl.clReleaseMemObject)(buffer)))?;
        if stream.clone_dtoh(&ours)? == host[2] { Ok(times) } else { Err("the results differ".into()) }
    }
}

fn best_times(mut runs: [&mut dyn FnMut() -> Result; 2]) -> Result<[f64; 2]> {
    // The first run builds the kernels.
    runs.iter_mut().try_for_each(|run| run())?;
    let (mut best, mut rounds, start) = ([f64::INFINITY; 2], 0, Instant::now());
    while rounds < 3 || start.elapsed() < PATIENCE {
        for (best, run) in best.iter_mut().zip(&mut runs) {
            let start = Instant::now();
            run()?;
            *best = best.min(start.elapsed().as_secs_f64());
        }
        rounds += 1;
    }
    Ok(best)
}
