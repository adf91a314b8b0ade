//! Stream capture.

use std::ptr::{null, null_mut};

use cuda_core::graph::Graph;
use cuda_core::stream::{Stream, exchange_capture_mode};
use sys::CUstreamCaptureStatus::{self, *};
use sys::{CUgraphEdgeData, CUstreamCaptureMode};

use super::{Nodes, require_default_edges};
use crate::prelude::*;

api!(
    #[since(10010)]
    #[per_thread("_ptsz")]
    fn cuStreamBeginCapture_v2(stream: Handle<Stream>, mode: Raw<CUstreamCaptureMode>) {
        resolve(stream)?.begin_capture(mode.get()?, None, &[])
    }

    #[per_thread("_ptsz")]
    fn cuStreamBeginCaptureToGraph(
        stream: Handle<Stream>,
        graph: Handle<Graph>,
        after: Nodes,
        edges: In<CUgraphEdgeData>,
        count: usize,
        mode: Raw<CUstreamCaptureMode>,
    ) {
        require_default_edges(edges, count)?;
        resolve(stream)?.begin_capture(mode.get()?, Some(graph.get()?), after.slice(count)?)
    }

    #[per_thread("_ptsz")]
    fn cuStreamEndCapture(stream: Handle<Stream>, graph: Out<Handle<Graph>>) {
        graph.set_if_wanted(Handle::NULL);
        resolve(stream)?.end_capture().map(|captured| graph.set_if_wanted(captured))
    }

    #[per_thread("_ptsz")]
    fn cuStreamIsCapturing(stream: Handle<Stream>, status: Out<CUstreamCaptureStatus>) {
        cuStreamGetCaptureInfo(stream, status, null_mut())
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetCaptureInfo(stream: Handle<Stream>, status: Out<CUstreamCaptureStatus>, id: Out<u64>) {
        cuStreamGetCaptureInfo_v2(stream, status, id, null_mut(), null_mut(), null_mut())
    }

    #[since(11030)]
    #[per_thread("_ptsz")]
    fn cuStreamGetCaptureInfo_v2(
        stream: Handle<Stream>,
        status: Out<CUstreamCaptureStatus>,
        id: Out<u64>,
        graph: Out<Handle<Graph>>,
        frontier: Out<Nodes>,
        count: Out<usize>,
    ) {
        let Some(info) = resolve(stream)?.capture_info()? else { return status.set(CU_STREAM_CAPTURE_STATUS_NONE) };
        id.set_if_wanted(info.id);
        graph.set_if_wanted(info.graph);
        frontier.set_if_wanted(info.frontier.cast());
        count.set_if_wanted(info.frontier.len());
        status.set(if info.is_invalidated {
            CU_STREAM_CAPTURE_STATUS_INVALIDATED
        } else {
            CU_STREAM_CAPTURE_STATUS_ACTIVE
        })
    }

    #[since(12030)]
    #[per_thread("_ptsz")]
    fn cuStreamGetCaptureInfo_v3(
        stream: Handle<Stream>,
        status: Out<CUstreamCaptureStatus>,
        id: Out<u64>,
        graph: Out<Handle<Graph>>,
        frontier: Out<Nodes>,
        edges: Out<In<CUgraphEdgeData>>,
        count: Out<usize>,
    ) {
        // A null list stands for edges of the default kind.
        edges.set_if_wanted(null());
        cuStreamGetCaptureInfo_v2(stream, status, id, graph, frontier, count)
    }

    #[per_thread("_ptsz")]
    fn cuStreamUpdateCaptureDependencies(stream: Handle<Stream>, nodes: Nodes, count: usize, replace: u32) {
        // The list may be the one that the stream has lent, which is about to change.
        let nodes = nodes.slice(count)?.to_vec();
        resolve(stream)?.update_capture_dependencies(&nodes, flag(replace)?)
    }

    #[since(12030)]
    #[per_thread("_ptsz")]
    fn cuStreamUpdateCaptureDependencies_v2(
        stream: Handle<Stream>,
        nodes: Nodes,
        edges: In<CUgraphEdgeData>,
        count: usize,
        replace: u32,
    ) {
        require_default_edges(edges, count)?;
        cuStreamUpdateCaptureDependencies(stream, nodes, count, replace)
    }

    fn cuThreadExchangeStreamCaptureMode(mode: Out<CUstreamCaptureMode>) {
        mode.set(exchange_capture_mode(mode.get()?))
    }
);
