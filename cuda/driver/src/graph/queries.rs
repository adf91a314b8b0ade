//! Reads the parameters of nodes, and describes a graph.

use cuda_core::copy::{Extent, Transfer};
use cuda_core::graph::{Graph, Node};
use cuda_core::operation::Operation;
use sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED;
use sys::{CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS};

use crate::prelude::*;

/// What a node holds, if it is of that type.
macro_rules! of_node {
    ($node:ident, $pattern:pat => $held:expr) => {
        match $node.get()?.operation()? {
            $pattern => $held,
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        }
    };
}

/// See [`Transfer::describe`].
pub fn described_copy(node: Handle<Node>) -> Result<([[u64; 3]; 2], Extent)> {
    Ok(Transfer::describe(&of_node!(node, Operation::Copy(copy) => copy)))
}

api!(
    fn cuGraphMemcpyNodeGetParams(node: Handle<Node>, copy: Out<CUDA_MEMCPY3D>) {
        let ([to, from], [width, height, depth]) = described_copy(node)?;
        copy.set(CUDA_MEMCPY3D {
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcMemoryType: CU_MEMORYTYPE_UNIFIED,
            srcHost: from[0] as _,
            srcDevice: from[0],
            srcArray: std::ptr::null_mut(),
            reserved0: std::ptr::null_mut(),
            srcPitch: from[1] as usize,
            srcHeight: from[2] as usize,
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstMemoryType: CU_MEMORYTYPE_UNIFIED,
            dstHost: to[0] as _,
            dstDevice: to[0],
            dstArray: std::ptr::null_mut(),
            reserved1: std::ptr::null_mut(),
            dstPitch: to[1] as usize,
            dstHeight: to[2] as usize,
            WidthInBytes: width as usize,
            Height: height as usize,
            Depth: depth as usize,
        })
    }

    fn cuGraphMemsetNodeGetParams(node: Handle<Node>, parameters: Out<CUDA_MEMSET_NODE_PARAMS>) {
        parameters.set(of_node!(node, Operation::Fill(fill) => fill.parameters()))
    }

    fn cuGraphHostNodeGetParams(node: Handle<Node>, function_and_data: Out<[usize; 2]>) {
        function_and_data.set(of_node!(node, Operation::Host(_, addresses) => addresses))
    }

    fn cuGraphEventRecordNodeGetEvent(node: Handle<Node>, event: Out<usize>) {
        event.set(of_node!(node, Operation::Record(recording) => recording.event))
    }

    fn cuGraphEventWaitNodeGetEvent(node: Handle<Node>, event: Out<usize>) {
        event.set(of_node!(node, Operation::Wait(recording) => recording.event))
    }

    /// The flags ask for details, in a format that is not specified.
    fn cuGraphDebugDotPrint(graph: Handle<Graph>, file: Text, _flags: u32) {
        std::fs::write(path(file)?, graph.get()?.to_dot()).map_err(|error| CUDA_ERROR_OPERATING_SYSTEM.because(error))
    }
);
