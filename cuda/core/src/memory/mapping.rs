//! Virtual memory management. Reservations, physical memory and mappings belong to no context.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
pub use runtime::PAGE_BYTES;
use runtime::Reservation;

use crate::device::Device;
use crate::error::*;
use crate::handle::{Handle, Object, ROOT};
use crate::memory::Region;
use crate::process;
use crate::sys::CUmemAccess_flags;

/// Both tables are by the first address.
struct Space {
    reservations: BTreeMap<u64, Arc<Reservation>>,
    mappings: BTreeMap<u64, Mapping>,
}

static SPACE: Mutex<Space> = Mutex::new(Space { reservations: BTreeMap::new(), mappings: BTreeMap::new() });

struct Mapping {
    len: u64,
    physical: Arc<Physical>,
    _mapped: runtime::Mapping,
}

/// What `cuMemCreate` makes. Its handle lasts while the caller has a reference or a mapping.
pub struct Physical {
    handle: Handle<Self>,
    pub device: &'static Device,
    /// The ways of sharing that it was asked to allow. They are only remembered.
    pub handle_types: u32,
    memory: Arc<runtime::Physical>,
    users: Mutex<Users>,
}

#[derive(PartialEq)]
struct Users {
    references: u64,
    mappings: u64,
}

impl Object for Physical {
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

impl Physical {
    pub fn create(device: &'static Device, len: u64, handle_types: u32) -> Result<Handle<Self>> {
        let (handle, memory) = (Handle::reserve(), device.root.allocate_physical(len)?);
        let users = Mutex::new(Users { references: 1, mappings: 0 });
        handle.assign(ROOT, Self { handle, device, handle_types, memory, users }).map(|_| handle)
    }

    /// A new reference to what is mapped at `address`.
    pub fn retain(address: u64) -> Result<Handle<Self>> {
        let start = Region::holding(address, 1)?.address;
        let space = SPACE.lock();
        let physical = &space.mappings.get(&start).ok_or(CUDA_ERROR_INVALID_VALUE)?.physical;
        physical.users.lock().references += 1;
        Ok(physical.handle)
    }

    pub fn release(&self) -> Result {
        self.lose(|users| &mut users.references)
    }

    fn lose(&self, count: impl FnOnce(&mut Users) -> &mut u64) -> Result {
        let mut users = self.users.lock();
        let count = count(&mut users);
        *count = count.checked_sub(1).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        if *users == (Users { references: 0, mappings: 0 }) {
            self.handle.forget();
        }
        Ok(())
    }
}

impl Space {
    /// The starts of the mappings that make up exactly this range.
    fn whole_mappings(&self, address: u64, len: u64) -> Result<Vec<u64>> {
        process::require_ready()?;
        let (mut starts, mut covered) = (Vec::new(), 0);
        while let Some(mapping) = self.mappings.get(&(address + covered)).filter(|_| covered < len) {
            starts.push(address + covered);
            covered += mapping.len;
        }
        CUDA_ERROR_INVALID_VALUE.unless(covered == len && len > 0).map(|()| starts)
    }
}

/// A process has one device, whose addresses these are.
pub fn reserve(len: u64, align: u64, hint: u64) -> Result<u64> {
    let root = &Device::get(0)?.root;
    CUDA_ERROR_INVALID_VALUE.unless(align == 0 || align.is_power_of_two())?;
    let reservation = root.reserve(len, align, hint)?;
    let address = reservation.addresses().address;
    SPACE.lock().reservations.insert(address, reservation);
    Ok(address)
}

/// Frees a whole reservation, in which nothing is mapped.
pub fn free(address: u64, len: u64) -> Result {
    process::require_ready()?;
    let mut space = SPACE.lock();
    let is_whole = space.reservations.get(&address).is_some_and(|reservation| reservation.addresses().len == len);
    CUDA_ERROR_INVALID_VALUE.unless(is_whole && space.mappings.range(address..address + len).next().is_none())?;
    space.reservations.remove(&address);
    Ok(())
}

pub fn map(address: u64, len: u64, physical: Arc<Physical>, offset: u64) -> Result {
    let mut space = SPACE.lock();
    let (_, reservation) = space.reservations.range(..=address).next_back().ok_or(CUDA_ERROR_INVALID_VALUE)?;
    let mapped = reservation.map(address, len, &physical.memory, offset)?;
    Region::add_mapping(physical.device, address, len, reservation.addresses());
    physical.users.lock().mappings += 1;
    space.mappings.insert(address, Mapping { len, physical, _mapped: mapped });
    Ok(())
}

/// Waits for the device, since any kernel may hold the addresses.
pub fn unmap(address: u64, len: u64) -> Result {
    let mut space = SPACE.lock();
    let starts = space.whole_mappings(address, len)?;
    starts.iter().copied().for_each(Region::remove);
    let removed = Vec::from_iter(starts.iter().filter_map(|start| space.mappings.remove(start)));
    drop(space);
    removed.iter().try_for_each(|mapping| mapping.physical.lose(|users| &mut users.mappings))
}

/// Copies and memsets honour it. What kernels do is not checked.
pub fn set_access(address: u64, len: u64, access: CUmemAccess_flags) -> Result {
    SPACE.lock().whole_mappings(address, len)?.into_iter().for_each(|start| Region::set_access(start, access));
    Ok(())
}
