//! The documented functions that are not implemented. They are exported, because some clients stop at a missing symbol.

use std::ffi::c_void;

use crate::entry::Entry;
use crate::prelude::*;

/// Each name may have the version from which it replaces an earlier one, and the suffix of its per-thread twin.
macro_rules! unsupported {
    ($($name:ident $(@ $since:literal)? $(+ $suffix:ident)?)*) => {
        pub const ENTRIES: &[Entry] = &[$({
            // The C calling convention lets a function ignore its arguments.
            #[unsafe(no_mangle)]
            extern "C" fn $name() -> CUresult {
                refuse(stringify!($name))
            }
            $(
                #[unsafe(export_name = concat!(stringify!($name), stringify!($suffix)))]
                extern "C" fn per_thread() -> CUresult {
                    $name()
                }
            )?
            let legacy = $name as *const c_void;
            Entry { name: stringify!($name), since: 0 $(+ $since)?, legacy, per_thread: legacy }
        }),*];
    };
}

fn refuse(name: &str) -> CUresult {
    if name == "cuGetExportTable" {
        return crate::export_table::refusal().report(name);
    }
    Error::from(CUDA_ERROR_NOT_SUPPORTED).report(name)
}

unsupported! {
    cuArray3DCreate cuArray3DGetDescriptor cuArrayCreate cuArrayGetDescriptor cuArrayGetMemoryRequirements
    cuArrayGetPlane cuArrayGetSparseProperties cuCheckpointOperationComplete cuCheckpointProcessCheckpoint
    cuCheckpointProcessGetRestoreThreadId cuCheckpointProcessGetState cuCheckpointProcessLock cuCheckpointProcessRestore
    cuCheckpointProcessUnlock cuCoredumpDeregisterCompleteCallback cuCoredumpDeregisterStartCallback
    cuCoredumpGetAttribute cuCoredumpGetAttributeGlobal cuCoredumpRegisterCompleteCallback
    cuCoredumpRegisterStartCallback cuCoredumpSetAttribute cuCoredumpSetAttributeGlobal cuCtxAttach cuCtxCreate
    cuCtxDestroy cuCtxFromGreenCtx cuCtxGetDevResource cuCtxGetExecAffinity cuCtxPopCurrent cuCtxPushCurrent
    cuCtxRecordEvent cuCtxWaitEvent cuDestroyExternalMemory cuDestroyExternalSemaphore cuDevResourceGenerateDesc
    cuDevSmResourceSplit cuDevSmResourceSplitByCount cuDeviceGetCliqueCount cuDeviceGetCliqueInfo cuDeviceGetDevResource
    cuDeviceGetExecAffinitySupport cuDeviceGetFabricClusterUuid cuDeviceGetHostAtomicCapabilities cuDeviceGetLuid
    cuDeviceGetNvSciSyncAttributes cuDeviceGetP2PAtomicCapabilities cuDeviceRegisterAsyncNotification cuDeviceTotalMem
    cuDeviceUnregisterAsyncNotification cuEGLStreamConsumerAcquireFrame cuEGLStreamConsumerConnect
    cuEGLStreamConsumerConnectWithFlags cuEGLStreamConsumerDisconnect cuEGLStreamConsumerReleaseFrame
    cuEGLStreamProducerConnect cuEGLStreamProducerDisconnect cuEGLStreamProducerPresentFrame
    cuEGLStreamProducerReturnFrame cuEventCreateFromEGLSync cuEventDestroy cuExternalMemoryGetMappedBuffer
    cuExternalMemoryGetMappedMipmappedArray cuFabricCpyBatchAsync+_ptsz cuFlushGPUDirectRDMAWrites cuFuncSetSharedSize
    cuGLCtxCreate cuGLCtxCreate_v2@3020 cuGLGetDevices cuGLGetDevices_v2@6050 cuGLInit cuGLMapBufferObject
    cuGLMapBufferObjectAsync cuGLMapBufferObjectAsync_v2@3020+_ptsz cuGLMapBufferObject_v2@3020+_ptds
    cuGLRegisterBufferObject cuGLSetBufferObjectMapFlags cuGLUnmapBufferObject cuGLUnmapBufferObjectAsync
    cuGLUnregisterBufferObject cuGetExportTable cuGraphAddExternalSemaphoresSignalNode
    cuGraphAddExternalSemaphoresWaitNode cuGraphBatchMemOpNodeGetParams cuGraphChildGraphNodeGetGraph
    cuGraphConditionalHandleCreate cuGraphExecExternalSemaphoresSignalNodeSetParams
    cuGraphExecExternalSemaphoresWaitNodeSetParams cuGraphExecGetId cuGraphExternalSemaphoresSignalNodeGetParams
    cuGraphExternalSemaphoresSignalNodeSetParams cuGraphExternalSemaphoresWaitNodeGetParams
    cuGraphExternalSemaphoresWaitNodeSetParams cuGraphGetId cuGraphNodeGetContainingGraph cuGraphNodeGetLocalId
    cuGraphNodeGetParams cuGraphNodeGetToolsId cuGraphicsEGLRegisterImage cuGraphicsGLRegisterBuffer
    cuGraphicsGLRegisterImage cuGraphicsMapResources+_ptsz cuGraphicsResourceGetMappedEglFrame
    cuGraphicsResourceGetMappedMipmappedArray cuGraphicsResourceGetMappedPointer
    cuGraphicsResourceGetMappedPointer_v2@3020 cuGraphicsResourceSetMapFlags cuGraphicsResourceSetMapFlags_v2@6050
    cuGraphicsSubResourceGetMappedArray cuGraphicsUnmapResources+_ptsz cuGraphicsUnregisterResource
    cuGraphicsVDPAURegisterOutputSurface cuGraphicsVDPAURegisterVideoSurface cuGreenCtxCreate cuGreenCtxDestroy
    cuGreenCtxGetDevResource cuGreenCtxGetId cuGreenCtxRecordEvent cuGreenCtxStreamCreate cuGreenCtxWaitEvent
    cuImportExternalMemory cuImportExternalSemaphore cuIpcCloseMemHandle cuIpcGetEventHandle cuIpcGetMemHandle
    cuIpcOpenEventHandle cuIpcOpenMemHandle cuIpcOpenMemHandle_v2@11000 cuLaunch cuLaunchCooperativeKernelMultiDevice
    cuLaunchGrid cuLaunchGridAsync cuLibraryGetUnifiedFunction cuLinkAddData cuLinkAddFile cuLinkCreate
    cuLogicalEndpointAddDevice cuLogicalEndpointBindAddr cuLogicalEndpointBindMem cuLogicalEndpointCreate
    cuLogicalEndpointDestroy cuLogicalEndpointExport cuLogicalEndpointGetLimits cuLogicalEndpointIdRelease
    cuLogicalEndpointIdReserve cuLogicalEndpointImport cuLogicalEndpointQuery cuLogicalEndpointUnbind cuLogsCurrent
    cuLogsDumpToFile cuLogsDumpToMemory cuLogsRegisterCallback cuLogsUnregisterCallback cuMemAlloc cuMemAllocHost
    cuMemAllocPitch cuMemBatchDecompressAsync+_ptsz cuMemDiscardAndPrefetchBatchAsync+_ptsz cuMemDiscardBatchAsync+_ptsz
    cuMemExportToShareableHandle cuMemFree cuMemGetAddressRange cuMemGetHandleForAddressRange cuMemGetInfo
    cuMemGetLocationInfo cuMemHostGetDevicePointer cuMemHostRegister cuMemImportFromShareableHandle
    cuMemMapArrayAsync+_ptsz cuMemPoolExportPointer cuMemPoolExportToShareableHandle cuMemPoolImportFromShareableHandle
    cuMemPoolImportPointer cuMemPrefetchBatchAsync+_ptsz cuMemcpy2D cuMemcpy2DAsync cuMemcpy2DUnaligned cuMemcpy3D
    cuMemcpy3DAsync cuMemcpy3DBatchAsync+_ptsz cuMemcpy3DBatchAsync_v2@13000+_ptsz cuMemcpy3DPeer+_ptds
    cuMemcpy3DPeerAsync+_ptsz cuMemcpy3DWithAttributesAsync+_ptsz cuMemcpyAtoA cuMemcpyAtoD cuMemcpyAtoH
    cuMemcpyAtoHAsync cuMemcpyDtoA cuMemcpyDtoD cuMemcpyDtoDAsync cuMemcpyDtoH cuMemcpyDtoHAsync cuMemcpyHtoA
    cuMemcpyHtoAAsync cuMemcpyHtoD cuMemcpyHtoDAsync cuMemcpyWithAttributesAsync+_ptsz cuMemsetD16 cuMemsetD2D16
    cuMemsetD2D32 cuMemsetD2D8 cuMemsetD32 cuMemsetD8 cuMipmappedArrayGetMemoryRequirements
    cuMipmappedArrayGetSparseProperties cuModuleGetGlobal cuMulticastAddDevice cuMulticastBindAddr
    cuMulticastBindAddr_v2@13010 cuMulticastBindMem cuMulticastBindMem_v2@13010 cuMulticastCreate
    cuMulticastGetGranularity cuMulticastUnbind cuParamSetSize cuParamSetf cuParamSeti cuParamSetv cuProfilerInitialize
    cuSignalExternalSemaphoresAsync+_ptsz cuStreamBeginCapture+_ptsz cuStreamBeginCaptureToCig+_ptsz
    cuStreamBeginRecaptureToGraph+_ptsz cuStreamDestroy cuStreamEndCaptureToCig+_ptsz cuStreamGetDevResource+_ptsz
    cuStreamGetGreenCtx cuTexRefCreate cuTexRefDestroy
    cuTexRefGetAddress cuTexRefSetAddress cuTexRefSetAddress2D cuVDPAUCtxCreate cuVDPAUCtxCreate_v2@3020
    cuVDPAUGetDevice cuWGLGetDevice cuWaitExternalSemaphoresAsync+_ptsz
}
