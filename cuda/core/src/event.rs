//! Events.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::context::Context;
use crate::error::*;
use crate::handle::{Handle, Object};
use crate::operation::{Operation, Recorded, Recording};
use crate::stream::{CapturePoint, Stream};
use crate::sys::CUevent_flags::*;

pub struct Event {
    /// What a graph's nodes record and wait for.
    pub recording: Arc<Recording>,
    context: Handle<Context>,
    /// What it stands for, while its latest recording is in a capture.
    captured: Mutex<Option<CapturePoint>>,
}

impl Object for Event {}

impl Event {
    pub fn create(context: &Context, flags: u32) -> Result<Handle<Self>> {
        let known = CU_EVENT_BLOCKING_SYNC as u32 | CU_EVENT_DISABLE_TIMING as u32 | CU_EVENT_INTERPROCESS as u32;
        CUDA_ERROR_INVALID_VALUE.unless(flags & !known == 0)?;
        CUDA_ERROR_NOT_SUPPORTED.unless(flags & CU_EVENT_INTERPROCESS as u32 == 0)?;
        let is_timed = flags & CU_EVENT_DISABLE_TIMING as u32 == 0;
        let handle = Handle::reserve();
        let recording = Arc::new(Recording { event: handle.number(), is_timed, latest: Mutex::new(Recorded::Never) });
        handle.assign(context.handle, Self { recording, context: context.handle, captured: Mutex::default() })?;
        Ok(handle)
    }

    /// In a capture, `as_node` asks for a node instead of a point to depend on.
    pub fn record(&self, stream: &Stream, as_node: bool) -> Result {
        CUDA_ERROR_INVALID_HANDLE.unless(self.context == stream.context.handle)?;
        match (stream.capture_point(), as_node) {
            (Some(point), false) => {
                *self.captured.lock() = Some(point);
                *self.recording.latest.lock() = Recorded::InCapture;
                Ok(())
            }
            (None, true) => Err(CUDA_ERROR_INVALID_VALUE.into()),
            _ => stream.enqueue(Operation::Record(self.recording.clone())),
        }
    }

    /// Makes `stream` wait for the latest recording. In a capture, `as_node` asks for a node instead of a dependency.
    pub fn hold_up(&self, stream: &Stream, as_node: bool) -> Result {
        if let Some(point) = self.capture_point().filter(|_| !as_node) {
            return stream.join_capture(point);
        }
        match (stream.capture_point(), as_node) {
            (Some(_), false) if self.point()?.is_none() => Ok(()),
            (Some(point), false) => point.invalidate(CUDA_ERROR_STREAM_CAPTURE_ISOLATION),
            (None, true) => Err(CUDA_ERROR_INVALID_VALUE.into()),
            _ => stream.enqueue(Operation::Wait(self.recording.clone())),
        }
    }

    pub fn is_done(&self) -> Result<bool> {
        self.point()?.map_or(Ok(true), |point| Ok(point.is_done()?))
    }

    pub fn synchronize(&self) -> Result {
        self.point()?.map_or(Ok(()), |point| Ok(point.synchronize()?))
    }

    pub fn seconds_since(&self, start: &Self) -> Result<f64> {
        let timed = |event: &Self| -> Result<_> {
            Ok(event.point()?.filter(|_| event.recording.is_timed).ok_or(CUDA_ERROR_INVALID_HANDLE)?)
        };
        let (start, end) = (timed(start)?, timed(self)?);
        CUDA_ERROR_NOT_READY.unless(start.is_done()? && end.is_done()?)?;
        Ok(end.seconds_since(&start)?)
    }

    fn capture_point(&self) -> Option<CapturePoint> {
        self.captured.lock().clone().filter(|_| matches!(*self.recording.latest.lock(), Recorded::InCapture))
    }

    fn point(&self) -> Result<Option<runtime::Event>> {
        self.capture_point().map_or(Ok(()), |point| point.invalidate(CUDA_ERROR_CAPTURED_EVENT))?;
        self.recording.point()
    }
}
