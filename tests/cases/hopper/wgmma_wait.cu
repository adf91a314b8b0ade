// A warp that has waited for a product overwrites its operand. Pipelines count on the other three having read it by then.
#include "common.h"

KERNEL __launch_bounds__(288) k(u32* digests) {
  __shared__ __align__(128) u32 tiles[2][64];
  u32 group = threadIdx.x / 128, thread = threadIdx.x % 128, *tile = tiles[group % 2], ones = 0x01010101, d[4];
  if (group < 2 && thread < 64) tile[thread] = ones * (1 + group);
  ASM("fence.proxy.async;");
  __syncthreads();
  if (group == 2) return;
  u64 descriptor = shared_address(tile) / 16 | 8 << 16;
  // The groups do not keep step, and in each the first warp is well ahead.
  ROLLED for (int round = 0; round <= group; round++) {
    ROLLED for (int n = 0; n < thread / 32; n++) __nanosleep(20000), __syncwarp();
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.u8 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3]) : "r"(ones), "l"(descriptor) : "memory");
    if (round == group && thread < 32) tile[thread] = tile[thread + 32] = 0;
    ASM("fence.proxy.async;");
  }
  atomicAdd(digests + threadIdx.x / 32, d[0] + d[1] + d[2] + d[3]);
}
