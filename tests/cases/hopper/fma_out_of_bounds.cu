// `fma.oob` with each NaN of either type in each place.
#include "common.h"

#define FMA(type, nan, a, b, c) \
  asm("fma.rn.oob" type " %0, %1, %2, %3;" : "=r"(d) : "r"(a), "r"(b), "r"(c)); \
  for (int half = 0; half < 32; half += 16) digest = term(digest, (d >> half & 0x7fff) > nan ? 1 : d >> half & 0xffff)

KERNEL k(u32* digests) {
  u32 x = 0x7c00 + threadIdx.x + 1024 * 32 * blockIdx.x, two = 0x40004000, low = x | 0x40000000, high = x << 16 | 0xc000, d, digest = x;
  FMA(".f16x2", 0x7c00, low, two, two); FMA(".f16x2", 0x7c00, two, high, two); FMA(".f16x2", 0x7c00, two, two, low);
  FMA(".bf16x2", 0x7f80, high, two, two); FMA(".relu.bf16x2", 0x7f80, two, low, low); FMA(".bf16x2", 0x7f80, two, two, high);
  atomicAdd(digests + blockIdx.x, digest);
}
