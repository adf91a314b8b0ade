//! Ratios as the Markdown tables of `docs/performance.md`.

use std::fmt;

use crate::benchmarks::Benchmark;
use crate::geometric_mean;

/// A ratio for each benchmark.
pub struct Column {
    pub title: String,
    pub ratios: Vec<f64>,
}

pub struct Table<'a> {
    pub benchmarks: &'a [Benchmark],
    pub columns: Vec<Column>,
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |first: &str, cell: &dyn Fn(&Column) -> String| {
            writeln!(f, "| {first} | {} |", Vec::from_iter(self.columns.iter().map(cell)).join(" | "))
        };
        row("Kernel", &|column| column.title.clone())?;
        row("---", &|_| "--:".into())?;
        let (counted, others): (Vec<_>, Vec<_>) =
            (0..self.benchmarks.len()).partition(|&index| self.benchmarks[index].counts_in_mean());
        let mean = |column: &Column| geometric_mean(&Vec::from_iter(counted.iter().map(|&index| column.ratios[index])));
        for (indices, is_summed) in [(&counted, !counted.is_empty()), (&others, false)] {
            for &index in indices {
                row(&format!("`{}`", self.benchmarks[index].name), &|column| format!("{:.2}", column.ratios[index]))?;
            }
            if is_summed {
                row("**Geometric mean**", &|column| format!("**{:.2}**", mean(column)))?;
            }
        }
        Ok(())
    }
}
