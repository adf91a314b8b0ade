//! In-order OpenCL queues, and their events.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use super::ClContext;
use super::api::{self, Core};
use super::program::ClProgram;
use crate::Result;
use crate::backend::ffi::{Handle, Owned};
use crate::backend::{Marker, Program, Queue, Timing};

pub struct ClQueue {
    queue: Owned,
    /// Where profiling is slow, it is left to this second queue, which is made for the first timed marker.
    clock: Option<Owned>,
    /// The event of the last command, if that is a launch on the host. It saves a marker, which is a command too.
    last_launch: Option<Arc<ClEvent>>,
    context: Arc<ClContext>,
}

impl ClContext {
    /// On a CPU it adds about a tenth to each launch.
    fn profiling_is_slow(&self) -> bool {
        self.device.profiling_blocks || self.is_host
    }

    fn new_queue(&self, profiles: bool) -> Result<Owned> {
        let (cl, owner, device) = (self.cl, self.context.handle, self.device.handle);
        let properties =
            [api::CL_QUEUE_PROPERTIES.into(), if profiles { api::CL_QUEUE_PROFILING_ENABLE } else { 0 }, 0];
        // SAFETY: The list of properties ends in zero.
        unsafe {
            let queue = create!(cl, clCreateCommandQueueWithProperties(owner, device, properties.as_ptr()))?;
            Ok(Owned::new(queue, cl.clReleaseCommandQueue))
        }
    }

    /// An event after the commands of `queue`, and after another event.
    fn marker(&self, queue: Handle, after: Option<&ClEvent>) -> Result<ClEvent> {
        let (cl, mut event) = (self.cl, null_mut());
        let (count, waits) = after.map_or((0, null()), |after| (1, &raw const after.event.handle));
        // SAFETY: The list has that many events. The call gives us a reference to the new one.
        unsafe {
            call!(cl, clEnqueueMarkerWithWaitList(queue, count, waits, &mut event))?;
            let event = ClEvent { cl, event: Owned::new(event, cl.clReleaseEvent) };
            call!(cl, clFlush(queue)).map(|()| event)
        }
    }
}

impl ClQueue {
    pub fn new(context: &Arc<ClContext>) -> Result<Self> {
        let queue = context.new_queue(!context.profiling_is_slow())?;
        Ok(Self { queue, clock: None, last_launch: None, context: context.clone() })
    }
}

impl Queue for ClQueue {
    fn is_host(&self) -> bool {
        self.context.is_host
    }

    fn flush(&mut self) -> Result<()> {
        // SAFETY: The queue is live.
        unsafe { call!(self.context.cl, clFlush(self.queue.handle)) }
    }

    unsafe fn copy(&mut self, to: u64, from: u64, len: usize) -> Result<()> {
        self.last_launch = None;
        // SAFETY: The caller's promise.
        unsafe { self.context.copy(self.queue.handle, to, from, len) }
    }

    unsafe fn fill(&mut self, to: u64, pattern: &[u8], len: usize) -> Result<()> {
        self.last_launch = None;
        // SAFETY: The caller's promise.
        unsafe { self.context.fill(self.queue.handle, to, pattern, len) }
    }

    unsafe fn launch(&mut self, program: &mut dyn Program, grid: [u32; 3], block: [u32; 3]) -> Result<()> {
        let program: &mut ClProgram = program.downcast()?;
        let (cl, queue, kernel) = (self.context.cl, self.queue.handle, program.kernel.handle);
        let local = block.map(|size| size as usize);
        let global: [usize; 3] = std::array::from_fn(|axis| grid[axis] as usize * local[axis]);
        let (global, local) = (global.as_ptr(), local.as_ptr());
        let mut event = null_mut();
        let wanted = if self.is_host() { &raw mut event } else { null_mut() };
        // SAFETY: The caller's promise. The arguments' values are taken when the kernel is enqueued.
        unsafe {
            self.context.with_indirect_access(kernel, &mut program.declared, || {
                call!(cl, clEnqueueNDRangeKernel(queue, kernel, 3, null(), global, local, 0, null(), wanted))
            })?;
            self.last_launch =
                (!event.is_null()).then(|| Arc::new(ClEvent { cl, event: Owned::new(event, cl.clReleaseEvent) }));
        }
        Ok(())
    }

    fn mark(&mut self, timing: Timing) -> Result<Arc<dyn Marker>> {
        if let Some(launch) = self.last_launch.take().filter(|_| timing == Timing::Untimed) {
            return self.flush().map(|()| launch as _);
        }
        let marker = self.context.marker(self.queue.handle, None)?;
        if timing == Timing::Untimed || !self.context.profiling_is_slow() {
            return Ok(Arc::new(marker));
        }
        let clock = self.clock.take().map_or_else(|| self.context.new_queue(true), Ok)?;
        let timed: Arc<dyn Marker> = Arc::new(self.context.marker(self.clock.insert(clock).handle, Some(&marker))?);
        // Later commands could otherwise take the device before the time is read.
        self.wait_for(&timed).and_then(|()| self.flush()).map(|()| timed)
    }

    fn wait_for(&mut self, marker: &Arc<dyn Marker>) -> Result<()> {
        self.last_launch = None;
        let marker: &ClEvent = marker.downcast()?;
        let (cl, queue) = (self.context.cl, self.queue.handle);
        // SAFETY: The list has one event, which the driver keeps for as long as it needs it.
        unsafe { call!(cl, clEnqueueBarrierWithWaitList(queue, 1, &marker.event.handle, null_mut())) }
    }
}

pub struct ClEvent {
    cl: &'static Core,
    event: Owned,
}

impl Marker for ClEvent {
    fn is_done(&self) -> Result<bool> {
        let name = api::CL_EVENT_COMMAND_EXECUTION_STATUS;
        // SAFETY: The property is a `cl_int`.
        match unsafe { api::value(query!(self.cl, clGetEventInfo(self.event.handle, name))) }? {
            // Reading the status is no synchronisation point, but waiting is, and it returns at once.
            // A negative status is a failure, which the wait reports.
            ..=api::CL_COMPLETE => self.wait().map(|()| true),
            _ => Ok(false),
        }
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: The list has one event.
        unsafe { call!(self.cl, clWaitForEvents(1, &self.event.handle)) }
    }

    fn seconds_since(&self, start: &dyn Marker) -> Result<f64> {
        let nanoseconds = |of: &Self| {
            // SAFETY: The property is a `cl_ulong`.
            unsafe {
                api::value::<u64>(query!(
                    self.cl,
                    clGetEventProfilingInfo(of.event.handle, api::CL_PROFILING_COMMAND_END)
                ))
            }
        };
        Ok(nanoseconds(self)?.wrapping_sub(nanoseconds(start.downcast()?)?) as i64 as f64 * 1e-9)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;

    #[test]
    #[ignore = "its driver needs Debian 12 and root; .ci/run runs it"]
    fn mesa_profiles_only_the_markers_that_are_timed() {
        harness::on_device(harness::Device::Llvmpipe, || {
            let device = Device::select(None).unwrap();
            let mut queue = device.adapter.open(device.info().addressing[0]).unwrap().queue().unwrap();
            let [start, untimed, end] = [Timing::Timed, Timing::Untimed, Timing::Timed].map(|timing| {
                std::thread::sleep(std::time::Duration::from_millis(10));
                queue.mark(timing).inspect(|marker| marker.wait().unwrap()).unwrap()
            });
            assert!(end.seconds_since(&*start).unwrap() >= 0.02);
            assert!(!untimed.seconds_since(&*start).is_ok_and(|seconds| seconds > 0.0), "it has a time");
        });
    }
}
