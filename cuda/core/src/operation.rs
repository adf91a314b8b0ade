//! The work that a stream runs, and that a graph's node holds.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::copy::Transfer;
use crate::error::*;
use crate::fill::Fill;
use crate::graph_memory::GraphMemory;
use crate::launch::Launch;
use crate::process;
use crate::sys::CUgraphNodeType::{self, *};
use crate::value::ValueOperation;

#[derive(Clone)]
pub enum Operation {
    Launch(Launch),
    Copy(Transfer),
    Fill(Fill),
    Values(Arc<[ValueOperation]>),
    Allocate(Arc<GraphMemory>),
    Free(Arc<GraphMemory>),
    /// Is called unless the work before it has failed. The addresses of the function and its data are only remembered.
    Host(Arc<dyn Fn() + Send + Sync>, [usize; 2]),
    /// A child graph, in an order that it may run in. It holds no further children.
    Sequence(Arc<[Operation]>),
    Empty,
    /// Does nothing, but keeps something alive.
    Hold(Arc<dyn Any + Send + Sync>),
    Wait(Arc<Recording>),
    Record(Arc<Recording>),
}

/// The part of an event that operations see: where it was last recorded.
pub struct Recording {
    /// The number of the event's handle.
    pub event: usize,
    pub(crate) is_timed: bool,
    pub(crate) latest: Mutex<Recorded>,
}

#[derive(Clone)]
pub(crate) enum Recorded {
    Never,
    At(runtime::Event),
    InCapture,
}

impl Recording {
    pub(crate) fn point(&self) -> Result<Option<runtime::Event>> {
        match self.latest.lock().clone() {
            Recorded::Never => Ok(None),
            Recorded::At(point) => Ok(Some(point)),
            Recorded::InCapture => Err(CUDA_ERROR_CAPTURED_EVENT.into()),
        }
    }
}

/// Calls `function` in its turn, with the status of the work before it.
pub(crate) fn call_on_host(stream: &runtime::Stream, function: impl FnOnce(CUresult) + Send + 'static) -> Result {
    Ok(stream.call(|outcome| {
        let status = outcome.map_or_else(|error| Error::from(error).report("a stream"), |()| CUDA_SUCCESS);
        process::run_host_function(|| function(status));
    })?)
}

impl Operation {
    pub(crate) fn run(&self, stream: &runtime::Stream) -> Result {
        match self {
            Self::Launch(launch) => launch.run(stream),
            Self::Copy(transfer) => transfer.run(stream),
            Self::Fill(fill) => fill.run(stream),
            Self::Values(operations) => operations.iter().try_for_each(|operation| operation.run(stream)),
            Self::Allocate(memory) => {
                memory.hand_out();
                Ok(())
            }
            Self::Free(memory) => memory.take_back(),
            Self::Host(function, _) => {
                let function = function.clone();
                call_on_host(stream, move |status| _ = (status == CUDA_SUCCESS).then(&*function))
            }
            Self::Sequence(operations) => operations.iter().try_for_each(|operation| operation.run(stream)),
            Self::Empty | Self::Hold(_) => Ok(()),
            Self::Wait(event) => event.point()?.map_or(Ok(()), |point| Ok(stream.wait_for(&point)?)),
            Self::Record(event) => {
                let point = if event.is_timed { stream.record() } else { stream.record_untimed() }?;
                *event.latest.lock() = Recorded::At(point);
                Ok(())
            }
        }
    }

    /// Whether a synchronous call may return before it is done, because the host could not tell.
    pub(crate) fn is_hidden(&self) -> bool {
        match self {
            Self::Copy(transfer) => transfer.is_hidden(),
            Self::Fill(fill) => fill.is_hidden(),
            _ => false,
        }
    }

    /// Starts the build of a kernel that a graph may launch much later.
    pub(crate) fn foresee(&self) {
        if let Self::Launch(launch) = self {
            launch.function().kernel.foresee(launch.shape().block);
        }
    }

    pub(crate) fn waits_for_a_value(&self) -> bool {
        match self {
            Self::Values(operations) => operations.iter().any(ValueOperation::waits),
            Self::Sequence(operations) => operations.iter().any(Self::waits_for_a_value),
            _ => false,
        }
    }

    /// One operation that runs all of these in order.
    pub(crate) fn sequence<'a>(operations: impl IntoIterator<Item = &'a Self>) -> Self {
        let flat = operations.into_iter().flat_map(|operation| match operation {
            Self::Sequence(children) => children,
            other => std::slice::from_ref(other),
        });
        Self::Sequence(flat.cloned().collect())
    }

    pub(crate) fn node_type(&self) -> CUgraphNodeType {
        match self {
            Self::Launch(_) => CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Copy(_) => CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Fill(_) => CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Values(_) => CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
            Self::Allocate(_) => CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Free(_) => CU_GRAPH_NODE_TYPE_MEM_FREE,
            Self::Host(..) => CU_GRAPH_NODE_TYPE_HOST,
            Self::Sequence(_) => CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Empty | Self::Hold(_) => CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Wait(_) => CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Record(_) => CU_GRAPH_NODE_TYPE_EVENT_RECORD,
        }
    }

    /// Takes the parameters of another operation of the same type.
    pub(crate) fn replace(&mut self, new: Self) -> Result {
        CUDA_ERROR_INVALID_VALUE.unless(self.node_type() == new.node_type())?;
        match (self, new) {
            (Self::Launch(launch), Self::Launch(new)) => launch.update(new)?,
            (old, new) => *old = new,
        }
        Ok(())
    }
}
