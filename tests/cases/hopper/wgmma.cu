// Each block runs each kind of product on random descriptors: any start, offsets, swizzle and base offset. The numbers
// are so small that every sum is exact.
#include "common.h"

enum Type { F16, BF16, TF32, F32, FP8, BITS, S32 };
constexpr int WORDS = 4096, PRODUCTS = 12;

// A register of elements of a type.
__device__ __noinline__ u32 word(Type type, u32 seed) {
  u32 bits = mix(seed), small = __float_as_uint(int(bits % 9) - 4);
  switch (type) {
    case F16: return bits & 0x82008200 | 0x40004000;
    case BF16: return bits & 0x80c080c0 | 0x40004000;
    case TF32: return small | bits >> 19;
    case F32: return small;
    case FP8: return bits & 0x84848484 | 0x38383838;
    case S32: return bits & 1 ? bits : 0x7fffffff + (bits >> 20) - 2048;
    default: return bits;
  }
}

__device__ inline u64 descriptor(Random& random, u32 tile) {
  u64 start = tile / 16 + random.below(128), leading = random.below(72), stride = random.below(72);
  u64 swizzle = random.below(4), base_offset = swizzle && random.below(2) ? random.below(8) : 0;
  return start | leading << 16 | stride << 32 | base_offset << 49 | swizzle << 62;
}

#define FOUR(n) "+r"(d[n]), "+r"(d[n + 1]), "+r"(d[n + 2]), "+r"(d[n + 3])
#define D4 "{%0, %1, %2, %3}, "
#define D8 "{%0, %1, %2, %3, %4, %5, %6, %7}, "
#define D12 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11}, "
#define D20 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19}, "
#define REGISTERS "{%20, %21, %22, %23}, %25, "
#define SHARED "%24, %25, "
#define PRODUCT(n, opcode, operands) \
  case n: \
    asm volatile("{ .reg .pred use; setp.ne.u32 use, %27, 0; wgmma.fence.sync.aligned; wgmma.mma_async" opcode " " operands \
                 "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }" \
                 : FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16) \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(left), "l"(right), "r"(metadata), "r"(use) : "memory"); \
    break

__constant__ Type inputs[PRODUCTS] = {F16, F16, F16, BF16, TF32, FP8, BITS, BITS, BITS, F16, TF32, BITS};
__constant__ Type sums[PRODUCTS] = {F16, F16, F32, F32, F32, F32, S32, S32, S32, F32, F32, S32};

KERNEL __launch_bounds__(128) k(u32* digests) {
  __shared__ __align__(1024) u32 tile[WORDS];
  u32 product = blockIdx.x % PRODUCTS, seed = mix(blockIdx.x), own = seed + WORDS + 32 * threadIdx.x;
  Type input = inputs[product], sum = sums[product];
  ROLLED for (int i = threadIdx.x; i < WORDS; i += 128) tile[i] = word(input, seed + i);
  ASM("fence.proxy.async;");
  __syncthreads();

  Random random{seed};
  u64 left = descriptor(random, shared_address(tile)), right = descriptor(random, shared_address(tile));
  u32 a[4], d[20], use = random.below(4), metadata = 0, digest = 0;
  for (int n = 0; n < 4; n++) a[n] = word(input, own + n);
  for (int n = 0; n < 20; n++) d[n] = word(sum, own + 4 + n);
  ROLLED for (int n = 0; n < 8; n++) metadata = metadata << 4 | 0x89cd4e >> 4 * (mix(own + 24 + n) % (input == TF32 ? 2 : 6)) & 15;
  switch (product) {
    PRODUCT(0, ".sync.aligned.m64n80k16.f16.f16.f16", D20 SHARED "use, 1, 1, 0, 1");
    PRODUCT(1, ".sync.aligned.m64n32k16.f16.f16.f16", D8 SHARED "use, -1, 1, 1, 0");
    PRODUCT(2, ".sync.aligned.m64n24k16.f32.f16.f16", D12 REGISTERS "use, 1, -1, 0");
    PRODUCT(3, ".sync.aligned.m64n8k16.f32.bf16.bf16", D4 SHARED "use, -1, -1, 1, 1");
    PRODUCT(4, ".sync.aligned.m64n8k8.f32.tf32.tf32", D4 SHARED "use, -1, 1");
    PRODUCT(5, ".sync.aligned.m64n8k32.f32.e4m3.e5m2", D4 REGISTERS "use, 1, -1");
    PRODUCT(6, ".sync.aligned.m64n16k32.satfinite.s32.s8.u8", D8 SHARED "use");
    PRODUCT(7, ".sync.aligned.m64n8k32.s32.u8.s8", D4 REGISTERS "use");
    PRODUCT(8, ".sync.aligned.m64n8k256.s32.b1.b1.and.popc", D4 SHARED "use");
    PRODUCT(9, ".sp.sync.aligned.m64n16k32.f32.f16.f16", D8 SHARED "%26, 1, use, 1, 1, 1, 1");
    PRODUCT(10, ".sp.sync.aligned.m64n8k16.f32.tf32.tf32", D4 REGISTERS "%26, 0, use, 1, 1");
    PRODUCT(11, ".sp.sync.aligned.m64n8k64.s32.s8.s8", D4 SHARED "%26, 0, use");
  }
  for (int n = 0; n < 20; n++) {
    // The sign of a zero is open.
    u32 signs = sum == F16 ? (d[n] & 0x7fff ? 0 : 0x8000) | (d[n] & 0x7fff0000 ? 0 : 1 << 31) : sum == F32 && !(d[n] << 1) ? 1 << 31 : 0;
    digest += term(own + n, d[n] & ~signs);
  }
  atomicAdd(digests + blockIdx.x, digest);
}
