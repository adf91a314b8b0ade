// Cooperative launches of as many blocks as the occupancy allows.
#include <cooperative_groups.h>

#include "driver.h"

namespace cg = cooperative_groups;

const int ROUNDS = 6;

// In each round, a value passes to the mirror thread of the grid, and through both kinds of shared memory.
__global__ void mirror(int *values) {
    __shared__ int fixed[128];
    extern __shared__ int dynamic[];
    cg::grid_group grid = cg::this_grid();
    int rank = grid.thread_rank(), last = grid.size() - 1;
    int thread = cg::this_thread_block().thread_rank(), opposite = cg::this_thread_block().size() - 1 - thread;
    int value = rank;
    for (int round = 0; round < ROUNDS; ++round) {
        values[last - rank] = value + 1;
        grid.sync();
        fixed[opposite] = values[rank];
        // Blocks pass different numbers of barriers.
        for (unsigned extra = 0; extra <= blockIdx.x % 2; ++extra) __syncthreads();
        dynamic[opposite] = fixed[thread];
        int odd = __syncthreads_count(thread % 2);
        value = dynamic[thread] + odd - (thread + opposite + 1) / 2;
        grid.sync();
    }
    values[rank] = value;
}

struct Job {
    dim3 grid, block;
    size_t shared;
    int *values;
    void *arguments[1] = {&values};

    explicit Job(dim3 block) : block(block), shared(4 * threads()) {
        int each;
        OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, mirror, threads(), shared));
        grid = dim3(each, device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
        values = upload(Ints(size()));
    }

    int threads() const { return block.x * block.y * block.z; }
    int size() const { return grid.x * grid.y * threads(); }

    cudaError_t launch(cudaStream_t stream = nullptr) {
        return cudaLaunchCooperativeKernel((void *)mirror, grid, block, arguments, shared, stream);
    }

    void verify() const {
        OK(cudaDeviceSynchronize());
        Ints found = download(values, size());
        for (int rank = 0; rank < size(); ++rank) CHECK(found[rank] == rank + ROUNDS);
        OK(cudaMemset(values, 0, 4 * size()));
        OK(cudaDeviceSynchronize());
    }
};

static void every_way_to_launch(Job &job, cudaStream_t stream) {
    CUfunction function;
    OK(cudaGetFuncBySymbol(&function, (void *)mirror));
    CU(cuLaunchCooperativeKernel(function, job.grid.x, job.grid.y, 1, job.block.x, 1, 1, job.shared, stream, job.arguments));
    job.verify();

    cudaLaunchAttribute cooperative = {cudaLaunchAttributeCooperative};
    cooperative.val.cooperative = 1;
    cudaLaunchConfig_t config = {job.grid, job.block, job.shared, stream, &cooperative, 1};
    OK(cudaLaunchKernelEx(&config, mirror, job.values));
    while (cudaStreamQuery(stream) == cudaErrorNotReady) {}
    job.verify();

    cudaGraph_t graphs[2];
    cudaGraphNode_t node;
    cudaKernelNodeParams parameters = {(void *)mirror, job.grid, job.block, unsigned(job.shared), job.arguments};
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(job.launch(stream));
    OK(cudaStreamEndCapture(stream, graphs));
    OK(cudaGraphCreate(graphs + 1, 0));
    OK(cudaGraphAddKernelNode(&node, graphs[1], nullptr, 0, &parameters));
    OK(cudaGraphKernelNodeSetAttribute(node, cooperative.id, &cooperative.val));
    for (cudaGraph_t graph : graphs) {
        cudaGraphExec_t executable;
        OK(cudaGraphInstantiate(&executable, graph));
        OK(cudaGraphLaunch(executable, stream));
        job.verify();
    }
}

int main() {
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams) OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH));
    Job wide(128), other(128), narrow(dim3(5, 4));
    OK(cudaDeviceSynchronize());

    // Each fills the device, so the two must take turns.
    OK(wide.launch(streams[0]));
    OK(other.launch(streams[1]));
    wide.verify();
    other.verify();
    every_way_to_launch(wide, streams[0]);

    // Small blocks share a multiprocessor, given the shared memory for that.
    CHECK(narrow.grid.x > 1 || device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) <= 32 << 10);
    OK(narrow.launch());
    narrow.verify();
    narrow.grid = dim3(narrow.grid.x * narrow.grid.y - 1);
    OK(narrow.launch());
    narrow.verify();
    narrow.grid.x += 2;
    GIVES(cudaErrorCooperativeLaunchTooLarge, narrow.launch());

    // A plain launch has no grid barrier.
    mirror<<<1, 128, 512>>>(wide.values);
    GIVES(cudaErrorLaunchFailure, cudaDeviceSynchronize());
}
