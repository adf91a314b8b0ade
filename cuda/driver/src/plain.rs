//! The types that can be read from C, where an enumeration may hold any number.

use std::marker::PhantomData;

use blas::sys as cublas;
use cuda_core::error::*;
use cuda_core::handle::Handle;
use cuda_core::runtime_sys as rt;
use cuda_core::sys::*;

/// # Safety
/// Bytes that `is_valid` accepts are a value of the type.
pub unsafe trait Plain: Copy {
    /// # Safety
    /// The bytes at `value` can be read.
    unsafe fn is_valid(_value: *const Self) -> bool {
        true
    }
}

/// An enumeration that is passed by value, and not checked yet.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Raw<E>(u32, PhantomData<E>);

impl<E: Plain> Raw<E> {
    pub const fn new(number: u32) -> Self {
        Self(number, PhantomData)
    }

    pub fn get(self) -> Result<E> {
        const { assert!(size_of::<E>() == size_of::<u32>()) };
        let value = (&raw const self.0).cast::<E>();
        // SAFETY: It has the size of the number, and is checked before it is read.
        unsafe { CUDA_ERROR_INVALID_VALUE.unless(E::is_valid(value)).map(|()| *value) }
    }
}

// SAFETY: Any bytes are a pointer.
unsafe impl<T> Plain for *const T {}
// SAFETY: As above.
unsafe impl<T> Plain for *mut T {}
// SAFETY: A handle is a number.
unsafe impl<T> Plain for Handle<T> {}
// SAFETY: So is this.
unsafe impl<E: Copy> Plain for Raw<E> {}

// SAFETY: Each element is checked.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    unsafe fn is_valid(value: *const Self) -> bool {
        (0..N).all(|index| T::is_valid(value.cast::<T>().add(index)))
    }
}

/// Each type lists its fields that are enumerations. Those in a union are checked when they are used.
macro_rules! plain {
    ($($name:ty $({ $($field:ident),* })?),* $(,)?) => {$(
        // SAFETY: Any bytes are a value of the other fields.
        unsafe impl Plain for $name {
            $(unsafe fn is_valid(value: *const Self) -> bool {
                $(Plain::is_valid(&raw const (*value).$field))&&*
            })?
        }
    )*};
}

plain! {
    u8, i32, u32, u64, usize, f32,
    CUDA_BATCH_MEM_OP_NODE_PARAMS_v1, CUctxCreateParams, CUgraphEdgeData, CUlaunchConfig, CUlaunchAttribute { id },
    CUDA_HOST_NODE_PARAMS, CUDA_KERNEL_NODE_PARAMS_v1, CUDA_KERNEL_NODE_PARAMS_v2, CUDA_MEMSET_NODE_PARAMS,
    CUDA_MEMCPY2D { srcMemoryType, dstMemoryType }, CUDA_MEMCPY3D { srcMemoryType, dstMemoryType },
    CUDA_ARRAY_DESCRIPTOR { Format }, CUDA_ARRAY3D_DESCRIPTOR { Format },
    CUDA_RESOURCE_DESC { resType }, CUDA_RESOURCE_VIEW_DESC { format },
    CUDA_TEXTURE_DESC { addressMode, filterMode, mipmapFilterMode },
    rt::cudaKernelNodeParams, rt::cudaLaunchConfig_t, rt::cudaMemcpy3DParms { kind }, rt::cudaMemcpy3DPeerParms,
    rt::cudaTextureDesc { addressMode, filterMode, readMode, mipmapFilterMode },
}

/// Each enumeration lists its runs of consecutive values.
macro_rules! enumerations {
    ($($name:ty: $($first:ident $(..= $last:ident)?),+;)*) => {
        $(
            // SAFETY: A test finds a name for each number in the runs.
            unsafe impl Plain for $name {
                unsafe fn is_valid(value: *const Self) -> bool {
                    let number = value.cast::<u32>().read_unaligned();
                    $(matches!(&[Self::$first $(, Self::$last)?][..], [first @ last] | [first, last]
                        if (*first as u32..=*last as u32).contains(&number)))||+
                }
            }
        )*

        #[test]
        fn every_number_that_is_accepted_has_a_name_of_its_own() {
            $(
                let values = Vec::from_iter((0..1000).filter(|&number| Raw::<$name>(number, PhantomData).get().is_ok()));
                // SAFETY: That is what is tested. A debug build checks the conversion.
                let name = |&number| format!("{:?}", unsafe { std::mem::transmute::<u32, $name>(number) });
                assert_eq!(std::collections::BTreeSet::from_iter(values.iter().map(name)).len(), values.len());
            )*
        }
    };
}

enumerations! {
    CUaddress_mode: CU_TR_ADDRESS_MODE_WRAP..=CU_TR_ADDRESS_MODE_BORDER;
    CUarray_format: CU_AD_FORMAT_UNSIGNED_INT8..=CU_AD_FORMAT_UNSIGNED_INT32,
        CU_AD_FORMAT_SIGNED_INT8..=CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_HALF, CU_AD_FORMAT_FLOAT,
        CU_AD_FORMAT_UNORM_INT_101010_2..=CU_AD_FORMAT_UINT16_PLANAR_444, CU_AD_FORMAT_BC1_UNORM..=CU_AD_FORMAT_P010,
        CU_AD_FORMAT_P016..=CU_AD_FORMAT_Y410, CU_AD_FORMAT_NV12..=CU_AD_FORMAT_YUV444_16bit_SemiPlanar,
        CU_AD_FORMAT_UNORM_INT8X1..=CU_AD_FORMAT_SNORM_INT16X4;
    CUdevice_attribute:
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK..=CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_SUPPORTED_HANDLE_TYPES,
        CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_LOCALIZED_MEMORY_SUPPORTED;
    CUfilter_mode: CU_TR_FILTER_MODE_POINT..=CU_TR_FILTER_MODE_LINEAR;
    CUfunc_cache: CU_FUNC_CACHE_PREFER_NONE..=CU_FUNC_CACHE_PREFER_EQUAL;
    CUfunction_attribute: CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK..=CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE;
    CUgraphMem_attribute: CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT..=CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH;
    CUgraphNodeType: CU_GRAPH_NODE_TYPE_KERNEL..=CU_GRAPH_NODE_TYPE_CONDITIONAL;
    CUjitInputType: CU_JIT_INPUT_CUBIN..=CU_JIT_INPUT_NVVM;
    CUjit_option: CU_JIT_MAX_REGISTERS..=CU_JIT_BINARY_LOADER_THREAD_COUNT;
    CUlaunchAttributeID: CU_LAUNCH_ATTRIBUTE_IGNORE..=CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING..=CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE;
    CUlibraryOption: CU_LIBRARY_HOST_UNIVERSAL_FUNCTION_AND_DATA_TABLE..=CU_LIBRARY_BINARY_IS_PRESERVED;
    CUlimit: CU_LIMIT_STACK_SIZE..=CU_LIMIT_PER_BLOCK_MEMORY_SIZE;
    CUmemAttach_flags: CU_MEM_ATTACH_GLOBAL, CU_MEM_ATTACH_HOST, CU_MEM_ATTACH_SINGLE;
    CUmem_advise: CU_MEM_ADVISE_SET_READ_MOSTLY..=CU_MEM_ADVISE_UNSET_ACCESSED_BY;
    CUmem_range_attribute: CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY..=CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID;
    CUmemPool_attribute: CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES..=CU_MEMPOOL_ATTR_LOCALITY_DOMAIN_ID;
    CUmemorytype: CU_MEMORYTYPE_HOST..=CU_MEMORYTYPE_UNIFIED;
    CUpointer_attribute: CU_POINTER_ATTRIBUTE_CONTEXT..=CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL;
    CUresourceViewFormat: CU_RES_VIEW_FORMAT_NONE..=CU_RES_VIEW_FORMAT_UNSIGNED_BC7;
    CUresourcetype: CU_RESOURCE_TYPE_ARRAY..=CU_RESOURCE_TYPE_PITCH2D;
    CUsharedconfig: CU_SHARED_MEM_CONFIG_DEFAULT_BANK_SIZE..=CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE;
    CUstreamBatchMemOpType: CU_STREAM_MEM_OP_WAIT_VALUE_32..=CU_STREAM_MEM_OP_BARRIER, CU_STREAM_MEM_OP_ATOMIC_REDUCTION;
    CUstreamCaptureMode: CU_STREAM_CAPTURE_MODE_GLOBAL..=CU_STREAM_CAPTURE_MODE_RELAXED;
    CUresult: CUDA_SUCCESS..=CUDA_ERROR_PROFILER_ALREADY_STOPPED, CUDA_ERROR_STUB_LIBRARY,
        CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, CUDA_ERROR_DEVICE_UNAVAILABLE..=CUDA_ERROR_MULTICAST_RESOURCE_FULL,
        CUDA_ERROR_NO_DEVICE..=CUDA_ERROR_DEVICE_NOT_LICENSED,
        CUDA_ERROR_INVALID_IMAGE..=CUDA_ERROR_CONTEXT_ALREADY_CURRENT,
        CUDA_ERROR_MAP_FAILED..=CUDA_ERROR_INSUFFICIENT_LOADER_VERSION,
        CUDA_ERROR_INVALID_SOURCE..=CUDA_ERROR_OPERATING_SYSTEM, CUDA_ERROR_INVALID_HANDLE..=CUDA_ERROR_LOSSY_QUERY,
        CUDA_ERROR_NOT_FOUND, CUDA_ERROR_NOT_READY, CUDA_ERROR_ILLEGAL_ADDRESS..=CUDA_ERROR_PEER_ACCESS_NOT_ENABLED,
        CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE..=CUDA_ERROR_TENSOR_MEMORY_LEAK,
        CUDA_ERROR_NOT_PERMITTED..=CUDA_ERROR_CDP_VERSION_MISMATCH,
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED..=CUDA_ERROR_FABRIC_NOT_READY, CUDA_ERROR_UNKNOWN;

    cublas::cublasAtomicsMode_t: CUBLAS_ATOMICS_NOT_ALLOWED..=CUBLAS_ATOMICS_ALLOWED;
    cublas::cublasDiagType_t: CUBLAS_DIAG_NON_UNIT..=CUBLAS_DIAG_UNIT;
    cublas::cublasFillMode_t: CUBLAS_FILL_MODE_LOWER..=CUBLAS_FILL_MODE_UPPER;
    cublas::cublasOperation_t: CUBLAS_OP_N..=CUBLAS_OP_C;
    cublas::cublasPointerMode_t: CUBLAS_POINTER_MODE_HOST..=CUBLAS_POINTER_MODE_DEVICE;
    cublas::cublasSideMode_t: CUBLAS_SIDE_LEFT..=CUBLAS_SIDE_RIGHT;

    rt::cudaMemcpyKind: cudaMemcpyHostToHost..=cudaMemcpyDefault;
    rt::cudaTextureAddressMode: cudaAddressModeWrap..=cudaAddressModeBorder;
    rt::cudaTextureFilterMode: cudaFilterModePoint..=cudaFilterModeLinear;
    rt::cudaTextureReadMode: cudaReadModeElementType..=cudaReadModeNormalizedFloat;
    rt::cudaError: cudaSuccess..=cudaErrorVersionTranslation, cudaErrorInvalidPitchValue..=cudaErrorInvalidSymbol,
        cudaErrorInvalidHostPointer..=cudaErrorMixedDeviceExecution,
        cudaErrorNotYetImplemented..=cudaErrorMemoryValueTooLarge, cudaErrorStubLibrary..=cudaErrorInvalidSurface,
        cudaErrorDuplicateVariableName..=cudaErrorDevicesUnavailable, cudaErrorIncompatibleDriverContext,
        cudaErrorMissingConfiguration..=cudaErrorPriorLaunchFailure,
        cudaErrorLaunchMaxDepthExceeded..=cudaErrorLaunchPendingCountExceeded, cudaErrorInvalidDeviceFunction,
        cudaErrorNoDevice..=cudaErrorSoftwareValidityNotEstablished, cudaErrorStartupFailure,
        cudaErrorInvalidKernelImage..=cudaErrorDeviceUninitialized,
        cudaErrorMapBufferObjectFailed..=cudaErrorInsufficientLoaderVersion,
        cudaErrorInvalidSource..=cudaErrorOperatingSystem, cudaErrorInvalidResourceHandle..=cudaErrorLossyQuery,
        cudaErrorSymbolNotFound, cudaErrorNotReady, cudaErrorIllegalAddress..=cudaErrorPeerAccessNotEnabled,
        cudaErrorSetOnActiveProcess..=cudaErrorTensorMemoryLeak, cudaErrorNotPermitted..=cudaErrorCdpVersionMismatch,
        cudaErrorStreamCaptureUnsupported..=cudaErrorInvalidResourceConfiguration,
        cudaErrorStreamDetached..=cudaErrorFabricNotReady, cudaErrorUnknown;
}
