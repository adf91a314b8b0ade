//! Functions in clusters, and how many of those fit.

use std::sync::Arc;

use ptx::manifest::{Cluster, MAX_THREADS};
use runtime::Launch as Shape;

use super::Function;
use crate::attribute::WARP_SIZE;
use crate::error::*;

/// The most blocks in a cluster, without and with leave to be larger than every GPU allows.
const MAX_BLOCKS: [u32; 2] = [8, 16];

impl Function {
    /// The shape of a cluster that its PTX or its attributes ask for, or zeros.
    pub(super) fn required_cluster(&self) -> [u32; 3] {
        self.kernel.manifest().cluster.shape.unwrap_or_else(|| self.settings.cluster.lock().shape)
    }

    fn max_cluster_blocks(&self) -> u32 {
        MAX_BLOCKS[usize::from(self.settings.cluster.lock().may_be_large)]
    }

    /// The function as a launch runs it that asks for this cluster. Zeros ask for none.
    pub fn in_clusters(self: Arc<Self>, asked: [u32; 3]) -> Result<Arc<Self>> {
        let required = self.required_cluster();
        let Some(shape) = [asked, required].into_iter().find(|&shape| shape != [0; 3]) else { return Ok(self) };
        if required != [0; 3] && shape != required {
            return Err(CUDA_ERROR_INVALID_CLUSTER_SIZE.because(format_args!("the function requires {required:?}")));
        }
        let limit = self.max_cluster_blocks();
        if shape.into_iter().fold(1, u32::saturating_mul) > limit {
            return Err(CUDA_ERROR_INVALID_CLUSTER_SIZE.because(format_args!("a cluster has at most {limit} blocks")));
        }
        let asked_cluster = asked.max(self.asked_cluster);
        Ok(Arc::new(Self { kernel: self.kernel.in_clusters(shape)?, asked_cluster, ..Self::clone(&self) }))
    }

    /// How many clusters the device runs at once.
    pub fn active_clusters(self: Arc<Self>, shape: Shape, asked: [u32; 3]) -> Result<u32> {
        let function = self.in_clusters(asked)?;
        match shape.check(&function.kernel) {
            Err(runtime::LaunchError::ClusterResources { .. }) => return Ok(0),
            checked => checked.map_err(runtime::Error::from)?,
        }
        let blocks = function.active_blocks(shape.block.iter().product(), shape.shared_bytes.into());
        let per_multiprocessor = blocks.min(1).max(blocks / function.kernel.manifest().cluster.blocks());
        Ok(per_multiprocessor * function.device.info().compute_units)
    }

    /// The most blocks of this shape that a cluster can have.
    pub fn largest_cluster(&self, shape: Shape) -> u32 {
        let most = self.max_cluster_blocks().min(self.kernel.manifest().cluster.max_blocks.unwrap_or(u32::MAX));
        let (info, threads) = (self.device.info(), shape.block.into_iter().fold(1, u32::saturating_mul));
        let by_threads = info.max_threads.min(MAX_THREADS) / WARP_SIZE / threads.div_ceil(WARP_SIZE).max(1);
        let stride = Cluster::shared_stride(self.static_shared().saturating_add(shape.shared_bytes));
        let by_shared = u64::from(info.shared_bytes.min(Cluster::MAX_SHARED_BYTES)) / stride;
        most.min(by_threads).min(by_shared as u32).max(1)
    }
}
