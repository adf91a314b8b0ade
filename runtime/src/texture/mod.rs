//! Textures and surfaces. Kernels sample them with ordinary loads, through a descriptor in device memory.
//!
//! ```no_run
//! use runtime::texture::{Encoding, Filter, Format, Resource, Sampler, Shape};
//!
//! # fn run(stream: &runtime::Stream, kernel: &runtime::Kernel, pixels: &[u8]) -> runtime::Result<()> {
//! let format = Format { encoding: Encoding::UnsignedNormalized, channel_bytes: 1, channels: 4 };
//! let image = stream.upload_image(format, Shape::new([640, 480, 1]), pixels)?;
//! let sampler = Sampler { filter: Filter::Linear, ..Sampler::default() };
//! let texture = stream.context().object(Resource::Texture(&image, &sampler))?;
//! // SAFETY: The kernel stays within its buffers.
//! unsafe { stream.launch(kernel, &runtime::Launch::new([40, 30, 1], [16, 16, 1]), &[texture.as_argument()]) }?;
//! # Ok(()) }
//! ```

mod descriptor;
mod format;
mod image;

pub use descriptor::{Resource, Sampler};
pub use format::Format;
pub use image::{Image, Layer, Level, MAX_LINEAR_WIDTH, MAX_SIZE, Shape};
pub use ptx::descriptor::{AddressMode, Comparison, Encoding, Filter};

use ptx::manifest::VariableKind;

use crate::{Buffer, Context, Error, MemoryKind, Module, Result};

/// A texture, sampler or surface that kernels take by handle. It keeps its image alive, and is dropped like a
/// [`Buffer`].
#[derive(Debug)]
pub struct Object {
    descriptor: Buffer,
    _image: Option<Image>,
}

impl Object {
    /// Its handle, which is valid inside buffers and structs too.
    pub fn handle(&self) -> u64 {
        self.descriptor.address()
    }

    /// Its handle as a kernel argument.
    pub fn as_argument(&self) -> &[u8] {
        self.descriptor.as_argument()
    }
}

impl Context {
    /// Makes a handle to `resource`.
    pub fn object(&self, resource: Resource) -> Result<Object> {
        let bytes = resource.descriptor(self)?;
        let descriptor = self.allocate(MemoryKind::Device, bytes.len() as u64)?;
        self.memory().write(descriptor.address(), &bytes)?;
        Ok(Object { descriptor, _image: resource.image().cloned() })
    }
}

impl Module {
    /// Waits for the launches so far, and binds a `.texref`, `.samplerref` or `.surfref` for later ones. The image must
    /// outlive those.
    pub fn bind(&self, name: &str, resource: Resource) -> Result<()> {
        let kind = match resource {
            Resource::Texture(..) => VariableKind::Texture,
            Resource::Sampler(_) => VariableKind::Sampler,
            Resource::Surface(_) => VariableKind::Surface,
        };
        let found = self.variable(name).filter(|(_, variable)| variable.kind == kind);
        let (address, _) = found.ok_or(Error::Invalid("the module has no reference of that name and kind"))?;
        let bytes = resource.descriptor(self.context())?;
        self.context().synchronize_streams()?;
        self.context().memory().write(address, &bytes)
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(otherwise)) }
}
