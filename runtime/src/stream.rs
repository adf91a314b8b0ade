//! Streams of commands, and the events that order and time them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::backend::Timing;
use crate::cooperative::Cooperation;
use crate::launch;
use crate::queue::{Command, Point, Queue};
use crate::{Buffer, Context, Error, Kernel, Launch, LaunchError, MemoryKind, Result};

/// Runs commands in order, apart from the host and from other streams. Threads may share it. Its work goes on after it
/// is dropped.
pub struct Stream {
    queue: Arc<Queue>,
    /// Whether a pending command may write to host memory outside all buffers.
    may_write_host: AtomicBool,
    context: Context,
}

impl Context {
    /// A new stream. It is ordered with no other.
    pub fn stream(&self) -> Result<Stream> {
        self.status()?;
        Ok(Stream { queue: self.new_queue()?, may_write_host: false.into(), context: self.clone() })
    }
}

impl Stream {
    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Launches `kernel` with the little-endian bytes of each parameter. The first launch with a block shape builds
    /// the kernel for it.
    ///
    /// # Safety
    /// A kernel is native code, which on a CPU device runs in this process. Every address that it uses must be valid
    /// for that use until it ends. A buffer stays so if it is dropped after this call.
    pub unsafe fn launch(&self, kernel: &Kernel, launch: &Launch, arguments: &[&[u8]]) -> Result<()> {
        let parameters = &kernel.manifest().arguments;
        if parameters.len() != arguments.len() {
            return Err(LaunchError::ArgumentCount { expected: parameters.len(), given: arguments.len() }.into());
        }
        for (index, (parameter, bytes)) in parameters.iter().zip(arguments).enumerate() {
            let (expected, given) = (parameter.size, bytes.len());
            if given != expected as usize {
                return Err(LaunchError::ArgumentSize { index, name: parameter.name.clone(), expected, given }.into());
            }
        }
        self.accept(kernel)?;
        launch::submit(&self.queue, kernel, launch, Cooperation::default(), |index, _| arguments[index])?;
        self.context.memory().note_uses(&self.queue, arguments.iter().flat_map(|bytes| words(bytes)));
        Ok(())
    }

    /// Launches `kernel` with its parameters in one buffer, each at the offset that the manifest gives.
    ///
    /// # Safety
    /// As for [`Stream::launch`].
    pub unsafe fn launch_packed(&self, kernel: &Kernel, launch: &Launch, parameters: &[u8]) -> Result<()> {
        self.submit_packed(kernel, launch, Cooperation::default(), parameters)
    }

    /// Like [`Stream::launch_packed`], with all blocks running at once. There may be [`Kernel::resident_blocks`] for
    /// each compute unit.
    ///
    /// # Safety
    /// As for [`Stream::launch`].
    pub unsafe fn launch_cooperative(&self, kernel: &Kernel, launch: &Launch, parameters: &[u8]) -> Result<()> {
        launch.check_cooperative(kernel)?;
        if kernel.resident_blocks(1, 0).is_none() {
            return self.submit_packed(kernel, launch, Cooperation::default(), parameters);
        }
        let device = self.context.device().info();
        let start = launch.workspace(device);
        let workspace = self.context.allocate(MemoryKind::Device, start.len() as u64)?;
        self.send(workspace.address(), start)?;
        let cooperation = Cooperation { workspace: workspace.address(), is_packed: launch.needs_packing(device) };
        self.submit_packed(kernel, launch, cooperation, parameters)
    }

    fn submit_packed(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        cooperation: Cooperation,
        parameters: &[u8],
    ) -> Result<()> {
        let expected = kernel.parameter_bytes();
        if parameters.len() < expected as usize {
            return Err(LaunchError::ParameterBytes { expected, given: parameters.len() }.into());
        }
        self.accept(kernel)?;
        launch::submit(&self.queue, kernel, launch, cooperation, |_, at| {
            &parameters[at.offset as usize..][..at.size as usize]
        })?;
        self.context.memory().note_uses(&self.queue, words(&parameters[..expected as usize]));
        Ok(())
    }

    /// Allocates a buffer on the device and writes `bytes` to it.
    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        let buffer = self.context.allocate(MemoryKind::Device, bytes.len() as u64)?;
        self.context.memory().write(buffer.address(), bytes)?;
        Ok(buffer)
    }

    /// Waits for the stream, and reads all of `buffer`.
    pub fn download(&self, buffer: &Buffer) -> Result<Vec<u8>> {
        self.synchronize()?;
        let mut bytes = vec![0; buffer.len() as usize];
        self.context.memory().read(buffer.address(), &mut bytes)?;
        Ok(bytes)
    }

    /// Copies `bytes` to the device, and waits for that.
    pub fn write(&self, to: u64, bytes: &[u8]) -> Result<()> {
        self.context.status()?;
        self.context.memory().write_on(&self.queue, to, bytes)?;
        self.synchronize()
    }

    /// Copies `bytes` to the device without waiting.
    pub fn send(&self, to: u64, bytes: Vec<u8>) -> Result<()> {
        self.context.status()?;
        let (from, len) = (bytes.as_ptr() as u64, bytes.len());
        // SAFETY: The queue keeps the bytes until the copy is done.
        let submitted = unsafe { self.submit_copy(&[to], to, from, len as u64) };
        self.queue.keep(bytes);
        submitted
    }

    /// Fills `bytes` from the device, and waits for that.
    pub fn read(&self, from: u64, bytes: &mut [u8]) -> Result<()> {
        self.context.status()?;
        self.context.memory().read_on(&self.queue, from, bytes)?;
        self.synchronize()
    }

    /// Copies between buffers of any kind. It waits only if the ranges overlap.
    pub fn copy(&self, to: u64, from: u64, len: u64) -> Result<()> {
        self.context.status()?;
        let memory = self.context.memory();
        if to.abs_diff(from) < len {
            memory.check_ranges(&[to, from], len)?;
            let mut bytes = vec![0; len as usize];
            self.read(from, &mut bytes)?;
            self.write(to, &bytes)
        } else {
            // SAFETY: The ranges are apart.
            unsafe { self.submit_copy(&[to, from], to, from, len) }
        }
    }

    /// Copies between a buffer and other host memory without waiting.
    ///
    /// # Safety
    /// Of `to` and `from`, one that is in no buffer of this context points to `len` bytes, which stay valid and
    /// untouched until the stream has done the copy.
    pub unsafe fn copy_host(&self, to: u64, from: u64, len: u64) -> Result<()> {
        let memory = self.context.memory();
        let buffer = match (memory.find(to), memory.find(from)) {
            (None, _) if len > 0 => from,
            (_, None) if len > 0 => to,
            _ => return self.copy(to, from, len),
        };
        self.context.status()?;
        if buffer == from {
            self.may_write_host.store(true, SeqCst);
        } else if self.may_write_host.swap(false, SeqCst) && self.queue.is_busy() {
            // Intel's driver for Xe2 reads such a source as soon as it is given the command.
            self.queue.call(drop).wait()?;
        }
        // SAFETY: The caller's promise.
        unsafe { self.submit_copy(&[buffer], to, from, len) }
    }

    /// # Safety
    /// The ranges are apart, and one that is not among `buffers` is host memory until the copy is done.
    unsafe fn submit_copy(&self, buffers: &[u64], to: u64, from: u64, len: u64) -> Result<()> {
        // SAFETY: The caller's promise.
        unsafe { self.submit(buffers, len, Command::copier(to, from)) }
    }

    /// # Safety
    /// As for [`Memory::submit`](crate::memory::Memory::submit).
    unsafe fn submit(&self, addresses: &[u64], len: u64, piece: impl Fn(u64, usize) -> Command) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        let memory = self.context.memory();
        // SAFETY: The caller's promise.
        let backlog = unsafe { memory.submit(&self.queue, addresses, len, piece) }?;
        memory.note_uses(&self.queue, addresses.iter().copied());
        backlog.wait()
    }

    /// Writes `count` copies of a pattern of 1, 2 or 4 bytes, starting at an address that is aligned to it.
    pub fn fill(&self, to: u64, pattern: &[u8], count: u64) -> Result<()> {
        self.context.status()?;
        let step = pattern.len() as u64;
        if !matches!(step, 1 | 2 | 4) || !to.is_multiple_of(step) {
            return Err(Error::Invalid("a fill needs a pattern of 1, 2 or 4 bytes and an address aligned to it"));
        }
        let (memory, len) = (self.context.memory(), count.saturating_mul(step));
        if memory.is_only_copied(to) {
            return memory.check_ranges(&[to], len).and_then(|()| self.fill_by_copies(to, pattern, len));
        }
        let piece = |offset, len| Command::Fill { to: to + offset, pattern: pattern.to_vec(), len };
        // SAFETY: The pattern fits the range.
        unsafe { self.submit(&[to], len, piece) }
    }

    /// Sends a first part, and doubles it.
    fn fill_by_copies(&self, to: u64, pattern: &[u8], len: u64) -> Result<()> {
        let mut filled = len.min(64 << 10);
        self.send(to, pattern.repeat(filled as usize / pattern.len()))?;
        while filled < len {
            self.copy(to + filled, to, filled.min(len - filled))?;
            filled *= 2;
        }
        Ok(())
    }

    /// Runs `function` on another thread after the commands so far, and before later ones. It is told whether those
    /// went well. It must not wait for this stream.
    pub fn call(&self, function: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        self.context.status()?;
        let context = self.context.clone();
        self.queue.call(move |outcome| function(outcome.and_then(|()| context.collect()))).wait()
    }

    /// Lets `submit` add many commands, which may then not start before it returns or waits. That is cheaper than
    /// starting each. Gives an untimed event after them.
    pub fn together<T>(&self, submit: impl FnOnce() -> T) -> (T, Event) {
        let (outcome, point) = self.queue.together(submit);
        (outcome, Event { point, timing: Timing::Untimed, context: self.context.clone() })
    }

    /// An event that happens after the commands so far, and notes the time.
    pub fn record(&self) -> Result<Event> {
        self.event(Timing::Timed)
    }

    /// Like [`Stream::record`], for an event that only orders work. Some drivers make that much cheaper.
    pub fn record_untimed(&self) -> Result<Event> {
        self.event(Timing::Untimed)
    }

    fn event(&self, timing: Timing) -> Result<Event> {
        self.context.status()?;
        Ok(Event { point: self.queue.mark(timing), timing, context: self.context.clone() })
    }

    /// Holds up later commands until `event` has happened.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.context.require_related(&event.context)?;
        self.context.status()?;
        self.may_write_host.store(true, SeqCst);
        self.queue.wait_for(&event.point)?.wait()
    }

    /// Waits for the commands so far.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.finish()?;
        self.context.collect()
    }

    /// Whether the commands so far are done.
    pub fn is_idle(&self) -> Result<bool> {
        let idle = self.queue.tail().map_or(Ok(true), |tail| tail.is_done())?;
        if idle { self.context.collect() } else { self.context.status() }.map(|()| idle)
    }

    fn accept(&self, kernel: &Kernel) -> Result<()> {
        if self.context == *kernel.module().context() { self.context.status() } else { Err(Error::Foreign) }
    }
}

/// What may be addresses among a kernel's parameters.
fn words(parameters: &[u8]) -> impl Iterator<Item = u64> {
    parameters.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

/// A point in a stream.
#[derive(Clone)]
pub struct Event {
    point: Point,
    timing: Timing,
    context: Context,
}

impl Event {
    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Waits until it has happened.
    pub fn synchronize(&self) -> Result<()> {
        self.point.wait()?;
        self.context.collect()
    }

    /// Whether it has happened.
    pub fn is_done(&self) -> Result<bool> {
        let done = self.point.is_done()?;
        if done { self.context.collect() } else { self.context.status() }.map(|()| done)
    }

    /// The device's time from `start` to this event, in seconds. Waits for both.
    pub fn seconds_since(&self, start: &Self) -> Result<f64> {
        self.context.require_related(&start.context)?;
        if [self.timing, start.timing].contains(&Timing::Untimed) {
            return Err(Error::Invalid("the event was recorded without its time"));
        }
        self.point.seconds_since(&start.point)
    }
}
