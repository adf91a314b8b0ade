// Virtual memory management, used as a growing pool uses it.
#include "driver.h"

__global__ void count_up(int *values) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = i;
}

static CUmemAllocationProp properties;
static size_t page;

static CUmemGenericAllocationHandle create(size_t bytes) {
    CUmemGenericAllocationHandle physical;
    CU(cuMemCreate(&physical, bytes, &properties, 0));
    return physical;
}

static void map(CUdeviceptr address, size_t bytes, CUmemGenericAllocationHandle physical) {
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    unsigned long long flags;
    CU(cuMemMap(address, bytes, 0, physical, 0));
    CU(cuMemSetAccess(address, bytes, &access, 1));
    CU(cuMemGetAccess(&flags, &properties.location, address));
    CHECK(flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

// `seam` is where one mapping ends and the next begins.
static void work_crosses(int *seam) {
    count_up<<<2, 32>>>(seam - 32);
    CHECK(download(seam - 2, 4) == Ints{30, 31, 32, 33});
    OK(cudaMemset(seam - 1, 0, 8));
    CHECK(download(seam - 2, 4) == Ints{30, 0, 0, 33});
    CU(cuMemsetD32((CUdeviceptr)(seam - 1), 7, 3));
    CHECK(download(seam - 2, 5) == Ints{30, 7, 7, 7, 34});

    int *plain = upload({1, 2, 3, 4});
    OK(cudaMemcpy(seam - 3, plain, 16, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy(seam + 8, seam - 1, 8, cudaMemcpyDefault));
    OK(cudaMemcpy(plain, seam + 8, 8, cudaMemcpyDeviceToDevice));
    CHECK(download(plain, 4) == Ints{3, 4, 3, 4});
    const int pair[] = {8, 9};
    OK(cudaMemcpyAsync(seam - 1, pair, 8, cudaMemcpyHostToDevice));
    int column[2];
    OK(cudaMemcpy2D(column, 4, seam - 2, 8, 4, 2, cudaMemcpyDeviceToHost));
    CHECK(column[0] == 2 && column[1] == 9);
    OK(cudaFree(plain));
}

int main() {
    OK(cudaSetDevice(0));
    CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED));
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CU(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));

    const size_t reserved = size_t(32) << 30;
    CUdeviceptr base, start;
    CU(cuMemAddressReserve(&base, reserved, 4 * page, 0, 0));
    CHECK(base % (4 * page) == 0);
    CUmemGenericAllocationHandle first = create(page), second = create(2 * page), found;
    CU_GIVES(CUDA_ERROR_INVALID_VALUE, cuMemCreate(&found, page + 1, &properties, 0));
    map(base, page, first);
    map(base + page, 2 * page, second);
    CU(cuMemRelease(second));
    CHECK(cuMemMap(base + 2 * page, page, 0, first, 0) != CUDA_SUCCESS);
    int *seam = (int *)(base + page);
    CU(cuMemsetD32(base + 4, 5, page / 2));
    CHECK(download((int *)base + 1, page / 2) == Ints(page / 2, 5));
    work_crosses(seam);

    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, seam + 5));
    CHECK(attributes.type == cudaMemoryTypeDevice && attributes.devicePointer == seam + 5);
    CU(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, base + page + 4));
    CHECK(start == base);
    CU(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, base + page + 4));
    CHECK(start == base + page);
    CUmemAllocationProp given;
    CU(cuMemRetainAllocationHandle(&found, seam + 5));
    CU(cuMemGetAllocationPropertiesFromHandle(&given, found));
    CHECK(given.type == properties.type && given.location.type == CU_MEM_LOCATION_TYPE_DEVICE);

    // The contents belong to the physical memory, wherever that is mapped.
    map(base + 8 * page, page, first);
    CHECK(download((int *)(base + 9 * page) - 1, 1) == Ints{8});
    CU(cuMemUnmap(base, 3 * page));
    map(base, 2 * page, found);
    CHECK(download((int *)base, 1) == Ints{9});
    CU_GIVES(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(base + 2 * page - 4, 0, 8));

    CU(cuMemUnmap(base, 2 * page));
    CU(cuMemUnmap(base + 8 * page, page));
    CU(cuMemRelease(first));
    CU(cuMemRelease(found));
    CU(cuMemAddressFree(base, reserved));
}
