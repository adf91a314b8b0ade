// Each block loads or stores one random box: any rank, type, swizzle, interleave, steps and fill, often over an edge.
#include "common.h"

constexpr int BLOCKS = 192, TENSOR_WORDS = 2048, TILE_WORDS = 1280;
__device__ __align__(128) u32 tensors[BLOCKS][TENSOR_WORDS];
__device__ Map maps[BLOCKS];

#define OPERANDS "r"(at), "l"(map), "r"(barrier), "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(x[4])
#define COPY(rank, place) \
  case rank: \
    if (loads) ASM("cp.async.bulk.tensor." #rank "d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {" place "}], [%2];", OPERANDS); \
    else ASM("cp.async.bulk.tensor." #rank "d.global.shared::cta.bulk_group [%1, {" place "}], [%0];", OPERANDS); \
    break

KERNEL k(u32* digests) {
  __shared__ __align__(1024) u32 tile[TILE_WORDS];
  __shared__ u64 object;
  u32 *words = tensors[blockIdx.x], barrier = shared_address(&object), digest = 0;
  ROLLED for (int i = threadIdx.x; i < TENSOR_WORDS; i += 32) words[i] = mix(i);
  ROLLED for (int i = threadIdx.x; i < TILE_WORDS; i += 32) tile[i] = mix(~i);

  Random random{mix(blockIdx.x)};
  bool loads = random.below(3);
  Tensor t{words, 1 + random.below(5), random.below(13)};
  t.interleave = t.rank >= 3 && t.type > 0 && random.below(2) ? 1 + random.below(2) : 0;
  t.swizzle = t.interleave == 2 ? 1 : random.below(4);
  t.fill = t.type >= 6 && random.below(2);
  u32 chunk = 16 / element_bytes(t.type), unit = t.interleave ? 8 << t.interleave : element_bytes(t.type);
  t.sizes[0] = 1 + random.below(128 / unit);
  t.box[0] = t.interleave ? chunk : chunk * (1 + random.below(t.swizzle ? 1 << t.swizzle : 8));
  t.steps[0] = 1 + random.below(4) / 3;
  int x[5] = {int((random.below(3) - loads) * (t.interleave ? 1 : chunk))};
  u32 bytes = (t.interleave ? (t.box[0] - 1) / t.steps[0] + 1 : t.box[0]) * unit, extent = (t.sizes[0] * unit + 31) & -32;
  for (int n = 1; n < 5; n++) {
    t.strides[n - 1] = extent + 32 * random.below(2);
    t.sizes[n] = 1 + random.below(t.rank == 2 ? 20 : 7 - t.rank);
    t.box[n] = 1 + random.below(t.rank == 2 ? 16 : t.rank == 3 ? 4 : 2);
    t.steps[n] = 1 + random.below(4) / 3 * (1 + random.below(2));
    x[n] = random.below(t.sizes[n]) - (loads && random.below(4) == 0);
    extent = t.strides[n - 1] * t.sizes[n];
    if (n < t.rank && !(t.interleave && n == t.rank - 2)) bytes *= (t.box[n] - 1) / t.steps[n] + 1;
  }
  Map* map = maps + blockIdx.x;
  encode(map, t);

  if (threadIdx.x == 0) ASM("mbarrier.init.shared.b64 [%0], 1;", "r"(barrier));
  ASM("fence.proxy.async;");
  __syncthreads();
  if (threadIdx.x == 0) {
    u32 at = shared_address(tile) + 128 * random.below(8);
    ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(barrier), "r"(loads ? bytes : 0));
    switch (t.rank) {
      COPY(1, "%3");
      COPY(2, "%3, %4");
      COPY(3, "%3, %4, %5");
      COPY(4, "%3, %4, %5, %6");
      COPY(5, "%3, %4, %5, %6, %7");
    }
    ASM("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async;");
    digests[2 * blockIdx.x] = completes(barrier);
  }
  __syncthreads();
  ROLLED for (int i = threadIdx.x; i < TENSOR_WORDS; i += 32) digest += term(i, __ldcg(words + i));
  ROLLED for (int i = threadIdx.x; i < TILE_WORDS; i += 32) digest += term(~i, tile[i]);
  atomicAdd(digests + 2 * blockIdx.x + 1, digest);
}
