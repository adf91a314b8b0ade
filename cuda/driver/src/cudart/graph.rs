//! Graphs. Only the parameters of kernels and copies differ from the driver's.

use std::ptr::null_mut;

use cuda_core::event::Event;
use cuda_core::graph::{Executable, Graph, Node, UserObject};
use cuda_core::hint;
use cuda_core::launch::Shape;
use cuda_core::memory::{MemoryKind, Region};
use cuda_core::module::Function;
use cuda_core::operation::Operation;
use rt::{cudaKernelNodeParams, cudaMemcpy3DParms, dim3};
use sys::{
    CUDA_GRAPH_INSTANTIATE_PARAMS, CUDA_HOST_NODE_PARAMS as HostCall, CUDA_MEM_ALLOC_NODE_PARAMS_v1 as Allocation,
    CUDA_MEMSET_NODE_PARAMS as Memset, CUgraphEdgeData, CUgraphExecUpdateResultInfo, CUlaunchAttributeID,
};

use super::copy::{Kind, copy_3d, from_symbol, linear, to_symbol};
use super::launch::shape;
use super::prelude::*;
use super::registry;
use crate::graph::executable::*;
use crate::graph::memory::*;
use crate::graph::nodes::{Parameters, add, *};
use crate::graph::queries::*;
use crate::graph::tagged::{HEADER_BYTES, Tagged, add_with_edges};
use crate::graph::*;

unsafe fn launch(kernel: In<cudaKernelNodeParams>) -> Result<Operation> {
    let kernel = kernel.get()?;
    let function = Function::here(registry::function(kernel.func.addr())?)?;
    let shape = shape(kernel.gridDim, kernel.blockDim, kernel.sharedMemBytes as usize)?;
    crate::launch::prepare(function, shape, kernel.kernelParams.cast(), kernel.extra.cast()).map(Operation::Launch)
}

unsafe fn tagged(parameters: Tagged) -> Result<Operation> {
    match parameters.kind()? {
        sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_KERNEL => launch(parameters.member()),
        sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEMCPY => {
            copy_3d(parameters.member::<cudaMemcpy3DParms>().byte_add(HEADER_BYTES))
        }
        _ => parameters.operation(),
    }
}

/// Defines the functions that add a type of node, and change it in a graph and in an executable graph.
macro_rules! nodes {
    ($($add:ident, $set:ident, $update:ident($($parameter:ident: $ty:ty),*) => $operation:expr;)*) => {
        api!(use in_context; $(
            fn $add(node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, $($parameter: $ty),*) {
                add(node, graph, after, count, $operation?)
            }

            fn $set(node: Handle<Node>, $($parameter: $ty),*) {
                node.get()?.set($operation?)
            }

            fn $update(executable: Handle<Executable>, node: Handle<Node>, $($parameter: $ty),*) {
                executable.get()?.set(node, $operation?)
            }
        )*);
    };
}

nodes! {
    cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams,
    cudaGraphExecKernelNodeSetParams(kernel: In<cudaKernelNodeParams>) => launch(kernel);

    cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams,
    cudaGraphExecMemcpyNodeSetParams(copy: In<cudaMemcpy3DParms>) => copy_3d(copy);

    cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D,
    cudaGraphExecMemcpyNodeSetParams1D(to: u64, from: u64, len: u64, kind: Kind) => linear(to, from, len, kind);

    cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
    cudaGraphExecMemcpyNodeSetParamsToSymbol(symbol: usize, from: u64, len: u64, offset: u64, kind: Kind) =>
        to_symbol(symbol, from, len, offset, kind);

    cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
    cudaGraphExecMemcpyNodeSetParamsFromSymbol(to: u64, symbol: usize, len: u64, offset: u64, kind: Kind) =>
        from_symbol(to, symbol, len, offset, kind);

    cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams,
    cudaGraphExecMemsetNodeSetParams(fill: In<Memset>) => fill.operation();

    cudaGraphAddHostNode, cudaGraphHostNodeSetParams,
    cudaGraphExecHostNodeSetParams(call: In<HostCall>) => call.operation();

    cudaGraphAddNode_12, cudaGraphNodeSetParams, cudaGraphExecNodeSetParams(parameters: Tagged) => tagged(parameters);
}

api!(
    use in_context;

    fn cudaGraphKernelNodeGetParams(node: Handle<Node>, kernel: Out<cudaKernelNodeParams>) {
        let (launch, list) = node.get()?.launch()?;
        let Shape { grid, block, shared_bytes } = launch.shape();
        let [gridDim, blockDim] = [grid, block].map(|[x, y, z]| dim3 { x, y, z });
        kernel.set(cudaKernelNodeParams {
            func: registry::entry(launch.function())? as _,
            gridDim,
            blockDim,
            sharedMemBytes: shared_bytes,
            kernelParams: list.cast_mut().cast(),
            extra: null_mut(),
        })
    }

    fn cudaGraphMemcpyNodeGetParams(node: Handle<Node>, copy: Out<cudaMemcpy3DParms>) {
        use rt::cudaMemcpyKind::*;
        let (sides, extent) = described_copy(node)?;
        let [width, height, depth] = extent.map(|size| size as usize);
        let [dstPtr, srcPtr] = sides.map(|[address, pitch, rows]| rt::cudaPitchedPtr {
            ptr: address as _,
            pitch: pitch as usize,
            xsize: width,
            ysize: rows as usize,
        });
        let on_device =
            |[address, ..]: [u64; 3]| Region::find(address).is_some_and(|region| region.kind != MemoryKind::Host);
        let kind = match sides.map(on_device) {
            [false, false] => cudaMemcpyHostToHost,
            [true, false] => cudaMemcpyHostToDevice,
            [false, true] => cudaMemcpyDeviceToHost,
            [true, true] => cudaMemcpyDeviceToDevice,
        };
        copy.set(cudaMemcpy3DParms {
            dstPtr,
            srcPtr,
            extent: rt::cudaExtent { width, height, depth },
            kind,
            ..std::mem::zeroed()
        })
    }

    fn cudaGraphAddNode(
        node: NodesOut,
        graph: Handle<Graph>,
        after: Nodes,
        edges: In<CUgraphEdgeData>,
        count: usize,
        parameters: Tagged,
    ) {
        add_with_edges(node, graph, after, edges, count, tagged(parameters)?)
    }
);

forward! {
    use in_context;

    cudaGraphCreate = cuGraphCreate(graph: Out<Handle<Graph>>, flags: u32);
    cudaGraphDestroy = cuGraphDestroy(graph: Handle<Graph>);
    cudaGraphClone = cuGraphClone(clone: Out<Handle<Graph>>, graph: Handle<Graph>);
    cudaGraphNodeFindInClone = cuGraphNodeFindInClone(twin: NodesOut, original: Handle<Node>, clone: Handle<Graph>);
    cudaGraphDestroyNode = cuGraphDestroyNode(node: Handle<Node>);
    cudaGraphNodeGetType = cuGraphNodeGetType(node: Handle<Node>, kind: Out<sys::CUgraphNodeType>);
    cudaGraphGetNodes = cuGraphGetNodes(graph: Handle<Graph>, nodes: NodesOut, count: Out<usize>);
    cudaGraphGetRootNodes = cuGraphGetRootNodes(graph: Handle<Graph>, nodes: NodesOut, count: Out<usize>);
    cudaGraphGetEdges = cuGraphGetEdges_v2(
        graph: Handle<Graph>, from: NodesOut, to: NodesOut, data: Out<CUgraphEdgeData>, count: Out<usize>
    );
    cudaGraphGetEdges_12 = cuGraphGetEdges(graph: Handle<Graph>, from: NodesOut, to: NodesOut, count: Out<usize>);
    cudaGraphNodeGetDependencies = cuGraphNodeGetDependencies_v2(
        node: Handle<Node>, nodes: NodesOut, data: Out<CUgraphEdgeData>, count: Out<usize>
    );
    cudaGraphNodeGetDependencies_12 = cuGraphNodeGetDependencies(
        node: Handle<Node>, nodes: NodesOut, count: Out<usize>
    );
    cudaGraphNodeGetDependentNodes = cuGraphNodeGetDependentNodes_v2(
        node: Handle<Node>, nodes: NodesOut, data: Out<CUgraphEdgeData>, count: Out<usize>
    );
    cudaGraphNodeGetDependentNodes_12 = cuGraphNodeGetDependentNodes(
        node: Handle<Node>, nodes: NodesOut, count: Out<usize>
    );
    cudaGraphAddDependencies = cuGraphAddDependencies_v2(
        graph: Handle<Graph>, from: Nodes, to: Nodes, data: In<CUgraphEdgeData>, count: usize
    );
    cudaGraphAddDependencies_12 = cuGraphAddDependencies(graph: Handle<Graph>, from: Nodes, to: Nodes, count: usize);
    cudaGraphRemoveDependencies = cuGraphRemoveDependencies_v2(
        graph: Handle<Graph>, from: Nodes, to: Nodes, data: In<CUgraphEdgeData>, count: usize
    );
    cudaGraphRemoveDependencies_12 = cuGraphRemoveDependencies(
        graph: Handle<Graph>, from: Nodes, to: Nodes, count: usize
    );
    cudaGraphAddChildGraphNode = cuGraphAddChildGraphNode(
        node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, child: Handle<Graph>
    );
    cudaGraphAddEmptyNode = cuGraphAddEmptyNode(node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize);
    cudaGraphAddEventRecordNode = cuGraphAddEventRecordNode(
        node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, event: Handle<Event>
    );
    cudaGraphAddEventWaitNode = cuGraphAddEventWaitNode(
        node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, event: Handle<Event>
    );
    cudaGraphEventRecordNodeGetEvent = cuGraphEventRecordNodeGetEvent(node: Handle<Node>, event: Out<usize>);
    cudaGraphEventWaitNodeGetEvent = cuGraphEventWaitNodeGetEvent(node: Handle<Node>, event: Out<usize>);
    cudaGraphEventRecordNodeSetEvent = cuGraphEventRecordNodeSetEvent(node: Handle<Node>, event: Handle<Event>);
    cudaGraphEventWaitNodeSetEvent = cuGraphEventWaitNodeSetEvent(node: Handle<Node>, event: Handle<Event>);
    cudaGraphExecEventRecordNodeSetEvent = cuGraphExecEventRecordNodeSetEvent(
        executable: Handle<Executable>, node: Handle<Node>, event: Handle<Event>
    );
    cudaGraphExecEventWaitNodeSetEvent = cuGraphExecEventWaitNodeSetEvent(
        executable: Handle<Executable>, node: Handle<Node>, event: Handle<Event>
    );
    cudaGraphAddMemAllocNode = cuGraphAddMemAllocNode(
        node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, wanted: Out<Allocation>
    );
    cudaGraphAddMemFreeNode = cuGraphAddMemFreeNode(
        node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, address: u64
    );
    cudaGraphMemAllocNodeGetParams = cuGraphMemAllocNodeGetParams(node: Handle<Node>, allocation: Out<Allocation>);
    cudaGraphMemFreeNodeGetParams = cuGraphMemFreeNodeGetParams(node: Handle<Node>, address: Out<u64>);
    cudaDeviceGetGraphMemAttribute = cuDeviceGetGraphMemAttribute(
        device: i32, attribute: Raw<sys::CUgraphMem_attribute>, bytes: Out<u64>
    );
    cudaDeviceSetGraphMemAttribute = cuDeviceSetGraphMemAttribute(
        device: i32, attribute: Raw<sys::CUgraphMem_attribute>, bytes: In<u64>
    );
    cudaGraphMemsetNodeGetParams = cuGraphMemsetNodeGetParams(node: Handle<Node>, parameters: Out<Memset>);
    cudaGraphHostNodeGetParams = cuGraphHostNodeGetParams(node: Handle<Node>, function_and_data: Out<[usize; 2]>);
    cudaGraphDebugDotPrint = cuGraphDebugDotPrint(graph: Handle<Graph>, file: Text, flags: u32);
    cudaGraphKernelNodeGetAttribute = cuGraphKernelNodeGetAttribute(
        node: Handle<Node>, id: Raw<CUlaunchAttributeID>, value: Out<hint::Value>
    );
    cudaGraphKernelNodeSetAttribute = cuGraphKernelNodeSetAttribute(
        node: Handle<Node>, id: Raw<CUlaunchAttributeID>, value: In<hint::Value>
    );
    cudaGraphKernelNodeCopyAttributes = cuGraphKernelNodeCopyAttributes(to: Handle<Node>, from: Handle<Node>);
    cudaGraphInstantiateWithFlags = cuGraphInstantiateWithFlags(
        executable: NewExecutable, graph: Handle<Graph>, flags: u64
    );
    cudaGraphInstantiateWithParams + "_ptsz" = cuGraphInstantiateWithParams(
        executable: NewExecutable, graph: Handle<Graph>, parameters: Out<CUDA_GRAPH_INSTANTIATE_PARAMS>
    );
    cudaGraphExecChildGraphNodeSetParams = cuGraphExecChildGraphNodeSetParams(
        executable: Handle<Executable>, node: Handle<Node>, child: Handle<Graph>
    );
    cudaGraphExecDestroy = cuGraphExecDestroy(executable: Handle<Executable>);
    cudaGraphExecGetFlags = cuGraphExecGetFlags(executable: Handle<Executable>, flags: Out<u64>);
    cudaGraphExecUpdate = cuGraphExecUpdate_v2(
        executable: Handle<Executable>, graph: Handle<Graph>, report: Out<CUgraphExecUpdateResultInfo>
    );
    cudaGraphLaunch + "_ptsz" = cuGraphLaunch(executable: Handle<Executable>, stream: Handle<Stream>);
    cudaGraphUpload + "_ptsz" = cuGraphUpload(executable: Handle<Executable>, stream: Handle<Stream>);
    cudaGraphNodeSetEnabled = cuGraphNodeSetEnabled(executable: Handle<Executable>, node: Handle<Node>, enabled: u32);
    cudaGraphNodeGetEnabled = cuGraphNodeGetEnabled(
        executable: Handle<Executable>, node: Handle<Node>, enabled: Out<u32>
    );
    cudaUserObjectCreate = cuUserObjectCreate(
        object: Out<Handle<UserObject>>, data: usize, destructor: sys::CUhostFn, count: u32, flags: u32
    );
    cudaUserObjectRetain = cuUserObjectRetain(object: Handle<UserObject>, count: u32);
    cudaUserObjectRelease = cuUserObjectRelease(object: Handle<UserObject>, count: u32);
    cudaGraphRetainUserObject = cuGraphRetainUserObject(
        graph: Handle<Graph>, object: Handle<UserObject>, count: u32, moves: u32
    );
    cudaGraphReleaseUserObject = cuGraphReleaseUserObject(graph: Handle<Graph>, object: Handle<UserObject>, count: u32);
}
