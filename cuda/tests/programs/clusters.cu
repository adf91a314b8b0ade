// A histogram whose bins are spread over the shared memory of a cluster, and what may be asked of clusters.
#include <cooperative_groups.h>

#include "check.h"

constexpr int BINS = 128, THREADS = 96;

__global__ void histogram(int *bins, const int *values, int count) {
    extern __shared__ int own[];
    auto cluster = cooperative_groups::this_cluster();
    int share = BINS / cluster.num_blocks();
    for (int i = threadIdx.x; i < share; i += blockDim.x) own[i] = 0;
    cluster.sync();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        atomicAdd(cluster.map_shared_rank(own, values[i] / share) + values[i] % share, 1);
    cluster.sync();
    // The factor shows the size of the cluster.
    for (int i = threadIdx.x; i < share; i += blockDim.x)
        atomicAdd(bins + cluster.block_rank() * share + i, own[i] * cluster.num_blocks());
}

__global__ void __cluster_dims__(2) in_pairs() {}

int main() {
    cudaDeviceProp device;
    OK(cudaGetDeviceProperties(&device, 0));
    CHECK(device.major == 9 && device.clusterLaunch && device.sharedMemPerBlockOptin > 200 << 10);

    Ints values(5000), expected(BINS);
    for (int &value : values) expected[value = std::rand() % BINS] += 2;
    int *on_device = upload(values), *bins = upload(Ints(BINS)), count = values.size(), answer;
    auto is_right = [&] {
        bool same = download(bins, BINS) == expected;
        OK(cudaMemset(bins, 0, BINS * sizeof(int)));
        return same;
    };
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t launch{16, THREADS, BINS * sizeof(int), cudaStreamPerThread, &cluster, 1};
    OK(cudaLaunchKernelEx(&launch, histogram, bins, on_device, count));
    CHECK(is_right());
    OK(cudaOccupancyMaxPotentialClusterSize(&answer, histogram, &launch));
    CHECK(answer == 8);
    OK(cudaOccupancyMaxActiveClusters(&answer, histogram, &launch));
    CHECK(answer > 0);

    // A node keeps its cluster when its parameters change.
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t node;
    cudaKernelNodeParams parameters;
    size_t nodes = 1;
    OK(cudaStreamBeginCapture(launch.stream, cudaStreamCaptureModeGlobal));
    OK(cudaLaunchKernelEx(&launch, histogram, bins, on_device, 0));
    OK(cudaStreamEndCapture(launch.stream, &graph));
    OK(cudaGraphGetNodes(graph, &node, &nodes));
    void *arguments[] = {&bins, &on_device, &count};
    parameters = {(void *)histogram, launch.gridDim, launch.blockDim, BINS * sizeof(int), arguments};
    OK(cudaGraphKernelNodeSetParams(node, &parameters));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, launch.stream));
    CHECK(is_right());

    for (unsigned blocks : {3, 16}) {
        cluster.val.clusterDim.x = blocks;
        GIVES(cudaErrorInvalidClusterSize, cudaLaunchKernelEx(&launch, histogram, bins, on_device, count));
        GIVES(cudaErrorInvalidClusterSize, cudaLaunchKernelEx(&launch, in_pairs));
    }
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, in_pairs));
    CHECK(attributes.clusterDimMustBeSet && attributes.requiredClusterWidth == 2 && attributes.requiredClusterDepth == 1);
    GIVES(cudaErrorInvalidValue, cudaFuncSetAttribute(in_pairs, cudaFuncAttributeRequiredClusterWidth, 4));

    OK(cudaFuncSetAttribute(histogram, cudaFuncAttributeRequiredClusterWidth, 2));
    OK(cudaFuncSetAttribute(histogram, cudaFuncAttributeRequiredClusterHeight, 1));
    OK(cudaFuncSetAttribute(histogram, cudaFuncAttributeRequiredClusterDepth, 1));
    histogram<<<16, THREADS, BINS * sizeof(int)>>>(bins, on_device, count);
    CHECK(is_right());
}
