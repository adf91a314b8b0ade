//! The functions that take any type of node, as a tagged union.

use cuda_core::graph::{Executable, Graph, Node};
use cuda_core::operation::Operation;
use sys::CUgraphNodeType::{self, *};
use sys::{
    CUDA_BATCH_MEM_OP_NODE_PARAMS_v1, CUDA_HOST_NODE_PARAMS, CUDA_KERNEL_NODE_PARAMS_v2, CUDA_MEM_ALLOC_NODE_PARAMS_v1,
    CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUgraphEdgeData,
};

use super::nodes::{Parameters, add, record, wait};
use super::{Nodes, NodesOut, memory, require_default_edges};
use crate::prelude::*;

/// Both APIs put this much before the union, and before the copy in a copy's member.
pub const HEADER_BYTES: usize = 16;

/// Points to a `CUgraphNodeParams`. Each member starts like the structure that the older functions take.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Tagged(Out<u8>);

impl Tagged {
    pub unsafe fn kind(self) -> Result<CUgraphNodeType> {
        self.0.cast::<CUgraphNodeType>().get()
    }

    pub fn member<T>(self) -> In<T> {
        self.0.wrapping_add(HEADER_BYTES).cast()
    }
}

impl Parameters for Tagged {
    unsafe fn operation(self) -> Result<Operation> {
        match self.kind()? {
            CU_GRAPH_NODE_TYPE_KERNEL => self.member::<CUDA_KERNEL_NODE_PARAMS_v2>().operation(),
            CU_GRAPH_NODE_TYPE_MEMCPY => self.member::<CUDA_MEMCPY3D>().byte_add(HEADER_BYTES).operation(),
            CU_GRAPH_NODE_TYPE_MEMSET => self.member::<CUDA_MEMSET_NODE_PARAMS>().operation(),
            CU_GRAPH_NODE_TYPE_HOST => self.member::<CUDA_HOST_NODE_PARAMS>().operation(),
            CU_GRAPH_NODE_TYPE_GRAPH => self.member::<Handle<Graph>>().get()?.operation(),
            CU_GRAPH_NODE_TYPE_EMPTY => Ok(Operation::Empty),
            CU_GRAPH_NODE_TYPE_WAIT_EVENT => wait(self.member::<Handle<_>>().get()?),
            CU_GRAPH_NODE_TYPE_EVENT_RECORD => record(self.member::<Handle<_>>().get()?),
            CU_GRAPH_NODE_TYPE_MEM_ALLOC => self.member::<CUDA_MEM_ALLOC_NODE_PARAMS_v1>().cast_mut().operation(),
            CU_GRAPH_NODE_TYPE_MEM_FREE => memory::free(self.member::<u64>().get()?),
            CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => self.member::<CUDA_BATCH_MEM_OP_NODE_PARAMS_v1>().operation(),
            other => Err(CUDA_ERROR_NOT_SUPPORTED.explained(format_args!("{other:?} is not implemented"))),
        }
    }
}

/// Like [`add`], with the kind of each edge.
pub unsafe fn add_with_edges(
    node: NodesOut,
    graph: Handle<Graph>,
    after: Nodes,
    edges: In<CUgraphEdgeData>,
    count: usize,
    parameters: impl Parameters,
) -> Result {
    require_default_edges(edges, count).and_then(|()| add(node, graph, after, count, parameters))
}

api!(
    fn cuGraphAddNode(node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, parameters: Tagged) {
        add(node, graph, after, count, parameters)
    }

    #[since(12030)]
    fn cuGraphAddNode_v2(
        node: NodesOut,
        graph: Handle<Graph>,
        after: Nodes,
        edges: In<CUgraphEdgeData>,
        count: usize,
        parameters: Tagged,
    ) {
        add_with_edges(node, graph, after, edges, count, parameters)
    }

    #[since(13040)]
    fn cuGraphAddNode_v3(
        node: NodesOut,
        graph: Handle<Graph>,
        after: Nodes,
        edges: In<CUgraphEdgeData>,
        count: usize,
        parameters: Tagged,
    ) {
        cuGraphAddNode_v2(node, graph, after, edges, count, parameters)
    }

    fn cuGraphNodeSetParams(node: Handle<Node>, parameters: Tagged) {
        node.get()?.set(parameters.operation()?)
    }

    #[since(13040)]
    fn cuGraphNodeSetParams_v2(node: Handle<Node>, parameters: Tagged) {
        cuGraphNodeSetParams(node, parameters)
    }

    fn cuGraphExecNodeSetParams(executable: Handle<Executable>, node: Handle<Node>, parameters: Tagged) {
        executable.get()?.set(node, parameters.operation()?)
    }
);
