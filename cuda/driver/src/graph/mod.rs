//! Graphs, their edges and their user objects.

pub mod capture;
pub mod executable;
pub mod memory;
pub mod nodes;
pub mod queries;
pub mod tagged;

use std::iter;
use std::ptr::{null, null_mut};

use cuda_core::graph::{Edge, Graph, Node, UserObject};
use sys::CUgraphEdgeData;

use crate::prelude::*;
use crate::stream::callback;

pub type Nodes = In<Handle<Node>>;
pub type NodesOut = Out<Handle<Node>>;

/// All edges are of this kind.
const DEFAULT_EDGE: CUgraphEdgeData = CUgraphEdgeData { from_port: 0, to_port: 0, type_: 0, reserved: [0; 5] };

/// Without a list, `count` gets the number of nodes. With one, it gives the list's length and gets how much was used.
unsafe fn give_nodes(
    list: NodesOut,
    edges: Out<CUgraphEdgeData>,
    count: Out<usize>,
    nodes: Vec<Handle<Node>>,
) -> Result {
    if list.is_null() {
        return count.set(nodes.len());
    }
    let (capacity, len) = (count.get()?, nodes.len());
    list.set_all(capacity, nodes.into_iter().chain(iter::repeat(Handle::NULL)))?;
    _ = edges.set_all(capacity, iter::repeat(DEFAULT_EDGE));
    count.set(len.min(capacity))
}

pub unsafe fn require_default_edges(data: In<CUgraphEdgeData>, count: usize) -> Result {
    CUDA_ERROR_NOT_SUPPORTED.unless(data.is_null() || data.slice(count)?.iter().all(|&edge| edge == DEFAULT_EDGE))
}

unsafe fn edges(from: Nodes, to: Nodes, data: In<CUgraphEdgeData>, count: usize) -> Result<impl Iterator<Item = Edge>> {
    require_default_edges(data, count)?;
    Ok(iter::zip(from.slice(count)?, to.slice(count)?).map(|(&from, &to)| [from, to]))
}

api!(
    fn cuGraphCreate(graph: Out<Handle<Graph>>, flags: u32) {
        CUDA_ERROR_INVALID_VALUE.unless(flags == 0)?;
        graph.set_with(|| Ok(Graph::create()?.handle))
    }

    fn cuGraphDestroy(graph: Handle<Graph>) {
        graph.destroy()
    }

    fn cuGraphClone(clone: Out<Handle<Graph>>, graph: Handle<Graph>) {
        clone.set_with(|| Ok(graph.get()?.duplicate()?.handle))
    }

    fn cuGraphNodeFindInClone(twin: NodesOut, original: Handle<Node>, clone: Handle<Graph>) {
        twin.set(clone.get()?.twin(&*original.get()?).ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    fn cuGraphDestroyNode(node: Handle<Node>) {
        node.get()?.destroy()
    }

    fn cuGraphNodeGetType(node: Handle<Node>, kind: Out<sys::CUgraphNodeType>) {
        kind.set(node.get()?.kind()?)
    }

    fn cuGraphGetNodes(graph: Handle<Graph>, nodes: NodesOut, count: Out<usize>) {
        give_nodes(nodes, null_mut(), count, graph.get()?.nodes())
    }

    fn cuGraphGetRootNodes(graph: Handle<Graph>, nodes: NodesOut, count: Out<usize>) {
        give_nodes(nodes, null_mut(), count, graph.get()?.roots())
    }

    fn cuGraphGetEdges(graph: Handle<Graph>, from: NodesOut, to: NodesOut, count: Out<usize>) {
        cuGraphGetEdges_v2(graph, from, to, null_mut(), count)
    }

    #[since(12030)]
    fn cuGraphGetEdges_v2(
        graph: Handle<Graph>,
        from: NodesOut,
        to: NodesOut,
        data: Out<CUgraphEdgeData>,
        count: Out<usize>,
    ) {
        CUDA_ERROR_INVALID_VALUE.unless(from.is_null() == to.is_null())?;
        let (firsts, seconds) = graph.get()?.edges().into_iter().map(|[from, to]| (from, to)).unzip();
        give_nodes(from, null_mut(), &mut count.get()?, firsts)?;
        give_nodes(to, data, count, seconds)
    }

    fn cuGraphNodeGetDependencies(node: Handle<Node>, nodes: NodesOut, count: Out<usize>) {
        cuGraphNodeGetDependencies_v2(node, nodes, null_mut(), count)
    }

    #[since(12030)]
    fn cuGraphNodeGetDependencies_v2(
        node: Handle<Node>,
        nodes: NodesOut,
        data: Out<CUgraphEdgeData>,
        count: Out<usize>,
    ) {
        give_nodes(nodes, data, count, node.get()?.dependencies())
    }

    fn cuGraphNodeGetDependentNodes(node: Handle<Node>, nodes: NodesOut, count: Out<usize>) {
        cuGraphNodeGetDependentNodes_v2(node, nodes, null_mut(), count)
    }

    #[since(12030)]
    fn cuGraphNodeGetDependentNodes_v2(
        node: Handle<Node>,
        nodes: NodesOut,
        data: Out<CUgraphEdgeData>,
        count: Out<usize>,
    ) {
        give_nodes(nodes, data, count, node.get()?.dependents())
    }

    fn cuGraphAddDependencies(graph: Handle<Graph>, from: Nodes, to: Nodes, count: usize) {
        cuGraphAddDependencies_v2(graph, from, to, null(), count)
    }

    #[since(12030)]
    fn cuGraphAddDependencies_v2(
        graph: Handle<Graph>,
        from: Nodes,
        to: Nodes,
        data: In<CUgraphEdgeData>,
        count: usize,
    ) {
        let graph = graph.get()?;
        edges(from, to, data, count)?.try_for_each(|edge| graph.add_edge(edge))
    }

    fn cuGraphRemoveDependencies(graph: Handle<Graph>, from: Nodes, to: Nodes, count: usize) {
        cuGraphRemoveDependencies_v2(graph, from, to, null(), count)
    }

    #[since(12030)]
    fn cuGraphRemoveDependencies_v2(
        graph: Handle<Graph>,
        from: Nodes,
        to: Nodes,
        data: In<CUgraphEdgeData>,
        count: usize,
    ) {
        let graph = graph.get()?;
        edges(from, to, data, count)?.try_for_each(|edge| graph.remove_edge(edge))
    }

    fn cuUserObjectCreate(
        object: Out<Handle<UserObject>>,
        data: usize,
        destructor: sys::CUhostFn,
        count: u32,
        flags: u32,
    ) {
        CUDA_ERROR_INVALID_VALUE.unless(flags == sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32)?;
        object.set_with(|| UserObject::create(callback(destructor, data)?, count))
    }

    fn cuUserObjectRetain(object: Handle<UserObject>, count: u32) {
        object.get()?.retain(count)
    }

    fn cuUserObjectRelease(object: Handle<UserObject>, count: u32) {
        object.get()?.release(count)
    }

    fn cuGraphRetainUserObject(graph: Handle<Graph>, object: Handle<UserObject>, count: u32, moves: u32) {
        graph.get()?.retain(&*object.get()?, count, flag(moves)?)
    }

    fn cuGraphReleaseUserObject(graph: Handle<Graph>, object: Handle<UserObject>, count: u32) {
        graph.get()?.release(object, count)
    }
);
