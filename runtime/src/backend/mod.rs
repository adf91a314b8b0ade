//! The device interface, and its implementations over OpenCL and Level Zero.
//!
//! A back end checks nothing and waits for nothing of its own accord. The layers above validate addresses and
//! launches, and keep memory and programs alive until the commands that use them are done.

#[macro_use]
mod ffi;
mod host_paging;
mod level_zero;
mod models;
mod opencl;

use std::any::Any;
use std::ffi::CStr;
use std::sync::Arc;

use crate::{Addressing, DeviceInfo, Error, MemoryKind, Result};

/// A device that a driver offers.
pub(crate) enum Found {
    Usable(Box<DeviceInfo>, Arc<dyn Adapter>),
    /// Names the device and says what it lacks.
    Unusable(String),
}

/// Asks every installed driver for its devices.
pub(crate) fn discover() -> impl Iterator<Item = Found> {
    opencl::discover().into_iter().chain(level_zero::discover())
}

/// A device that is not open yet.
pub(crate) trait Adapter: Send + Sync {
    /// `addressing` is one that the device lists.
    fn open(&self, addressing: Addressing) -> Result<Box<dyn Driver>>;
}

/// What a program is built from.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Spirv {
        code: &'a [u8],
        optimise: bool,
    },
    OpenClC {
        text: &'a str,
        options: &'a str,
    },
    /// From [`Program::binary`], on the same driver and device.
    Binary(&'a [u8]),
}

/// An open device.
pub(crate) trait Driver: Send + Sync {
    /// Returns the address of `size` bytes, which any kernel may reach through any pointer.
    fn allocate(&self, kind: MemoryKind, size: u64) -> Result<u64>;

    /// # Safety
    /// `address` came from `allocate`, and no pending command uses the memory.
    unsafe fn free(&self, address: u64);

    /// The options that `build` gives the compiler.
    fn build_options(&self) -> &CStr;

    fn build(&self, input: Input<'_>, entry: &CStr) -> Result<Box<dyn Program>>;

    fn queue(&self) -> Result<Box<dyn Queue>>;

    /// Its virtual memory, if it has any.
    fn paging(&self) -> Option<&dyn Paging>;
}

/// Addresses and physical memory, each allocated alone. All sizes and addresses are multiples of
/// [`PAGE_BYTES`](crate::PAGE_BYTES).
pub(crate) trait Paging {
    /// Whether [`Queue::fill`] works on a mapping.
    fn can_fill(&self) -> bool {
        true
    }

    /// Returns the first of `len` unused addresses, which is `hint` if possible. It need not be aligned.
    fn reserve(&self, hint: u64, len: u64) -> Result<u64>;

    /// # Safety
    /// The range came from `reserve`, and nothing is mapped in it.
    unsafe fn unreserve(&self, address: u64, len: u64);

    /// Returns a handle to `len` bytes of the device's memory.
    fn create(&self, len: u64) -> Result<u64>;

    /// # Safety
    /// The handle came from `create` with that length, and is mapped nowhere.
    unsafe fn destroy(&self, handle: u64, len: u64);

    /// Makes the range an allocation: that part of the physical memory.
    ///
    /// # Safety
    /// The range is reserved and not mapped, and the handle has `len` bytes from `offset`.
    unsafe fn map(&self, address: u64, len: u64, handle: u64, offset: u64) -> Result<()>;

    /// # Safety
    /// The range was given to `map`, and no pending command uses it.
    unsafe fn unmap(&self, address: u64, len: u64);
}

/// What the device's compiler made of a kernel.
#[derive(Clone, Debug)]
pub(crate) struct Properties {
    pub log: String,
    pub max_threads: u32,
    /// Without the local memory arguments.
    pub shared_bytes: u32,
    /// The width that the kernel's subgroups really have, if the driver says.
    pub subgroup_size: Option<u32>,
}

/// One built entry point.
pub(crate) trait Program: Any + Send {
    fn properties(&self) -> &Properties;

    fn binary(&self) -> Result<Vec<u8>>;

    /// Holds for the launches that follow.
    fn set_argument(&mut self, index: u32, value: Value<'_>) -> Result<()>;
}

/// The value of a kernel argument.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Bytes(&'a [u8]),
    Pointer(u64),
    LocalMemory(u32),
}

/// Runs commands in order. No method waits for one.
pub(crate) trait Queue: Send {
    /// Whether the device is the host's processor, and its memory is ordinary memory.
    fn is_host(&self) -> bool {
        false
    }

    /// Starts the commands so far, which may otherwise wait for the next marker.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// # Safety
    /// Each range is inside an allocation or is host memory, they do not overlap, at least one is an allocation, and
    /// both stay valid until the copy is done.
    unsafe fn copy(&mut self, to: u64, from: u64, len: usize) -> Result<()>;

    /// # Safety
    /// The range is inside an allocation until the fill is done. The pattern has 1, 2 or 4 bytes, and its length
    /// divides `to` and `len`.
    unsafe fn fill(&mut self, to: u64, pattern: &[u8], len: usize) -> Result<()>;

    /// # Safety
    /// All arguments are set, and the program lives until the launch is done.
    unsafe fn launch(&mut self, program: &mut dyn Program, grid: [u32; 3], block: [u32; 3]) -> Result<()>;

    /// An event that completes after all commands so far.
    fn mark(&mut self, timing: Timing) -> Result<Arc<dyn Marker>>;

    /// Holds up later commands until `marker` completes.
    fn wait_for(&mut self, marker: &Arc<dyn Marker>) -> Result<()>;
}

/// Whether a marker notes the time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    Timed,
    Untimed,
}

/// A point in a queue.
pub(crate) trait Marker: Any + Send + Sync {
    fn is_done(&self) -> Result<bool>;

    fn wait(&self) -> Result<()>;

    /// By the device's clock. Both are timed, and done.
    fn seconds_since(&self, start: &dyn Marker) -> Result<f64>;
}

impl dyn Program {
    fn downcast<T: Program>(&mut self) -> Result<&mut T> {
        (self as &mut dyn Any).downcast_mut().ok_or(Error::Foreign)
    }
}

impl dyn Marker {
    fn downcast<T: Marker>(&self) -> Result<&T> {
        (self as &dyn Any).downcast_ref().ok_or(Error::Foreign)
    }
}

fn build_failure(entry: &CStr, cause: &Error, log: &str) -> Error {
    Error::Build { kernel: entry.to_string_lossy().into_owned(), log: format!("{cause}\n{log}") }
}
