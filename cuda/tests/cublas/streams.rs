//! The order of calls on a stream, and their capture.

use crate::gemm::Case;
use crate::*;

/// Its one tile is split, and so it needs memory of its own.
const DEEP: Case = Case {
    precision: [F32; 3],
    sizes: [12, 12, 1500],
    batch: 1,
    transposes: [true, false],
    factors: [1., 1.],
    unit: 1,
};

#[test]
fn a_captured_product_runs_with_each_launch_of_its_graph() {
    with_handle(|handle, random| unsafe {
        let (stream, operands) = (get(|new| cu::cuStreamCreate(new, 1)), DEEP.operands(random));
        let mut factors = DEEP.factors.map(|factor| Single::new(F32, factor, false));
        driver(cu::cuCtxSynchronize());
        ok(cublasSetStream_v2(handle, stream.cast()));
        assert_eq!(get(|found| cublasGetStream_v2(handle, found)), stream.cast());
        driver(cu::cuStreamBeginCapture_v2(stream, cu::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED));
        DEEP.call(handle, random, &operands, &mut factors);
        let graph = get(|graph| cu::cuStreamEndCapture(stream, graph));
        let executable = get(|new| cu::cuGraphInstantiateWithFlags(new, graph, 0));
        driver(cu::cuGraphDestroy(graph));
        driver(cu::cuCtxSynchronize());
        operands[2].array.check(&"nothing has run");

        // The graph has the factors that it was captured with, and memory that no later allocation gets.
        *factors[0].pointer() = 100f32;
        let later = [(); 4].map(|()| Array::new(F32, vec![5.; 288]));
        driver(cu::cuGraphLaunch(executable, stream));
        driver(cu::cuGraphLaunch(executable, stream));
        driver(cu::cuStreamSynchronize(stream));
        Case { factors: [2., 1.], ..DEEP }.check(operands);
        later.iter().for_each(|array| array.check(&"a later allocation"));
    });
}

#[test]
fn a_factor_on_the_device_is_read_in_its_turn() {
    unsafe extern "C" fn pause(_: *mut std::ffi::c_void) {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    with_handle(|handle, random| unsafe {
        let (stream, operands) = (get(|new| cu::cuStreamCreate(new, 1)), DEEP.operands(random));
        let mut factors = DEEP.factors.map(|factor| Single::new(F32, factor, true));
        driver(cu::cuCtxSynchronize());
        ok(cublasSetStream_v2(handle, stream.cast()));
        ok(cublasSetPointerMode_v2(handle, cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE));
        DEEP.call(handle, random, &operands, &mut factors);
        driver(cu::cuLaunchHostFunc(stream, Some(pause), null_mut()));
        driver(cu::cuMemsetD32Async(factors[0].pointer::<u8>() as u64, 3f32.to_bits(), 1, stream));
        DEEP.call(handle, random, &operands, &mut factors);
        driver(cu::cuStreamSynchronize(stream));
        Case { factors: [4., 1.], ..DEEP }.check(operands);
    });
}
