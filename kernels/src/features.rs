//! Times textures, the heap, `printf` and calls through pointers, each against a kernel that does without.

use std::time::Instant;

use clap::Args;
use ptx::Source;
use runtime::texture::{AddressMode, Encoding, Filter, Format, Resource, Sampler, Shape};
use runtime::{Config, Context, Device, Launch, Printer};

use crate::Result;
use crate::benchmarks::Argument;

const SIDE: u32 = 512;

/// The kernel in `features.cu`, what it does, its threads, and how often each does that.
const FEATURES: [(&str, &str, u32, u32); 4] = [
    ("texture", "A bilinear fetch from a 2D texture", SIDE * SIDE, 1),
    ("heap", "`malloc` and `free` of 32 bytes", 1 << 15, 1),
    ("print", "`printf` of two numbers, with the host's formatting", 1 << 14, 1),
    ("calls", "A call through a pointer", 1 << 16, SIDE / 16),
];

#[derive(Args)]
pub struct Features {
    /// An index or part of a name from `ptx2spv devices`
    #[arg(long)]
    device: Option<String>,
    /// How often each kernel runs; the best time counts
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

impl Features {
    pub fn execute(self) -> Result {
        let device = Device::select(self.device.as_deref())?;
        let config = Config { printer: Printer::new(|_| {}), cache: None, ..Config::from_env()? };
        let context = Context::with_config(&device, config)?;
        let module = context.load(ptx::Module::new(vec![Source::new("features", include_str!("../features.ptx"))])?)?;
        let (stream, floats) = (context.stream()?, Argument::Floats(SIDE * SIDE));
        let (texels, side) = (floats.bytes(1), SIDE.to_le_bytes());
        let format = Format { encoding: Encoding::Float, channel_bytes: 4, channels: 1 };
        let image = stream.upload_image(format, Shape::new([SIDE, SIDE, 1]), &texels)?;
        let sampler =
            Sampler { filter: Filter::Linear, address_modes: [AddressMode::ClampToEdge; 3], ..Sampler::default() };
        let (texture, input) = (context.object(Resource::Texture(&image, &sampler))?, stream.upload(&texels)?);

        println!("{device}\n\n| Operation | Nanoseconds | Without the feature | Times as long |\n|---|--:|--:|--:|");
        for (name, operation, threads, repeats) in FEATURES {
            let kernels = [module.kernel(name)?, module.kernel(&format!("{name}_plain"))?];
            let outputs = [context.zeroed(texels.len() as u64)?, context.zeroed(texels.len() as u64)?];
            let mut best = [f64::INFINITY; 2];
            // One more round, since the first builds the kernels.
            for nth in (0..=self.rounds).flat_map(|_| 0..2) {
                let arguments = [outputs[nth].as_argument(), input.as_argument(), texture.as_argument(), &side];
                let start = Instant::now();
                // SAFETY: Each thread has its own float in both buffers.
                unsafe { stream.launch(&kernels[nth], &Launch::new([threads / 64, 1, 1], [64, 1, 1]), &arguments) }?;
                stream.synchronize()?;
                best[nth] = best[nth].min(start.elapsed().as_secs_f64() * 1e9 / f64::from(threads * repeats));
            }
            if !floats.agrees(&stream.download(&outputs[0])?, &stream.download(&outputs[1])?) {
                return Err(format!("{name}: the two forms disagree").into());
            }
            println!("| {operation} | {:.2} | {:.2} | {:.1} |", best[0], best[1], best[0] / best[1]);
        }
        Ok(())
    }
}
