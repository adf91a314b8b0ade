//! Stream capture: work goes into a graph instead of to the device. Other streams join by waiting for a captured event.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, ThreadId};

use parking_lot::Mutex;

use super::Stream;
use crate::error::*;
use crate::graph::{Graph, Node};
use crate::handle::{Handle, unique_id};
use crate::operation::Operation;
use crate::order::CaptureStatus;
use crate::sys::CUstreamCaptureMode::{self, *};

struct Capture {
    id: u64,
    graph: Arc<Graph>,
    /// Whether the graph was made for it, and goes if it fails.
    owns_graph: bool,
    origin: Handle<Stream>,
    /// The thread that must end it, unless the mode is relaxed.
    thread: Option<ThreadId>,
    status: Arc<CaptureStatus>,
    members: Mutex<Vec<Handle<Stream>>>,
}

/// Where a stream has got to in a capture, or what an event stands for.
#[derive(Clone)]
pub(crate) struct CapturePoint {
    capture: Arc<Capture>,
    /// What the next node depends on.
    frontier: Vec<Handle<Node>>,
}

/// The capture that a stream is in.
pub struct CaptureInfo {
    /// No other capture has it, not even one into the same graph.
    pub id: u64,
    pub graph: Handle<Graph>,
    pub is_invalidated: bool,
    /// What the next node depends on. It is valid until the next call on the stream.
    pub frontier: *const [Handle<Node>],
}

/// The mode only says which calls to forbid while another stream is captured. Here all of them are safe.
pub fn exchange_capture_mode(mode: CUstreamCaptureMode) -> CUstreamCaptureMode {
    thread_local!(static MODE: Cell<CUstreamCaptureMode> = const { Cell::new(CU_STREAM_CAPTURE_MODE_GLOBAL) });
    MODE.replace(mode)
}

impl CapturePoint {
    pub(super) fn add(&mut self, operation: Operation) -> Result {
        CUDA_ERROR_STREAM_CAPTURE_INVALIDATED.unless(!self.capture.is_invalidated())?;
        self.frontier = vec![self.capture.graph.add(&self.frontier, operation)?];
        Ok(())
    }

    /// Fails with `code`, and makes the whole capture fail too.
    pub fn invalidate(&self, code: CUresult) -> Result {
        self.capture.status.invalidated.store(true, SeqCst);
        Err(code.into())
    }

    fn extend(&mut self, nodes: &[Handle<Node>]) {
        self.frontier.extend(nodes);
        self.frontier.sort();
        self.frontier.dedup();
    }
}

impl Capture {
    fn is_invalidated(&self) -> bool {
        self.status.invalidated.load(SeqCst)
    }

    fn discard(&self) {
        if self.owns_graph {
            self.graph.handle.forget();
        }
    }

    /// Releases all streams, and returns the nodes that each had got to.
    fn end(&self) -> Vec<Handle<Node>> {
        self.status.ended.store(true, SeqCst);
        let members = std::mem::take(&mut *self.members.lock());
        let points = members.into_iter().filter_map(|stream| stream.find()?.capture.lock().take());
        points.flat_map(|point| point.frontier).collect()
    }
}

impl Stream {
    /// Captures into a new graph, or into the caller's `graph` after the nodes of `frontier`.
    pub fn begin_capture(
        &self,
        mode: CUstreamCaptureMode,
        graph: Option<Arc<Graph>>,
        frontier: &[Handle<Node>],
    ) -> Result {
        let is_known = |&node| graph.as_ref().is_some_and(|graph| graph.contains(node));
        CUDA_ERROR_INVALID_VALUE.unless(frontier.iter().all(is_known))?;
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED.unless(!self.is_legacy())?;
        let mut slot = self.capture.lock();
        CUDA_ERROR_ILLEGAL_STATE.unless(slot.is_none())?;
        let capture = Capture {
            id: unique_id(),
            owns_graph: graph.is_none(),
            graph: graph.map_or_else(Graph::create, Ok)?,
            origin: self.handle,
            thread: (mode != CU_STREAM_CAPTURE_MODE_RELAXED).then(|| thread::current().id()),
            status: Arc::default(),
            members: Mutex::default(),
        };
        self.enrol(&mut slot, CapturePoint { capture: Arc::new(capture), frontier: frontier.to_vec() });
        Ok(())
    }

    pub fn end_capture(&self) -> Result<Handle<Graph>> {
        let CapturePoint { capture, frontier } = self.capture_point().ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        CUDA_ERROR_STREAM_CAPTURE_UNMATCHED.unless(capture.origin == self.handle)?;
        let (ends, joined) = (capture.end(), capture.graph.ancestry(frontier));
        let check = || {
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD
                .unless(capture.thread.is_none_or(|id| id == thread::current().id()))?;
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED.unless(!capture.is_invalidated())?;
            CUDA_ERROR_STREAM_CAPTURE_UNJOINED.unless(ends.iter().all(|node| joined.contains(node)))
        };
        check().map(|()| capture.graph.handle).inspect_err(|_| capture.discard())
    }

    pub fn capture_info(&self) -> Result<Option<CaptureInfo>> {
        CUDA_ERROR_STREAM_CAPTURE_IMPLICIT.unless(!self.is_legacy() || self.context.order.captures().is_empty())?;
        Ok(self.capture.lock().as_ref().map(|CapturePoint { capture, frontier }| CaptureInfo {
            id: capture.id,
            graph: capture.graph.handle,
            is_invalidated: capture.is_invalidated(),
            frontier: frontier.as_slice(),
        }))
    }

    /// Makes the next captured node depend on `nodes` too, or with `replace` only on those.
    pub fn update_capture_dependencies(&self, nodes: &[Handle<Node>], replace: bool) -> Result {
        let mut slot = self.capture.lock();
        let point = slot.as_mut().ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        CUDA_ERROR_INVALID_VALUE.unless(nodes.iter().all(|&node| point.capture.graph.contains(node)))?;
        point.frontier.retain(|_| !replace);
        point.extend(nodes);
        Ok(())
    }

    pub(crate) fn capture_point(&self) -> Option<CapturePoint> {
        self.capture.lock().clone()
    }

    /// Makes this stream's later work depend on `point`, and brings it into that capture.
    pub(crate) fn join_capture(&self, point: CapturePoint) -> Result {
        const MERGE: CUresult = CUDA_ERROR_STREAM_CAPTURE_MERGE;
        CUDA_ERROR_INVALID_VALUE.unless(!point.capture.status.ended.load(SeqCst))?;
        match &mut *self.capture.lock() {
            _ if self.is_legacy() => point.invalidate(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)?,
            Some(own) if Arc::ptr_eq(&own.capture, &point.capture) => own.extend(&point.frontier),
            Some(own) => own.invalidate(MERGE).and(point.invalidate(MERGE))?,
            vacant => self.enrol(vacant, point),
        }
        Ok(())
    }

    /// Nothing can end a capture once the stream that began it is destroyed.
    pub(super) fn abandon_capture(&self) {
        if let Some(point) = self.capture_point().filter(|point| point.capture.origin == self.handle) {
            point.capture.end();
            point.capture.discard();
        }
    }

    fn enrol(&self, slot: &mut Option<CapturePoint>, point: CapturePoint) {
        point.capture.members.lock().push(self.handle);
        if self.is_blocking() {
            self.context.order.add_capture(&point.capture.status);
        }
        *slot = Some(point);
    }
}
