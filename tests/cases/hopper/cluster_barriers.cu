// Blocks of a cluster that go their own ways, with barriers of their own and threads that exit.
#include "common.h"

KERNEL __cluster_dims__(3, 1, 1) k(u32* digests) {
  __shared__ volatile u32 ring[96], flag;
  u32 thread = threadIdx.x, rank = __clusterRelativeBlockRank(), value = mix(96 * blockIdx.x + thread);
  auto* next = (volatile u32*)__cluster_map_shared_rank((void*)ring, (rank + 1) % 3);
  if (thread == 0) flag = 0;
  if (rank == 1 && thread >= 64) return;
  ROLLED for (int round = 0; round <= rank; round++) {
    ring[thread] = value;
    value += __syncthreads_count(value & 1);
    value = term(value, ring[(thread + 33) % 64]);
    __syncthreads();
  }
  if (thread >= 64) return;

  // One warp gets past the cluster's barrier while the other has only arrived, and is waiting for it.
  ring[thread] = value;
  ASM("barrier.cluster.arrive.aligned;");
  if (thread < 32) ASM("barrier.cluster.wait.aligned; bar.arrive 1, 64;");
  else ASM("bar.sync 1, 64; barrier.cluster.wait.aligned;");
  value = term(value, next[63 - thread]);

  // A block waits for a later one, which first has a barrier that the others lack.
  if (rank == 2) __syncthreads();
  if (rank == 2 && thread == 0) *(volatile u32*)__cluster_map_shared_rank((void*)&flag, 0) = value | 1;
  while (rank == 0 && !flag) {}
  ASM("barrier.cluster.arrive; barrier.cluster.wait;");
  atomicAdd(digests + blockIdx.x, term(value, flag));
}
