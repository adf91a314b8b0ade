//! Hints about managed memory, and queries of them.

use cuda_core::device::Device;
use cuda_core::memory::NO_DEVICE;
use cuda_core::memory::advice::{self, HOST, Topic};
use cuda_core::stream::Stream;
use sys::CUmem_advise::{self, *};
use sys::CUmem_range_attribute::{self, *};
use sys::CUmemAttach_flags;
use sys::CUmemLocationType::*;

use crate::prelude::*;

/// The ordinal for a `CUmemLocation`, which is passed in one register.
fn ordinal(location: u64) -> i32 {
    if location as u32 == CU_MEM_LOCATION_TYPE_DEVICE as u32 { (location >> 32) as i32 } else { HOST }
}

/// The `int`s of an attribute. Only a list of devices has other than one.
fn range_attribute(attribute: CUmem_range_attribute, address: u64, len: u64) -> Result<Vec<i32>> {
    let read = |topic| advice::read(address, len, topic);
    let kind = |ordinal| match ordinal {
        None => CU_MEM_LOCATION_TYPE_INVALID as i32,
        Some(HOST) => CU_MEM_LOCATION_TYPE_HOST as i32,
        Some(_) => CU_MEM_LOCATION_TYPE_DEVICE as i32,
    };
    Ok(vec![match attribute {
        CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => read(Topic::ReadMostly)?.is_some().into(),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => kind(read(Topic::PreferredLocation)?),
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => kind(read(Topic::LastPrefetch)?),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION | CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => {
            read(Topic::PreferredLocation)?.unwrap_or(NO_DEVICE)
        }
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION | CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => {
            read(Topic::LastPrefetch)?.unwrap_or(NO_DEVICE)
        }
        CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY => {
            let ordinals = (0..Device::all()?.len() as i32).chain([HOST]);
            return ordinals.filter_map(|ordinal| read(Topic::AccessedBy(ordinal)).transpose()).collect();
        }
    }])
}

api!(
    #[per_thread("_ptsz")]
    fn cuMemPrefetchAsync(address: u64, len: u64, device: i32, stream: Handle<Stream>) {
        resolve(stream).and_then(|_| advice::give(address, len, Topic::LastPrefetch, Some(device)))
    }

    #[since(12020)]
    #[per_thread("_ptsz")]
    fn cuMemPrefetchAsync_v2(address: u64, len: u64, location: u64, _flags: u32, stream: Handle<Stream>) {
        cuMemPrefetchAsync(address, len, ordinal(location), stream)
    }

    fn cuMemAdvise(address: u64, len: u64, advice: Raw<CUmem_advise>, device: i32) {
        let (topic, value) = match advice.get()? {
            CU_MEM_ADVISE_SET_READ_MOSTLY => (Topic::ReadMostly, Some(1)),
            CU_MEM_ADVISE_UNSET_READ_MOSTLY => (Topic::ReadMostly, None),
            CU_MEM_ADVISE_SET_PREFERRED_LOCATION => (Topic::PreferredLocation, Some(device)),
            CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => (Topic::PreferredLocation, None),
            CU_MEM_ADVISE_SET_ACCESSED_BY => (Topic::AccessedBy(device), Some(device)),
            CU_MEM_ADVISE_UNSET_ACCESSED_BY => (Topic::AccessedBy(device), None),
        };
        advice::give(address, len, topic, value)
    }

    #[since(12020)]
    fn cuMemAdvise_v2(address: u64, len: u64, advice: Raw<CUmem_advise>, location: u64) {
        cuMemAdvise(address, len, advice, ordinal(location))
    }

    #[per_thread("_ptsz")]
    fn cuStreamAttachMemAsync(stream: Handle<Stream>, address: u64, len: u64, flags: Raw<CUmemAttach_flags>) {
        resolve(stream).and(flags.get()).and_then(|_| advice::check(address, len)).map(drop)
    }

    fn cuMemRangeGetAttribute(out: Out<i32>, bytes: usize, which: Raw<CUmem_range_attribute>, address: u64, len: u64) {
        let is_list = which.get()? == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
        CUDA_ERROR_INVALID_VALUE.unless(bytes == 4 || is_list && bytes > 0 && bytes.is_multiple_of(4))?;
        let values = range_attribute(which.get()?, address, len)?;
        out.set_all(bytes / 4, values.into_iter().chain(std::iter::repeat(NO_DEVICE))).map(drop)
    }

    fn cuMemRangeGetAttributes(
        outs: In<Out<i32>>,
        bytes: In<usize>,
        which: In<Raw<CUmem_range_attribute>>,
        count: usize,
        address: u64,
        len: u64,
    ) {
        let (outs, bytes, which) = (outs.slice(count)?, bytes.slice(count)?, which.slice(count)?);
        (0..count).try_for_each(|index| cuMemRangeGetAttribute(outs[index], bytes[index], which[index], address, len))
    }
);
