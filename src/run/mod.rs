//! `ptx2spv run`: one launch of one kernel.

mod argument;
#[cfg(unix)]
mod crash;
mod element;
mod npy;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use ptx::Target;
use runtime::{Context, Device, Kernel, Launch, Limits};

use self::argument::{Argument, Buffer};
use crate::failure::Failure;
use crate::input::Selection;
use crate::output;
use crate::settings::{Settings, block_shape, shape};

#[derive(Args)]
#[command(after_help = argument::FORMS)]
pub struct Run {
    /// PTX text, or a fatbin, object file, library or executable with PTX in it
    file: PathBuf,
    /// One for each of the kernel's parameters
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
    /// The kernel to launch [default: the only one]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The number of blocks
    #[arg(long, value_name = "X[,Y,Z]", value_parser = shape)]
    grid: [u32; 3],
    /// The number of threads in a block
    #[arg(long, value_name = "X[,Y,Z]", value_parser = block_shape)]
    block: [u32; 3],
    /// The number of blocks in a cluster
    #[arg(long, value_name = "X[,Y,Z]", value_parser = shape)]
    cluster: Option<[u32; 3]>,
    /// The dynamic shared memory of a block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// An index or part of a line from `ptx2spv devices` [default: $PTX2SPV_DEVICE, or a GPU, or a CPU]
    #[arg(long, value_name = "D")]
    device: Option<String>,
    /// Write buffer argument N to DIR/argN.bin instead of printing it
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Link another file; may be repeated
    #[arg(long, value_name = "FILE")]
    link: Vec<PathBuf>,
    /// Translate for this target, as when translating [default: the device's own]
    #[arg(long, value_name = "NAME")]
    target: Option<Target>,
    /// The room for what the kernel prints
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().printf_bytes)]
    #[arg(value_parser = value_parser!(u64).range(..=Limits::MAX_PRINTF_BYTES))]
    printf_bytes: u64,
    /// The size of the heap behind the kernel's malloc
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().heap_bytes)]
    #[arg(value_parser = value_parser!(u64).range(..=Limits::MAX_HEAP_BYTES))]
    heap_bytes: u64,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    selection: Selection,
}

impl Run {
    pub fn execute(self) -> Result<(), Failure> {
        let files = [std::slice::from_ref(&self.file), &self.link].concat();
        let module = self.selection.link(&files, self.kernel.as_slice())?;
        let name = self.kernel.clone().map_or_else(|| only_kernel(&module), Ok)?;
        let mut config = runtime::Config { target: self.target, ..self.settings.config()? };
        config.limits = Limits { printf_bytes: self.printf_bytes, heap_bytes: self.heap_bytes, ..config.limits };
        let context = Context::with_config(&Device::select(self.device.as_deref())?, config)?;
        let kernel = context.load(module)?.kernel(&name)?;
        let mut arguments = argument::parse_all(&self.arguments, kernel.manifest())?;

        self.launch(&context, &kernel, &mut arguments)?;

        let buffers = arguments.iter().enumerate().filter_map(|(index, argument)| match argument {
            Argument::Buffer(buffer) => Some((index, buffer)),
            Argument::Value { .. } => None,
        });
        match &self.save {
            Some(folder) => save(folder, buffers),
            None => print(buffers),
        }
    }

    /// Leaves the kernel's results in the buffers among `arguments`.
    fn launch(&self, context: &Context, kernel: &Kernel, arguments: &mut [Argument]) -> runtime::Result<()> {
        let launch = Launch::new(self.grid, self.block).with_shared(self.shared);
        let kernel = &self.cluster.map_or_else(|| Ok(kernel.clone()), |cluster| kernel.in_clusters(cluster))?;
        launch.check(kernel)?;
        let stream = context.stream()?;
        let upload = |argument: &Argument| match argument {
            Argument::Buffer(buffer) => stream.upload(&buffer.bytes).map(Some),
            Argument::Value { .. } => Ok(None),
        };
        let uploaded = arguments.iter().map(upload).collect::<runtime::Result<Vec<_>>>()?;
        let values = arguments
            .iter()
            .zip(&uploaded)
            .map(|(argument, uploaded)| uploaded.as_ref().map_or(argument.bytes(), runtime::Buffer::as_argument));

        // Drivers install handlers of their own while they build, so ours come after that.
        kernel.prepare(self.block)?;
        #[cfg(unix)]
        crash::report_as_device_failure();
        // SAFETY: The user vouches for the kernel, as for any program that they run.
        unsafe { stream.launch(kernel, &launch, &Vec::from_iter(values)) }?;
        stream.synchronize()?;

        for (argument, uploaded) in arguments.iter_mut().zip(&uploaded) {
            if let (Argument::Buffer(buffer), Some(uploaded)) = (argument, uploaded) {
                stream.read(uploaded.address(), &mut buffer.bytes)?;
            }
        }
        Ok(())
    }
}

fn only_kernel(module: &ptx::Module) -> Result<String, Failure> {
    match Vec::from_iter(module.kernel_names()).as_slice() {
        [] => Err(Failure::input("the module has no kernel")),
        [only] => Ok(only.to_string()),
        [first, rest @ ..] => Err(Failure::usage(format_args!(
            "the module has {} kernels; choose one, as in --kernel {first} (`ptx2spv list` names them)",
            rest.len() + 1
        ))),
    }
}

fn save<'a>(folder: &Path, buffers: impl Iterator<Item = (usize, &'a Buffer)>) -> Result<(), Failure> {
    let mut files = Vec::new();
    for (index, Buffer { bytes, npy_header, .. }) in buffers {
        files.push((format!("arg{index}.bin"), Cow::from(bytes)));
        files.extend(npy_header.iter().map(|header| (format!("arg{index}.npy"), [&header[..], bytes].concat().into())));
    }
    output::write_folder(folder, &files)
}

fn print<'a>(buffers: impl Iterator<Item = (usize, &'a Buffer)>) -> Result<(), Failure> {
    output::print(|out| {
        for (index, Buffer { element, bytes, .. }) in buffers {
            write!(out, "arg{index} {element}[{}]:", bytes.len() / element.bytes)?;
            for number in bytes.chunks(element.bytes) {
                out.write_all(b" ")?;
                element.print(number, out)?;
            }
            writeln!(out)?;
        }
        Ok(())
    })
}
