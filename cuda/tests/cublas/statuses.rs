//! What bad arguments get, and what is refused.

use std::ffi::CStr;

use crate::*;

const SUCCESS: cublasStatus_t = CUBLAS_STATUS_SUCCESS;
const INVALID: cublasStatus_t = CUBLAS_STATUS_INVALID_VALUE;
const UNSUPPORTED: cublasStatus_t = CUBLAS_STATUS_NOT_SUPPORTED;

/// An argument, by its index, the value that replaces a good one, and the outcome.
type Change = (usize, i64, cublasStatus_t);

/// Calls a function with good arguments, and then with each change.
fn vary(name: &str, good: &[i64], changes: &[Change]) -> Vec<String> {
    let wrong = |&(index, value, expected): &Change| {
        let mut arguments = good.to_vec();
        arguments[index] = value;
        let found = call(name, &arguments);
        (found != expected as u32).then(|| format!("{name} with {value} as argument {index}: status {found}"))
    };
    [(0, good[0], SUCCESS)].iter().chain(changes).filter_map(wrong).collect()
}

#[test]
fn bad_arguments_get_their_statuses() {
    with_handle(|handle, _| {
        let (arrays, mut number) = ([(); 3].map(|()| Array::new(F32, vec![1.; 64])), 1f32);
        let ([a, b, c], h, one) =
            (arrays.each_ref().map(|it| it.address as i64), handle as i64, &raw mut number as i64);
        let no_handle = (0, 0, CUBLAS_STATUS_NOT_INITIALIZED);
        let invalid = |changes: &[(usize, i64)]| {
            Vec::from_iter(changes.iter().map(|&(at, value)| (at, value, INVALID)).chain([no_handle]))
        };
        let gemm_ex = [h, 0, 0, 2, 1, 4, one, a, 0, 2, b, 0, 4, one, c, 0, 2, 68, -1];
        let wrong = [
            vary(
                "cublasSgemm_v2",
                &[h, 0, 0, 2, 1, 4, one, a, 2, b, 4, one, c, 2],
                &invalid(&[(1, 3), (2, 9), (3, -1), (4, -1), (5, -1), (6, 0), (8, 1), (10, 3), (11, 0), (13, 1)]),
            ),
            vary(
                "cublasSgemm_v2",
                &[h, 0, 0, 0, 0, 0, one, 0, 1, 0, 1, one, 0, 1],
                &invalid(&[(8, 0), (10, 0), (13, 0)]),
            ),
            vary(
                "cublasSgemmStridedBatched",
                &[h, 0, 0, 2, 1, 4, one, a, 2, 0, b, 4, 0, one, c, 2, 8, 2],
                &[(17, -1, INVALID), (17, 0, SUCCESS)],
            ),
            vary(
                "cublasGemmEx",
                &gemm_ex,
                &[(8, 2, UNSUPPORTED), (15, 1, UNSUPPORTED), (17, 64, UNSUPPORTED), (8, 77, INVALID)],
            ),
            vary(
                "cublasGemmEx",
                &gemm_ex,
                &[(17, 77, SUCCESS), (17, 0, SUCCESS), (17, 99, UNSUPPORTED), (18, 50, INVALID)],
            ),
            vary(
                "cublasSgemv_v2",
                &[h, 0, 2, 3, one, a, 2, b, 1, one, c, 1],
                &invalid(&[(1, 3), (2, -1), (3, -1), (6, 1), (8, 0), (11, 0)]),
            ),
            vary(
                "cublasStrsm_v2",
                &[h, 0, 0, 0, 0, 2, 3, one, a, 2, b, 2],
                &invalid(&[(1, 2), (1, 1), (2, 2), (3, 3), (4, 2), (5, -1), (6, -1), (7, 0), (9, 1), (11, 1)]),
            ),
            vary("cublasSgeam", &[h, 0, 0, 2, 2, one, a, 2, one, b, 3, c, 2], &invalid(&[(3, -1), (7, 1), (9, c)])),
            vary("cublasSscal_v2", &[h, 2, one, a, 2], &[no_handle, (1, -1, SUCCESS), (4, 0, SUCCESS)]),
            vary("cublasSetPointerMode_v2", &[h, 0], &invalid(&[(1, 2)])),
            vary("cublasSetMathMode", &[h, 3 | 16], &invalid(&[(1, 32)])),
            vary("cublasSetAtomicsMode", &[h, 1], &invalid(&[(1, 2)])),
            vary("cublasSetSmCountTarget", &[h, 1], &invalid(&[(1, -1)])),
            vary("cublasSetWorkspace_v2", &[h, a, 256], &[no_handle]),
            vary("cublasSetVector", &[1, 4, one, 1, a, 1], &[(1, 0, INVALID), (3, 0, INVALID), (5, -1, INVALID)]),
            vary("cublasGetProperty", &[0, one], &[(0, 3, INVALID)]),
        ];
        assert_eq!(wrong.concat(), [""; 0]);
    });
}

#[test]
fn what_is_missing_says_so() {
    with_handle(|handle, _| unsafe {
        assert_eq!(CStr::from_ptr(cublasGetStatusName(UNSUPPORTED)), c"CUBLAS_STATUS_NOT_SUPPORTED");
        assert_eq!(cublasCscal_v2(handle, 0, null_mut(), null_mut(), 1), UNSUPPORTED);
        assert_eq!(cublasSscal_v2(handle, 1, &1., null_mut(), 1), INVALID);
    });
}

#[test]
fn every_name_that_is_served_has_its_code() {
    with_handle(|_, _| {
        let folder = tempfile::tempdir().unwrap();
        for library in stubs::LIBRARIES {
            let path = folder.path().join(library.soname());
            std::fs::write(&path, library.bytes).unwrap();
            unsafe { libloading::os::unix::Library::open(Some(path), libc::RTLD_NOW) }.unwrap();
        }
    });
}
