//! Copies in one, two and three dimensions.

use crate::error::*;
use crate::memory::Region;
use crate::process;
use crate::sys::CUmemAccess_flags::{self, *};

/// An asynchronous copy of up to this many bytes from ordinary host memory takes them at once, and does not wait.
const STAGED_BYTES: u64 = 64 << 10;

/// Where a block of rows lies.
#[derive(Clone, Copy)]
pub struct Rows {
    address: u64,
    /// From one row to the next.
    pitch: u64,
    /// From one slice of rows to the next.
    slice_pitch: u64,
    /// Whether it may be ordinary host memory, outside every region.
    is_trusted: bool,
}

/// The bytes of a row, the rows of a slice, and the slices.
pub type Extent = [u64; 3];

impl Rows {
    /// One row in memory that was allocated or registered.
    pub fn known(address: u64) -> Self {
        Self { address, pitch: 0, slice_pitch: 0, is_trusted: false }
    }

    /// One row anywhere: the address tells.
    ///
    /// # Safety
    /// If it is in no region, the bytes that a copy takes it to have are valid whenever that copy runs.
    pub unsafe fn any(address: u64) -> Self {
        Self { is_trusted: true, ..Self::known(address) }
    }

    /// The rows that start at byte `x` of row `y` in slice `z`, where a slice has `height` rows `pitch` bytes apart.
    pub fn within(self, [x, y, z]: [u64; 3], pitch: u64, height: u64, extent: Extent) -> Result<Self> {
        let fits = |start: u64, len, limit| start.checked_add(len).is_some_and(|end| end <= limit);
        let (one_slice, one_row) = (z == 0 && extent[2] <= 1, y == 0 && extent[1] <= 1);
        CUDA_ERROR_INVALID_VALUE.unless(one_slice && one_row || fits(x, extent[0], pitch))?;
        CUDA_ERROR_INVALID_VALUE.unless(one_slice || fits(y, extent[1], height))?;
        let row = z.checked_mul(height).and_then(|row| row.checked_add(y));
        let address = row.and_then(|row| row.checked_mul(pitch)?.checked_add(x)?.checked_add(self.address));
        let address = address.filter(|_| self.address != 0).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        Ok(Self { address, ..self }.pitched(pitch, pitch.saturating_mul(height)))
    }

    pub(crate) fn pitched(self, pitch: u64, slice_pitch: u64) -> Self {
        Self { pitch, slice_pitch, ..self }
    }

    pub(crate) fn hides_work(self) -> bool {
        Region::find(self.address).is_some_and(|region| region.hides_work())
    }

    /// Checks the range, and returns its region. Ordinary host memory has none.
    pub(crate) fn locate(&self, [width, height, depth]: Extent) -> Result<Option<Region>> {
        let slice = (height - 1).checked_mul(self.pitch).and_then(|last| last.checked_add(width));
        let len = (depth - 1).checked_mul(self.slice_pitch).and_then(|last| last.checked_add(slice?));
        let apart = (height == 1 || self.pitch >= width) && (depth == 1 || Some(self.slice_pitch) >= slice);
        let len = len.filter(|&len| apart && self.address != 0 && self.address.checked_add(len).is_some());
        let len = len.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        match (self.is_trusted, Region::find(self.address)) {
            (true, None) => Ok(None),
            // Host memory may be registered in part.
            (true, Some(region)) if !region.is_buffer => Ok(region.contains(self.address, len).then_some(region)),
            _ => Region::holding(self.address, len).map(Some),
        }
    }

    /// Checks the range, and that the device may use it so.
    pub(crate) fn require_access(&self, extent: Extent, access: CUmemAccess_flags) -> Result {
        match self.locate(extent)? {
            Some(region) if region.access < access => {
                Err(CUDA_ERROR_INVALID_VALUE.because("cuMemSetAccess has not allowed this use of the mapping"))
            }
            _ => Ok(()),
        }
    }

    /// The address of each row.
    pub(crate) fn starts(self, [_, height, depth]: Extent) -> impl Iterator<Item = u64> {
        (0..depth).flat_map(move |z| (0..height).map(move |y| self.address + z * self.slice_pitch + y * self.pitch))
    }
}

/// A copy whose ranges were in bounds when it was made.
#[derive(Clone)]
pub struct Transfer {
    to: Rows,
    from: Rows,
    extent: Extent,
}

impl Transfer {
    pub fn new(mut to: Rows, mut from: Rows, mut extent: Extent) -> Result<Self> {
        process::require_ready()?;
        if extent.contains(&0) {
            return Ok(Self { to, from, extent });
        }
        to.require_access(extent, CU_MEM_ACCESS_FLAGS_PROT_READWRITE)?;
        from.require_access(extent, CU_MEM_ACCESS_FLAGS_PROT_READ)?;
        // Rows, and then slices, that follow one another on both sides are one copy.
        for _ in 0..2 {
            let [width, height, depth] = extent;
            if height == 1 || [to.pitch, from.pitch] == [width; 2] {
                (extent, to.pitch, from.pitch) = ([width * height, depth, 1], to.slice_pitch, from.slice_pitch);
            }
        }
        Ok(Self { to, from, extent })
    }

    /// A copy that has the same effect: the address, the pitch and the rows per slice of its destination and of its
    /// source, and its extent.
    pub fn describe(&self) -> ([[u64; 3]; 2], Extent) {
        let [width, height, depth] = self.extent;
        let side = |rows: Rows| {
            let pitch = if height > 1 { rows.pitch } else { width };
            [rows.address, pitch, rows.slice_pitch.checked_div(pitch).filter(|_| depth > 1).unwrap_or(height)]
        };
        ([self.to, self.from].map(side), self.extent)
    }

    pub(crate) fn run(&self, stream: &runtime::Stream) -> Result {
        if self.extent.contains(&0) {
            return Ok(());
        }
        let (to, from, len) = (self.to.locate(self.extent)?, self.from.locate(self.extent)?, self.extent[0]);
        let is_foreign = |region: &Region| region.is_buffer && stream.context().allocation(region.address).is_none();
        CUDA_ERROR_PEER_ACCESS_UNSUPPORTED.unless(![to, from].iter().flatten().any(is_foreign))?;
        let mut rows = self.to.starts(self.extent).zip(self.from.starts(self.extent));
        if ![to, from].iter().flatten().any(|region| region.is_buffer) {
            stream.synchronize()?;
            // SAFETY: The promise behind `Rows::any` or the registration.
            rows.for_each(|(to, from)| unsafe { std::ptr::copy(from as *const u8, to as *mut u8, len as usize) });
            return Ok(());
        }
        // SAFETY: As above. Registered memory stays valid until a call that waits; for any other, the wait is here.
        let submitted = rows.try_for_each(|(to, from)| unsafe { stream.copy_host(to, from, len) });
        if to.is_none() || from.is_none() {
            stream.synchronize()?;
        }
        Ok(submitted?)
    }

    /// Like [`Transfer::run`], but a small source in ordinary host memory is read now instead of in its turn.
    pub(crate) fn run_staged(&self, stream: &runtime::Stream) -> Result {
        let [len @ 1..=STAGED_BYTES, 1, 1] = self.extent else { return self.run(stream) };
        match (self.to.locate(self.extent)?, self.from.locate(self.extent)?) {
            (Some(Region { is_buffer: true, .. }), None) => {
                // SAFETY: The promise behind `Rows::any` or the registration.
                let bytes = unsafe { std::slice::from_raw_parts(self.from.address as *const u8, len as usize) };
                Ok(stream.send(self.to.address, bytes.to_vec())?)
            }
            _ => self.run(stream),
        }
    }

    /// Whether the host could not tell when it is done.
    pub(crate) fn is_hidden(&self) -> bool {
        self.to.hides_work() && self.from.hides_work()
    }
}
