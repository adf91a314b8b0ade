//! Adds each type of node to a graph, and changes its parameters there or in an executable graph.

use std::ptr::null_mut;

use cuda_core::context::Context;
use cuda_core::event::Event;
use cuda_core::fill::Fill;
use cuda_core::graph::{Executable, Graph, Node};
use cuda_core::hint;
use cuda_core::launch::Shape;
use cuda_core::module::Function;
use cuda_core::operation::Operation;
use sys::{
    CUDA_HOST_NODE_PARAMS as HostCall, CUDA_KERNEL_NODE_PARAMS_v1 as KernelV1, CUDA_KERNEL_NODE_PARAMS_v2 as KernelV2,
    CUDA_MEMCPY3D as Memcpy, CUDA_MEMSET_NODE_PARAMS as Memset, CUlaunchAttributeID,
};

use super::{Nodes, NodesOut};
use crate::copy::copy_3d;
use crate::launch::{self, shape};
use crate::prelude::*;
use crate::stream::host_call;

/// What the caller passes to describe a node.
pub trait Parameters {
    unsafe fn operation(self) -> Result<Operation>;
}

unsafe fn launch(kernel: KernelV1, function: Handle<Function>, context: Handle<Context>) -> Result<Operation> {
    let function = Function::resolve(function, || Context::given_or_current(context))?;
    launch::prepare(function, shape!(kernel), kernel.kernelParams.cast(), kernel.extra.cast()).map(Operation::Launch)
}

impl Parameters for In<KernelV1> {
    unsafe fn operation(self) -> Result<Operation> {
        let kernel = self.get()?;
        launch(kernel, handle(kernel.func), Handle::NULL)
    }
}

/// It starts like the first version, and its further fields stand in for a null function.
impl Parameters for In<KernelV2> {
    unsafe fn operation(self) -> Result<Operation> {
        let (first, KernelV2 { func, kern, ctx, .. }) = (self.cast::<KernelV1>(), self.get()?);
        if func.is_null() { launch(first.get()?, handle(kern), handle(ctx)) } else { first.operation() }
    }
}

impl Parameters for In<Memcpy> {
    unsafe fn operation(self) -> Result<Operation> {
        copy_3d(self)
    }
}

impl Parameters for In<Memset> {
    unsafe fn operation(self) -> Result<Operation> {
        Fill::new(self.get()?).map(Operation::Fill)
    }
}

impl Parameters for In<HostCall> {
    unsafe fn operation(self) -> Result<Operation> {
        let HostCall { fn_, userData } = self.get()?;
        host_call(fn_, userData as usize)
    }
}

impl Parameters for Handle<Graph> {
    unsafe fn operation(self) -> Result<Operation> {
        self.get()?.as_child()
    }
}

impl Parameters for Operation {
    unsafe fn operation(self) -> Result<Operation> {
        Ok(self)
    }
}

pub fn record(event: Handle<Event>) -> Result<Operation> {
    Ok(Operation::Record(event.get()?.recording.clone()))
}

pub fn wait(event: Handle<Event>) -> Result<Operation> {
    Ok(Operation::Wait(event.get()?.recording.clone()))
}

pub unsafe fn add(
    node: NodesOut,
    graph: Handle<Graph>,
    after: Nodes,
    count: usize,
    parameters: impl Parameters,
) -> Result {
    node.set_with(|| graph.get()?.add(after.slice(count)?, parameters.operation()?))
}

api!(
    fn cuGraphAddKernelNode(node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, kernel: In<KernelV1>) {
        add(node, graph, after, count, kernel)
    }

    #[since(12000)]
    fn cuGraphAddKernelNode_v2(node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, kernel: In<KernelV2>) {
        add(node, graph, after, count, kernel)
    }

    fn cuGraphAddMemcpyNode(
        node: NodesOut,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        copy: In<Memcpy>,
        _context: Handle<Context>,
    ) {
        add(node, graph, after, count, copy)
    }

    fn cuGraphAddMemsetNode(
        node: NodesOut,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        fill: In<Memset>,
        _context: Handle<Context>,
    ) {
        add(node, graph, after, count, fill)
    }

    fn cuGraphAddHostNode(node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, call: In<HostCall>) {
        add(node, graph, after, count, call)
    }

    fn cuGraphAddChildGraphNode(
        node: NodesOut,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        child: Handle<Graph>,
    ) {
        add(node, graph, after, count, child)
    }

    fn cuGraphAddEmptyNode(node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize) {
        add(node, graph, after, count, Operation::Empty)
    }

    fn cuGraphAddEventRecordNode(
        node: NodesOut,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        event: Handle<Event>,
    ) {
        add(node, graph, after, count, record(event)?)
    }

    fn cuGraphAddEventWaitNode(node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, event: Handle<Event>) {
        add(node, graph, after, count, wait(event)?)
    }

    fn cuGraphKernelNodeGetParams(node: Handle<Node>, kernel: Out<KernelV1>) {
        let (launch, list) = node.get()?.launch()?;
        let Shape { grid, block, shared_bytes } = launch.shape();
        kernel.set(KernelV1 {
            func: field(launch.function().handle),
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: shared_bytes,
            kernelParams: list.cast_mut().cast(),
            extra: null_mut(),
        })
    }

    #[since(12000)]
    fn cuGraphKernelNodeGetParams_v2(node: Handle<Node>, kernel: Out<KernelV2>) {
        kernel.set(std::mem::zeroed())?;
        cuGraphKernelNodeGetParams(node, kernel.cast())
    }

    fn cuGraphKernelNodeSetParams(node: Handle<Node>, kernel: In<KernelV1>) {
        node.get()?.set(kernel.operation()?)
    }

    #[since(12000)]
    fn cuGraphKernelNodeSetParams_v2(node: Handle<Node>, kernel: In<KernelV2>) {
        node.get()?.set(kernel.operation()?)
    }

    fn cuGraphMemcpyNodeSetParams(node: Handle<Node>, copy: In<Memcpy>) {
        node.get()?.set(copy.operation()?)
    }

    fn cuGraphMemsetNodeSetParams(node: Handle<Node>, fill: In<Memset>) {
        node.get()?.set(fill.operation()?)
    }

    fn cuGraphHostNodeSetParams(node: Handle<Node>, call: In<HostCall>) {
        node.get()?.set(call.operation()?)
    }

    fn cuGraphExecKernelNodeSetParams(executable: Handle<Executable>, node: Handle<Node>, kernel: In<KernelV1>) {
        executable.get()?.set(node, kernel.operation()?)
    }

    #[since(12000)]
    fn cuGraphExecKernelNodeSetParams_v2(executable: Handle<Executable>, node: Handle<Node>, kernel: In<KernelV2>) {
        executable.get()?.set(node, kernel.operation()?)
    }

    fn cuGraphExecMemcpyNodeSetParams(
        executable: Handle<Executable>,
        node: Handle<Node>,
        copy: In<Memcpy>,
        _context: Handle<Context>,
    ) {
        executable.get()?.set(node, copy.operation()?)
    }

    fn cuGraphExecMemsetNodeSetParams(
        executable: Handle<Executable>,
        node: Handle<Node>,
        fill: In<Memset>,
        _context: Handle<Context>,
    ) {
        executable.get()?.set(node, fill.operation()?)
    }

    fn cuGraphExecHostNodeSetParams(executable: Handle<Executable>, node: Handle<Node>, call: In<HostCall>) {
        executable.get()?.set(node, call.operation()?)
    }

    fn cuGraphExecChildGraphNodeSetParams(executable: Handle<Executable>, node: Handle<Node>, child: Handle<Graph>) {
        executable.get()?.set(node, child.operation()?)
    }

    fn cuGraphKernelNodeGetAttribute(node: Handle<Node>, id: Raw<CUlaunchAttributeID>, value: Out<hint::Value>) {
        value.set(node.get()?.attribute(id.get()?)?)
    }

    fn cuGraphKernelNodeSetAttribute(node: Handle<Node>, id: Raw<CUlaunchAttributeID>, value: In<hint::Value>) {
        node.get()?.set_attribute(id.get()?, value.get()?)
    }

    fn cuGraphKernelNodeCopyAttributes(to: Handle<Node>, from: Handle<Node>) {
        to.get()?.copy_attributes(&*from.get()?)
    }

    fn cuGraphEventRecordNodeSetEvent(node: Handle<Node>, event: Handle<Event>) {
        node.get()?.set(record(event)?)
    }

    fn cuGraphEventWaitNodeSetEvent(node: Handle<Node>, event: Handle<Event>) {
        node.get()?.set(wait(event)?)
    }

    fn cuGraphExecEventRecordNodeSetEvent(executable: Handle<Executable>, node: Handle<Node>, event: Handle<Event>) {
        executable.get()?.set(node, record(event)?)
    }

    fn cuGraphExecEventWaitNodeSetEvent(executable: Handle<Executable>, node: Handle<Node>, event: Handle<Event>) {
        executable.get()?.set(node, wait(event)?)
    }
);
