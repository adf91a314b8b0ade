// Asynchronous stores, copies and reductions into other blocks, which signal the barrier objects there.
#include "common.h"

__device__ __align__(128) u32 sources[8][64];
__device__ Map maps[8];

KERNEL __cluster_dims__(4, 1, 1) k(u32* digests) {
  __shared__ __align__(1024) u32 tile[256];
  __shared__ __align__(16) u32 own[8];
  __shared__ u64 object;
  u32 thread = threadIdx.x, rank = __clusterRelativeBlockRank(), *source = sources[blockIdx.x], digest = 0;
  u32 at = shared_address(tile), barrier = shared_address(&object), far, far_barrier;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(far) : "r"(at), "r"((rank + 1) % 4));
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(far_barrier) : "r"(barrier), "r"((rank + 1) % 4));
  ROLLED for (int i = thread; i < 256; i += 32) tile[i] = mix(i + 256 * blockIdx.x), source[i % 64] = mix(~i + blockIdx.x);
  if (thread < 8) own[thread] = mix(thread - 8 * blockIdx.x);
  encode(maps + blockIdx.x, {source, 2, 2, 0, 1, 0, {8, 8}, {8, 8}, {1, 1}, {32}});
  if (thread == 0) ASM("mbarrier.init.shared.b64 [%0], 2; fence.mbarrier_init.release.cluster;", "r"(barrier));
  ASM("fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;");

#define SIGNALS ".mbarrier::complete_tx::bytes"
  if (thread == 0) {
    u32 bytes = 16 + 4 + 32 + 32 + (rank != 2) * 64 + (rank % 2 == 0) * 256;
    ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(barrier), "r"(bytes));
    ASM("st.async.shared::cluster" SIGNALS ".v4.u32 [%0], {%2, 1, 2, 3}, [%1];", "r"(far), "r"(far_barrier), "r"(rank));
    ASM("red.async.relaxed.cluster.shared::cluster" SIGNALS ".add.u32 [%0+16], %2, [%1];", "r"(far), "r"(far_barrier), "r"(rank));
    ASM("cp.async.bulk.shared::cluster.shared::cta" SIGNALS " [%0+32], [%2], 32, [%1];", "r"(far), "r"(far_barrier), "r"(shared_address(own)));
    ASM("cp.reduce.async.bulk.shared::cluster.shared::cta" SIGNALS ".max.s32 [%0+64], [%2], 32, [%1];", "r"(far), "r"(far_barrier), "r"(shared_address(own)));
    if (rank == 1) ASM("cp.async.bulk.shared::cluster.global" SIGNALS ".multicast::cluster [%0+128], [%2], 64, [%1], 11;", "r"(at), "r"(barrier), "l"(source));
    if (rank == 3) ASM("cp.async.bulk.tensor.2d.shared::cluster.global" SIGNALS ".multicast::cluster [%0+384], [%2, {0, 1}], [%1], 5;", "r"(at), "r"(barrier), "l"(maps + blockIdx.x));
    ASM("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];", "r"(far_barrier));
  }
  digests[2 * blockIdx.x] = completes(barrier);
  ROLLED for (int i = thread; i < 256; i += 32) digest += term(i, tile[i]);
  atomicAdd(digests + 2 * blockIdx.x + 1, digest);
  ASM("barrier.cluster.arrive; barrier.cluster.wait;");
}
