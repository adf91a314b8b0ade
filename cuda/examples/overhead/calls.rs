//! Times the same work through libcudart and directly in OpenCL, in turns.

use crate::{Result, median, seconds};

const ROUNDS: usize = 21;
const ROUND_SECONDS: f64 = 0.01;
const LARGEST: usize = 256 << 20;
const SIZES: [(usize, &str); 4] = [(4, "4 bytes"), (64 << 10, "64 KiB"), (4 << 20, "4 MiB"), (LARGEST, "256 MiB")];

/// The launches in a graph. OpenCL has no graphs, and makes them one by one.
pub const GRAPH_LAUNCHES: usize = 100;

/// A way to reach the device. The kernel is `saxpy`, with no elements to work on.
pub trait Api {
    fn launch(&self) -> Result;
    fn launch_graph(&self) -> Result;
    fn allocate(&self, len: usize) -> Result<u64>;
    fn free(&self, address: u64) -> Result;
    fn fill(&self, to: u64, len: usize) -> Result;
    /// Waits for a copy to or from the host.
    fn copy(&self, to: u64, from: u64, len: usize) -> Result;
    /// Only submits a copy within the device.
    fn copy_on_device(&self, to: u64, from: u64, len: usize) -> Result;
    fn finish(&self) -> Result;
}

/// An API with two buffers of the largest size.
struct Side<'a> {
    api: &'a dyn Api,
    first: u64,
    second: u64,
}

impl<'a> Side<'a> {
    fn new(api: &'a dyn Api) -> Result<Self> {
        let (first, second) = (api.allocate(LARGEST)?, api.allocate(LARGEST)?);
        api.fill(first, LARGEST).and(api.fill(second, LARGEST)).and(api.finish())?;
        Ok(Self { api, first, second })
    }
}

pub fn compare(ours: &dyn Api, direct: &dyn Api) -> Result {
    let (sides, mut host) = ([Side::new(ours)?, Side::new(direct)?], vec![1u8; LARGEST]);
    let host = host.as_mut_ptr() as u64;
    let row = |name: &str, work: &dyn Fn(&Side) -> Result| row(name, &sides, work);
    println!("{:<36}{:>12}{:>12}{:>7}", "µs", "libcudart", "OpenCL", "ratio");
    row("launch", &|side| side.api.launch())?;
    row("launch and wait", &|side| side.api.launch().and(side.api.finish()))?;
    row("graph of 100 launches", &|side| side.api.launch_graph())?;
    for (len, size) in SIZES {
        row(&format!("allocate and free {size}"), &|side| side.api.free(side.api.allocate(len)?))?;
        row(&format!("memset and wait, {size}"), &|side| side.api.fill(side.first, len).and(side.api.finish()))?;
        row(&format!("copy to the device, {size}"), &|side| side.api.copy(side.first, host, len))?;
        row(&format!("copy to the host, {size}"), &|side| side.api.copy(host, side.first, len))?;
        row(&format!("copy within and wait, {size}"), &|side| {
            side.api.copy_on_device(side.second, side.first, len).and(side.api.finish())
        })?;
    }
    sides.iter().try_for_each(|side| side.api.free(side.first).and(side.api.free(side.second)))
}

/// Prints the median time of one call on each side, and the median of the rounds' ratios.
fn row(name: &str, sides: &[Side; 2], work: &dyn Fn(&Side) -> Result) -> Result {
    let each = |side: &Side, count: u32| -> Result<f64> {
        Ok(seconds(|| (0..count).try_for_each(|_| work(side)).and(side.api.finish()))? / f64::from(count))
    };
    let mut count = 1;
    each(&sides[0], 1).and(each(&sides[1], 1))?;
    while each(&sides[1], count)? * f64::from(count) < ROUND_SECONDS {
        count *= 2;
    }
    let rounds = (0..ROUNDS).map(|_| Ok([each(&sides[0], count)?, each(&sides[1], count)?]));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    let [ours, direct] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side] * 1e6)));
    let ratio = median(rounds.iter().map(|[ours, direct]| ours / direct));
    println!("{name:<36}{ours:>12.2}{direct:>12.2}{ratio:>7.2}");
    Ok(())
}
