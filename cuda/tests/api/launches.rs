//! Launches in each form, their limits, and launches from several threads.

use CUfunction_attribute::*;

use crate::*;

#[test]
fn all_three_forms_pass_the_same_parameters() {
    in_context(|| unsafe {
        let (kernel, data) = (function(load(KERNELS), c"affine"), upload(&[1, 2]));
        ok(affine(kernel, DEFAULT, data, 10, 1));

        let (packed, mut size) = ([10, data, 2], 18usize);
        let size = &raw mut size;
        let key = std::ptr::without_provenance_mut;
        let mut extra = [key(1), address_of(&packed), key(2), size.cast(), null_mut()];
        let extra = extra.as_mut_ptr();
        ok(cuLaunchKernel(kernel, 2, 1, 1, 1, 1, 1, 0, DEFAULT, null_mut(), extra));

        let mut cooperative: CUlaunchAttribute = std::mem::zeroed();
        cooperative.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
        let configuration = CUlaunchConfig {
            gridDimX: 1,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: 2,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: stream(0),
            attrs: &raw mut cooperative,
            numAttrs: 1,
        };
        ok(cuLaunchKernelEx(&configuration, kernel, null_mut(), extra));
        assert_eq!(download(data), [1122, 2122]);

        (*configuration.attrs).value.cooperative = 1;
        let crowd = CUlaunchConfig { gridDimX: 1 << 20, ..configuration };
        assert_eq!(cuLaunchKernelEx(&crowd, kernel, null_mut(), extra), CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
        *size = 17;
        for extra in [extra, null_mut()] {
            assert_eq!(
                cuLaunchKernel(kernel, 1, 1, 1, 2, 1, 1, 0, DEFAULT, null_mut(), extra),
                CUDA_ERROR_INVALID_VALUE
            );
        }
        assert_eq!(get(|offset| cuFuncGetParamInfo(kernel, 2, offset, null_mut())), 16);
    });
}

#[test]
fn oversized_launches_are_refused_and_shared_memory_can_be_raised() {
    in_context(|| unsafe {
        let (kernel, data, last) = (function(load(KERNELS), c"through_shared"), upload(&[0]), 60_000u32);
        let attempt = |[x, y]: [u32; 2], threads, shared| {
            let mut parameters = [address_of(&data), address_of(&last)];
            cuLaunchKernel(kernel, x, y, 1, threads, 1, 1, shared, DEFAULT, parameters.as_mut_ptr(), null_mut())
        };
        let refused =
            [attempt([0, 1], 1, 0), attempt([1, 65536], 1, 0), attempt([1, 1], 1025, 0), attempt([1, 1], 1, last + 4)];
        assert_eq!(refused, [CUDA_ERROR_INVALID_VALUE; 4]);
        assert_eq!(attempt([1, 1], 65, 0), CUDA_ERROR_INVALID_VALUE);
        assert_eq!(get(|most| cuFuncGetAttribute(most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel)), 64);
        assert_eq!(get(|block| cuOccupancyMaxPotentialBlockSize(ignored(), block, kernel, None, 0, 0)), 64);
        assert_eq!(get(|blocks| cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, 65, 0)), 0);

        let raise = |bytes| cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
        assert_eq!(raise(i32::MAX), CUDA_ERROR_INVALID_VALUE);
        if raise(last as i32 + 4) == CUDA_SUCCESS {
            ok(attempt([1, 1], 1, last + 4));
            assert_eq!(download(data), [77]);
        } else {
            assert!(runtime::Device::select(None).unwrap().info().shared_bytes < last + 4);
        }
    });
}

#[test]
fn kernels_reach_pinned_and_managed_memory() {
    in_context(|| unsafe {
        if !can_map_host_memory() {
            let outcomes =
                [cuMemHostAlloc(ignored(), 8, CU_MEMHOSTALLOC_DEVICEMAP), cuMemAllocManaged(ignored(), 8, 1)];
            return assert_eq!(outcomes, [CUDA_ERROR_NOT_SUPPORTED; 2]);
        }
        let kernel = function(load(KERNELS), c"affine");
        let pinned = get(|address| cuMemHostAlloc(address, 8, CU_MEMHOSTALLOC_DEVICEMAP));
        let mapped = get(|address| cuMemHostGetDevicePointer_v2(address, pinned, 0));
        for address in [mapped, get(|address| cuMemAllocManaged(address, 8, 1))] {
            *(address as *mut [u32; 2]) = [1, 2];
            ok(affine(kernel, DEFAULT, address, 3, 1));
            ok(cuCtxSynchronize());
            assert_eq!(*(address as *const [u32; 2]), [4, 7]);
        }
    });
}

#[test]
fn threads_share_a_context_and_a_function() {
    in_context(|| unsafe {
        let (context, module) = (get(|context| cuCtxGetCurrent(context)) as usize, load(KERNELS) as usize);
        std::thread::scope(|scope| {
            for thread in 0..6 {
                scope.spawn(move || {
                    ok(cuCtxSetCurrent(context as CUcontext));
                    let kernel = function(module as CUmodule, c"affine");
                    for round in 0..20 {
                        let (data, stream) = (upload(&[round, 0]), if thread < 2 { DEFAULT } else { stream(0) });
                        (0..10).for_each(|_| ok(affine(kernel, stream, data, 1, thread)));
                        assert_eq!(download(data), [round + 10 * u32::from(thread), 10 * u32::from(thread)]);
                        ok(cuMemFree_v2(data));
                        assert!(stream == DEFAULT || cuStreamDestroy_v2(stream) == CUDA_SUCCESS);
                    }
                });
            }
        });
    });
}
