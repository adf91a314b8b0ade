// Streams that write words and wait for them.
#include <chrono>
#include <cstdint>
#include <thread>

#include "driver.h"

__global__ void append(int *number, int digit) { *number = *number * 10 + digit; }

static cudaStream_t first, second;

static void is_held_up(cudaStream_t stream) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    GIVES(cudaErrorNotReady, cudaStreamQuery(stream));
}

static void between_streams(int *number) {
    CUdeviceptr word = (CUdeviceptr)upload({0, 0});
    CU(cuStreamWaitValue32(first, word, 5, CU_STREAM_WAIT_VALUE_GEQ));
    append<<<1, 1, 0, first>>>(number, 2);
    CU(cuStreamWriteValue32(second, word, 4, 0));
    is_held_up(first);
    append<<<1, 1, 0, second>>>(number, 1);
    CU(cuStreamWriteValue32(second, word, 6, 0));
    OK(cudaStreamSynchronize(first));
    CHECK(download(number, 1) == Ints{12});
    CU(cuStreamWriteValue64(first, word, 0x700000008, 0));
    OK(cudaStreamSynchronize(first));
    CHECK(download((int *)word, 2) == Ints{8, 7});
    CU_GIVES(CUDA_ERROR_INVALID_VALUE, cuStreamWriteValue32(first, word + 2, 0, 0));
}

static void with_the_host(volatile uint64_t *words) {
    CUdeviceptr address;
    CU(cuMemHostGetDevicePointer(&address, (void *)words, 0));
    words[0] = 1;
    words[1] = 0;
    CUstreamBatchMemOpParams batch[2] = {};
    batch[0].waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_64;
    batch[0].waitValue.address = address;
    batch[0].waitValue.value64 = 1ull << 40;
    batch[0].waitValue.flags = CU_STREAM_WAIT_VALUE_AND;
    batch[1].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    batch[1].writeValue.address = address + 8;
    batch[1].writeValue.value = 9;
    CU(cuStreamBatchMemOp(first, 2, batch, 0));
    is_held_up(first);
    CHECK(words[1] == 0);
    words[0] = 3ull << 40;
    while (words[1] != 9) std::this_thread::yield();
    OK(cudaStreamSynchronize(first));
}

static void in_a_graph(int *number) {
    CUdeviceptr word = (CUdeviceptr)upload({0});
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    CU(cuStreamWaitValue32(first, word, 1, CU_STREAM_WAIT_VALUE_EQ));
    append<<<1, 1, 0, first>>>(number, 3);
    CU(cuStreamWriteValue32(first, word, 0, 0));
    OK(cudaStreamEndCapture(first, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    for (int round = 0; round < 2; ++round) {
        OK(cudaGraphLaunch(executable, first));
        is_held_up(first);
        CU(cuStreamWriteValue32(second, word, 1, 0));
        OK(cudaStreamSynchronize(first));
    }
    CHECK(download(number, 1) == Ints{1233});
}

int main() {
    OK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS));
    // NVIDIA's driver loads a kernel at its first launch, and may wait for all streams to do so.
    int *number = upload({0});
    append<<<1, 1>>>(number, 0);
    OK(cudaDeviceSynchronize());
    between_streams(number);

    uint64_t *pinned;
    alignas(4096) static uint64_t registered[512];
    OK(cudaHostAlloc(&pinned, 16, cudaHostAllocMapped));
    OK(cudaHostRegister(registered, sizeof registered, cudaHostRegisterMapped));
    with_the_host(pinned);
    with_the_host(registered);
    in_a_graph(number);
}
