//! Stream memory operations: writes of a word and waits for one, alone, in batches and as nodes of a graph.

use cuda_core::graph::{Executable, Graph, Node};
use cuda_core::operation::Operation;
use cuda_core::stream::Stream;
use cuda_core::value::{Action, ValueOperation};
use sys::CUDA_BATCH_MEM_OP_NODE_PARAMS_v1 as Batch;
use sys::CUstreamBatchMemOpType::{self, *};

use crate::graph::nodes::{Parameters, add};
use crate::graph::{Nodes, NodesOut};
use crate::prelude::*;

/// The words of a `CUstreamBatchMemOpParams`. A write or a wait has its type, an address, a value and flags.
type Entry = [u64; 6];

/// The flag only allows a write to overtake earlier ones.
fn write(flags: u32) -> Result<Action> {
    flag(flags).map(|_| Action::Write)
}

fn wait(flags: u32) -> Result<Action> {
    CUDA_ERROR_NOT_SUPPORTED.unless(flags & sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_FLUSH as u32 == 0)?;
    let conditions = [Action::WaitForAtLeast, Action::WaitForEqual, Action::WaitForAnd, Action::WaitForNor];
    Ok(*conditions.get(flags as usize).ok_or(CUDA_ERROR_INVALID_VALUE)?)
}

unsafe fn batch(entries: In<Entry>, count: u32, flags: u32) -> Result<Operation> {
    CUDA_ERROR_INVALID_VALUE.unless(flags == 0 && count <= 256)?;
    let mut operations = Vec::new();
    for &[kind, address, value, flags, ..] in entries.slice(count as usize)? {
        let flags = flags as u32;
        operations.push(match Raw::<CUstreamBatchMemOpType>::new(kind as u32).get()? {
            CU_STREAM_MEM_OP_WAIT_VALUE_32 => ValueOperation::new(wait(flags)?, address, value as u32),
            CU_STREAM_MEM_OP_WAIT_VALUE_64 => ValueOperation::new(wait(flags)?, address, value),
            CU_STREAM_MEM_OP_WRITE_VALUE_32 => ValueOperation::new(write(flags)?, address, value as u32),
            CU_STREAM_MEM_OP_WRITE_VALUE_64 => ValueOperation::new(write(flags)?, address, value),
            // Each operation follows the one before it anyway.
            CU_STREAM_MEM_OP_BARRIER => continue,
            other => Err(CUDA_ERROR_NOT_SUPPORTED.because(format_args!("{other:?}"))),
        }?);
    }
    Ok(Operation::Values(operations.into()))
}

impl Parameters for In<Batch> {
    unsafe fn operation(self) -> Result<Operation> {
        let Batch { paramArray, count, flags, .. } = self.get()?;
        batch(paramArray.cast(), count, flags)
    }
}

api!(
    #[per_thread("_ptsz")]
    fn cuStreamWriteValue32(stream: Handle<Stream>, address: u64, value: u32, flags: u32) {
        resolve(stream)?.enqueue(Operation::Values([ValueOperation::new(write(flags)?, address, value)?].into()))
    }

    #[since(11070)]
    #[per_thread("_ptsz")]
    fn cuStreamWriteValue32_v2(stream: Handle<Stream>, address: u64, value: u32, flags: u32) {
        cuStreamWriteValue32(stream, address, value, flags)
    }

    #[per_thread("_ptsz")]
    fn cuStreamWriteValue64(stream: Handle<Stream>, address: u64, value: u64, flags: u32) {
        resolve(stream)?.enqueue(Operation::Values([ValueOperation::new(write(flags)?, address, value)?].into()))
    }

    #[since(11070)]
    #[per_thread("_ptsz")]
    fn cuStreamWriteValue64_v2(stream: Handle<Stream>, address: u64, value: u64, flags: u32) {
        cuStreamWriteValue64(stream, address, value, flags)
    }

    #[per_thread("_ptsz")]
    fn cuStreamWaitValue32(stream: Handle<Stream>, address: u64, value: u32, flags: u32) {
        resolve(stream)?.enqueue(Operation::Values([ValueOperation::new(wait(flags)?, address, value)?].into()))
    }

    #[since(11070)]
    #[per_thread("_ptsz")]
    fn cuStreamWaitValue32_v2(stream: Handle<Stream>, address: u64, value: u32, flags: u32) {
        cuStreamWaitValue32(stream, address, value, flags)
    }

    #[per_thread("_ptsz")]
    fn cuStreamWaitValue64(stream: Handle<Stream>, address: u64, value: u64, flags: u32) {
        resolve(stream)?.enqueue(Operation::Values([ValueOperation::new(wait(flags)?, address, value)?].into()))
    }

    #[since(11070)]
    #[per_thread("_ptsz")]
    fn cuStreamWaitValue64_v2(stream: Handle<Stream>, address: u64, value: u64, flags: u32) {
        cuStreamWaitValue64(stream, address, value, flags)
    }

    #[per_thread("_ptsz")]
    fn cuStreamBatchMemOp(stream: Handle<Stream>, count: u32, entries: In<Entry>, flags: u32) {
        resolve(stream)?.enqueue(batch(entries, count, flags)?)
    }

    #[since(11070)]
    #[per_thread("_ptsz")]
    fn cuStreamBatchMemOp_v2(stream: Handle<Stream>, count: u32, entries: In<Entry>, flags: u32) {
        cuStreamBatchMemOp(stream, count, entries, flags)
    }

    fn cuGraphAddBatchMemOpNode(node: NodesOut, graph: Handle<Graph>, after: Nodes, count: usize, batch: In<Batch>) {
        add(node, graph, after, count, batch)
    }

    fn cuGraphBatchMemOpNodeSetParams(node: Handle<Node>, batch: In<Batch>) {
        node.get()?.set(batch.operation()?)
    }

    fn cuGraphExecBatchMemOpNodeSetParams(executable: Handle<Executable>, node: Handle<Node>, batch: In<Batch>) {
        executable.get()?.set(node, batch.operation()?)
    }
);
