//! How many blocks fit a multiprocessor, by the limits that the device's attributes give. If the blocks may wait for one
//! another, it is no more than the device is sure to run at once.

use runtime::DeviceKind;

use crate::attribute::{MAX_BLOCKS_PER_MULTIPROCESSOR, WARP_SIZE};
use crate::error::*;
use crate::module::Function;

impl Function {
    pub fn active_blocks(&self, threads: u32, dynamic_shared: u64) -> u32 {
        if !(1..=self.kernel.max_threads()).contains(&threads) || dynamic_shared > self.max_dynamic_shared().into() {
            return 0;
        }
        let shared = self.static_shared() + dynamic_shared as u32;
        let by_threads = (self.device.info().max_threads / threads.next_multiple_of(WARP_SIZE)).max(1);
        let by_shared = self.device.multiprocessor_shared_bytes() / shared.max(1);
        let usual = if self.device.info().kind == DeviceKind::Gpu { MAX_BLOCKS_PER_MULTIPROCESSOR } else { 1 };
        by_threads.min(by_shared).min(self.kernel.resident_blocks(threads, dynamic_shared as u32).unwrap_or(usual))
    }

    /// The smallest grid that fills the device, and the block of at most `limit` threads that fills it best.
    pub fn best_block(&self, limit: Option<u32>, dynamic_shared: impl Fn(u32) -> u64) -> [u32; 2] {
        let largest = self.kernel.max_threads().min(limit.unwrap_or(u32::MAX));
        let sizes = (WARP_SIZE..largest).step_by(WARP_SIZE as usize).chain([largest]);
        let choices = sizes.map(|threads| (threads, self.active_blocks(threads, dynamic_shared(threads))));
        let best = choices.filter(|&(_, blocks)| blocks > 0).max_by_key(|(threads, blocks)| threads * blocks);
        let (threads, blocks) = best.unwrap_or_default();
        [blocks * self.device.info().compute_units, threads]
    }

    /// The dynamic shared memory that each of so many blocks on a multiprocessor can have.
    pub fn available_dynamic_shared(&self, blocks: u32, threads: u32) -> Result<u32> {
        CUDA_ERROR_INVALID_VALUE.unless((1..=self.active_blocks(threads, 0)).contains(&blocks))?;
        let sizes = Vec::from_iter(1..=self.max_dynamic_shared());
        Ok(sizes.partition_point(|&bytes| self.active_blocks(threads, bytes.into()) >= blocks) as u32)
    }
}
