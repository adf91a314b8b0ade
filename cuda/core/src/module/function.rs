//! Functions and their attributes.

use std::ffi::CString;
use std::sync::Arc;

use parking_lot::Mutex;
use ptx::manifest::{Argument, VariableKind};

use super::{Kernel, Module};
use crate::attribute::REGISTERS_PER_THREAD;
use crate::context::Context;
use crate::device::{Device, capability};
use crate::error::*;
use crate::handle::{Handle, Object};
use crate::process;
use crate::sys::CUfunction_attribute::{self, *};

#[derive(Clone)]
pub struct Function {
    pub handle: Handle<Self>,
    pub module: Handle<Module>,
    pub name: CString,
    pub(crate) kernel: runtime::Kernel,
    pub(crate) device: &'static Device,
    pub(super) constant_bytes: u64,
    pub(super) architecture: u32,
    /// The attribute of the launch that this copy is for, or zeros.
    pub(crate) asked_cluster: [u32; 3],
    pub(super) settings: Arc<Settings>,
}

impl Object for Function {}

/// The attributes that the caller has set.
#[derive(Default)]
pub(super) struct Settings {
    max_dynamic_shared: Mutex<Option<u32>>,
    /// Only remembered: it is a hint on how to divide a cache.
    carveout: Mutex<Option<i32>>,
    pub(super) cluster: Mutex<ClusterSettings>,
}

#[derive(Default)]
pub(super) struct ClusterSettings {
    pub shape: [u32; 3],
    pub may_be_large: bool,
    /// Only remembered: it is a hint on where to run.
    policy: i32,
}

/// The axis of a cluster that an attribute gives the size of.
fn cluster_axis(attribute: CUfunction_attribute) -> Option<usize> {
    let axes = [
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
    ];
    axes.iter().position(|&axis| axis == attribute)
}

impl Function {
    pub(super) fn new(handle: Handle<Self>, module: &Module, name: &str) -> Result<Self> {
        let (kernel, program, device) = (module.runtime.kernel(name)?, &module.program, module.device);
        let constants = program.ptx.block().variables.iter().filter(|variable| variable.kind == VariableKind::Const);
        Ok(Self {
            handle,
            module: module.handle,
            name: CString::new(name).unwrap_or_default(),
            kernel,
            device,
            constant_bytes: constants.map(|variable| variable.size).sum(),
            architecture: program.ptx.architecture(name).ok_or(CUDA_ERROR_NOT_FOUND)?,
            asked_cluster: [0; 3],
            settings: program.settings.lock().entry((device.ordinal, name.to_owned())).or_default().clone(),
        })
    }

    /// The function that a parameter names. It may be a library's kernel, which is then loaded in `context`.
    pub fn resolve(handle: Handle<Self>, context: impl FnOnce() -> Result<Arc<Context>>) -> Result<Arc<Self>> {
        process::require_ready()?;
        handle.find().map_or_else(|| handle.cast::<Kernel>().get()?.function(&*context()?), Ok)
    }

    /// Like [`Function::resolve`], in the current context.
    pub fn here(handle: Handle<Self>) -> Result<Arc<Self>> {
        Self::resolve(handle, Context::current)
    }

    pub fn parameters(&self) -> &[Argument] {
        &self.kernel.manifest().arguments
    }

    pub(crate) fn static_shared(&self) -> u32 {
        self.kernel.manifest().shared_bytes
    }

    pub(crate) fn max_dynamic_shared(&self) -> u32 {
        let default = || self.device.default_shared_bytes().saturating_sub(self.static_shared());
        self.settings.max_dynamic_shared.lock().unwrap_or_else(default)
    }

    /// Those that are not listed are about features that are absent.
    pub fn attribute(&self, attribute: CUfunction_attribute) -> i32 {
        match attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => self.kernel.max_threads() as i32,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => self.static_shared() as i32,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => self.constant_bytes as i32,
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => self.kernel.manifest().local_bytes as i32,
            CU_FUNC_ATTRIBUTE_NUM_REGS => REGISTERS_PER_THREAD as i32,
            CU_FUNC_ATTRIBUTE_PTX_VERSION => self.architecture as i32,
            // Programs expect a binary to be at least as new as its PTX.
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => self.architecture.max(capability()) as i32,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => self.max_dynamic_shared() as i32,
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => self.settings.carveout.lock().unwrap_or(-1),
            CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET => self.kernel.manifest().cluster.required.into(),
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED => self.settings.cluster.lock().may_be_large.into(),
            CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => self.settings.cluster.lock().policy,
            _ => cluster_axis(attribute).map_or(0, |axis| self.required_cluster()[axis] as i32),
        }
    }

    pub fn set_attribute(&self, attribute: CUfunction_attribute, value: i32) -> Result {
        let room = self.device.max_shared_bytes().saturating_sub(self.static_shared());
        match (attribute, value) {
            (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 0..) if value as u32 <= room => {
                *self.settings.max_dynamic_shared.lock() = Some(value as u32);
            }
            (CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, -1..=100) => {
                *self.settings.carveout.lock() = Some(value)
            }
            (CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, _) => {
                self.settings.cluster.lock().may_be_large = value != 0
            }
            (CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, 0..=2) => {
                self.settings.cluster.lock().policy = value
            }
            _ if let Some(axis) = cluster_axis(attribute) => {
                let fixed = self.kernel.manifest().cluster.shape;
                CUDA_ERROR_INVALID_VALUE.unless(value >= 0 && fixed.is_none_or(|shape| shape[axis] == value as u32))?;
                self.settings.cluster.lock().shape[axis] = value as u32;
            }
            _ if attribute >= CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET => {
                CUDA_ERROR_NOT_SUPPORTED.unless(value == 0)?
            }
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        }
        Ok(())
    }
}
