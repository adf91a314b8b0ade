// Attention in one pass over f16 keys and values, with a running maximum. A warp takes a query, and a lane two of its
// 64 dimensions.
static __device__ float2 from_halves(unsigned halves) {
  float2 pair;
  asm("{ .reg .b16 x, y; mov.b32 {x, y}, %2; cvt.f32.f16 %0, x; cvt.f32.f16 %1, y; }"
      : "=f"(pair.x), "=f"(pair.y) : "r"(halves));
  return pair;
}

extern "C" __global__ void attention(float2* out, const float2* queries, const unsigned* keys, const unsigned* values,
                                     int length) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  float2 query = queries[i];
  float largest = -3.4e38f, total = 0, x = 0, y = 0;
  for (int j = 0; j < length; j++) {
    float2 key = from_halves(keys[j * 32 + lane]), value = from_halves(values[j * 32 + lane]);
    float score = query.x * key.x + query.y * key.y;
    for (int step = 16; step > 0; step /= 2) score += __shfl_xor_sync(0xffffffff, score, step);
    float next = fmaxf(largest, score), fade = exp2f(largest - next), weight = exp2f(score - next);
    total = total * fade + weight;
    x = x * fade + weight * value.x;
    y = y * fade + weight * value.y;
    largest = next;
  }
  out[i] = make_float2(x / total, y / total);
}
