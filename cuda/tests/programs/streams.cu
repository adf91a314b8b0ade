// Streams, events, pools and graphs, with either kind of default stream.
#include <atomic>
#include <thread>

#include "check.h"

__device__ int result;

__global__ void append(int *number, int digit) { *number = *number * 10 + digit; }

static void order() {
    int *number = upload({0}), calls = 0;
    float elapsed;
    cudaStream_t first, second;
    cudaEvent_t start, end;
    OK(cudaStreamCreate(&first));
    OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&end));
    OK(cudaEventRecord(start, first));
    append<<<1, 1, 0, first>>>(number, 1);
    OK(cudaEventRecord(end, first));
    OK(cudaStreamWaitEvent(second, end));
    append<<<1, 1, 0, second>>>(number, 2);
    OK(cudaLaunchHostFunc(second, [](void *calls) { ++*(int *)calls; }, &calls));
    OK(cudaStreamAddCallback(second, [](cudaStream_t, cudaError_t, void *calls) { *(int *)calls *= 5; }, &calls, 0));
    OK(cudaStreamSynchronize(second));
    OK(cudaEventElapsedTime(&elapsed, start, end));
    CHECK(download(number, 1) == Ints{12} && calls == 5 && elapsed >= 0);
    OK(cudaStreamDestroy(first));
    GIVES(cudaErrorInvalidResourceHandle, cudaStreamQuery(first));
}

static void default_stream() {
    unsigned long long own, other;
    OK(cudaStreamGetId(nullptr, &own));
    std::thread([&] { OK(cudaStreamGetId(nullptr, &other)); }).join();
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    CHECK(own != other);
#else
    CHECK(own == other);
#endif
}

static void graphs() {
    int *number = upload({0}), digit = 7, found;
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    cudaStream_t stream = nullptr;
#else
    cudaStream_t stream = cudaStreamPerThread;
#endif
    cudaGraph_t graph;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(number, 3);
    OK(cudaStreamEndCapture(stream, &graph));
    CHECK(download(number, 1) == Ints{0});

    cudaGraphNode_t kernel, copy;
    cudaKernelNodeParams parameters;
    cudaGraphExec_t executable;
    size_t count = 1;
    OK(cudaGraphGetNodes(graph, &kernel, &count));
    OK(cudaGraphKernelNodeGetParams(kernel, &parameters));
    CHECK(parameters.func == (void *)append && *(int *)parameters.kernelParams[1] == 3);
    OK(cudaGraphAddMemcpyNodeToSymbol(&copy, graph, &kernel, 1, result, number, 4, 0, cudaMemcpyDeviceToDevice));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, stream));
    void *arguments[] = {&number, &digit};
    parameters.kernelParams = arguments;
    OK(cudaGraphExecKernelNodeSetParams(executable, kernel, &parameters));
    OK(cudaGraphLaunch(executable, stream));
    cudaGraphExecUpdateResultInfo update;
    OK(cudaGraphExecUpdate(executable, graph, &update));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaMemcpyFromSymbol(&found, result, 4));
    CHECK(found == 373);
    OK(cudaGraphExecDestroy(executable));
    OK(cudaGraphDestroy(graph));
}

static void pools() {
    cudaStream_t stream;
    cudaMemPool_t pool, current;
    cudaMemPoolProps properties{cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice}};
    properties.maxSize = 1 << 20;
    OK(cudaStreamCreate(&stream));
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaDeviceSetMemPool(0, pool));
    auto figure = [&](cudaMemPoolAttr which) {
        unsigned long long value;
        OK(cudaMemPoolGetAttribute(pool, which, &value));
        return value;
    };

    // The stream stands still until after the free, so that must neither wait nor take the memory from earlier work.
    std::atomic<bool> go{false};
    int *number, *other, *kept = upload({0});
    OK(cudaMallocAsync(&number, 4, stream));
    OK(cudaMemsetAsync(number, 0, 4, stream));
    append<<<1, 1, 0, stream>>>(number, 4);
    OK(cudaLaunchHostFunc(stream, [](void *go) { while (!*(std::atomic<bool> *)go) std::this_thread::yield(); }, &go));
    OK(cudaMemcpyAsync(kept, number, 4, cudaMemcpyDeviceToDevice, stream));
    CHECK(figure(cudaMemPoolAttrUsedMemCurrent) == 4);
    OK(cudaFreeAsync(number, stream));
    OK(cudaMallocFromPoolAsync(&other, 4, pool, stream));
    go = true;
    CHECK(other != number);
    OK(cudaStreamSynchronize(stream));
    OK(cudaFree(other));
    CHECK(download(kept, 1) == Ints{4});
    CHECK(figure(cudaMemPoolAttrUsedMemCurrent) == 0 && figure(cudaMemPoolAttrUsedMemHigh) == 4);
    GIVES(cudaErrorInvalidValue, cudaFreeAsync(other, stream));
    GIVES(cudaErrorMemoryAllocation, cudaMallocAsync(&other, 2 << 20, stream));

    unsigned long long threshold = ~0ull;
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    CHECK(figure(cudaMemPoolAttrReleaseThreshold) == threshold);
    OK(cudaMemPoolDestroy(pool));
    OK(cudaDeviceGetMemPool(&current, 0));
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(current == pool);
    GIVES(cudaErrorInvalidValue, cudaMemPoolDestroy(pool));
}

int main() {
    order();
    default_stream();
    graphs();
    pools();
}
