//! Contexts, and each thread's stack of them.

pub mod primary;

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::device::Device;
use crate::error::*;
use crate::handle::{self, Handle, Object, ROOT};
use crate::order::Order;
use crate::process;
use crate::sys::CUctx_flags::{CU_CTX_FLAGS_MASK, CU_CTX_SCHED_MASK};
use crate::sys::CUfunc_cache;
use crate::sys::CUlimit::{self, *};

const MAX_STACK_BYTES: u64 = 512 << 10;

pub struct Context {
    pub handle: Handle<Self>,
    /// Unlike the handle, this changes when a primary context is reset.
    pub id: u64,
    pub device: &'static Device,
    /// Only remembered: the devices have no such choice.
    pub cache_preference: Mutex<CUfunc_cache>,
    pub(crate) runtime: runtime::Context,
    pub(crate) order: Order,
    flags: AtomicU32,
}

impl Object for Context {
    const INVALID: CUresult = CUDA_ERROR_INVALID_CONTEXT;
}

thread_local! {
    /// It has no destructor, because a thread's would run before the static destructors that still need their context.
    static STACK: RefCell<ManuallyDrop<Vec<Handle<Context>>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

fn with_stack<T>(change: impl FnOnce(&mut Vec<Handle<Context>>) -> T) -> Result<T> {
    process::require_ready()?;
    Ok(STACK.with_borrow_mut(|stack| change(stack)))
}

/// The top of this thread's stack. It may name a context that is destroyed, or a primary one that is not active.
pub fn top() -> Result<Option<Handle<Context>>> {
    with_stack(|stack| stack.last().copied())
}

pub fn push(context: Handle<Context>) -> Result {
    device_of(context)?;
    with_stack(|stack| stack.push(context))
}

pub fn pop() -> Result<Handle<Context>> {
    Ok(with_stack(Vec::pop)?.ok_or(CUDA_ERROR_INVALID_CONTEXT)?)
}

/// Replaces the top of the stack, or with null removes it.
pub fn set_current(context: Handle<Context>) -> Result {
    let replacement = if context.is_null() { None } else { device_of(context).map(|_| Some(context))? };
    with_stack(|stack| {
        stack.pop();
        stack.extend(replacement);
    })
}

/// A primary context has its device even while it is not active.
pub fn device_of(context: Handle<Context>) -> Result<&'static Device> {
    context.get().map(|context| context.device).or_else(|error| primary::owner(context).ok_or(error))
}

/// The flags are hints on how to wait, and requests for what is always on.
fn checked_flags(flags: u32) -> Result<u32> {
    let is_valid = flags <= CU_CTX_FLAGS_MASK as u32 && (flags & CU_CTX_SCHED_MASK as u32).count_ones() <= 1;
    CUDA_ERROR_INVALID_VALUE.unless(is_valid).map(|()| flags)
}

impl Context {
    /// The calling thread's context.
    pub fn current() -> Result<Arc<Self>> {
        Ok(top()?.ok_or(CUDA_ERROR_INVALID_CONTEXT)?.find().ok_or(CUDA_ERROR_CONTEXT_IS_DESTROYED)?)
    }

    /// For a parameter where null means the current context.
    pub fn given_or_current(handle: Handle<Self>) -> Result<Arc<Self>> {
        if handle.is_null() { Self::current() } else { handle.get() }
    }

    /// Makes a context, and pushes it.
    pub fn create(device: &'static Device, flags: u32) -> Result<Handle<Self>> {
        let handle = Handle::reserve();
        Self::open(handle, device, flags)?;
        push(handle).map(|()| handle)
    }

    /// Destroys a context that is not primary with all that belongs to it, and pops it if it is current.
    pub fn destroy(&self) -> Result {
        CUDA_ERROR_INVALID_CONTEXT.unless(primary::owner(self.handle).is_none())?;
        self.close();
        with_stack(|stack| _ = stack.pop_if(|current| *current == self.handle))
    }

    fn open(handle: Handle<Self>, device: &'static Device, flags: u32) -> Result {
        let (runtime, flags) = (device.root.sibling(), checked_flags(flags)?.into());
        let (id, order) = (handle::unique_id(), Order::new(&runtime)?);
        let cache_preference = Mutex::new(CUfunc_cache::CU_FUNC_CACHE_PREFER_NONE);
        handle.assign(ROOT, Self { handle, id, device, cache_preference, runtime, order, flags }).map(drop)
    }

    fn close(&self) {
        // Other contexts may be copying its pinned memory. A fault is no reason to keep it.
        _ = self.runtime.synchronize().map_err(|error| Error::from(error).report("cuCtxDestroy"));
        self.handle.forget();
    }

    pub fn synchronize(&self) -> Result {
        Ok(self.runtime.synchronize_streams()?)
    }

    /// Device memory that no caller sees. Dropping it does not wait: it is freed once the commands so far are done.
    pub fn scratch(&self, len: u64) -> Result<runtime::Buffer> {
        Ok(self.runtime.allocate(runtime::MemoryKind::Device, len)?)
    }

    pub fn flags(&self) -> u32 {
        self.flags.load(Relaxed)
    }

    pub fn set_flags(&self, flags: u32) -> Result {
        checked_flags(flags).map(|flags| self.flags.store(flags, Relaxed))
    }

    pub fn limit(&self, limit: CUlimit) -> Result<u64> {
        let limits = self.runtime.limits();
        match limit {
            CU_LIMIT_STACK_SIZE => Ok(limits.stack_bytes.into()),
            CU_LIMIT_PRINTF_FIFO_SIZE => Ok(limits.printf_bytes),
            CU_LIMIT_MALLOC_HEAP_SIZE => Ok(limits.heap_bytes),
            // These are hints, which may be clamped.
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY | CU_LIMIT_PERSISTING_L2_CACHE_SIZE => Ok(0),
            _ => Err(CUDA_ERROR_UNSUPPORTED_LIMIT.into()),
        }
    }

    pub fn set_limit(&self, limit: CUlimit, value: u64) -> Result {
        let mut limits = self.runtime.limits();
        CUDA_ERROR_OUT_OF_MEMORY.unless(value <= self.device.info().max_allocation_bytes)?;
        match limit {
            CU_LIMIT_STACK_SIZE if value > MAX_STACK_BYTES => return Err(CUDA_ERROR_INVALID_VALUE.into()),
            CU_LIMIT_STACK_SIZE => limits.stack_bytes = value.next_multiple_of(16) as u32,
            CU_LIMIT_PRINTF_FIFO_SIZE => limits.printf_bytes = value,
            CU_LIMIT_MALLOC_HEAP_SIZE => limits.heap_bytes = value,
            _ => return self.limit(limit).map(drop),
        }
        Ok(self.runtime.set_limits(limits)?)
    }
}
