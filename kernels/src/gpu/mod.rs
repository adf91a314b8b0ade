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

use crate::Result;
use crate::benchmarks::{self, Benchmark};
use crate::table::{Column, Table};
use crate::work::Hot;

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
        let mut columns = Vec::new();
        for &model in &self.models {
            columns.extend(self.compare(model, &benchmarks)?);
        }
        print!("{}", Table { benchmarks: &benchmarks, columns });
        Ok(())
    }

    /// Prints the details. AMD's twins flush subnormals, so ours do too, and a second column is for when they do not.
    fn compare(&self, model: Model, benchmarks: &[Benchmark]) -> Result<Vec<Column>> {
        let flush = model == Model::Navi31;
        let (headings, last) = ("    slots  unroll regs SIMD spills", if flush { "  with subnormals" } else { "" });
        println!("{model:<16}{:>34}{:>34}\n{:<16}{headings}{headings}   ratio{last}", "ours", "twin", "");
        let titles = [model.to_string(), format!("{model}, subnormals kept")].into_iter().take(1 + usize::from(flush));
        let mut columns = Vec::from_iter(titles.map(|title| Column { title, ratios: Vec::new() }));
        for benchmark in benchmarks {
            let job = Build { file: benchmark.path("ptx"), block: benchmark.launch.block.into(), flush };
            let measure =
                |job: &Build, hot, label| self.measure(model, job, hot, &format!("{}.{model}.{label}", benchmark.name));
            let ours = measure(&job, benchmark.hot, "ours")?;
            let twin = measure(&Build { file: benchmark.path("cl"), ..job.clone() }, benchmark.twins_hot, "twin")?;
            print!("{:<16}{ours}{twin}{:>8.2}", benchmark.name, ours.slots() / twin.slots());
            columns[0].ratios.push(ours.slots() / twin.slots());
            if flush {
                let exact = measure(&Build { flush: false, ..job }, benchmark.hot, "exact")?;
                print!("{:>17.2}{}", exact.slots() / twin.slots(), exact.mark());
                columns[1].ratios.push(exact.slots() / twin.slots());
            }
            println!();
        }
        println!();
        Ok(columns)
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
