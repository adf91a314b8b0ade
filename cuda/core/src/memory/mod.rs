//! Allocates and frees device, managed and pinned memory, and knows what any address is.

pub mod advice;
pub mod mapping;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use parking_lot::{Mutex, RwLock};
use runtime::Buffer;
pub use runtime::MemoryKind;

use crate::attribute::ALIGNMENT;
use crate::context::Context;
use crate::device::Device;
use crate::error::*;
use crate::handle::{Handle, Object};
use crate::sys::CUmemAccess_flags::{self, *};
use crate::sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST};
use crate::sys::CUpointer_attribute::{self, *};
use crate::{process, sys};

/// The ordinal that goes with an address outside every region.
pub const NO_DEVICE: i32 = -2;

/// A range of addresses that the API knows.
#[derive(Clone, Copy)]
pub struct Region {
    pub address: u64,
    pub len: u64,
    pub kind: MemoryKind,
    pub device: &'static Device,
    /// What it was allocated or registered with.
    pub flags: u32,
    /// Whether it is a buffer of the runtime, and not ordinary memory of the process.
    pub(crate) is_buffer: bool,
    /// What the device may do with it. Only a mapping of virtual memory can have less than all.
    pub access: CUmemAccess_flags,
    /// The addresses that were reserved, if it is such a mapping.
    reservation: Option<runtime::Allocation>,
    /// Null for a module's variables and for a mapping, as is the next.
    context: Handle<Context>,
    owner: Handle<Owner>,
    /// Whether synchronous copies and memsets wait even where the host could not tell.
    always_waits: bool,
}

/// Keeps a region alive until it is freed or its context is destroyed.
struct Owner {
    address: u64,
    backing: Backing,
    advice: Mutex<Vec<advice::Note>>,
}

enum Backing {
    Buffer(Buffer),
    /// Stands in for pinned memory on a device that has none.
    Heap(#[expect(dead_code, reason = "it is held to be dropped")] Vec<u8>),
    /// The caller's own memory.
    Registered,
}

impl Object for Owner {}

impl Drop for Owner {
    fn drop(&mut self) {
        Region::remove(self.address);
    }
}

/// All devices share one address space with the host.
static REGIONS: RwLock<BTreeMap<u64, Region>> = RwLock::new(BTreeMap::new());

impl Region {
    /// The region that holds `address`.
    pub fn find(address: u64) -> Option<Self> {
        let before = REGIONS.read().range(..=address).next_back().map(|(_, &region)| region);
        before.filter(|region| region.contains(address, 1)).or_else(|| {
            Device::all().ok()?.iter().find_map(|device| {
                let runtime::Allocation { address, len, kind } = device.root.allocation(address)?;
                Some(Self::new(device, address, len, kind))
            })
        })
    }

    /// The region that holds all of `len` bytes at `address`, or the first of several mappings that hold them between
    /// them. That then has the least access of any.
    pub fn holding(address: u64, len: u64) -> Result<Self> {
        process::require_ready()?;
        let outside = || runtime::Error::OutOfRange { address, len };
        let mut first = Self::find(address).ok_or_else(outside)?;
        let mut end = first.address + first.len;
        while end - address < len {
            let next = first.reservation.and_then(|_| Self::find(end)).ok_or_else(outside)?;
            (end, first.access) = (end + next.len, first.access.min(next.access));
        }
        Ok(first)
    }

    pub fn contains(&self, address: u64, len: u64) -> bool {
        runtime::Allocation { address: self.address, len: self.len, kind: self.kind }.contains(address, len)
    }

    /// Whether kernels may use its addresses.
    pub fn is_mapped(&self) -> bool {
        self.is_buffer || self.device.info().system_memory
    }

    /// Whether a synchronous call that only touches it may return before its work is done.
    pub(crate) fn hides_work(&self) -> bool {
        self.kind == MemoryKind::Device && !self.always_waits
    }

    /// An attribute of an address in it, if it has that one.
    pub fn attribute(&self, address: u64, attribute: CUpointer_attribute) -> Option<u64> {
        Some(match attribute {
            CU_POINTER_ATTRIBUTE_CONTEXT if self.context.is_null() => Context::current().ok()?.handle.number() as u64,
            CU_POINTER_ATTRIBUTE_CONTEXT => self.context.number() as u64,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => self.device.ordinal as u64,
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE if self.kind == MemoryKind::Host => CU_MEMORYTYPE_HOST as u64,
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE => CU_MEMORYTYPE_DEVICE as u64,
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER if self.is_mapped() => address,
            CU_POINTER_ATTRIBUTE_HOST_POINTER if self.kind != MemoryKind::Device => address,
            CU_POINTER_ATTRIBUTE_BUFFER_ID | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID if self.owner.is_null() => {
                self.address
            }
            CU_POINTER_ATTRIBUTE_BUFFER_ID | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => self.owner.number() as u64,
            CU_POINTER_ATTRIBUTE_IS_MANAGED => (self.kind == MemoryKind::Shared).into(),
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => self.reservation.map_or(self.address, |range| range.address),
            CU_POINTER_ATTRIBUTE_RANGE_SIZE => self.reservation.map_or(self.len, |range| range.len),
            CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => self.address,
            CU_POINTER_ATTRIBUTE_MAPPING_SIZE => self.len,
            CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => self.always_waits.into(),
            CU_POINTER_ATTRIBUTE_MAPPED => 1,
            CU_POINTER_ATTRIBUTE_ACCESS_FLAGS if self.is_mapped() => self.access as u64,
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER
            | CU_POINTER_ATTRIBUTE_HOST_POINTER
            | CU_POINTER_ATTRIBUTE_P2P_TOKENS
            | CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL => return None,
            _ => 0,
        })
    }

    /// Sets `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`, which also waits for the calls that have returned early.
    pub fn set_always_waits(&self, waits: bool) -> Result {
        REGIONS.write().get_mut(&self.address).ok_or(CUDA_ERROR_INVALID_VALUE)?.always_waits = waits;
        self.owner.find().map_or_else(|| Ok(self.device.root.synchronize()?), |owner| owner.wait(self))
    }

    /// Makes a mapping of virtual memory known, with no access yet. It belongs to no context.
    pub(crate) fn add_mapping(device: &'static Device, address: u64, len: u64, reservation: runtime::Allocation) {
        let (plain, access) = (Self::new(device, address, len, MemoryKind::Device), CU_MEM_ACCESS_FLAGS_PROT_NONE);
        REGIONS.write().insert(address, Self { access, reservation: Some(reservation), ..plain });
    }

    pub(crate) fn set_access(address: u64, access: CUmemAccess_flags) {
        REGIONS.write().entry(address).and_modify(|region| region.access = access);
    }

    pub(crate) fn remove(address: u64) {
        REGIONS.write().remove(&address);
    }

    fn new(device: &'static Device, address: u64, len: u64, kind: MemoryKind) -> Self {
        let (context, owner) = (Handle::NULL, Handle::NULL);
        let (access, reservation) = (CU_MEM_ACCESS_FLAGS_PROT_READWRITE, None);
        Self {
            address,
            len,
            kind,
            device,
            flags: 0,
            is_buffer: true,
            access,
            reservation,
            context,
            owner,
            always_waits: false,
        }
    }

    /// Makes it known, and gives it to `context`.
    fn add(self, context: &Context, flags: u32, backing: Backing) -> Result<u64> {
        let (address, owner, is_buffer) = (self.address, Handle::reserve(), matches!(backing, Backing::Buffer(_)));
        let mut regions = REGIONS.write();
        let before = regions.range(..address + self.len).next_back();
        let overlaps = before.is_some_and(|(start, other)| start + other.len > address);
        CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED.unless(!overlaps || !matches!(backing, Backing::Registered))?;
        regions.insert(address, Self { flags, is_buffer, context: context.handle, owner, ..self });
        drop(regions);
        owner.assign(context.handle, Owner { address, backing, advice: Mutex::default() }).map(|_| address)
    }
}

impl Owner {
    /// Waits for the work that was given the memory. The runtime knows that only of its buffers.
    fn wait(&self, region: &Region) -> Result {
        let context = region.context.find();
        let context = context.as_ref().map_or(&region.device.root, |context| &context.runtime);
        Ok(match &self.backing {
            Backing::Buffer(buffer) => context.synchronize_buffer(buffer),
            Backing::Heap(_) | Backing::Registered => context.synchronize(),
        }?)
    }
}

/// Returns the address of `len` new bytes. `flags` are only remembered.
pub fn allocate(context: &Context, kind: MemoryKind, len: u64, flags: u32) -> Result<u64> {
    CUDA_ERROR_INVALID_VALUE.unless(len > 0)?;
    let (address, backing) = if kind == MemoryKind::Host && !context.device.info().host_visible_memory {
        CUDA_ERROR_NOT_SUPPORTED.unless(flags & sys::CU_MEMHOSTALLOC_DEVICEMAP == 0)?;
        let mut heap = host_heap(len)?;
        ((heap.as_mut_ptr() as u64).next_multiple_of(ALIGNMENT.into()), Backing::Heap(heap))
    } else {
        let buffer = context.runtime.allocate(kind, len).map_err(|error| explain(context.device, len, error))?;
        (buffer.address(), Backing::Buffer(buffer))
    };
    Region::new(context.device, address, len, kind).add(context, flags, backing)
}

/// NVIDIA has no limit on one allocation, so a user would look in vain for what has taken the memory.
fn explain(device: &Device, len: u64, error: runtime::Error) -> Error {
    let limit = device.info().max_allocation_bytes;
    match error {
        runtime::Error::OutOfMemory { .. } if (limit..=device.free_bytes()).contains(&len) => CUDA_ERROR_OUT_OF_MEMORY
            .explained(format_args!("{error} at once; its driver needs each allocation to be under {limit}")),
        _ => error.into(),
    }
}

fn host_heap(len: u64) -> Result<Vec<u8>> {
    let pinned = REGIONS.read().values().filter(|region| !region.is_buffer).map(|region| region.len).sum::<u64>();
    CUDA_ERROR_OUT_OF_MEMORY.unless(pinned.saturating_add(len) <= runtime::host_memory_bytes())?;
    let mut heap = Vec::new();
    heap.try_reserve_exact(len as usize + ALIGNMENT as usize).map_err(|_| CUDA_ERROR_OUT_OF_MEMORY)?;
    Ok(heap)
}

/// Returns the address and the pitch of `height` rows on the device.
pub fn allocate_rows(context: &Context, width: u64, height: u64) -> Result<[u64; 2]> {
    let pitch = width.checked_next_multiple_of(ALIGNMENT.into()).ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
    Ok([allocate(context, MemoryKind::Device, pitch.saturating_mul(height), 0)?, pitch])
}

/// Nothing is pinned, but copies to and from the memory become asynchronous.
///
/// # Safety
/// The bytes stay valid until they are unregistered.
pub unsafe fn register(context: &Context, address: u64, len: u64, flags: u32) -> Result {
    CUDA_ERROR_INVALID_VALUE.unless(address != 0 && len > 0 && address.checked_add(len).is_some())?;
    let mappable = if context.device.info().system_memory { sys::CU_MEMHOSTREGISTER_DEVICEMAP } else { 0 };
    CUDA_ERROR_NOT_SUPPORTED.unless(flags & !(sys::CU_MEMHOSTREGISTER_PORTABLE | mappable) == 0)?;
    Region::new(context.device, address, len, MemoryKind::Host).add(context, flags, Backing::Registered).map(drop)
}

/// Frees device or managed memory. Of all streams, it waits only for those that were given an address in it.
pub fn free(address: u64) -> Result {
    release(address, |kind, _| kind != MemoryKind::Host, CUDA_ERROR_INVALID_VALUE)
}

/// Like [`free`], with no wait. The runtime keeps the memory until all earlier work is done.
pub(crate) fn free_later(address: u64) -> Result {
    let region = REGIONS.read().get(&address).copied().filter(|region| region.kind != MemoryKind::Host);
    CUDA_ERROR_INVALID_VALUE.unless(region.is_some_and(|region| region.owner.forget()))
}

/// Keeps `object` until the allocation at `address` is freed.
pub(crate) fn attach(address: u64, object: impl Object) -> Result {
    Handle::new(Region::holding(address, 1)?.owner, object).map(drop)
}

/// Frees an allocation when it is dropped, unless its context has done so.
pub(crate) struct Lease(Handle<Owner>);

impl Lease {
    pub fn of(address: u64) -> Result<Self> {
        Region::holding(address, 1).map(|region| Self(region.owner))
    }

    pub fn is_of(&self, region: &Region) -> bool {
        self.0 == region.owner
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.forget();
    }
}

/// Reads an aligned word of 4 or 8 bytes in pinned or registered memory, or with `new` exchanges it.
pub(crate) fn access_word(address: u64, bytes: usize, new: Option<u64>) -> Result<u64> {
    let regions = REGIONS.read();
    let holds = |region: &Region| region.kind == MemoryKind::Host && region.contains(address, bytes as u64);
    CUDA_ERROR_INVALID_VALUE.unless(regions.range(..=address).next_back().is_some_and(|(_, region)| holds(region)))?;
    // SAFETY: The lock keeps the memory from being freed.
    Ok(unsafe {
        match (bytes, new) {
            (4, None) => AtomicU32::from_ptr(address as _).load(SeqCst).into(),
            (4, Some(new)) => AtomicU32::from_ptr(address as _).swap(new as u32, SeqCst).into(),
            (_, None) => AtomicU64::from_ptr(address as _).load(SeqCst),
            (_, Some(new)) => AtomicU64::from_ptr(address as _).swap(new, SeqCst),
        }
    })
}

/// Like [`free`], for pinned memory.
pub fn free_host(address: u64) -> Result {
    release(address, |kind, registered| kind == MemoryKind::Host && !registered, CUDA_ERROR_INVALID_VALUE)
}

pub fn unregister(address: u64) -> Result {
    release(address, |_, registered| registered, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)
}

/// Forgets the region that starts at `address`, if `accepts` takes its kind and whether it is registered.
fn release(address: u64, accepts: impl Fn(MemoryKind, bool) -> bool, otherwise: CUresult) -> Result {
    process::require_ready()?;
    let region = *REGIONS.read().get(&address).ok_or(otherwise)?;
    let is_accepted = |owner: &Arc<Owner>| accepts(region.kind, matches!(owner.backing, Backing::Registered));
    let owner = region.owner.find().filter(is_accepted).ok_or(otherwise)?;
    otherwise.unless(region.owner.forget())?;
    owner.wait(&region)
}
