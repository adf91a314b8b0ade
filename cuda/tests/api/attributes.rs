//! What devices, functions and pointers say of themselves, and the hints that they take.

use CUdevice_attribute::*;
use CUfunction_attribute::*;
use CUpointer_attribute::*;

use crate::*;

fn of_device(which: CUdevice_attribute) -> i32 {
    get(|value| unsafe { cuDeviceGetAttribute(value, which, 0) })
}

#[test]
fn figures_that_programs_divide_by_are_not_zero() {
    in_context(|| {
        for which in [
            CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
            CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
            CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
            CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
            CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT,
            CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
        ] {
            assert!(of_device(which) > 0, "{which:?}");
        }
        let properties = get(|properties| unsafe { cuDeviceGetProperties(properties, 0) });
        assert_eq!((properties.clockRate, properties.SIMDWidth), (of_device(CU_DEVICE_ATTRIBUTE_CLOCK_RATE), 32));
    });
}

#[test]
fn a_function_has_the_architecture_of_its_ptx() {
    in_context(|| {
        for (target, expected) in [("sm_52", [52, 89]), ("sm_75", [75, 89]), ("sm_90a", [90, 90])] {
            let kernel = function(load(&KERNELS.replace("sm_75", target)), c"affine");
            let versions = [CU_FUNC_ATTRIBUTE_PTX_VERSION, CU_FUNC_ATTRIBUTE_BINARY_VERSION];
            assert_eq!(
                versions.map(|which| get(|value| unsafe { cuFuncGetAttribute(value, which, kernel) })),
                expected
            );
        }
    });
}

#[test]
fn all_of_the_shared_memory_that_is_offered_can_be_used_and_no_more() {
    in_context(|| unsafe {
        let most = of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        assert!(most <= 99 << 10 && most <= of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));
        let (kernel, data, last) = (function(load(KERNELS), c"through_shared"), upload(&[0]), most - 4);
        let raise = |bytes| cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
        let attempt = |bytes: i32| {
            let mut parameters = [address_of(&data), address_of(&last)];
            cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, bytes as u32, DEFAULT, parameters.as_mut_ptr(), null_mut())
        };
        assert_eq!([raise(most + 1), raise(most)], [CUDA_ERROR_INVALID_VALUE, CUDA_SUCCESS]);
        assert_eq!([attempt(most + 1), attempt(most)], [CUDA_ERROR_INVALID_VALUE, CUDA_SUCCESS]);
        assert_eq!(download(data), [77]);
        assert_eq!(get(|blocks| cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, 1, most as usize)), 1);
    });
}

#[test]
fn hints_are_accepted_and_read_back() {
    in_context(|| unsafe {
        use CUlaunchAttributeID::*;
        use CUsharedconfig::*;
        ok(cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
        assert_eq!(get(|config| cuCtxGetSharedMemConfig(config)), CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
        ok(cuCtxResetPersistingL2Cache());
        ok(cuDeviceGraphMemTrim(0));
        for limit in [CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY, CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE] {
            ok(cuCtxSetLimit(limit, 64));
            assert_eq!(get(|value| cuCtxGetLimit(value, limit)), 0);
        }
        let kernel = function(load(KERNELS), c"accumulate");
        ok(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
        ok(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, 1));
        assert_eq!(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, -2), CUDA_ERROR_INVALID_VALUE);

        let (first, second, mut value) = (stream(0), stream(0), std::mem::zeroed::<CUlaunchAttributeValue>());
        value.accessPolicyWindow.num_bytes = 4096;
        let window = CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW;
        ok(cuStreamSetAttribute(first, window, &value));
        ok(cuStreamCopyAttributes(second, first));
        assert_eq!(get(|value| cuStreamGetAttribute(second, window, value)).accessPolicyWindow.num_bytes, 4096);
        assert_eq!(cuStreamSetAttribute(first, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value), CUDA_ERROR_INVALID_VALUE);

        ok(cuStreamBeginCapture_v2(first, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL));
        ok(launch(kernel, 1, first, &[]));
        let graph = get(|graph| cuStreamEndCapture(first, graph));
        let node = get(|node| cuGraphGetNodes(graph, node, &mut 1));
        ok(cuGraphKernelNodeSetAttribute(node, window, &value));
        assert_eq!(get(|value| cuGraphKernelNodeGetAttribute(node, window, value)).accessPolicyWindow.num_bytes, 4096);
    });
}

#[test]
fn a_pointer_can_make_its_copies_synchronous() {
    in_context(|| unsafe {
        let (to, from) = (upload(&[0]), upload(&[5]));
        let attribute = |which| get(|value: *mut u64| cuPointerGetAttribute(value.cast(), which, to + 1));
        let mapping = [CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE];
        assert_eq!(mapping.map(attribute), [to, 4]);
        ok(cuPointerSetAttribute(address_of(&1u32), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, to));
        assert_eq!(attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS), 1);
        let release = hold(DEFAULT);
        std::thread::spawn(move || (std::thread::sleep(std::time::Duration::from_millis(50)), drop(release)));
        ok(cuMemcpyDtoD_v2(to, from, 4));
        ok(cuStreamQuery(DEFAULT));
    });
}

#[test]
#[ignore = "its driver needs Debian 12 and root; .ci/run runs it"]
fn addressing_is_not_unified_where_kernels_cannot_reach_pinned_memory() {
    harness::on_device(harness::Device::RadeonsiNoop, || unsafe {
        // Mesa's wrapper fixes the search path, so the library is opened by its own.
        let library = libloading::Library::new(
            std::path::Path::new(&std::env::args().next().unwrap()).with_file_name("libcuda.so"),
        )
        .unwrap();
        ok(cuInit(0));
        new_context();
        assert_eq!(of_device(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING), 0);
        let pinned = (0..64)
            .take_while(|_| cuMemAllocHost_v2(ignored(), runtime::host_memory_bytes() as usize / 8) == CUDA_SUCCESS);
        assert_eq!(pinned.count(), 8);
        drop(library);
    });
}
