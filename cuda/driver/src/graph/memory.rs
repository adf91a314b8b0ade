//! Nodes that allocate and free memory.

use cuda_core::context::Context;
use cuda_core::device::Device;
use cuda_core::graph::{Graph, Node};
use cuda_core::graph_memory::{self, GraphMemory};
use cuda_core::operation::Operation;
use sys::CUDA_MEM_ALLOC_NODE_PARAMS_v1 as Allocation;
use sys::CUgraphMem_attribute::{self, *};
use sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
use sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;

use super::nodes::{Parameters, add};
use super::{Nodes, NodesOut};
use crate::pool::pool_device;
use crate::prelude::*;

/// The caller gets the address in the same structure.
impl Parameters for Out<Allocation> {
    unsafe fn operation(self) -> Result<Operation> {
        pool_device(self.cast())?;
        let memory = GraphMemory::new(&*Context::current()?, (&raw const (*self).bytesize).get()? as u64)?;
        (&raw mut (*self).dptr).set(memory.address).map(|()| Operation::Allocate(memory))
    }
}

pub fn free(address: u64) -> Result<Operation> {
    Ok(Operation::Free(GraphMemory::at(address).ok_or(CUDA_ERROR_INVALID_VALUE)?))
}

fn is_mark(attribute: Raw<CUgraphMem_attribute>) -> Result<bool> {
    Ok(matches!(attribute.get()?, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH | CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH))
}

api!(
    fn cuGraphAddMemAllocNode(
        node: NodesOut,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        wanted: Out<Allocation>,
    ) {
        add(node, graph, after, count, wanted)
    }

    fn cuGraphAddMemFreeNode(node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, address: u64) {
        add(node, graph, after, count, free(address)?)
    }

    fn cuGraphMemAllocNodeGetParams(node: Handle<Node>, allocation: Out<Allocation>) {
        let Operation::Allocate(memory) = node.get()?.operation()? else { return Err(CUDA_ERROR_INVALID_VALUE.into()) };
        allocation.set(Allocation { bytesize: memory.len as usize, dptr: memory.address, ..std::mem::zeroed() })?;
        allocation.cast::<[u32; 3]>().set([CU_MEM_ALLOCATION_TYPE_PINNED as u32, 0, CU_MEM_LOCATION_TYPE_DEVICE as u32])
    }

    fn cuGraphMemFreeNodeGetParams(node: Handle<Node>, address: Out<u64>) {
        let Operation::Free(memory) = node.get()?.operation()? else { return Err(CUDA_ERROR_INVALID_VALUE.into()) };
        address.set(memory.address)
    }

    fn cuDeviceGetGraphMemAttribute(device: i32, attribute: Raw<CUgraphMem_attribute>, bytes: Out<u64>) {
        Device::get(device)?;
        bytes.set(graph_memory::usage()[usize::from(is_mark(attribute)?)])
    }

    fn cuDeviceSetGraphMemAttribute(device: i32, attribute: Raw<CUgraphMem_attribute>, bytes: In<u64>) {
        Device::get(device)?;
        CUDA_ERROR_INVALID_VALUE
            .unless(is_mark(attribute)? && bytes.get()? == 0)
            .map(|()| graph_memory::reset_most_bytes())
    }
);
