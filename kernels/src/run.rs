//! Runs the twins against each other.

use clap::Args;
use cpu_time::ProcessTime;
use ptx::Target;
use runtime::{Buffer, Config, Context, Device, Kernel, Stream};

use crate::benchmarks::{self, Benchmark};
use crate::{Result, geometric_mean, twins};

#[derive(Args)]
pub struct Run {
    /// Only these benchmarks
    names: Vec<String>,
    /// An index or part of a name from `ptx2spv devices`
    #[arg(long)]
    device: Option<String>,
    /// Translate for this target instead of the device's own; `portable` shows the cost of warps without subgroups
    #[arg(long)]
    target: Option<Target>,
    /// How often each kernel runs; the best time counts
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Measure this process's CPU time, not the device's clock: for a CPU device on a busy machine
    #[arg(long)]
    cpu_time: bool,
}

impl Run {
    pub fn execute(self) -> Result {
        let device = Device::select(self.device.as_deref())?;
        let context =
            Context::with_config(&device, Config { target: self.target, cache: None, ..Config::from_env()? })?;
        println!("{device}\n{:<16}{:>10}{:>10}{:>8}  strategy", "", "ours, ms", "twin, ms", "speed");
        let mut speeds = Vec::new();
        for benchmark in benchmarks::select(&self.names)? {
            let kernels = [twins::translated(&context, &benchmark)?, twins::native(&context, &benchmark)?];
            let strategy = kernels[0].build(Some(benchmark.launch.block))?.manifest.strategy;
            let [ours, twin] = self.measure(&context.stream()?, &benchmark, &kernels)?.map(|seconds| seconds * 1e3);
            println!("{:<16}{ours:>10.3}{twin:>10.3}{:>8.2}  {strategy:?}", benchmark.name, twin / ours);
            speeds.extend(benchmark.counts_in_mean().then_some(twin / ours));
        }
        println!("{:<36}{:>8.2}", "geometric mean, without tensor", geometric_mean(&speeds));
        Ok(())
    }

    /// The best time of each kernel, in seconds. They take turns on the same buffers.
    fn measure(&self, stream: &Stream, benchmark: &Benchmark, kernels: &[Kernel; 2]) -> Result<[f64; 2]> {
        let initial = Vec::from_iter(benchmark.arguments.iter().zip(1..).map(|(argument, seed)| argument.bytes(seed)));
        let mut buffers: Vec<(usize, Buffer)> = Vec::new();
        for (index, _) in benchmark.arguments.iter().enumerate().filter(|(_, argument)| argument.is_buffer()) {
            buffers.push((index, stream.upload(&initial[index])?));
        }
        let mut values = Vec::from_iter(initial.iter().map(Vec::as_slice));
        buffers.iter().for_each(|(index, buffer)| values[*index] = buffer.as_argument());

        let outputs = |kernel| -> Result<Vec<Vec<u8>>> {
            buffers.iter().try_for_each(|(index, buffer)| stream.write(buffer.address(), &initial[*index]))?;
            // SAFETY: A benchmark stays within its buffers.
            unsafe { stream.launch(kernel, &benchmark.launch, &values) }?;
            buffers.iter().map(|(_, buffer)| Ok(stream.download(buffer)?)).collect()
        };
        for (((index, _), ours), twins) in buffers.iter().zip(outputs(&kernels[0])?).zip(outputs(&kernels[1])?) {
            if !benchmark.arguments[*index].agrees(&ours, &twins) {
                return Err(format!("{}: the twins disagree on argument {index}", benchmark.name).into());
            }
        }

        let mut best = [f64::INFINITY; 2];
        for _ in 0..self.rounds {
            for (kernel, best) in kernels.iter().zip(&mut best) {
                let (cpu_start, device_start) = (ProcessTime::now(), stream.record()?);
                // SAFETY: A benchmark stays within its buffers.
                unsafe { stream.launch(kernel, &benchmark.launch, &values) }?;
                let device_time = stream.record()?.seconds_since(&device_start)?;
                *best = best.min(if self.cpu_time { cpu_start.elapsed().as_secs_f64() } else { device_time });
            }
        }
        Ok(best)
    }
}
