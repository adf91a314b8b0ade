// What OpenCL C has no twin for. Each kernel has a plain form, which does the same job without the feature.
// `in` and `image` hold the same square of floats. A block has 64 threads.
#define KERNEL(name) extern "C" __global__ void name(float* out, const float* in, unsigned long long image, int side)
#define THREAD int(blockIdx.x * blockDim.x + threadIdx.x)

// A quarter of the way to the next texel in both directions, where the weights are exact.
KERNEL(texture) { out[THREAD] = tex2D<float>(image, THREAD % side + 0.75f, THREAD / side + 0.75f); }

KERNEL(texture_plain) {
  int x = THREAD % side, y = THREAD / side, right = min(x + 1, side - 1), below = min(y + 1, side - 1);
  float upper = 0.75f * in[y * side + x] + 0.25f * in[y * side + right];
  float lower = 0.75f * in[below * side + x] + 0.25f * in[below * side + right];
  out[THREAD] = 0.75f * upper + 0.25f * lower;
}

static __device__ float pass_through(volatile float* scratch, float number) {
  *scratch = number;
  return *scratch;
}

KERNEL(heap) {
  float* scratch = (float*)malloc(32);
  out[THREAD] = pass_through(scratch, in[THREAD]);
  free(scratch);
}

KERNEL(heap_plain) { out[THREAD] = pass_through(out + THREAD, in[THREAD]); }

KERNEL(print) { printf("%d: %f\n", THREAD, out[THREAD] = in[THREAD]); }

KERNEL(print_plain) { out[THREAD] = in[THREAD]; }

static __device__ float halve(float x) { return 0.5f * x; }
static __device__ float increment(float x) { return x + 1; }
static __device__ float reflect(float x) { return 4 - x; }
static __device__ float limit(float x) { return fminf(x, 2); }
__device__ float (*steps[4])(float) = {halve, increment, reflect, limit};

KERNEL(calls) {
  float x = in[THREAD];
  for (int i = 0; i < side / 16; i++) x = steps[(i + blockIdx.x) % 4](x);
  out[THREAD] = x;
}

KERNEL(calls_plain) {
  float x = in[THREAD];
  for (int i = 0; i < side / 16; i++) {
    switch ((i + blockIdx.x) % 4) {
      case 0: x = halve(x); break;
      case 1: x = increment(x); break;
      case 2: x = reflect(x); break;
      default: x = limit(x);
    }
  }
  out[THREAD] = x;
}
