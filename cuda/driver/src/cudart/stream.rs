//! Streams, their capture, and events.

use cuda_core::event::Event;
use cuda_core::graph::Graph;
use cuda_core::hint;
use sys::{CUgraphEdgeData, CUhostFn, CUlaunchAttributeID, CUstream_flags, CUstreamCaptureMode, CUstreamCaptureStatus};

use super::prelude::*;
use crate::event::*;
use crate::graph::Nodes;
use crate::graph::capture::*;
use crate::stream::*;

api!(
    use in_context;

    fn cudaStreamCreate(stream: Out<Handle<Stream>>) {
        cuStreamCreate(stream, 0)
    }

    fn cudaEventCreate(event: Out<Handle<Event>>) {
        cuEventCreate(event, 0)
    }
);

forward! {
    use at_any_time;

    cudaThreadExchangeStreamCaptureMode = cuThreadExchangeStreamCaptureMode(mode: Out<CUstreamCaptureMode>);
}

forward! {
    use in_context;

    cudaStreamCreateWithFlags = cuStreamCreate(stream: Out<Handle<Stream>>, non_blocking: u32);
    cudaStreamCreateWithPriority = cuStreamCreateWithPriority(stream: Out<Handle<Stream>>, flags: u32, priority: i32);
    cudaStreamDestroy = cuStreamDestroy_v2(stream: Handle<Stream>);
    cudaStreamSynchronize + "_ptsz" = cuStreamSynchronize(stream: Handle<Stream>);
    cudaStreamQuery + "_ptsz" = cuStreamQuery(stream: Handle<Stream>);
    cudaStreamGetFlags + "_ptsz" = cuStreamGetFlags(stream: Handle<Stream>, flags: Out<CUstream_flags>);
    cudaStreamGetPriority + "_ptsz" = cuStreamGetPriority(stream: Handle<Stream>, priority: Out<i32>);
    cudaStreamGetDevice + "_ptsz" = cuStreamGetDevice(stream: Handle<Stream>, device: Out<i32>);
    cudaStreamGetId + "_ptsz" = cuStreamGetId(stream: Handle<Stream>, id: Out<u64>);
    cudaStreamGetAttribute + "_ptsz" = cuStreamGetAttribute(
        stream: Handle<Stream>, id: Raw<CUlaunchAttributeID>, value: Out<hint::Value>
    );
    cudaStreamSetAttribute + "_ptsz" = cuStreamSetAttribute(
        stream: Handle<Stream>, id: Raw<CUlaunchAttributeID>, value: In<hint::Value>
    );
    cudaStreamCopyAttributes + "_ptsz" = cuStreamCopyAttributes(to: Handle<Stream>, from: Handle<Stream>);
    cudaStreamAddCallback + "_ptsz" = cuStreamAddCallback(
        stream: Handle<Stream>, function: sys::CUstreamCallback, data: usize, flags: u32
    );
    cudaLaunchHostFunc + "_ptsz" = cuLaunchHostFunc(stream: Handle<Stream>, function: CUhostFn, data: usize);
    cudaLaunchHostFunc_v2 + "_ptsz" = cuLaunchHostFunc_v2(
        stream: Handle<Stream>, function: CUhostFn, data: usize, mode: u32
    );
    cudaStreamWaitEvent + "_ptsz" = cuStreamWaitEvent(stream: Handle<Stream>, event: Handle<Event>, external: u32);
    cudaStreamBeginCapture + "_ptsz" = cuStreamBeginCapture_v2(stream: Handle<Stream>, mode: Raw<CUstreamCaptureMode>);
    cudaStreamBeginCaptureToGraph + "_ptsz" = cuStreamBeginCaptureToGraph(
        stream: Handle<Stream>, graph: Handle<Graph>, after: Nodes, edges: In<CUgraphEdgeData>, count: usize,
        mode: Raw<CUstreamCaptureMode>
    );
    cudaStreamEndCapture + "_ptsz" = cuStreamEndCapture(stream: Handle<Stream>, graph: Out<Handle<Graph>>);
    cudaStreamIsCapturing + "_ptsz" = cuStreamIsCapturing(stream: Handle<Stream>, status: Out<CUstreamCaptureStatus>);
    cudaStreamGetCaptureInfo + "_ptsz" = cuStreamGetCaptureInfo_v3(
        stream: Handle<Stream>, status: Out<CUstreamCaptureStatus>, id: Out<u64>, graph: Out<Handle<Graph>>,
        frontier: Out<Nodes>, edges: Out<In<CUgraphEdgeData>>, count: Out<usize>
    );
    cudaStreamGetCaptureInfo_12 + "_ptsz" = cuStreamGetCaptureInfo(
        stream: Handle<Stream>, status: Out<CUstreamCaptureStatus>, id: Out<u64>
    );
    cudaStreamGetCaptureInfo_v2 + "_ptsz" = cuStreamGetCaptureInfo_v2(
        stream: Handle<Stream>, status: Out<CUstreamCaptureStatus>, id: Out<u64>, graph: Out<Handle<Graph>>,
        frontier: Out<Nodes>, count: Out<usize>
    );
    cudaStreamUpdateCaptureDependencies + "_ptsz" = cuStreamUpdateCaptureDependencies_v2(
        stream: Handle<Stream>, nodes: Nodes, edges: In<CUgraphEdgeData>, count: usize, replace: u32
    );
    cudaStreamUpdateCaptureDependencies_12 + "_ptsz" = cuStreamUpdateCaptureDependencies(
        stream: Handle<Stream>, nodes: Nodes, count: usize, replace: u32
    );
    cudaEventCreateWithFlags = cuEventCreate(event: Out<Handle<Event>>, flags: u32);
    cudaEventDestroy = cuEventDestroy_v2(event: Handle<Event>);
    cudaEventRecord + "_ptsz" = cuEventRecord(event: Handle<Event>, stream: Handle<Stream>);
    cudaEventRecordWithFlags + "_ptsz" = cuEventRecordWithFlags(
        event: Handle<Event>, stream: Handle<Stream>, external: u32
    );
    cudaEventQuery = cuEventQuery(event: Handle<Event>);
    cudaEventSynchronize = cuEventSynchronize(event: Handle<Event>);
    cudaEventElapsedTime = cuEventElapsedTime(milliseconds: Out<f32>, start: Handle<Event>, end: Handle<Event>);
}
