// Thrust's transform, sort and scan, against the standard library's.
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include <algorithm>
#include <numeric>

#include "check.h"

struct Affine {
    __host__ __device__ int operator()(int x) const { return 3 * x + 1; }
};

int main() {
    Ints values(20000);
    for (int &value : values) value = std::rand() % 2001 - 1000;
    thrust::device_vector<int> on_device(values.begin(), values.end());
    auto agree = [&] { return download(on_device.data().get(), values.size()) == values; };

    thrust::transform(on_device.begin(), on_device.end(), on_device.begin(), Affine());
    std::transform(values.begin(), values.end(), values.begin(), Affine());
    CHECK(agree());

    thrust::sort(on_device.begin(), on_device.end());
    std::sort(values.begin(), values.end());
    CHECK(agree());

    thrust::inclusive_scan(on_device.begin(), on_device.end(), on_device.begin());
    std::partial_sum(values.begin(), values.end(), values.begin());
    CHECK(agree());
}
