//! Runs PTX kernels on OpenCL and Level Zero devices.
//!
//! The drivers are loaded at run time. A kernel is translated and built when it is first launched, for the shape of
//! that launch's block, and the device binary is kept in a [`Cache`].
//!
//! ```no_run
//! use runtime::{Context, Device, Launch};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let context = Context::new(&Device::select(None)?)?;
//! let source = ptx::Source::new("scale.ptx", std::fs::read("scale.ptx")?);
//! let kernel = context.load(ptx::Module::new(vec![source])?)?.kernel("scale")?;
//!
//! let stream = context.stream()?;
//! let data = stream.upload(&[0; 4096])?;
//! let launch = Launch::new([4, 1, 1], [256, 1, 1]);
//! // SAFETY: The kernel stays within its buffers.
//! unsafe { stream.launch(&kernel, &launch, &[data.as_argument(), &2f32.to_le_bytes()]) }?;
//! let result = stream.download(&data)?;
//! # Ok(()) }
//! ```
//!
//! The driver's compiler runs in a child process, which is this program or library loaded again and stopped before
//! `main`. If the compiler crashes or never ends, the kernel is built in a safer form. On its first use, a device is
//! [probed](Device::probed) there too.
//!
//! Copies and launches are checked, but what a kernel does with its addresses is not. Kernels are trusted like native
//! code: on a CPU device they run inside this process. So a launch is `unsafe`.

mod backend;
mod cache;
mod claim;
mod code;
mod compile;
mod config;
mod context;
mod cooperative;
mod device;
mod environment;
mod error;
mod exit;
mod info;
mod jobs;
mod launch;
mod memory;
mod module;
mod output;
mod probe;
mod profile;
mod program;
mod queue;
mod serve;
mod services;
mod stream;
pub mod texture;
mod worker;

pub use cache::{Cache, CacheUsage};
pub use claim::{Claim, Probes};
pub use code::{Code, Ptx};
pub use config::{Config, Limits};
pub use context::Context;
pub use device::Device;
pub use environment::variables;
pub use error::{DriverFailure, Error, Fault, LaunchError, Result};
pub use info::{Addressing, Api, DeviceInfo, DeviceKind, MemoryKind};
pub use launch::Launch;
pub use memory::{Allocation, Buffer, Mapping, PAGE_BYTES, Physical, Reservation, host_memory_bytes};
pub use module::{Build, Kernel, Module};
pub use output::Printer;
pub use ptx::host::FaultKind;
pub use stream::{Event, Stream};
