// Each block reduces every pair of sixteen edge values, with one operation on one type, through a tensor map.
#include "common.h"

enum { ADD, MIN, MAX, INC, DEC, AND, OR, XOR, PLAIN_ADD };
struct Case { unsigned char op, type; };
__constant__ Case cases[] = {
    {ADD, 2}, {ADD, 3}, {ADD, 4}, {ADD, 6}, {ADD, 7}, {ADD, 8}, {ADD, 9}, {ADD, 10}, {ADD, 11}, {ADD, 12},
    {MIN, 2}, {MIN, 3}, {MIN, 4}, {MIN, 5}, {MIN, 6}, {MIN, 10}, {MAX, 2}, {MAX, 3}, {MAX, 4}, {MAX, 5}, {MAX, 6},
    {MAX, 10}, {INC, 2}, {DEC, 2}, {AND, 2}, {AND, 4}, {OR, 3}, {OR, 4}, {XOR, 2}, {XOR, 4}, {PLAIN_ADD, 7}};
constexpr int BLOCKS = sizeof cases / sizeof(Case);
__device__ __align__(128) u64 tensors[BLOCKS][256];
__device__ Map maps[BLOCKS];

#define REDUCE(op, name) \
  case op: ASM("cp.reduce.async.bulk.tensor.1d.global.shared::cta." name ".bulk_group [%0, {0}], [%1];", "l"(map), "r"(at)); break

KERNEL k(u32* digests) {
  __shared__ __align__(128) u64 tile[256];
  Case own = cases[blockIdx.x];
  u32 size = element_bytes(own.type), at = shared_address(tile), digest = 0;
  u64 sign = 1ull << 8 * size - 1, normal = 1ull << (own.type == 6 ? 10 : own.type == 10 ? 7 : size == 4 ? 23 : 52);
  u64 infinity = sign - normal;
  auto edge = [&](int n) {
    u64 magnitudes[] = {0, 1, normal - 1, normal + 1, sign / 2 + 1, infinity - 1, infinity, sign - 1};
    return magnitudes[n / 2] | n % 2 * sign;
  };
  auto* bytes = (volatile unsigned char*)tensors[blockIdx.x];
  ROLLED for (int i = threadIdx.x; i < 256 * size; i += 32) {
    bytes[i] = edge(i / size % 16) >> i % size * 8;
    ((unsigned char*)tile)[i] = edge(i / size / 16) >> i % size * 8;
  }
  Map* map = maps + blockIdx.x;
  encode(map, {tensors[blockIdx.x], 1, own.type, 0, 0, 0, {256}, {256}, {1}});
  ASM("fence.proxy.async;");
  __syncthreads();
  if (threadIdx.x == 0) {
    switch (own.op) {
      REDUCE(ADD, "add"); REDUCE(MIN, "min"); REDUCE(MAX, "max"); REDUCE(INC, "inc"); REDUCE(DEC, "dec");
      REDUCE(AND, "and"); REDUCE(OR, "or"); REDUCE(XOR, "xor");
      default: ASM("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 1024;", "l"(bytes), "r"(at));
    }
    ASM("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async;");
  }
  __syncthreads();
  ROLLED for (int i = threadIdx.x; i < 256; i += 32) {
    u64 bits = 0;
    ROLLED for (int n = 0; n < size; n++) bits |= u64(bytes[i * size + n]) << 8 * n;
    // The payload of a NaN is open.
    if (own.type >= 6 && (bits & ~sign) > infinity) bits = sign - 1;
    digest += term(i, bits) + term(~i, bits >> 32);
  }
  atomicAdd(digests + blockIdx.x, digest);
}
