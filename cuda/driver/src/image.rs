//! Reads images of unknown length, and serves the options and logs of the JIT.

use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Instant;

use cuda_core::device;
use cuda_core::image::from_bytes;
use cuda_core::module::Program;
use ptx::Packed;
use ptx::fatbin::{self, CONTAINER_HEADER_BYTES, Container, FatbinError};
use sys::CUjit_option::{self, *};

use crate::prelude::*;

const UNNAMED: &str = "<module>";
/// nvcc's `__fatBinC_Wrapper_t`, which it puts in front of a fatbin.
#[repr(C)]
pub struct Wrapper {
    magic: [u8; 4],
    version: u32,
    fatbin: In<u8>,
    /// In version 2, the fatbins that were linked into this one, up to a null. Only they have PTX.
    parts: In<In<u8>>,
}

impl Wrapper {
    const MAGIC: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();

    /// Those that may have PTX.
    pub unsafe fn containers(wrapper: In<Self>) -> Result<Vec<In<u8>>> {
        if (&raw const (*wrapper).version).get()? != 2 {
            return Ok(vec![(&raw const (*wrapper).fatbin).get()?]);
        }
        let parts = (&raw const (*wrapper).parts).get()?;
        Ok((0..).map_while(|index| parts.add(index).get().ok().filter(|part| !part.is_null())).collect())
    }
}

/// The PTX in an image of unknown length.
pub unsafe fn from_memory(image: In<u8>) -> Result<Arc<Program>> {
    // Every binary format has a NUL within its header, so this reads no further than the image goes.
    let start = bytes(image.cast())?;
    if start.starts_with(&Wrapper::MAGIC) {
        return from_containers(&Wrapper::containers(image.cast())?);
    }
    if start.starts_with(b"\x7FELF") {
        return Err(ptx::Error::Fatbin { file: UNNAMED.into(), cause: FatbinError::MachineCodeOnly }.into());
    }
    if fatbin::is_binary(start) {
        from_containers(&[image])
    } else {
        Program::new(from_bytes(UNNAMED, start.to_vec())?)
    }
}

unsafe fn from_containers(containers: &[In<u8>]) -> Result<Arc<Program>> {
    let find = |&container| Ok(Packed::find(UNNAMED, container_bytes(container)?, device::architecture())?);
    Program::packed(containers.iter().map(find).collect::<Result<Vec<_>>>()?.concat())
}

pub unsafe fn container_bytes<'a>(container: In<u8>) -> Result<&'a [u8]> {
    let size = Container::size(&container.cast::<[u8; CONTAINER_HEADER_BYTES]>().get()?);
    let size = size.filter(|&size| size <= fatbin::MAX_UNPACKED_BYTES * 4).ok_or(CUDA_ERROR_INVALID_IMAGE)?;
    container.slice(size as usize)
}

/// The JIT options that have an effect. The others tune NVIDIA's code generator, and change no result.
pub struct Jit {
    info: Log,
    errors: Log,
    wall_time: Out<f32>,
}

// SAFETY: The API says how long the caller's logs must stay valid, and ties them to no thread.
unsafe impl Send for Jit {}

struct Log {
    buffer: Out<u8>,
    capacity: usize,
    /// The option that gave the capacity gets the bytes used.
    used: Out<usize>,
}

impl Log {
    const NONE: Self = Self { buffer: null_mut(), capacity: 0, used: null_mut() };

    /// Whether there was room for any text.
    unsafe fn write(&self, text: &str) -> bool {
        let used = write_text(self.buffer, self.capacity, text).unwrap_or(0);
        self.used.set_if_wanted(if text.is_empty() { 0 } else { used });
        used > 1
    }
}

impl Jit {
    pub const DEFAULT: Self = Self { info: Log::NONE, errors: Log::NONE, wall_time: null_mut() };

    pub unsafe fn new(count: u32, options: In<CUjit_option>, values: Out<usize>) -> Result<Self> {
        let mut jit = Self::DEFAULT;
        for (index, &option) in options.slice(count as usize)?.iter().enumerate() {
            let value = values.add(index);
            // A number is passed in the place of a pointer, and only its low half counts.
            let number = value.get()? as u32 as usize;
            match option {
                CU_JIT_WALL_TIME => jit.wall_time = value.cast(),
                CU_JIT_INFO_LOG_BUFFER => jit.info.buffer = value.cast::<Out<u8>>().get()?,
                CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES => (jit.info.capacity, jit.info.used) = (number, value),
                CU_JIT_ERROR_LOG_BUFFER => jit.errors.buffer = value.cast::<Out<u8>>().get()?,
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => (jit.errors.capacity, jit.errors.used) = (number, value),
                CU_JIT_GLOBAL_SYMBOL_COUNT | CU_JIT_LTO => CUDA_ERROR_NOT_SUPPORTED.unless(number == 0)?,
                _ => {}
            }
        }
        Ok(jit)
    }

    /// Runs `work`, and puts the reason for its failure in the caller's log instead of on standard error.
    pub unsafe fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let mut outcome = work();
        self.wall_time.set_if_wanted(start.elapsed().as_secs_f32() * 1e3);
        self.info.write("");
        match &mut outcome {
            Ok(_) => _ = self.errors.write(""),
            Err(error) => error.urgent &= !self.errors.write(&error.reason),
        }
        outcome
    }
}
