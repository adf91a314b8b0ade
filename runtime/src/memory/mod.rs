//! Device memory: allocation, range checks, and freeing once no command can use it.

mod paging;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

pub use self::paging::{Mapping, PAGE_BYTES, Physical, Reservation};
use crate::backend::Driver;
use crate::jobs::Jobs;
use crate::queue::{Backlog, Command, Point, Queue};
use crate::{DeviceInfo, Error, MemoryKind, Result, exit};

/// What CUDA promises of every allocation. Sizes are rounded up to it too, as narrow atomics touch a whole word.
const ALIGNMENT: u64 = 256;

/// Up to this many freed blocks, of so many bytes in all, are kept for allocations of the same size.
const SPARE_BLOCKS: usize = 16;
const SPARE_BYTES: u64 = 64 << 20;

/// The place and kind of a [`Buffer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// The address of its first byte.
    pub address: u64,
    /// Its length in bytes.
    pub len: u64,
    /// Where it lives.
    pub kind: MemoryKind,
}

impl Allocation {
    /// Whether `len` bytes at `address` lie within it.
    pub fn contains(&self, address: u64, len: u64) -> bool {
        address.checked_sub(self.address).and_then(|offset| offset.checked_add(len)).is_some_and(|end| end <= self.len)
    }
}

/// The bytes of the host's physical memory.
pub fn host_memory_bytes() -> u64 {
    // SAFETY: The function has no requirements.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// Physical memory. Drivers promise more of it than there is, so the count is kept here.
#[derive(Default)]
struct Pool {
    capacity: u64,
    /// The bytes of buffers.
    live: AtomicU64,
    /// The same, with those that were dropped and are not freed yet.
    taken: AtomicU64,
}

/// What the driver returned. Dropping it frees that.
struct Block {
    base: u64,
    len: u64,
    kind: MemoryKind,
    align: u64,
    pool: Arc<Pool>,
    driver: Arc<dyn Driver>,
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: A block is dropped only once it has been through `Memory::recycle`.
        unsafe { self.driver.free(self.base) };
        self.pool.taken.fetch_sub(self.len, SeqCst);
    }
}

/// A live allocation.
struct Entry {
    allocation: Allocation,
    /// A [`Mapping`] has none.
    block: Option<Block>,
    /// Each queue that was given an address in it, with a point after the last such command.
    uses: Mutex<Vec<(Weak<Queue>, Point)>>,
}

/// The entry that starts at or before `address`, if it has `len` bytes from there.
fn holding(entries: &BTreeMap<u64, Entry>, address: u64, len: u64) -> Option<&Entry> {
    entries
        .range(..=address)
        .next_back()
        .map(|(_, entry)| entry)
        .filter(|entry| entry.allocation.contains(address, len))
}

/// How many of `len` bytes at `address` lie in the entry that has the first.
fn first_piece(entries: &BTreeMap<u64, Entry>, address: u64, len: u64) -> u64 {
    holding(entries, address, 1)
        .map_or(0, |Entry { allocation, .. }| len.min(allocation.address + allocation.len - address))
}

/// Fails unless `len` bytes at `address` lie in one buffer, or in mappings that follow one another.
fn check_range(entries: &BTreeMap<u64, Entry>, address: u64, len: u64) -> Result<()> {
    let mut checked = 0;
    while holding(entries, address + checked, len - checked).is_none() {
        if holding(entries, address + checked, 1).is_none_or(|entry| entry.block.is_some()) {
            return Err(Error::OutOfRange { address, len });
        }
        checked += first_piece(entries, address + checked, len - checked);
    }
    Ok(())
}

/// An open device with its allocations and queues: the part of a context that buffers keep alive.
pub(crate) struct Memory {
    allocations: RwLock<BTreeMap<u64, Entry>>,
    /// Every queue that may have work. Those that only this list holds belong to streams that are gone.
    queues: Mutex<Vec<Arc<Queue>>>,
    /// For the runtime's own transfers, which must not wait behind any stream.
    own_queue: Queue,
    /// Drops what [`Memory::retire`] could not drop at once.
    reaper: Jobs,
    /// Blocks that no command uses, the oldest first. Drivers are slow to allocate.
    spare: Mutex<Vec<Block>>,
    device_pool: Arc<Pool>,
    /// The same as the device's, if that is integrated.
    host_pool: Arc<Pool>,
    max_allocation_bytes: u64,
    pub driver: Arc<dyn Driver>,
}

impl Memory {
    pub fn new(driver: Box<dyn Driver>, info: &DeviceInfo) -> Result<Arc<Self>> {
        let pool = |capacity| Arc::new(Pool { capacity, ..Pool::default() });
        let device_pool = pool(info.memory_bytes);
        Ok(Arc::new(Self {
            allocations: RwLock::default(),
            queues: Mutex::default(),
            own_queue: Queue::new(driver.queue()?),
            reaper: Jobs::default(),
            spare: Mutex::default(),
            host_pool: if info.integrated { device_pool.clone() } else { pool(host_memory_bytes()) },
            device_pool,
            max_allocation_bytes: info.max_allocation_bytes,
            driver: driver.into(),
        }))
    }

    /// The contents are unspecified. If there is room only once dropped buffers are freed, it waits for that.
    pub fn allocate(self: &Arc<Self>, kind: MemoryKind, len: u64, align: u64) -> Result<Buffer> {
        // Drivers need not align to more than 128 bytes, so there is room to do it here.
        let align = align.max(ALIGNMENT);
        let padded = len.max(1).checked_next_multiple_of(ALIGNMENT).and_then(|size| size.checked_add(align));
        let padded =
            padded.filter(|&size| size <= self.max_allocation_bytes).ok_or(Error::OutOfMemory { size: len })?;
        let pool = if kind == MemoryKind::Host { &self.host_pool } else { &self.device_pool };
        let fits = |block: &mut Block| (block.len, block.kind, block.align) == (len, kind, align);
        let spare = self.spare.lock().extract_if(.., fits).next();
        let block = match spare {
            Some(block) => {
                pool.live.fetch_add(len, SeqCst);
                block
            }
            None => {
                let base = self.take(pool, len, || self.driver.allocate(kind, padded))?;
                Block { base, len, kind, align, pool: pool.clone(), driver: self.driver.clone() }
            }
        };
        let allocation = Allocation { address: block.base.next_multiple_of(align), len, kind };
        let entry = Entry { allocation, block: Some(block), uses: Mutex::default() };
        self.allocations.write().insert(allocation.address, entry);
        Ok(Buffer { memory: self.clone(), allocation, argument: allocation.address.to_le_bytes() })
    }

    /// Counts `len` bytes against `pool`, if `attempt` can get them from the driver.
    fn take(&self, pool: &Pool, len: u64, attempt: impl Fn() -> Result<u64>) -> Result<u64> {
        let with_this = |bytes: u64| bytes.checked_add(len).filter(|&bytes| bytes <= pool.capacity);
        pool.live.fetch_update(SeqCst, SeqCst, with_this).map_err(|_| Error::OutOfMemory { size: len })?;
        let taken = with_this(pool.taken.load(SeqCst)).and_then(|_| attempt().ok()).map(Ok).unwrap_or_else(|| {
            self.reaper.finish();
            self.spare.lock().clear();
            attempt()
        });
        let taken = taken.map_err(|error| {
            pool.live.fetch_sub(len, SeqCst);
            if matches!(error, Error::Unsupported(_)) { error } else { Error::OutOfMemory { size: len } }
        })?;
        pool.taken.fetch_add(len, SeqCst);
        Ok(taken)
    }

    /// Drops `object` once the commands so far have ended, without waiting for that. If the driver cannot tell, it
    /// never does.
    pub fn retire(&self, object: impl Send + 'static) {
        let pending = self.pending();
        if !pending.is_empty() {
            self.reaper.push(move || {
                if !pending.iter().all(|tail| tail.wait().is_ok() || tail.has_ended()) {
                    std::mem::forget(object);
                }
            });
        }
    }

    /// The ends of the queues that have work.
    fn pending(&self) -> Vec<Point> {
        let queues = self.queues.lock().clone();
        let tails = queues.iter().map(|queue| &**queue).chain([&self.own_queue]).filter_map(Queue::tail);
        tails.filter(|tail| !tail.has_ended()).collect()
    }

    /// Like [`Memory::retire`], but a small block that is free at once becomes a spare.
    fn recycle(&self, block: Block) {
        if block.len > SPARE_BYTES || !self.pending().is_empty() {
            return self.retire(block);
        }
        let mut spare = self.spare.lock();
        spare.push(block);
        while spare.len() > SPARE_BLOCKS || spare.iter().map(|block| block.len).sum::<u64>() > SPARE_BYTES {
            spare.remove(0);
        }
    }

    /// A buffer of zeros that is ready for use on any stream.
    pub fn zeroed(self: &Arc<Self>, kind: MemoryKind, len: u64, align: u64) -> Result<Buffer> {
        let buffer = self.allocate(kind, len, align)?;
        let words = len.max(1).next_multiple_of(4) as usize;
        // SAFETY: The padding covers the rounding, and the buffer outlives the wait.
        unsafe { self.own_queue.submit(Command::Fill { to: buffer.address(), pattern: vec![0; 4], len: words }) }?
            .wait()?;
        self.own_queue.finish()?;
        Ok(buffer)
    }

    /// The allocation that holds `address`.
    pub fn find(&self, address: u64) -> Option<Allocation> {
        holding(&self.allocations.read(), address, 1).map(|entry| entry.allocation)
    }

    /// Notes that the commands so far on `queue` were given `addresses`. Other numbers may be among them.
    pub fn note_uses(&self, queue: &Arc<Queue>, addresses: impl IntoIterator<Item = u64>) {
        let Some(point) = queue.lazy_tail() else { return };
        let allocations = self.allocations.read();
        for entry in addresses.into_iter().filter_map(|address| holding(&allocations, address, 1)) {
            let mut uses = entry.uses.lock();
            uses.retain(|(other, _)| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(queue));
            uses.push((Arc::downgrade(queue), point.clone()));
        }
    }

    /// Waits for the commands that were given an address in `buffer`.
    pub fn finish_uses(&self, buffer: &Buffer) -> Result<()> {
        let uses = self.allocations.read().get(&buffer.address()).ok_or(Error::Foreign)?.uses.lock().clone();
        // A queue is let go only when it has no work.
        uses.iter().try_for_each(|(queue, point)| queue.upgrade().map_or(Ok(()), |queue| queue.wait_at(point)))
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.device_pool.live.load(SeqCst)
    }

    /// Fails unless each of `addresses` starts `len` allocated bytes.
    pub fn check_ranges(&self, addresses: &[u64], len: u64) -> Result<()> {
        let allocations = self.allocations.read();
        addresses.iter().try_for_each(|&address| check_range(&allocations, address, len))
    }

    /// Submits work on `len` bytes at each of `addresses`, if those are allocated. They stay until it is done.
    /// No command crosses from one mapping to the next, so `piece` makes one from an offset and a length.
    ///
    /// # Safety
    /// The commands require nothing more.
    pub unsafe fn submit(
        &self,
        queue: &Queue,
        addresses: &[u64],
        len: u64,
        piece: impl Fn(u64, usize) -> Command,
    ) -> Result<Backlog> {
        let allocations = self.allocations.read();
        addresses.iter().try_for_each(|&address| check_range(&allocations, address, len))?;
        let (mut offset, mut backlog) = (0, Backlog::default());
        while offset < len {
            let size =
                addresses.iter().fold(len - offset, |size, address| first_piece(&allocations, address + offset, size));
            // SAFETY: The caller's promise, and the range check.
            backlog = unsafe { queue.submit(piece(offset, size as usize)) }?.or(backlog);
            offset += size;
        }
        Ok(backlog)
    }

    /// Copies from the device after the commands of `queue`, and waits.
    pub fn read_on(&self, queue: &Queue, from: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: The slice is borrowed until the copy is done.
        unsafe { self.transfer(queue, from, [to.as_mut_ptr() as u64, from], to.len()) }
    }

    /// Copies to the device after the commands of `queue`, and waits.
    pub fn write_on(&self, queue: &Queue, to: u64, from: &[u8]) -> Result<()> {
        // SAFETY: The slice is borrowed until the copy is done.
        unsafe { self.transfer(queue, to, [to, from.as_ptr() as u64], from.len()) }
    }

    /// Copies from the device at once, whatever the streams are doing.
    pub fn read(&self, from: u64, to: &mut [u8]) -> Result<()> {
        self.read_on(&self.own_queue, from, to)
    }

    /// Copies to the device at once, whatever the streams are doing.
    pub fn write(&self, to: u64, from: &[u8]) -> Result<()> {
        self.write_on(&self.own_queue, to, from)
    }

    /// # Safety
    /// Of `to` and `from`, the one that is not `device` is host memory for the whole call.
    unsafe fn transfer(&self, queue: &Queue, device: u64, [to, from]: [u64; 2], len: usize) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        // SAFETY: The caller's promise, the range check, and the wait.
        let backlog = unsafe { self.submit(queue, &[device], len as u64, Command::copier(to, from)) };
        let finished = queue.finish();
        backlog?.wait().and(finished)
    }

    pub fn new_queue(&self) -> Result<Arc<Queue>> {
        let queue = Arc::new(Queue::new(self.driver.queue()?));
        let mut queues = self.queues.lock();
        queues.retain(|queue| Arc::strong_count(queue) > 1 || queue.is_busy());
        exit::watch(&queue);
        queues.push(queue.clone());
        Ok(queue)
    }

    /// Waits until every command so far has ended, well or not.
    pub fn finish(&self) {
        let queues = self.queues.lock().clone();
        queues.iter().map(|queue| &**queue).chain([&self.own_queue]).for_each(|queue| _ = queue.finish());
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // Level Zero forbids destroying a queue that has work.
        let queues = self.queues.get_mut().clone();
        self.retire(queues);
    }
}

/// Memory that kernels can address. Dropping it does not wait: it is freed once the commands so far are done.
pub struct Buffer {
    memory: Arc<Memory>,
    allocation: Allocation,
    argument: [u8; 8],
}

impl Buffer {
    /// The address that kernels use, a multiple of 256. It is valid inside other buffers and structs too.
    pub fn address(&self) -> u64 {
        self.allocation.address
    }

    /// Its length in bytes.
    pub fn len(&self) -> u64 {
        self.allocation.len
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where it lives.
    pub fn kind(&self) -> MemoryKind {
        self.allocation.kind
    }

    /// Its address as a kernel argument.
    pub fn as_argument(&self) -> &[u8] {
        &self.argument
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let removed = self.memory.allocations.write().remove(&self.address());
        if let Some(Entry { block: Some(block), .. }) = removed {
            block.pool.live.fetch_sub(block.len, SeqCst);
            // No new command can name the buffer, but any pending kernel may hold its address.
            self.memory.recycle(block);
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.allocation.fmt(f)
    }
}
