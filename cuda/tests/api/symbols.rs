//! Finding functions, and what those that are missing do.

use crate::*;

fn find(name: &CStr, version: i32, flags: u64) -> (*mut c_void, u32) {
    let mut status = 9u32;
    let function = get(|function| unsafe {
        cuGetProcAddress_v2(name.as_ptr(), function, version, flags, (&raw mut status).cast())
    });
    (function, status)
}

fn exported(name: &str) -> *mut c_void {
    *unsafe { culib().get(name.as_bytes()) }.unwrap()
}

#[test]
fn the_version_and_the_flags_pick_the_function() {
    harness::with_libcuda(|_| {
        for (name, version, flags, symbol) in [
            (c"cuCtxCreate", 3020, 0, "cuCtxCreate_v2"),
            (c"cuCtxCreate", 12000, 0, "cuCtxCreate_v3"),
            (c"cuCtxCreate", 13000, 2, "cuCtxCreate_v4"),
            (c"cuMemcpyHtoD", 12000, 1, "cuMemcpyHtoD_v2"),
            (c"cuMemcpyHtoD", 12000, 2, "cuMemcpyHtoD_v2_ptds"),
            (c"cuLaunchKernel", 7000, 2, "cuLaunchKernel_ptsz"),
            (c"cuMemPoolCreate", 12000, 0, "cuMemPoolCreate"),
        ] {
            assert_eq!(find(name, version, flags), (exported(symbol), 0), "{symbol}");
        }
        assert_eq!(find(c"cuNothing", 12000, 0), (null_mut(), 1));
        assert_eq!(
            unsafe { cuGetProcAddress_v2(c"cuInit".as_ptr(), ignored(), 99000, 0, null_mut()) },
            CUDA_ERROR_INVALID_VALUE
        );
    });
}

#[test]
fn errors_have_names_and_nothing_works_before_init() {
    harness::with_libcuda(|_| unsafe {
        assert_eq!(get(|version| cuDriverGetVersion(version)), 13050);
        assert_eq!(cuDeviceGetCount(ignored()), CUDA_ERROR_NOT_INITIALIZED);
        assert_eq!(cuMemAlloc_v2(ignored(), 4), CUDA_ERROR_NOT_INITIALIZED);
        for code in [CUDA_SUCCESS, CUDA_ERROR_INVALID_PTX, CUDA_ERROR_ECC_UNCORRECTABLE] {
            assert_eq!(CStr::from_ptr(get(|name| cuGetErrorName(code, name))).to_str().unwrap(), format!("{code:?}"));
            assert!(!CStr::from_ptr(get(|text| cuGetErrorString(code, text))).is_empty());
        }
    });
}

#[test]
fn what_is_missing_says_so() {
    in_context(|| unsafe {
        let clusters = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH;
        assert_eq!(get(|value| cuDeviceGetAttribute(value, clusters, 0)), 0);
        let outcomes = [cuGetExportTable(ignored(), ignored()), cuIpcGetMemHandle(ignored(), upload(&[0]))];
        assert_eq!(outcomes, [CUDA_ERROR_NOT_SUPPORTED; 2]);
    });
}

#[test]
fn the_old_functions_that_pycuda_calls_work() {
    in_context(|| unsafe {
        let module = get(|module| {
            cuModuleLoadData(module, c".version 8.0\n.target sm_75\n.address_size 64\n.entry k() {}".as_ptr().cast())
        });
        let function = get(|function| cuModuleGetFunction(function, module, c"k".as_ptr()));
        assert_eq!([32, 0].map(|x| cuFuncSetBlockShape(function, x, 1, 1)), [CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE]);
        let context = get(|context| cuCtxCreate_v4(context, null_mut(), 0, 0));
        assert_eq!([cuCtxDetach(context), cuCtxDetach(context)], [CUDA_SUCCESS, CUDA_ERROR_INVALID_CONTEXT]);
    });
}

#[test]
fn a_number_outside_an_enumeration_is_an_invalid_value() {
    in_context(|| unsafe {
        let set_limit = *culib().get::<extern "C" fn(u32, usize) -> CUresult>(b"cuCtxSetLimit").unwrap();
        assert_eq!(set_limit(99, 0), CUDA_ERROR_INVALID_VALUE);
        let all_ones = [u64::MAX; size_of::<CUDA_MEMCPY3D>() / 8];
        assert_eq!(cuMemcpy3D_v2(all_ones.as_ptr().cast()), CUDA_ERROR_INVALID_VALUE);
    });
}
