//! Hints about managed memory. Drivers move pages on demand, so they are only remembered.

use std::ops::Range;

use super::{MemoryKind, Region};
use crate::device::Device;
use crate::error::*;

const PAGE_BYTES: u64 = 4096;

/// The ordinal that stands for the host.
pub const HOST: i32 = -1;

#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    ReadMostly,
    PreferredLocation,
    /// The device of that ordinal, or the host.
    AccessedBy(i32),
    LastPrefetch,
}

/// What was said of some pages. A later note overrides it.
pub(super) struct Note {
    pages: Range<u64>,
    topic: Topic,
    value: Option<i32>,
}

/// Pages count from the start of the allocation, which a driver need not align to one.
fn pages(region: &Region, address: u64, len: u64) -> Range<u64> {
    let offset = address - region.address;
    offset / PAGE_BYTES..(offset + len).div_ceil(PAGE_BYTES)
}

/// Checks the range of a hint: managed memory, which has a region, or any that kernels reach by page faults.
pub fn check(address: u64, len: u64) -> Result<Option<Region>> {
    if Region::find(address).is_none() {
        let is_pageable = address != 0 && Device::all()?.iter().any(|device| device.info().system_memory);
        return CUDA_ERROR_INVALID_VALUE.unless(is_pageable).map(|()| None);
    }
    let region = Region::holding(address, len)?;
    CUDA_ERROR_INVALID_VALUE.unless(region.kind == MemoryKind::Shared).map(|()| Some(region))
}

/// Sets a topic for the pages of a range, or with no value unsets it.
pub fn give(address: u64, len: u64, topic: Topic, value: Option<i32>) -> Result {
    if let Some(region) = check(address, len)?
        && let Some(owner) = region.owner.find()
    {
        let (pages, mut notes) = (pages(&region, address, len), owner.advice.lock());
        notes.retain(|note| note.topic != topic || note.pages.start < pages.start || note.pages.end > pages.end);
        notes.push(Note { pages, topic, value });
    }
    Ok(())
}

/// The value that all pages of a range in an allocation have for a topic.
pub fn read(address: u64, len: u64, topic: Topic) -> Result<Option<i32>> {
    let region = check(address, len)?.filter(|_| len > 0).ok_or(CUDA_ERROR_INVALID_VALUE)?;
    let owner = region.owner.find().ok_or(CUDA_ERROR_NOT_SUPPORTED)?;
    let (pages, notes) = (pages(&region, address, len), owner.advice.lock());
    let at = |page: u64| notes.iter().rfind(|note| note.topic == topic && note.pages.contains(&page))?.value;
    let mut edges =
        notes.iter().flat_map(|note| [note.pages.start, note.pages.end]).filter(|edge| pages.contains(edge));
    Ok(at(pages.start).filter(|&value| edges.all(|edge| at(edge) == Some(value))))
}
