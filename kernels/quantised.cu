// A matrix of 8-bit weights times a vector of the same, with a scale for every 32. A warp takes a row, 8 rows a block.
static __device__ int dot4(int a, int b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

static __device__ float from_half(unsigned short half) {
  float number;
  asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(half));
  return number;
}

extern "C" __global__ void quantised(float* y, const int2* weights, const unsigned short* scales, const int2* x,
                                     const float* x_scales, int rows, int octets) {
  int row = blockIdx.x * 8 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float sum = 0;
  for (int i = lane; i < octets; i += 32) {
    int at = row * octets + i;
    int2 left = weights[at], right = x[i];
    sum += from_half(scales[at >> 2]) * x_scales[i >> 2] * dot4(left.y, right.y, dot4(left.x, right.x, 0));
  }
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(0xffffffff, sum, step);
  if (lane == 0) y[row] = sum;
}
