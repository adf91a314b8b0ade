//! Runs the twins on both CPU devices, each in a process of its own, and gives one table.

use std::path::PathBuf;
use std::{env, fs};

use clap::Args;
use harness::Device;

use crate::table::{Column, Table};
use crate::{Result, benchmarks, chart, gpu};

#[derive(Args)]
pub struct Cpus {
    /// Only these benchmarks
    names: Vec<String>,
    /// How often each kernel runs; the best time counts
    #[arg(long, default_value_t = 40)]
    rounds: u32,
    /// Draw the speeds on Intel's device in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

impl Cpus {
    pub fn execute(self) -> Result {
        let benchmarks = benchmarks::select(&self.names)?;
        let columns = vec![self.column(Device::Intel, "Intel's CPU runtime")?, self.column(Device::Pocl, "PoCL")?];
        let bars = Vec::from_iter(benchmarks.iter().map(|benchmark| benchmark.name).zip(columns[0].ratios.clone()));
        print!("{}", Table { benchmarks: &benchmarks, columns });
        self.chart.map_or(Ok(()), |path| Ok(fs::write(path, chart::svg(&bars)?)?))
    }

    fn column(&self, device: Device, title: &str) -> Result<Column> {
        let mut command = device.command(env::current_exe()?);
        command.args(["run", "--rounds", &self.rounds.to_string()]).args(&self.names);
        let printed = String::from_utf8(gpu::output(&mut command)?.stdout)?;
        // A benchmark's line has its name, two times and their ratio. The times have more digits.
        let ratios = printed.lines().filter_map(|line| {
            let mut times = line.split_whitespace().skip(1).map_while(|time| time.parse::<f64>().ok());
            Some(times.next()?.recip() * times.next()?)
        });
        Ok(Column { title: title.into(), ratios: ratios.collect() })
    }
}
