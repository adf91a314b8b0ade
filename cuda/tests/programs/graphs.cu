// Graphs that allocate, and graphs that are built from tagged parameters and read back; batched copies and advice.
#include <fstream>
#include <string>

#include <unistd.h>

#include "check.h"

__global__ void append(int *number, int digit) { *number = *number * 10 + digit; }

static cudaStream_t stream;

static void run(cudaGraphExec_t executable) {
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
}

static void temporary_memory() {
    int *number = upload({1}), *temporary;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&temporary, 1 << 20, stream));
    OK(cudaMemcpyAsync(temporary, number, 4, cudaMemcpyDeviceToDevice, stream));
    append<<<1, 1, 0, stream>>>(temporary, 2);
    OK(cudaMemcpyAsync(number, temporary, 4, cudaMemcpyDeviceToDevice, stream));
    OK(cudaFreeAsync(temporary, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphDestroy(graph));
    run(executable);
    run(executable);
    CHECK(download(number, 1) == Ints{122});

    unsigned long long bytes;
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &bytes));
    CHECK(bytes >= 1 << 20);
    OK(cudaGraphExecDestroy(executable));
    OK(cudaDeviceGraphMemTrim(0));
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &bytes));
    CHECK(bytes == 0);
}

static void memory_that_outlives_its_graph() {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t allocate, fill;
    cudaMemAllocNodeParams wanted = {};
    wanted.poolProps.allocType = cudaMemAllocationTypePinned;
    wanted.poolProps.location.type = cudaMemLocationTypeDevice;
    wanted.bytesize = 8;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemAllocNode(&allocate, graph, nullptr, 0, &wanted));
    cudaMemsetParams sevens = {wanted.dptr, 0, 7, 4, 2, 1};
    OK(cudaGraphAddMemsetNode(&fill, graph, &allocate, 1, &sevens));
    OK(cudaGraphInstantiate(&executable, graph));
    run(executable);
    GIVES(cudaErrorInvalidValue, cudaGraphLaunch(executable, stream));
    OK(cudaFreeAsync(wanted.dptr, stream));
    run(executable);
    OK(cudaGraphExecDestroy(executable));
    OK(cudaGraphDestroy(graph));
    CHECK(download((int *)wanted.dptr, 2) == Ints{7, 7});
    OK(cudaFree(wanted.dptr));
}

static void tagged_nodes() {
    int *number = upload({0}), *found, digit = 5;
    OK(cudaMallocHost(&found, 4));
    void *arguments[] = {&number, &digit};
    cudaEvent_t event, given_event;
    OK(cudaEventCreate(&event));
    cudaGraphNodeParams fill = {cudaGraphNodeTypeMemset}, kernel = {cudaGraphNodeTypeKernel};
    cudaGraphNodeParams copy = {cudaGraphNodeTypeMemcpy}, call = {cudaGraphNodeTypeHost};
    cudaGraphNodeParams record = {cudaGraphNodeTypeEventRecord};
    fill.memset = {number, 0, 3, 4, 1, 1};
    kernel.kernel.func = (void *)append;
    kernel.kernel.gridDim = kernel.kernel.blockDim = dim3(1);
    kernel.kernel.kernelParams = arguments;
    copy.memcpy.copyParams.srcPtr = make_cudaPitchedPtr(number, 4, 4, 1);
    copy.memcpy.copyParams.dstPtr = make_cudaPitchedPtr(found, 4, 4, 1);
    copy.memcpy.copyParams.extent = make_cudaExtent(4, 1, 1);
    copy.memcpy.copyParams.kind = cudaMemcpyDeviceToHost;
    call.host.fn = [](void *found) { *(int *)found *= -1; };
    call.host.userData = found;
    record.eventRecord.event = event;

    cudaGraph_t graph, same;
    cudaGraphExec_t executable;
    cudaGraphNode_t nodes[5];
    cudaGraphNodeParams *all[] = {&fill, &kernel, &copy, &call, &record};
    OK(cudaGraphCreate(&graph, 0));
    for (int i = 0; i < 5; ++i) OK(cudaGraphAddNode(nodes + i, graph, i ? nodes + i - 1 : nullptr, nullptr, i > 0, all[i]));
    OK(cudaStreamBeginCaptureToGraph(stream, graph, nodes + 4, nullptr, 1, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(number, 1);
    OK(cudaStreamEndCapture(stream, &same));
    OK(cudaGraphInstantiate(&executable, graph));
    run(executable);
    CHECK(same == graph && *found == -35 && download(number, 1) == Ints{351});
    digit = 6;
    OK(cudaGraphExecNodeSetParams(executable, nodes[1], &kernel));
    run(executable);
    CHECK(*found == -36);

    cudaMemsetParams given_fill;
    cudaMemcpy3DParms given_copy;
    cudaHostNodeParams given_call;
    OK(cudaGraphMemsetNodeGetParams(nodes[0], &given_fill));
    OK(cudaGraphMemcpyNodeGetParams(nodes[2], &given_copy));
    OK(cudaGraphHostNodeGetParams(nodes[3], &given_call));
    OK(cudaGraphEventRecordNodeGetEvent(nodes[4], &given_event));
    CHECK(given_fill.dst == number && given_fill.value == 3 && given_fill.elementSize == 4);
    CHECK(given_copy.dstPtr.ptr == found && given_copy.extent.width == 4 && given_copy.kind == cudaMemcpyDeviceToHost);
    CHECK(given_call.fn == call.host.fn && given_call.userData == found && given_event == event);
    GIVES(cudaErrorInvalidValue, cudaGraphHostNodeGetParams(nodes[0], &given_call));

    char name[] = "/tmp/graphXXXXXX";
    std::string text;
    close(mkstemp(name));
    OK(cudaGraphDebugDotPrint(graph, name, 0));
    std::getline(std::ifstream(name), text, '\0');
    unlink(name);
    CHECK(text.find("digraph") == 0 && text.find("append") != text.npos && text.find("->") != text.npos);
}

static void batched_copies() {
    int *from = upload({1, 2, 3}), *to = upload({0, 0, 0});
    void *destinations[] = {to + 1, to};
    const void *sources[] = {from, from + 2};
    size_t sizes[] = {8, 4}, first = 0;
    cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderStream};
    OK(cudaMemcpyBatchAsync(destinations, sources, sizes, 2, &attributes, &first, 1, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(download(to, 3) == Ints{3, 1, 2});
}

static void advice_is_remembered() {
    const size_t half = 2 << 20;
    char *managed;
    auto figure = [&](cudaMemRangeAttribute which, size_t bytes) {
        int value;
        OK(cudaMemRangeGetAttribute(&value, 4, which, managed, bytes));
        return value;
    };
    const cudaMemLocation device = {cudaMemLocationTypeDevice, 0};
    OK(cudaMallocManaged(&managed, 2 * half));
    OK(cudaMemAdvise(managed, 2 * half, cudaMemAdviseSetReadMostly, device));
    OK(cudaMemAdvise(managed + half, half, cudaMemAdviseUnsetReadMostly, device));
    CHECK(figure(cudaMemRangeAttributeReadMostly, half) == 1 && figure(cudaMemRangeAttributeReadMostly, 2 * half) == 0);
    OK(cudaMemPrefetchAsync(managed, half, device, 0, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(figure(cudaMemRangeAttributeLastPrefetchLocation, half) == 0);
    CHECK(figure(cudaMemRangeAttributePreferredLocation, half) == cudaInvalidDeviceId);
}

int main() {
    OK(cudaStreamCreate(&stream));
    temporary_memory();
    memory_that_outlives_its_graph();
    tagged_nodes();
    batched_copies();
    advice_is_remembered();
}
