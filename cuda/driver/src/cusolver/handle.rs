//! Handles and versions, and the arguments that many routines have.

use blas::Plan;

use super::prelude::*;
use crate::cublas::handle::{cublasCreate_v2, cublasDestroy_v2, cublasGetStream_v2, cublasSetStream_v2};
use crate::cublas::version::{Version, property};

/// Those of the headers of CUDA 12 and 13.
const CUSOLVER_11: Version = [11, 7, 5];
const CUSOLVER_12: Version = [12, 1, 0];

/// A `cusolverDnParams_t`. It would choose among algorithms, and so has no state.
pub type Parameters = usize;

fn number([major, minor, patch]: Version) -> u32 {
    major * 1000 + minor * 100 + patch
}

/// The one type of all operands of a generic routine.
pub fn real(types: &[DataType]) -> Result<Element> {
    let element = element(types[0])?;
    require(matches!(element, F32 | F64) && types.iter().all(|&other| other == types[0]), "a type").map(|()| element)
}

/// No workspace is used, but not every caller can allocate an empty one.
pub unsafe fn ask_for_elements(handle: Handle<Blas>, len: Out<i32>) -> Result {
    handle.get()?;
    len.set(1)
}

/// The same for a generic routine, which has one on the device and one on the host.
pub unsafe fn ask_for_bytes(handle: Handle<Blas>, types: &[DataType], lens: [Out<usize>; 2]) -> Result {
    handle.get()?;
    let bytes = real(types)?.bytes();
    lens.into_iter().try_for_each(|len| len.set(bytes as usize))
}

/// Runs a routine whose `info` on the device can only say that its arguments were valid.
pub unsafe fn succeed(call: Call, info: u64, routine: impl FnOnce(&mut Plan<'_>) -> Result) -> Result {
    call.run(|plan| plan.clear(columns(info, 0), 1).and_then(|()| routine(plan)))
}

api!(
    fn cusolverDnCreate(handle: Out<Handle<Blas>>) {
        cublasCreate_v2(handle)
    }

    fn cusolverDnDestroy(handle: Handle<Blas>) {
        cublasDestroy_v2(handle)
    }

    fn cusolverDnSetStream(handle: Handle<Blas>, stream: Handle<Stream>) {
        cublasSetStream_v2(handle, stream)
    }

    fn cusolverDnGetStream(handle: Handle<Blas>, stream: Out<Handle<Stream>>) {
        cublasGetStream_v2(handle, stream)
    }

    fn cusolverDnCreateParams(parameters: Out<Parameters>) {
        parameters.set(1)
    }

    fn cusolverDnDestroyParams(_parameters: Parameters) {
        Ok(())
    }

    fn cusolverGetVersion(version: Out<u32>) {
        version.set(number(CUSOLVER_12))
    }

    fn cusolverGetVersion_12(version: Out<u32>) {
        version.set(number(CUSOLVER_11))
    }

    fn cusolverGetProperty(kind: u32, value: Out<u32>) {
        property(CUSOLVER_12, kind as usize, value)
    }

    fn cusolverGetProperty_12(kind: u32, value: Out<u32>) {
        property(CUSOLVER_11, kind as usize, value)
    }
);
