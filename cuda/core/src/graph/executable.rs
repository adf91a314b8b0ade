//! Instantiates, updates and runs graphs.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use petgraph::Direction::Incoming;

use super::{Graph, Node};
use crate::error::*;
use crate::handle::{Handle, Object, ROOT};
use crate::operation::Operation;
use crate::sys::CUgraphExecUpdateResult::{self, *};
use crate::sys::CUgraphInstantiate_flags as Flags;

pub struct Executable {
    pub flags: u64,
    /// The place of each of the graph's nodes among the steps.
    places: BTreeMap<Handle<Node>, usize>,
    steps: Mutex<Vec<Step>>,
    holds: Mutex<Vec<Operation>>,
    /// The end of the latest launch, which the next one waits for on any stream.
    latest: Mutex<Option<runtime::Event>>,
}

impl Object for Executable {
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

struct Step {
    operation: Operation,
    enabled: bool,
    /// The places of the node's dependencies.
    after: BTreeSet<usize>,
}

fn enabled(steps: &[Step]) -> impl Iterator<Item = &Operation> {
    steps.iter().filter(|step| step.enabled).map(|step| &step.operation)
}

impl Executable {
    pub fn create(graph: &Graph, flags: u64) -> Result<Handle<Self>> {
        CUDA_ERROR_INVALID_VALUE
            .unless(flags < 2 * u64::from(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0))?;
        CUDA_ERROR_NOT_SUPPORTED.unless(flags & u64::from(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH.0) == 0)?;
        Handle::new(ROOT, Self::new(graph, flags)?)
    }

    fn new(graph: &Graph, flags: u64) -> Result<Self> {
        let (holds, contents) = (Mutex::new(graph.holds()), graph.contents.lock());
        let sorted = contents.sorted()?;
        let places = BTreeMap::from_iter(sorted.iter().copied().zip(0..));
        let steps = sorted.into_iter().map(|node| Step {
            operation: contents.vertices[&node].operation.clone(),
            enabled: true,
            after: contents.edges.neighbors_directed(node, Incoming).map(|node| places[&node]).collect(),
        });
        Ok(Self { flags, steps: Mutex::new(steps.collect()), holds, places, latest: Mutex::default() })
    }

    /// Takes the parameters of a graph of the same shape.
    pub fn update(&self, graph: &Graph) -> Result<CUgraphExecUpdateResult> {
        let Self { steps: new, holds, .. } = Self::new(graph, 0)?;
        let (new, mut steps) = (new.into_inner(), self.steps.lock());
        if !steps.iter().map(|step| &step.after).eq(new.iter().map(|step| &step.after)) {
            return Ok(CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
        }
        if steps.iter().zip(&new).any(|(old, new)| old.operation.node_type() != new.operation.node_type()) {
            return Ok(CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
        }
        steps.iter_mut().zip(new).for_each(|(old, new)| old.operation = new.operation);
        *self.holds.lock() = holds.into_inner();
        Ok(CU_GRAPH_EXEC_UPDATE_SUCCESS)
    }

    /// Gives a node the parameters of another operation of the same type.
    pub fn set(&self, node: Handle<Node>, operation: Operation) -> Result {
        self.with_step(node, |step| step.operation.replace(operation))?
    }

    pub fn is_enabled(&self, node: Handle<Node>) -> Result<bool> {
        self.with_step(node, |step| step.enabled)
    }

    pub fn set_enabled(&self, node: Handle<Node>, enabled: bool) -> Result {
        self.with_step(node, |step| step.enabled = enabled)
    }

    pub(crate) fn as_child(&self) -> Operation {
        Operation::sequence(enabled(&self.steps.lock()).chain(&*self.holds.lock()))
    }

    pub(crate) fn run(&self, stream: &runtime::Stream) -> Result {
        let (steps, mut latest) = (self.steps.lock(), self.latest.lock());
        if self.flags & u64::from(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0) == 0
            && enabled(&steps).any(|step| matches!(step, Operation::Allocate(memory) if memory.is_handed_out()))
        {
            return Err(CUDA_ERROR_INVALID_VALUE.because("what the graph's last launch allocated is not freed yet"));
        }
        latest.iter().try_for_each(|latest| stream.wait_for(latest))?;
        let (outcome, end) = stream.together(|| enabled(&steps).try_for_each(|operation| operation.run(stream)));
        *latest = Some(end);
        outcome
    }

    fn with_step<T>(&self, node: Handle<Node>, change: impl FnOnce(&mut Step) -> T) -> Result<T> {
        Ok(change(&mut self.steps.lock()[*self.places.get(&node).ok_or(CUDA_ERROR_INVALID_VALUE)?]))
    }
}
