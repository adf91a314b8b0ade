//! Memsets in one and two dimensions.

use crate::copy::{Extent, Rows};
use crate::error::*;
use crate::memory::Region;
use crate::process;
use crate::sys::CUDA_MEMSET_NODE_PARAMS;
use crate::sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;

/// A memset whose range was in bounds when it was made.
#[derive(Clone)]
pub struct Fill {
    /// As the caller gave them: the address, the pitch, the width and the height.
    given: [u64; 4],
    to: Rows,
    extent: Extent,
    value: [u8; 4],
    element_size: u64,
}

impl Fill {
    pub fn new(parameters: CUDA_MEMSET_NODE_PARAMS) -> Result<Self> {
        process::require_ready()?;
        let CUDA_MEMSET_NODE_PARAMS { dst: address, pitch, value, elementSize, width, height } = parameters;
        let ([pitch, width, height], element_size) =
            ([pitch, width, height].map(|size| size as u64), elementSize.into());
        let aligned = address.is_multiple_of(element_size) && (height <= 1 || pitch.is_multiple_of(element_size));
        CUDA_ERROR_INVALID_VALUE.unless(matches!(element_size, 1 | 2 | 4) && aligned)?;
        let (to, row) = (Rows::known(address).pitched(pitch, 0), width.saturating_mul(element_size));
        let extent = if pitch == row { [row.saturating_mul(height), 1, 1] } else { [row, height, 1] };
        if !extent.contains(&0) {
            to.require_access(extent, CU_MEM_ACCESS_FLAGS_PROT_READWRITE)?;
        }
        Ok(Self { given: [address, pitch, width, height], to, extent, value: value.to_le_bytes(), element_size })
    }

    pub fn parameters(&self) -> CUDA_MEMSET_NODE_PARAMS {
        let [_, pitch, width, height] = self.given.map(|size| size as usize);
        let value = u32::from_le_bytes(self.value);
        CUDA_MEMSET_NODE_PARAMS {
            dst: self.given[0],
            pitch,
            value,
            elementSize: self.element_size as u32,
            width,
            height,
        }
    }

    /// An empty fill has none.
    fn region(&self) -> Result<Option<Region>> {
        if self.extent.contains(&0) { Ok(None) } else { self.to.locate(self.extent) }
    }

    pub(crate) fn is_hidden(&self) -> bool {
        self.extent.contains(&0) || self.to.hides_work()
    }

    pub(crate) fn run(&self, stream: &runtime::Stream) -> Result {
        let Some(region) = self.region()? else { return Ok(()) };
        let (pattern, len) = (&self.value[..self.element_size as usize], self.extent[0]);
        if region.is_buffer {
            let count = len / self.element_size;
            return Ok(self.to.starts(self.extent).try_for_each(|row| stream.fill(row, pattern, count))?);
        }
        stream.synchronize()?;
        for row in self.to.starts(self.extent) {
            // SAFETY: The row is in registered host memory.
            let row = unsafe { std::slice::from_raw_parts_mut(row as *mut u8, len as usize) };
            row.chunks_exact_mut(pattern.len()).for_each(|element| element.copy_from_slice(pattern));
        }
        Ok(())
    }
}
