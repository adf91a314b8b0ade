//! Stream-ordered allocation. The runtime already reuses freed memory once earlier work is done, so an allocation is
//! made at once, and a pool only keeps accounts.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::device::Device;
use crate::error::*;
use crate::graph_memory::GraphMemory;
use crate::handle::{Handle, Object, ROOT};
use crate::memory::{self, MemoryKind};
use crate::operation::Operation;
use crate::stream::Stream;
use crate::sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
use crate::sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
use crate::sys::CUmemPool_attribute::{self, *};

/// The default pool of each device, and the one that was chosen in its place, by the ordinal of the device.
static DEFAULT: Mutex<BTreeMap<i32, Handle<Pool>>> = Mutex::new(BTreeMap::new());
static CHOSEN: Mutex<BTreeMap<i32, Handle<Pool>>> = Mutex::new(BTreeMap::new());

pub struct Pool {
    pub handle: Handle<Self>,
    pub device: &'static Device,
    /// In bytes, or zero for none.
    limit: u64,
    usage: Mutex<Usage>,
    /// Only remembered: they are hints on when to reuse and release memory.
    hints: Mutex<BTreeMap<CUmemPool_attribute, u64>>,
}

impl Object for Pool {
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

#[derive(Default)]
struct Usage {
    bytes: u64,
    /// The most since each mark was reset. Nothing is reserved beyond what is used.
    used_mark: u64,
    reserved_mark: u64,
}

/// Bytes that count against a pool until they are freed.
struct Share(Arc<Pool>, u64);

impl Object for Share {}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.usage.lock().bytes -= self.1;
    }
}

impl Pool {
    pub fn create(device: &'static Device, limit: u64) -> Result<Handle<Self>> {
        let (handle, usage, hints) = (Handle::reserve(), Mutex::default(), Mutex::default());
        handle.assign(ROOT, Self { handle, device, limit, usage, hints }).map(|_| handle)
    }

    /// Its allocations stay valid.
    pub fn destroy(&self) -> Result {
        CUDA_ERROR_INVALID_VALUE.unless(self.handle != Self::default(self.device)?)?;
        self.handle.destroy()
    }

    pub fn default(device: &'static Device) -> Result<Handle<Self>> {
        let mut pools = DEFAULT.lock();
        match pools.get(&device.ordinal) {
            Some(&pool) => Ok(pool),
            None => Self::create(device, 0).inspect(|&pool| _ = pools.insert(device.ordinal, pool)),
        }
    }

    /// The pool of allocations that name none.
    pub fn current(device: &'static Device) -> Result<Handle<Self>> {
        let chosen = CHOSEN.lock().get(&device.ordinal).copied().filter(|pool| pool.find().is_some());
        chosen.map_or_else(|| Self::default(device), Ok)
    }

    pub fn make_current(&self, device: &Device) -> Result {
        CUDA_ERROR_INVALID_VALUE.unless(device.ordinal == self.device.ordinal)?;
        CHOSEN.lock().insert(device.ordinal, self.handle);
        Ok(())
    }

    pub fn allocate(self: Arc<Self>, stream: &Stream, len: u64) -> Result<u64> {
        CUDA_ERROR_INVALID_VALUE.unless(stream.context.device.ordinal == self.device.ordinal)?;
        if len == 0 {
            return Ok(0);
        }
        if stream.capture_point().is_some() {
            let memory = GraphMemory::new(&stream.context, len)?;
            return stream.enqueue(Operation::Allocate(memory.clone())).map(|()| memory.address);
        }
        let mut usage = self.usage.lock();
        CUDA_ERROR_OUT_OF_MEMORY.unless(self.limit == 0 || len <= self.limit - usage.bytes)?;
        let address = memory::allocate(&stream.context, MemoryKind::Device, len, 0)?;
        let bytes = usage.bytes + len;
        *usage = Usage { bytes, used_mark: usage.used_mark.max(bytes), reserved_mark: usage.reserved_mark.max(bytes) };
        drop(usage);
        memory::attach(address, Share(self, len)).map(|()| address)
    }

    pub fn attribute(&self, attribute: CUmemPool_attribute) -> Result<u64> {
        let (usage, hint) = (self.usage.lock(), self.hints.lock().get(&attribute).copied());
        Ok(match attribute {
            _ if attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => hint.unwrap_or(1),
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT | CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => usage.bytes,
            CU_MEMPOOL_ATTR_USED_MEM_HIGH => usage.used_mark,
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => usage.reserved_mark,
            CU_MEMPOOL_ATTR_ALLOCATION_TYPE => CU_MEM_ALLOCATION_TYPE_PINNED as u64,
            CU_MEMPOOL_ATTR_LOCATION_TYPE => CU_MEM_LOCATION_TYPE_DEVICE as u64,
            CU_MEMPOOL_ATTR_LOCATION_ID => self.device.ordinal as u64,
            CU_MEMPOOL_ATTR_MAX_POOL_SIZE => self.limit,
            CU_MEMPOOL_ATTR_LOCALITY_DOMAIN_ID => return Err(CUDA_ERROR_NOT_SUPPORTED.into()),
            _ => hint.unwrap_or(0),
        })
    }

    pub fn set_attribute(&self, attribute: CUmemPool_attribute, value: u64) -> Result {
        let usage = &mut *self.usage.lock();
        match (attribute, value) {
            _ if attribute <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => _ = self.hints.lock().insert(attribute, value),
            (CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0) => usage.used_mark = usage.bytes,
            (CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, 0) => usage.reserved_mark = usage.bytes,
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        }
        Ok(())
    }
}

/// Frees memory after the work that is in `stream`, and does not wait for that.
pub fn free(stream: &Stream, address: u64) -> Result {
    match GraphMemory::at(address) {
        Some(memory) => stream.enqueue(Operation::Free(memory)),
        None if address == 0 => Ok(()),
        None if stream.capture_point().is_none() => memory::free_later(address),
        None => Err(CUDA_ERROR_INVALID_VALUE.because("a graph can free only what a graph has allocated")),
    }
}
