//! The attributes of launches, streams and kernel nodes. Those that are accepted change no result.

use std::collections::BTreeMap;

use crate::error::*;
use crate::sys::CUlaunchAttributeID::{self, *};
use crate::sys::{CUlaunchAttributeValue, CUsynchronizationPolicy};

/// The words of the union that holds any attribute's value.
pub type Value = [u32; size_of::<CUlaunchAttributeValue>() / 4];

/// Fails unless a plain launch honours the attribute.
pub fn require_harmless(id: CUlaunchAttributeID, value: &Value) -> Result {
    let is_harmless = match id {
        CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE | CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE => value[0] == 0,
        // A cluster of one block is no cluster.
        CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => value[..3].iter().all(|&size| size <= 1),
        // Hints on caches and scheduling, and leave to start early.
        CU_LAUNCH_ATTRIBUTE_IGNORE
        | CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION
        | CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE
        | CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        | CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
        | CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE => true,
        _ => require_of_streams(id).is_ok(),
    };
    if is_harmless { Ok(()) } else { Err(CUDA_ERROR_NOT_SUPPORTED.because(format_args!("{id:?}"))) }
}

pub(crate) fn require_of_streams(id: CUlaunchAttributeID) -> Result {
    CUDA_ERROR_INVALID_VALUE.unless(matches!(
        id,
        CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
            | CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY
            | CU_LAUNCH_ATTRIBUTE_PRIORITY
            | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
            | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
            | CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING
    ))
}

/// The attributes that were set.
#[derive(Clone, Default)]
pub struct Hints(BTreeMap<CUlaunchAttributeID, Value>);

impl Hints {
    pub fn get(&self, id: CUlaunchAttributeID) -> Result<Value> {
        let mut unset = Value::default();
        require_harmless(id, &unset)?;
        if id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY {
            unset[0] = CUsynchronizationPolicy::CU_SYNC_POLICY_AUTO as u32;
        }
        Ok(self.0.get(&id).copied().unwrap_or(unset))
    }

    pub fn set(&mut self, id: CUlaunchAttributeID, value: Value) -> Result {
        require_harmless(id, &value)?;
        self.0.insert(id, value);
        Ok(())
    }
}
