//! The launch and the data of each benchmark. Its code is `NAME.cu`, `NAME.ptx` and `NAME.cl`.

use std::path::PathBuf;

use half::f16;
use runtime::Launch;

use crate::Result;
use crate::work::Event::*;
use crate::work::Hot::{self, *};
use Argument::*;

pub struct Benchmark {
    pub name: &'static str,
    pub launch: Launch,
    pub arguments: Vec<Argument>,
    /// What `gpu` measures.
    pub hot: Hot,
    /// The same in the twin, unless that is code of another kind.
    pub twins_hot: Hot,
}

/// A kernel's argument. Buffers hold the same pseudo-random numbers on every run.
#[derive(Clone, Copy)]
pub enum Argument {
    Int(u32),
    Float(f32),
    /// This many floats from 0.5 to 1.5.
    Floats(u32),
    /// This many f16 from -0.5 to 0.5.
    Halves(u32),
    /// This many words below a bound.
    Words(u32, u32),
    /// The offsets of this many rows of 1 to [`LONGEST_ROW`] elements, and of their end.
    RowStarts(u32),
}

const LONGEST_ROW: u32 = 16;

impl Benchmark {
    pub fn path(&self, extension: &str) -> PathBuf {
        harness::repository().join("kernels").join(self.name).with_extension(extension)
    }

    /// The tensor products are compared with code of another kind, so they stay out of the means.
    pub fn counts_in_mean(&self) -> bool {
        !self.name.ends_with("tensor")
    }
}

/// The benchmarks with these names, or all of them.
pub fn select(names: &[String]) -> Result<Vec<Benchmark>> {
    let mut all = all();
    if let Some(unknown) = names.iter().find(|&name| all.iter().all(|benchmark| benchmark.name != name)) {
        return Err(format!("there is no benchmark {unknown:?}").into());
    }
    all.retain(|benchmark| names.is_empty() || names.iter().any(|name| name == benchmark.name));
    Ok(all)
}

fn all() -> Vec<Benchmark> {
    let case = |name, launch, hot, arguments: &[Argument]| Benchmark {
        name,
        launch,
        arguments: arguments.to_vec(),
        hot,
        twins_hot: hot,
    };
    let one_result = Kernel(&[(BytesStored, 4)]);
    let line = |threads: u32| Launch::new([threads / 256, 1, 1], [256, 1, 1]);
    let square = |side: u32| Launch::new([side / 16, side / 16, 1], [16, 16, 1]);
    let ints = |count| Words(count, u32::MAX);
    let (n, side, matrix, rows, bodies) = (1 << 20, 1 << 10, 256, 1 << 16, 2048);
    let (image, product) = (Floats(side * side), Floats(matrix * matrix));
    let (halves, entries) = (Halves(matrix * matrix), rows * LONGEST_ROW);
    let warp_per_tile = Launch::new([matrix / 8, matrix / 16, 1], [32, 1, 1]);
    let block_per_tile = Launch::new([matrix / 32, matrix / 64, 1], [128, 1, 1]);
    let (weights, scales, octets) = (ints(side * side), Halves(side * side / 8), side / 2);
    let quantised = [Floats(side), weights, scales, ints(side), Floats(side / 8), Int(side), Int(octets)];
    let tokens = 256;
    let (queries, cache) = (Floats(64 * tokens), Halves(64 * tokens));
    vec![
        case("saxpy", line(n), one_result, &[Int(n), Float(0.25), Floats(n), Floats(n)]),
        case("stencil", square(side), one_result, &[image, image, Int(side), Int(side)]),
        case("convolution", square(side), one_result, &[image, image, Floats(25), Int(side), Int(side)]),
        case("transpose", square(side), one_result, &[image, image, Int(side)]),
        case("matmul", square(matrix), Loop(Barriers, 2), &[product, product, product, Int(matrix)]),
        case(
            "reduce_tree",
            line(n),
            Kernel(&[(BytesLoaded, 4), (SharedStores, 9)]),
            &[Floats(n / 256), Floats(n), Int(n)],
        ),
        case(
            "reduce_shuffle",
            line(n),
            Kernel(&[(BytesLoaded, 4), (SharedStores, 1)]),
            &[ints(n / 256), Words(n, 1000), Int(n)],
        ),
        case("scan", line(n), Kernel(&[(SharedStores, 9), (BytesStored, 4)]), &[ints(n), Words(n, 1000)]),
        case("histogram", line(n / 16), Loop(BytesLoaded, 1), &[ints(256), ints(n / 4), Int(n)]),
        case(
            "spmv",
            line(rows),
            Loop(BytesLoaded, 12),
            &[Floats(rows), RowStarts(rows), Words(entries, rows), Floats(entries), Floats(rows), Int(rows)],
        ),
        case("nbody", line(bodies), Loop(BytesLoaded, 16), &[Floats(4 * bodies), Floats(4 * bodies), Int(bodies)]),
        case(
            "black_scholes",
            line(n),
            one_result,
            &[Floats(n), Floats(n), Floats(n), Floats(n), Float(0.02), Float(0.3), Int(n)],
        ),
        case("softmax", line(256 * side), Loop(BytesStored, 4), &[image, image, Int(side)]),
        case("hash", line(n), Loop(Mentions(&[" 13:w", ", 13, "]), 1), &[ints(n), ints(n), Int(16), Int(n)]),
        case(
            "mandelbrot",
            square(512),
            Loop(Mentions(&["0x40800000:f", " 4.0"]), 1),
            &[ints(512 * 512), Int(512), Float(2.5 / 512.0), Int(256)],
        ),
        case("quantised", line(32 * side), Loop(BytesLoaded, 22), &quantised),
        case("attention", line(32 * tokens), Loop(BytesLoaded, 8), &[queries, queries, cache, cache, Int(tokens)]),
        Benchmark {
            twins_hot: Loop(BytesLoaded, 128),
            ..case("tensor", warp_per_tile, Loop(BytesLoaded, 24), &[product, halves, halves, Int(matrix)])
        },
        case("tiled_tensor", block_per_tile, Loop(Barriers, 2), &[product, halves, halves, Int(matrix)]),
    ]
}

impl Argument {
    pub fn is_buffer(self) -> bool {
        !matches!(self, Int(_) | Float(_))
    }

    /// The value, or the buffer's initial contents.
    pub fn bytes(self, seed: u64) -> Vec<u8> {
        let mut state = seed;
        let mut word = move || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 32) as u32
        };
        let fraction = |word: u32| word as f32 / u32::MAX as f32;
        match self {
            Int(value) => value.to_le_bytes().into(),
            Float(value) => value.to_le_bytes().into(),
            Floats(count) => (0..count).flat_map(|_| (fraction(word()) + 0.5).to_le_bytes()).collect(),
            Halves(count) => (0..count).flat_map(|_| f16::from_f32(fraction(word()) - 0.5).to_le_bytes()).collect(),
            Words(count, bound) => (0..count).flat_map(|_| (word() % bound).to_le_bytes()).collect(),
            RowStarts(count) => {
                let starts = std::iter::successors(Some(0), |start| Some(start + 1 + word() % LONGEST_ROW));
                starts.take(count as usize + 1).flat_map(u32::to_le_bytes).collect()
            }
        }
    }

    /// Whether the twins left the same in this buffer. Floats may differ by a ten-thousandth of the largest, since
    /// OpenCL C fuses and approximates as it likes.
    pub fn agrees(self, ours: &[u8], twins: &[u8]) -> bool {
        if !matches!(self, Floats(_)) {
            return ours == twins;
        }
        let floats = |bytes: &[u8]| Vec::from_iter(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes));
        let (ours, twins) = (floats(ours), floats(twins));
        let tolerance = 1e-4 * twins.iter().fold(0.0, |largest, value| value.abs().max(largest));
        ours.iter().zip(&twins).all(|(ours, twins)| (ours - twins).abs() <= tolerance)
    }
}
