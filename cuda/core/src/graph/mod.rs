//! Graphs and their nodes. An executable graph is its nodes in one valid order, run on one stream.

mod executable;
mod user_object;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::graphmap::GraphMap;
use petgraph::visit::{Dfs, DfsPostOrder, Reversed, Walker};
use petgraph::{Directed, algo};
use rustc_hash::FxBuildHasher;

pub use self::executable::Executable;
use self::user_object::References;
pub use self::user_object::UserObject;
use crate::error::*;
use crate::handle::{Handle, Object, ROOT};
use crate::hint::{self, Hints};
use crate::launch::Launch;
use crate::operation::Operation;
use crate::process;
use crate::sys::CUgraphNodeType;
use crate::sys::CUlaunchAttributeID::{self, CU_LAUNCH_ATTRIBUTE_COOPERATIVE};

pub struct Graph {
    pub handle: Handle<Self>,
    contents: Mutex<Contents>,
    user_objects: Mutex<BTreeMap<Handle<UserObject>, References>>,
}

#[derive(Clone, Default)]
struct Contents {
    /// From the oldest to the newest.
    vertices: BTreeMap<Handle<Node>, Vertex>,
    /// From each node to those that wait for it.
    edges: GraphMap<Handle<Node>, (), Directed, FxBuildHasher>,
}

#[derive(Clone)]
struct Vertex {
    operation: Operation,
    hints: Hints,
    /// The node that this one is a clone of, if any.
    original: Handle<Node>,
    /// The addresses of a kernel's parameters, as the caller was last given them.
    lent: Vec<usize>,
}

pub struct Node {
    handle: Handle<Self>,
    graph: Arc<Graph>,
}

impl Object for Graph {
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

impl Object for Node {
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

/// The node that comes first, and the one that waits for it.
pub type Edge = [Handle<Node>; 2];

impl Contents {
    /// The oldest comes first.
    fn neighbours(&self, node: Handle<Node>, direction: Direction) -> Vec<Handle<Node>> {
        BTreeSet::from_iter(self.edges.neighbors_directed(node, direction)).into_iter().collect()
    }

    /// The nodes by their age, except that each follows its dependencies, and that waits for values come as late as
    /// they can, since another branch may write the value. Fails if there is a cycle.
    fn sorted(&self) -> Result<Vec<Handle<Node>>> {
        algo::toposort(&self.edges, None).map_err(|_| CUDA_ERROR_INVALID_VALUE.because("the graph has a cycle"))?;
        let (dependencies, mut sorted) = (Reversed(&self.edges), Vec::new());
        let mut search = DfsPostOrder::empty(dependencies);
        let waits = self.vertices.iter().filter(|(_, vertex)| vertex.operation.waits_for_a_value());
        let behind_waits = Dfs { stack: waits.map(|(&node, _)| node).collect(), ..Dfs::empty(&self.edges) };
        let late = BTreeSet::from_iter(behind_waits.iter(&self.edges));
        for &node in self.vertices.keys().filter(|node| !late.contains(node)).chain(&late) {
            search.move_to(node);
            sorted.extend((&mut search).iter(dependencies));
        }
        Ok(sorted)
    }
}

impl Graph {
    pub fn create() -> Result<Arc<Self>> {
        process::require_ready()?;
        let handle = Handle::reserve();
        handle.assign(ROOT, Self { handle, contents: Mutex::default(), user_objects: Mutex::default() })
    }

    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let (clone, Contents { vertices, edges }) = (Self::create()?, self.contents.lock().clone());
        *clone.user_objects.lock() = self.user_objects.lock().clone();
        let mut twins = BTreeMap::new();
        for (original, vertex) in vertices {
            twins.insert(original, clone.insert(&mut clone.contents.lock(), Vertex { original, ..vertex })?);
        }
        edges.all_edges().try_for_each(|(from, to, ())| clone.add_edge([twins[&from], twins[&to]]))?;
        Ok(clone)
    }

    /// The node that is a clone of `original`.
    pub fn twin(&self, original: &Node) -> Option<Handle<Node>> {
        self.contents
            .lock()
            .vertices
            .iter()
            .find(|(_, vertex)| vertex.original == original.handle)
            .map(|(&node, _)| node)
    }

    pub fn add(self: &Arc<Self>, dependencies: &[Handle<Node>], operation: Operation) -> Result<Handle<Node>> {
        let mut contents = self.contents.lock();
        let known = BTreeSet::from_iter(dependencies.iter().filter(|node| contents.vertices.contains_key(node)));
        CUDA_ERROR_INVALID_VALUE.unless(known.len() == dependencies.len())?;
        operation.foresee();
        let vertex = Vertex { operation, hints: Hints::default(), original: Handle::NULL, lent: Vec::new() };
        let node = self.insert(&mut contents, vertex)?;
        contents.edges.extend(dependencies.iter().map(|&from| (from, node)));
        Ok(node)
    }

    fn insert(self: &Arc<Self>, contents: &mut Contents, vertex: Vertex) -> Result<Handle<Node>> {
        let handle = Handle::reserve();
        handle.assign(self.handle, Node { handle, graph: self.clone() })?;
        contents.vertices.insert(handle, vertex);
        Ok(contents.edges.add_node(handle))
    }

    pub fn add_edge(&self, [from, to]: Edge) -> Result {
        let edges = &mut self.contents.lock().edges;
        let are_known = from != to && edges.contains_node(from) && edges.contains_node(to);
        CUDA_ERROR_INVALID_VALUE.unless(are_known && edges.add_edge(from, to, ()).is_none())
    }

    pub fn remove_edge(&self, [from, to]: Edge) -> Result {
        CUDA_ERROR_INVALID_VALUE.unless(self.contents.lock().edges.remove_edge(from, to).is_some())
    }

    pub fn nodes(&self) -> Vec<Handle<Node>> {
        self.contents.lock().vertices.keys().copied().collect()
    }

    pub fn roots(&self) -> Vec<Handle<Node>> {
        let contents = self.contents.lock();
        contents.vertices.keys().copied().filter(|&node| contents.neighbours(node, Incoming).is_empty()).collect()
    }

    pub fn edges(&self) -> Vec<Edge> {
        self.contents.lock().edges.all_edges().map(|(from, to, ())| [from, to]).collect()
    }

    /// Its nodes and edges in Graphviz's language.
    pub fn to_dot(&self) -> String {
        let contents = self.contents.lock();
        let nodes = contents.vertices.iter().map(|(node, Vertex { operation, .. })| {
            let label = match operation {
                Operation::Launch(launch) => launch.function().name.to_string_lossy().into_owned(),
                other => format!("{:?}", other.node_type()).replace("CU_GRAPH_NODE_TYPE_", ""),
            };
            format!("  {} [label={label:?}];\n", node.number())
        });
        let edges =
            contents.edges.all_edges().map(|(from, to, ())| format!("  {} -> {};\n", from.number(), to.number()));
        format!("digraph {{\n{}}}\n", String::from_iter(nodes.chain(edges)))
    }

    /// All its work as it is now, for a node of another graph.
    pub fn as_child(&self) -> Result<Operation> {
        let (holds, contents) = (self.holds(), self.contents.lock());
        Ok(Operation::sequence(contents.sorted()?.iter().map(|node| &contents.vertices[node].operation).chain(&holds)))
    }

    pub(crate) fn contains(&self, node: Handle<Node>) -> bool {
        self.contents.lock().vertices.contains_key(&node)
    }

    /// These nodes and all that they depend on.
    pub(crate) fn ancestry(&self, nodes: Vec<Handle<Node>>) -> BTreeSet<Handle<Node>> {
        let dependencies = Reversed(&self.contents.lock().edges);
        Dfs { stack: nodes, ..Dfs::empty(dependencies) }.iter(dependencies).collect()
    }
}

impl Node {
    pub fn destroy(&self) -> Result {
        let mut contents = self.graph.contents.lock();
        contents.vertices.remove(&self.handle);
        contents.edges.remove_node(self.handle);
        self.handle.destroy()
    }

    pub fn dependencies(&self) -> Vec<Handle<Self>> {
        self.graph.contents.lock().neighbours(self.handle, Incoming)
    }

    pub fn dependents(&self) -> Vec<Handle<Self>> {
        self.graph.contents.lock().neighbours(self.handle, Outgoing)
    }

    pub fn kind(&self) -> Result<CUgraphNodeType> {
        self.with_vertex(|vertex| Ok(vertex.operation.node_type()))
    }

    pub fn operation(&self) -> Result<Operation> {
        self.with_vertex(|vertex| Ok(vertex.operation.clone()))
    }

    /// Takes the parameters of another operation of the same type.
    pub fn set(&self, operation: Operation) -> Result {
        self.with_vertex(|vertex| vertex.operation.replace(operation))
    }

    /// A kernel node's launch, and its parameters' addresses, which are valid until the node gets another function.
    pub fn launch(&self) -> Result<(Launch, *const usize)> {
        self.with_vertex(|vertex| {
            let Operation::Launch(launch) = &vertex.operation else { return Err(CUDA_ERROR_INVALID_VALUE.into()) };
            // In place, so that a list from an earlier call stays valid.
            vertex.lent.splice(.., launch.values().map(|value| value.as_ptr().expose_provenance()));
            Ok((launch.clone(), vertex.lent.as_ptr()))
        })
    }

    pub fn attribute(&self, id: CUlaunchAttributeID) -> Result<hint::Value> {
        self.with_kernel(|launch, hints| match id {
            CU_LAUNCH_ATTRIBUTE_COOPERATIVE => {
                Ok(std::array::from_fn(|word| (word == 0 && launch.is_cooperative()).into()))
            }
            _ => hints.get(id),
        })
    }

    pub fn set_attribute(&self, id: CUlaunchAttributeID, value: hint::Value) -> Result {
        self.with_kernel(|launch, hints| match id {
            CU_LAUNCH_ATTRIBUTE_COOPERATIVE => launch.set_cooperative(value[0] != 0),
            _ => hints.set(id, value),
        })
    }

    pub fn copy_attributes(&self, from: &Self) -> Result {
        let (is_cooperative, copy) = from.with_kernel(|launch, hints| Ok((launch.is_cooperative(), hints.clone())))?;
        self.with_kernel(|launch, hints| launch.set_cooperative(is_cooperative).map(|()| *hints = copy))
    }

    fn with_kernel<T>(&self, change: impl FnOnce(&mut Launch, &mut Hints) -> Result<T>) -> Result<T> {
        self.with_vertex(|vertex| match &mut vertex.operation {
            Operation::Launch(launch) => change(launch, &mut vertex.hints),
            _ => Err(CUDA_ERROR_INVALID_VALUE.into()),
        })
    }

    fn with_vertex<T>(&self, change: impl FnOnce(&mut Vertex) -> Result<T>) -> Result<T> {
        change(self.graph.contents.lock().vertices.get_mut(&self.handle).ok_or(Self::INVALID)?)
    }
}
