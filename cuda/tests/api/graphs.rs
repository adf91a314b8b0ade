//! Graphs that are built by hand or captured.

use std::time::Duration;

use CUstreamCaptureMode::*;

use crate::memory::dense_copy;
use crate::*;

fn instantiate(graph: CUgraph) -> CUgraphExec {
    get(|executable| unsafe { cuGraphInstantiateWithFlags(executable, graph, 0) })
}

fn capture(stream: CUstream, work: impl FnOnce()) -> Result<CUgraph, CUresult> {
    let mut graph = null_mut();
    ok(unsafe { cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL) });
    work();
    unsafe { cuStreamEndCapture(stream, &mut graph) }.result().map(|()| graph).map_err(|error| error.0)
}

fn order(first: CUstream, then: CUstream) {
    let event = event();
    ok(unsafe { cuEventRecord(event, first) });
    ok(unsafe { cuStreamWaitEvent(then, event, 0) });
}

#[test]
fn edges_decide_the_order_and_a_cycle_is_refused() {
    in_context(|| unsafe {
        let (from, to, graph) = (upload(&[0, 0]), upload(&[0, 0]), get(|graph| cuGraphCreate(graph, 0)));
        let mut fill = CUDA_MEMSET_NODE_PARAMS { dst: from, pitch: 0, value: 4, elementSize: 4, width: 2, height: 1 };
        let copier =
            get(|node| cuGraphAddMemcpyNode(node, graph, null_mut(), 0, &dense_copy(to, from, [8, 1, 1]), null_mut()));
        let filler = get(|node| cuGraphAddMemsetNode(node, graph, null_mut(), 0, &fill, null_mut()));
        ok(cuGraphAddDependencies_v2(graph, &filler, &copier, null_mut(), 1));
        assert_eq!(get(|root| cuGraphGetRootNodes(graph, root, &mut 1)), filler);
        let parent = get(|graph| cuGraphCreate(graph, 0));
        get(|node| cuGraphAddChildGraphNode(node, parent, null_mut(), 0, get(|clone| cuGraphClone(clone, graph))));
        let executable = instantiate(graph);

        fill.value = 5;
        ok(cuGraphExecMemsetNodeSetParams(executable, filler, &fill, null_mut()));
        assert_eq!(cuGraphExecMemsetNodeSetParams(executable, copier, &fill, null_mut()), CUDA_ERROR_INVALID_VALUE);
        ok(cuGraphAddDependencies_v2(graph, &copier, &filler, null_mut(), 1));
        assert_eq!(cuGraphInstantiateWithFlags(ignored(), graph, 0), CUDA_ERROR_INVALID_VALUE);
        ok(cuGraphDestroy(graph));
        for (executable, expected) in [(executable, 5), (instantiate(parent), 4)] {
            ok(cuGraphLaunch(executable, DEFAULT));
            assert_eq!(download(to), [expected; 2]);
        }
        ok(cuMemFree_v2(from));
        assert_eq!(cuGraphLaunch(executable, DEFAULT), CUDA_ERROR_INVALID_VALUE);
    });
}

#[test]
fn a_capture_forks_joins_and_replays() {
    in_context(|| unsafe {
        let (kernel, data, main, side) = (function(load(KERNELS), c"affine"), upload(&[1, 2]), stream(0), stream(0));
        let record = |offset| {
            let captured = capture(main, || {
                ok(affine(kernel, main, data, 2, 0));
                order(main, side);
                ok(affine(kernel, side, data, 1, offset));
                order(side, main);
            });
            captured.unwrap()
        };
        let graph = record(1);
        assert_eq!(download(data), [1, 2]);
        assert_eq!(get(|count| cuGraphGetEdges_v2(graph, null_mut(), null_mut(), null_mut(), count)), 1);
        let executable = instantiate(graph);
        ok(cuGraphLaunch(executable, main));
        ok(cuGraphLaunch(executable, side));
        assert_eq!(download(data), [7, 11]);

        ok(cuGraphExecUpdate_v2(executable, record(100), ignored()));
        let first = get(|root| cuGraphGetRootNodes(graph, root, &mut 1));
        let parameters = get(|parameters| cuGraphKernelNodeGetParams_v2(first, parameters));
        let mut list = [address_of(&10u32), *parameters.kernelParams.add(1), *parameters.kernelParams.add(2)];
        let changed = CUDA_KERNEL_NODE_PARAMS { kernelParams: list.as_mut_ptr(), ..parameters };
        ok(cuGraphExecKernelNodeSetParams_v2(executable, first, &changed));
        ok(cuGraphLaunch(executable, DEFAULT));
        assert_eq!(download(data), [170, 210]);
        let empty = capture(main, || ()).unwrap();
        assert_eq!(cuGraphExecUpdate_v2(executable, empty, ignored()), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    });
}

#[test]
fn a_capture_that_breaks_the_rules_fails_and_frees_its_streams() {
    in_context(|| unsafe {
        let (data, main, side) = (upload(&[1]), stream(0), stream(0));
        let waited = capture(main, || assert_eq!(cuStreamSynchronize(main), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
        let implicit = capture(main, || assert_eq!(cuMemsetD32_v2(data, 0, 1), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT));
        assert_eq!([waited, implicit], [Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED); 2]);
        let unjoined = capture(main, || {
            order(main, side);
            ok(cuMemsetD32Async(data, 0, 1, side));
            assert_eq!(cuStreamEndCapture(side, ignored()), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
        });
        assert_eq!(unjoined, Err(CUDA_ERROR_STREAM_CAPTURE_UNJOINED));
        assert_eq!(
            cuStreamBeginCapture_v2(DEFAULT, CU_STREAM_CAPTURE_MODE_GLOBAL),
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
        );
        ok(cuStreamSynchronize(side));
        assert_eq!(download(data), [1]);
    });
}

#[test]
fn a_user_object_lives_until_its_last_graph_has_run() {
    unsafe extern "C" fn destroy(alive: *mut c_void) {
        drop(unsafe { Box::<mpsc::Sender<()>>::from_raw(alive.cast()) });
    }
    in_context(|| unsafe {
        let (alive, watcher) = mpsc::channel::<()>();
        let object =
            get(|object| cuUserObjectCreate(object, Box::into_raw(Box::new(alive)).cast(), Some(destroy), 2, 1));
        let [graph, parent] = [(); 2].map(|()| get(|graph| cuGraphCreate(graph, 0)));
        ok(cuGraphRetainUserObject(graph, object, 1, 1));
        assert_eq!(cuGraphReleaseUserObject(parent, object, 1), CUDA_ERROR_INVALID_VALUE);
        assert_eq!(cuUserObjectRelease(object, 2), CUDA_ERROR_INVALID_VALUE);
        ok(cuUserObjectRelease(object, 1));

        let clone = get(|clone| cuGraphClone(clone, graph));
        ok(cuGraphReleaseUserObject(graph, object, 1));
        get(|node| cuGraphAddChildGraphNode(node, parent, null_mut(), 0, clone));
        let (executable, stream) = (instantiate(parent), stream(0));
        [graph, clone, parent].into_iter().for_each(|graph| ok(cuGraphDestroy(graph)));
        let held = hold(stream);
        ok(cuGraphLaunch(executable, stream));
        ok(cuGraphExecDestroy(executable));
        assert_eq!(watcher.recv_timeout(Duration::from_millis(100)), Err(mpsc::RecvTimeoutError::Timeout));
        drop(held);
        assert_eq!(watcher.recv(), Err(mpsc::RecvError));
        assert_eq!(cuUserObjectRetain(object, 1), CUDA_ERROR_INVALID_VALUE);
    });
}

#[test]
fn a_node_is_set_again_and_again_from_the_parameters_that_it_gave_once() {
    in_context(|| unsafe {
        let (kernel, data, main) = (function(load(KERNELS), c"affine"), upload(&[1, 2]), stream(0));
        let graph = capture(main, || ok(affine(kernel, main, data, 1, 1))).unwrap();
        let node = get(|root| cuGraphGetRootNodes(graph, root, &mut 1));
        let parameters = get(|parameters| cuGraphKernelNodeGetParams_v2(node, parameters));
        for factor in [2u32, 3, 10] {
            *parameters.kernelParams = address_of(&factor);
            ok(cuGraphKernelNodeSetParams_v2(node, &parameters));
            assert_eq!(*(*parameters.kernelParams.add(1)).cast::<CUdeviceptr>(), data);
        }
        let lent = *parameters.kernelParams.add(1);
        assert_eq!(*get(|parameters| cuGraphKernelNodeGetParams_v2(node, parameters)).kernelParams.add(1), lent);
        ok(cuGraphLaunch(instantiate(graph), main));
        assert_eq!(download(data), [11, 21]);
    });
}

#[test]
fn each_capture_into_one_graph_has_its_own_id() {
    in_context(|| unsafe {
        let (graph, main) = (get(|graph| cuGraphCreate(graph, 0)), stream(0));
        let [first, second] = [(); 2].map(|()| {
            ok(cuStreamBeginCaptureToGraph(main, graph, null_mut(), null_mut(), 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
            let id = get(|id| {
                cuStreamGetCaptureInfo_v3(main, ignored(), id, null_mut(), null_mut(), null_mut(), null_mut())
            });
            ok(cuStreamEndCapture(main, ignored()));
            id
        });
        assert_ne!(first, second);
    });
}
