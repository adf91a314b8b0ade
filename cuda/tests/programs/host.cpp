// Devices, errors, and what differs between CUDA 12 and 13. The host's compiler builds it against each one's headers.
#include <cuda.h>

#include <cstring>
#include <thread>

#include "check.h"

static int attribute(cudaDeviceAttr which) {
    int value;
    OK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

template <class T>
struct Guarded {
    T value;
    long guard = 42;
};

static void properties() {
    Guarded<cudaDeviceProp> found;
    std::memset(&found.value, -1, sizeof found.value);
    OK(cudaGetDeviceProperties(&found.value, 0));
    const cudaDeviceProp &device = found.value;
    size_t available, total;
    OK(cudaMemGetInfo(&available, &total));
    CHECK(found.guard == 42 && device.reserved[sizeof device.reserved / sizeof(int) - 1] == 0);
    CHECK(std::strlen(device.name) > 0 && device.totalGlobalMem == total && device.warpSize == 32);
    CHECK(device.major == 8 && device.minor == 9 && device.totalConstMem == 65536);
    CHECK(device.multiProcessorCount == attribute(cudaDevAttrMultiProcessorCount));
    CHECK(device.maxGridSize[2] == attribute(cudaDevAttrMaxGridDimZ));
    CHECK(device.maxSurfaceCubemapLayered[1] == attribute(cudaDevAttrMaxSurfaceCubemapLayeredLayers));
    CHECK(device.l2CacheSize == attribute(cudaDevAttrL2CacheSize));
    CHECK(device.sharedMemPerBlockOptin == size_t(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)));
    CHECK(device.hostRegisterSupported == 1 && device.sparseCudaArraySupported == 0);
#if CUDART_VERSION < 13000
    CHECK(device.clockRate == attribute(cudaDevAttrClockRate) && device.memoryClockRate == 1000000);
#endif
}

static void errors() {
    CHECK(cudaSetDevice(1) == cudaErrorInvalidDevice);
    OK(cudaDeviceSynchronize());
    std::thread([] { OK(cudaGetLastError()); }).join();
    CHECK(cudaPeekAtLastError() == cudaErrorInvalidDevice && cudaGetLastError() == cudaErrorInvalidDevice);
    OK(cudaGetLastError());
    CHECK(!std::strcmp(cudaGetErrorName(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation"));
    CHECK(!std::strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
    CHECK(!std::strcmp(cudaGetErrorString(cudaError_t(11)), "unrecognized error code"));
    // The test expects one line about these on standard error.
    for (int i = 0; i < 2; ++i) GIVES(cudaErrorNotSupported, cudaIpcCloseMemHandle(nullptr));
}

static void versioned_signatures() {
    int version, *managed;
    OK(cudaRuntimeGetVersion(&version));
    CHECK(version / 1000 == CUDART_VERSION / 1000);
    OK(cudaMallocManaged(&managed, 4));
    Guarded<cudaPointerAttributes> pointer;
    OK(cudaPointerGetAttributes(&pointer.value, managed));
    CHECK(pointer.guard == 42 && pointer.value.type == cudaMemoryTypeManaged && pointer.value.hostPointer == managed);

    cudaGraph_t graph;
    cudaGraphNode_t first, second, from, to;
    size_t count = 1;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddEmptyNode(&first, graph, nullptr, 0));
    OK(cudaGraphAddEmptyNode(&second, graph, nullptr, 0));
#if CUDART_VERSION < 13000
    OK(cudaMemPrefetchAsync(managed, 4, 0, nullptr));
    OK(cudaGraphAddDependencies(graph, &first, &second, 1));
    OK(cudaGraphGetEdges(graph, &from, &to, &count));
#else
    OK(cudaMemPrefetchAsync(managed, 4, cudaMemLocation{cudaMemLocationTypeDevice, {0}}, 0, nullptr));
    OK(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1));
    OK(cudaGraphGetEdges(graph, &from, &to, nullptr, &count));
#endif
    CHECK(count == 1 && from == first && to == second);
}

static void both_apis() {
    int *values = upload({1, 2}), back[2];
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    CHECK(cuMemsetD32Async(CUdeviceptr(values), 7, 1, stream) == CUDA_SUCCESS);
    OK(cudaStreamSynchronize(stream));
    void *copy;
    OK(cudaGetDriverEntryPointByVersion("cuMemcpyDtoH", &copy, 12000, cudaEnableDefault, nullptr));
    CHECK(decltype(&cuMemcpyDtoH)(copy)(back, CUdeviceptr(values), 8) == CUDA_SUCCESS && back[0] == 7 && back[1] == 2);

    CUcontext primary, current;
    CHECK(cuDevicePrimaryCtxRetain(&primary, 0) == CUDA_SUCCESS && cuCtxGetCurrent(&current) == CUDA_SUCCESS);
    CHECK(current == primary);
    OK(cudaDeviceReset());
    GIVES(cudaErrorInvalidValue, cudaFree(values));
    CHECK(download(upload({3}), 1) == Ints{3});
}

// It comes before any other use of the runtime.
static void the_runtime_holds_a_primary_context_that_it_finds() {
    CUcontext primary;
    CHECK(cuDevicePrimaryCtxRetain(&primary, 0) == CUDA_SUCCESS && cuCtxPushCurrent(primary) == CUDA_SUCCESS);
    int *values = upload({4});
    CHECK(cuCtxPopCurrent(nullptr) == CUDA_SUCCESS && cuDevicePrimaryCtxRelease(0) == CUDA_SUCCESS);
    CHECK(download(values, 1) == Ints{4});
}

int main() {
    int count;
    OK(cudaGetDeviceCount(&count));
    CHECK(count == 1);
    the_runtime_holds_a_primary_context_that_it_finds();
    properties();
    errors();
    versioned_signatures();
    both_apis();
}
