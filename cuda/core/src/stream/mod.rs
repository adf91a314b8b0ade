//! Streams.

mod capture;

use std::cell::RefCell;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::capture::CapturePoint;
pub use self::capture::{CaptureInfo, exchange_capture_mode};
use crate::context::Context;
use crate::device::LAUNCHES_BLOCK;
use crate::error::*;
use crate::graph::Executable;
use crate::handle::{Handle, Object};
use crate::hint::{self, Hints};
use crate::operation::{Operation, call_on_host};
use crate::order::Queue;
use crate::sys::CUlaunchAttributeID;

pub struct Stream {
    pub handle: Handle<Self>,
    pub context: Arc<Context>,
    queue: Queue,
    /// Where it has got to, if it is being captured.
    capture: Mutex<Option<CapturePoint>>,
    hints: Mutex<Hints>,
}

impl Object for Stream {}

/// A thread's default streams, by the id of their context.
struct PerThread(Vec<(u64, Handle<Stream>)>);

impl Drop for PerThread {
    fn drop(&mut self) {
        self.0.iter().for_each(|(_, stream)| _ = stream.destroy());
    }
}

thread_local! {
    static OWN_STREAMS: RefCell<PerThread> = const { RefCell::new(PerThread(Vec::new())) };
}

impl Stream {
    /// Names the current context's legacy default stream, as null does.
    pub const LEGACY: Handle<Self> = Handle::from_number(1);
    /// Names this thread's default stream in the current context.
    pub const PER_THREAD: Handle<Self> = Handle::from_number(2);

    pub fn create(context: &Arc<Context>, is_blocking: bool) -> Result<Handle<Self>> {
        let (handle, queue) = (Handle::reserve(), context.order.new_queue(is_blocking)?);
        handle.assign(context.handle, Self::new(handle, context, queue)).map(|_| handle)
    }

    fn new(handle: Handle<Self>, context: &Arc<Context>, queue: Queue) -> Self {
        Self { handle, context: context.clone(), queue, capture: Mutex::default(), hints: Mutex::default() }
    }

    /// Its work goes on.
    pub fn destroy(&self) -> Result {
        self.abandon_capture();
        self.handle.destroy()
    }

    /// The stream that a parameter names, which may be a default stream.
    pub fn resolve(handle: Handle<Self>) -> Result<Arc<Self>> {
        if handle.is_null() || handle == Self::LEGACY {
            let context = Context::current()?;
            context.handle.member("legacy stream", |handle| Ok(Self::new(handle, &context, Queue::Legacy)))
        } else if handle == Self::PER_THREAD {
            Self::of_this_thread(&Context::current()?)?.get()
        } else {
            handle.get()
        }
    }

    fn of_this_thread(context: &Arc<Context>) -> Result<Handle<Self>> {
        let find = |own: &RefCell<PerThread>| {
            let PerThread(streams) = &mut *own.borrow_mut();
            match streams.iter().find(|(id, _)| *id == context.id) {
                Some(&(_, stream)) => Ok(stream),
                None => Ok(streams.push_mut((context.id, Self::create(context, true)?)).1),
            }
        };
        OWN_STREAMS.try_with(find).map_err(|_| CUDA_ERROR_DEINITIALIZED)?
    }

    fn is_legacy(&self) -> bool {
        matches!(self.queue, Queue::Legacy)
    }

    pub fn is_blocking(&self) -> bool {
        !matches!(self.queue, Queue::NonBlocking(_))
    }

    /// Runs `operation` in its turn, or adds it to the graph that is being captured.
    pub fn enqueue(&self, operation: Operation) -> Result {
        if let Some(point) = &mut *self.capture.lock() {
            return point.add(operation);
        }
        self.submit(|queue| match &operation {
            Operation::Copy(transfer) => transfer.run_staged(queue),
            Operation::Launch(launch) => launch.run(queue).and_then(|()| after_launch(queue)),
            other => other.run(queue),
        })
    }

    /// Runs `operation` as a synchronous call does: it waits if the host could tell the difference.
    pub fn complete(&self, operation: Operation) -> Result {
        self.submit(|queue| {
            operation.run(queue)?;
            if operation.is_hidden() { Ok(()) } else { Ok(queue.synchronize()?) }
        })
    }

    pub fn launch_graph(&self, graph: &Executable) -> Result {
        match self.capture_point() {
            Some(_) => self.enqueue(graph.as_child()),
            None => self.submit(|queue| graph.run(queue).and_then(|()| after_launch(queue))),
        }
    }

    /// Calls `function` in its turn, with the status of the work before it. This cannot be captured.
    pub fn call(&self, function: impl FnOnce(CUresult) + Send + 'static) -> Result {
        self.submit(|queue| call_on_host(queue, function))
    }

    pub fn synchronize(&self) -> Result {
        self.forbid_capture()?;
        Ok(self.context.order.joined(&self.queue)?.synchronize()?)
    }

    pub fn is_idle(&self) -> Result<bool> {
        self.forbid_capture()?;
        Ok(self.context.order.joined(&self.queue)?.is_idle()?)
    }

    pub fn attribute(&self, id: CUlaunchAttributeID) -> Result<hint::Value> {
        hint::require_of_streams(id).and_then(|()| self.hints.lock().get(id))
    }

    pub fn set_attribute(&self, id: CUlaunchAttributeID, value: hint::Value) -> Result {
        hint::require_of_streams(id).and_then(|()| self.hints.lock().set(id, value))
    }

    pub fn copy_attributes(&self, from: &Self) {
        let hints = from.hints.lock().clone();
        *self.hints.lock() = hints;
    }

    fn submit(&self, work: impl FnOnce(&runtime::Stream) -> Result) -> Result {
        self.forbid_capture()?;
        self.context.order.submit(&self.queue, work)
    }

    fn forbid_capture(&self) -> Result {
        self.capture.lock().as_ref().map_or(Ok(()), |point| point.invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED))
    }
}

fn after_launch(queue: &runtime::Stream) -> Result {
    if *LAUNCHES_BLOCK { Ok(queue.synchronize()?) } else { Ok(()) }
}
