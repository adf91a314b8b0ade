// The registers of a cluster, and its blocks' shared memory. The blocks keep step, and their last warps are not full.
#include "common.h"

#define READ(name) asm("mov.u32 %0, %" name ";" : "=r"(value)); digest = term(digest, value)
#define AXES(name) READ(name ".x"); READ(name ".y"); READ(name ".z")

__device__ inline void meet() { ASM("barrier.cluster.arrive; barrier.cluster.wait;"); }

KERNEL __cluster_dims__(3, 1, 2) k(u32* digests) {
  __shared__ u32 bins[8];
  extern __shared__ u32 mail[];
  u32 thread = threadIdx.y * blockDim.x + threadIdx.x, rank = __clusterRelativeBlockRank(), value, digest = 0;
  AXES("%tid"); AXES("%ntid"); AXES("%ctaid"); AXES("%nctaid"); AXES("%clusterid"); AXES("%nclusterid");
  AXES("%cluster_ctaid"); AXES("%cluster_nctaid"); READ("%cluster_ctarank"); READ("%cluster_nctarank"); READ("%laneid");
  READ("%dynamic_smem_size"); digest = term(digest, __clusterDimIsSpecified());
  if (thread < 8) bins[thread] = 0;
  __syncthreads();
  meet();

  u32 other = digest % 6, next = (rank + 1) % 6, far, back;
  u32* remote = (u32*)__cluster_map_shared_rank(bins, other);
  atomicAdd(remote + digest / 6 % 8, 1);
  digest = term(digest, __cluster_query_shared_rank(remote) | __isShared(remote) << 8 | __isClusterShared(remote) << 9 | __isGlobal(remote) << 10);
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(far) : "r"(shared_address(mail + thread)), "r"(next));
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(back) : "r"(far), "r"(rank));
  asm("getctarank.shared::cluster.u32 %0, %1;" : "=r"(value) : "r"(far));
  ASM("st.shared::cluster.u32 [%0], %1;", "r"(far), "r"(term(digest, value + 8 * (back == shared_address(mail + thread)))));
  meet();
  u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  atomicAdd(digests + block, term(mail[thread], bins[thread % 8]));
}
