//! Compares the hot code of the twins, as the real GPU compilers build it.

mod compilers;
mod hot;
mod listing;

use std::path::PathBuf;
use std::{fmt, fs};

use clap::Args;
use compilers::Compiled;
pub use compilers::{Build, Model, compiler_output, intel_compiler, output};
use hot::Route;
pub use hot::{Event, Hot};

use crate::benchmarks::{self, Benchmark};
use crate::{Result, geometric_mean};

#[derive(Args)]
pub struct Gpu {
    /// Only these benchmarks
    names: Vec<String>,
    /// Only these GPUs
    #[arg(long = "gpu", value_delimiter = ',', default_value = "bmg,dg2,navi31")]
    models: Vec<Model>,
    /// Keep the assembly in this folder, and beside it the instructions that were counted
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

/// The figures of one kernel's hot code.
struct Measured {
    compiled: Compiled,
    route: Route,
}

impl Measured {
    /// Kernels of different widths compare by what they spend on as many threads as a warp has.
    fn slots(&self) -> f64 {
        self.route.slots * 32.0 / self.compiled.simd_width as f64
    }

    fn counted_instructions(&self) -> String {
        let instructions = self.route.blocks.iter().flat_map(|&block| &self.compiled.listing[block].instructions);
        instructions.map(|instruction| format!("{:2}  {}\n", instruction.slots, instruction.text)).collect()
    }

    fn mark(&self) -> char {
        if self.route.is_incomplete { '+' } else { ' ' }
    }
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Compiled { registers, simd_width, spilled, .. } = self.compiled;
        write!(f, "{:>9.1}{}{:>7}", self.slots(), self.mark(), self.route.iterations)?;
        write!(f, "{registers:>5}{simd_width:>5}{spilled:>7}")
    }
}

impl Gpu {
    pub fn execute(self) -> Result {
        let benchmarks = benchmarks::select(&self.names)?;
        self.models.iter().try_for_each(|&model| self.table(model, &benchmarks))
    }

    /// AMD's twins flush subnormals, so ours do too, and a last column gives the ratio when they do not.
    fn table(&self, model: Model, benchmarks: &[Benchmark]) -> Result {
        let flush = model == Model::Navi31;
        let columns = "    slots  unroll regs SIMD spills";
        let last = if flush { "  with subnormals" } else { "" };
        println!("{model:<16}{:>34}{:>34}\n{:<16}{columns}{columns}   ratio{last}", "ours", "twin", "");
        let (mut ratios, mut exact_ratios) = (Vec::new(), Vec::new());
        for benchmark in benchmarks {
            let job = Build { file: benchmark.path("ptx"), block: benchmark.launch.block.into(), flush };
            let measure =
                |job: &Build, hot, label| self.measure(model, job, hot, &format!("{}.{model}.{label}", benchmark.name));
            let ours = measure(&job, benchmark.hot, "ours")?;
            let twin = measure(&Build { file: benchmark.path("cl"), ..job.clone() }, benchmark.twins_hot, "twin")?;
            let ratio = ours.slots() / twin.slots();
            print!("{:<16}{ours}{twin}{ratio:>8.2}", benchmark.name);
            ratios.extend(benchmark.counts_in_mean().then_some(ratio));
            if flush {
                let exact = measure(&Build { flush: false, ..job }, benchmark.hot, "exact")?;
                print!("{:>17.2}{}", exact.slots() / twin.slots(), exact.mark());
                exact_ratios.extend(benchmark.counts_in_mean().then_some(exact.slots() / twin.slots()));
            }
            println!();
        }
        let exact = if flush { format!("{:>17.2}", geometric_mean(&exact_ratios)) } else { String::new() };
        println!("{:<84}{:>8.2}{exact}\n", "geometric mean, without tensor", geometric_mean(&ratios));
        Ok(())
    }

    fn measure(&self, model: Model, job: &Build, hot: Hot, name: &str) -> Result<Measured> {
        let compiled = job.compile(model)?;
        self.keep(&format!("{name}.s"), &(compiled.assembly.clone() + &compiled.metadata))?;
        let route = hot.route(&compiled.listing).ok_or_else(|| format!("{name}: no route does the source's work"))?;
        let measured = Measured { compiled, route };
        self.keep(&format!("{name}.hot"), &measured.counted_instructions())?;
        Ok(measured)
    }

    fn keep(&self, name: &str, text: &str) -> Result {
        let Some(folder) = &self.keep else { return Ok(()) };
        fs::create_dir_all(folder)?;
        Ok(fs::write(folder.join(name), text)?)
    }
}
