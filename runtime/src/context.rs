//! An open device: the owner of memory, modules and streams.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::{fmt, fs};

use parking_lot::Mutex;
use ptx::Target;

use crate::memory::Memory;
use crate::output::warn;
use crate::queue::Queue;
use crate::services::Services;
use crate::{Allocation, Buffer, Config, Device, Error, Limits, MemoryKind, Result};

/// An open device. Clones are the same context, and threads may share it. It lives as long as anything made from it.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    device: Device,
    config: Config,
    services: Services,
    memory: Arc<Memory>,
    /// Those of its streams. The memory keeps each for as long as it has work.
    queues: Mutex<Vec<Weak<Queue>>>,
    fault: OnceLock<Error>,
    launches: AtomicU64,
}

impl Context {
    /// Opens `device` with [`Config::from_env`].
    pub fn new(device: &Device) -> Result<Self> {
        Self::with_config(device, Config::from_env()?)
    }

    /// Opens `device`, and [probes](Device::probed) it unless that has been done.
    pub fn with_config(device: &Device, config: Config) -> Result<Self> {
        config.limits.check()?;
        let info = device.info();
        let addressing = config.addressing.unwrap_or(info.addressing[0]);
        if !info.addressing.contains(&addressing) {
            return Err(Error::Unsupported("that way of addressing memory"));
        }
        let memory = Memory::new(device.adapter.open(addressing)?, info)?;
        let context = Self::over(memory, device.probed(&config), config);
        context.log(format_args!("opened {device} with {addressing}"));
        Ok(context)
    }

    /// A context that shares this one's buffers and events, and has its own modules, limits, heap and fault.
    pub fn sibling(&self) -> Self {
        Self::over(self.memory().clone(), self.device().clone(), self.config().clone())
    }

    /// A sibling that takes the device to be of `target`, so that its claims can be tried.
    pub(crate) fn claiming(&self, target: Target) -> Self {
        Self::over(self.memory().clone(), self.device().with_target(target), self.config().clone())
    }

    fn over(memory: Arc<Memory>, device: Device, config: Config) -> Self {
        let services = Services::new(memory.clone(), &config);
        let (queues, fault, launches) = Default::default();
        Self(Arc::new(Inner { device, config, services, memory, queues, fault, launches }))
    }

    /// The device that it runs on, as the probes have found it.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The settings that it was opened with.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Allocates `len` bytes with unspecified contents.
    pub fn allocate(&self, kind: MemoryKind, len: u64) -> Result<Buffer> {
        self.status()?;
        self.memory().allocate(kind, len, 1)
    }

    /// Allocates `len` bytes of zeros on the device.
    pub fn zeroed(&self, len: u64) -> Result<Buffer> {
        self.status()?;
        self.memory().zeroed(MemoryKind::Device, len, 1)
    }

    /// The allocation that holds `address`.
    pub fn allocation(&self, address: u64) -> Option<Allocation> {
        self.memory().find(address)
    }

    /// The bytes of the device's memory that its buffers and those of its siblings hold.
    pub fn allocated_bytes(&self) -> u64 {
        self.memory().allocated_bytes()
    }

    /// The sizes of the resources that kernels draw on.
    pub fn limits(&self) -> Limits {
        self.services().limits()
    }

    /// Changes the limits for later launches. The `printf` buffer and the heap are fixed once a kernel has used them.
    pub fn set_limits(&self, limits: Limits) -> Result<()> {
        self.services().set_limits(limits)
    }

    /// Waits for all streams, and those of its siblings. Their failures are not its own.
    pub fn synchronize(&self) -> Result<()> {
        self.memory().finish();
        self.synchronize_streams()
    }

    /// Waits for its own streams alone.
    pub fn synchronize_streams(&self) -> Result<()> {
        let queues = Vec::from_iter(self.0.queues.lock().iter().filter_map(Weak::upgrade));
        // A queue that fails does not excuse the wait for the others.
        queues.iter().map(|queue| queue.finish()).reduce(Result::and).unwrap_or(Ok(()))?;
        self.collect()
    }

    /// Waits for the copies and fills of `buffer`, and the launches that had an address in it among their parameters.
    pub fn synchronize_buffer(&self, buffer: &Buffer) -> Result<()> {
        self.memory().finish_uses(buffer)?;
        self.collect()
    }

    /// Fails if an earlier wait found that a kernel had stopped itself, or a launch could not be made after it had returned.
    pub fn status(&self) -> Result<()> {
        self.0.fault.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    /// Makes an error stick, unless one does.
    pub(crate) fn fail(&self, error: Error) {
        _ = self.0.fault.set(error);
    }

    /// Follows every wait: takes the kernels' output, and makes a fault stick.
    pub(crate) fn collect(&self) -> Result<()> {
        self.status()?;
        if let Some(fault) = self.services().collect()? {
            self.fail(fault.into());
        }
        self.status()
    }

    pub(crate) fn new_queue(&self) -> Result<Arc<Queue>> {
        let (queue, mut queues) = (self.memory().new_queue()?, self.0.queues.lock());
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&queue));
        Ok(queue)
    }

    pub(crate) fn memory(&self) -> &Arc<Memory> {
        &self.0.memory
    }

    pub(crate) fn services(&self) -> &Services {
        &self.0.services
    }

    pub(crate) fn next_grid_id(&self) -> u64 {
        self.0.launches.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Fails unless `other` is this context or a sibling.
    pub(crate) fn require_related(&self, other: &Self) -> Result<()> {
        if Arc::ptr_eq(self.memory(), other.memory()) { Ok(()) } else { Err(Error::Foreign) }
    }

    pub(crate) fn log(&self, message: fmt::Arguments<'_>) {
        if self.config().log {
            warn(message);
        }
    }

    /// Writes a file into the dump folder, if there is one.
    pub(crate) fn dump(&self, name: impl FnOnce() -> String, contents: &[u8]) {
        let Some(folder) = &self.config().dump else { return };
        let path = folder.join(name());
        match fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents)) {
            Ok(()) => self.log(format_args!("wrote {}", path.display())),
            Err(error) => warn(format_args!("cannot write {}: {error}", path.display())),
        }
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context on {}", self.device())
    }
}
