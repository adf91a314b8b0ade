//! Devices, contexts, and the handles that die with them.

use CUdevice_attribute::*;

use crate::*;

fn current() -> CUcontext {
    get(|context| unsafe { cuCtxGetCurrent(context) })
}

#[test]
fn the_attributes_are_those_of_the_device() {
    in_context(|| unsafe {
        let device = runtime::Device::select(None).unwrap();
        let attribute = |which| get(|value| cuDeviceGetAttribute(value, which, 0)) as u32;
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE), 32);
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), device.info().compute_units);
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK), device.info().max_threads);
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y), 65535);
        let shared_bytes = device.info().shared_bytes.min(99 << 10);
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), shared_bytes);
        let name: [u8; 8] = get(|name: *mut [u8; 8]| cuDeviceGetName(name.cast(), 4, 0));
        assert_eq!(name[..], [&device.info().name.as_bytes()[..3], &[0; 5]].concat());
        assert_eq!(cuDeviceGet(ignored(), 1), CUDA_ERROR_INVALID_DEVICE);
        assert_eq!(cuDeviceGet(null_mut(), 0), CUDA_ERROR_INVALID_VALUE);
    });
}

#[test]
fn each_thread_has_a_stack_of_contexts() {
    in_context(|| unsafe {
        let (first, second) = (current(), new_context());
        assert_eq!(get(|popped| cuCtxPopCurrent_v2(popped)), second);
        assert_eq!(current(), first);
        std::thread::spawn(|| assert_eq!(cuMemAlloc_v2(ignored(), 4), CUDA_ERROR_INVALID_CONTEXT)).join().unwrap();
        ok(cuCtxPushCurrent_v2(second));
        ok(cuCtxDestroy_v2(first));
        ok(cuCtxDestroy_v2(second));
        assert_eq!(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
        assert_eq!([cuCtxDestroy_v2(second), cuCtxSetCurrent(second)], [CUDA_ERROR_INVALID_CONTEXT; 2]);
        ok(cuCtxSetCurrent(null_mut()));
        assert_eq!(cuCtxPopCurrent_v2(ignored()), CUDA_ERROR_INVALID_CONTEXT);
    });
}

#[test]
fn a_context_does_not_wait_for_another() {
    in_context(|| unsafe {
        let busy = stream(0);
        let _held = hold(busy);
        new_context();
        ok(cuModuleUnload(load(KERNELS)));
        ok(cuCtxSynchronize());
        assert_eq!(cuStreamQuery(busy), CUDA_ERROR_NOT_READY);
    });
}

#[test]
fn the_primary_context_is_counted_and_can_be_reset() {
    in_context(|| unsafe {
        let active = || get(|active| cuDevicePrimaryCtxGetState(0, ignored(), active));
        let primary = get(|context| cuDevicePrimaryCtxRetain(context, 0));
        assert_eq!(get(|context| cuDevicePrimaryCtxRetain(context, 0)), primary);
        ok(cuCtxSetCurrent(primary));
        let (memory, stream) = (upload(&[1]), stream(0));
        ok(cuDevicePrimaryCtxReset_v2(0));
        assert_eq!(cuMemFree_v2(memory), CUDA_ERROR_INVALID_VALUE);
        assert_eq!(cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE);
        assert_eq!(download(upload(&[2])), [2]);
        assert_eq!(cuCtxDestroy_v2(primary), CUDA_ERROR_INVALID_CONTEXT);
        for expected in [1, 0] {
            ok(cuDevicePrimaryCtxRelease_v2(0));
            assert_eq!(active(), expected);
        }
        assert_eq!(cuDevicePrimaryCtxRelease_v2(0), CUDA_ERROR_INVALID_CONTEXT);
    });
}

#[test]
fn null_stale_and_foreign_handles_are_refused() {
    in_context(|| unsafe {
        let (stale, live) = (event(), stream(0));
        ok(cuEventDestroy_v2(stale));
        for handle in [null_mut(), stale, live.cast(), address_of(&0u64).cast()] {
            let outcomes = [
                cuEventDestroy_v2(handle),
                cuEventRecord(handle, DEFAULT),
                cuModuleUnload(handle.cast()),
                launch(handle.cast(), 1, DEFAULT, &[]),
            ];
            assert_eq!(outcomes, [CUDA_ERROR_INVALID_HANDLE; 4]);
            assert_eq!(cuGraphLaunch(handle.cast(), DEFAULT), CUDA_ERROR_INVALID_VALUE);
        }
        assert_eq!(cuStreamDestroy_v2(DEFAULT), CUDA_ERROR_INVALID_HANDLE);
        new_context();
        assert_eq!(cuEventRecord(event(), live), CUDA_ERROR_INVALID_HANDLE);
        ok(cuStreamDestroy_v2(live));
    });
}

#[test]
fn limits_are_kept() {
    in_context(|| unsafe {
        for limit in
            [CUlimit::CU_LIMIT_STACK_SIZE, CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE, CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE]
        {
            ok(cuCtxSetLimit(limit, 65536));
            assert_eq!(get(|value| cuCtxGetLimit(value, limit)), 65536);
        }
        assert_eq!(cuCtxSetLimit(CUlimit::CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH, 2), CUDA_ERROR_UNSUPPORTED_LIMIT);
    });
}
