// scripts/compile_cuda.py --architecture compute_90a -default-device -Itests/cases/hopper tests/cases/hopper/*.cu
#define KERNEL extern "C" __global__ void
#define ASM(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define ROLLED _Pragma("unroll 1")
typedef unsigned u32;
typedef unsigned long long u64;

__device__ inline u32 mix(u32 x) {
  x = (x ^ x >> 16) * 0x9e3779b1;
  x = (x ^ x >> 15) * 0x85ebca77;
  return x ^ x >> 13;
}

// What a word at `index` adds to a digest.
__device__ inline u32 term(u32 index, u32 word) { return mix(mix(index) + word); }

struct Random {
  u32 state;
  __device__ u32 below(u32 limit) { return mix(state += 0x632be5ab) % limit; }
};

__device__ inline u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

template <int N> struct Constant { static constexpr int value = N; };

// Calls `f` with each constant below N.
template <int N, class F> __device__ inline void each(F f) {
  if constexpr (N > 0) each<N - 1>(f), f(Constant<N - 1>());
}

// Whether the first phase of a barrier object ends.
__device__ inline bool completes(u32 barrier) {
  u32 done = 0;
  ROLLED for (int tries = 0; tries < 2000 && !done; tries++)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(barrier) : "memory");
  return done;
}

struct __align__(128) Map { u32 words[32]; };

struct Tensor {
  void* address;
  u32 rank, type, interleave, swizzle, fill, sizes[5], box[5], steps[5];
  u64 strides[4];
};

#define REPLACE(field, rest, ...) ASM("tensormap.replace.tile." field ".shared::cta.b1024." rest ";", "r"(at), __VA_ARGS__)
#define CODE(field, count, code) each<count>([&](auto n) { if (code == n.value) REPLACE(field, "b32 [%0], %1", "n"(n.value)); })

// A whole warp calls this.
__device__ inline void encode(Map* map, const Tensor& t) {
  __shared__ Map draft;
  u32 at = shared_address(&draft);
  draft.words[threadIdx.x] = 0;
  __syncwarp();
  if (threadIdx.x == 0) {
    REPLACE("global_address", "b64 [%0], %1", "l"(t.address));
    REPLACE("rank", "b32 [%0], %1", "r"(t.rank - 1));
    each<5>([&](auto n) {
      if (n.value >= t.rank) return;
      REPLACE("global_dim", "b32 [%0], %1, %2", "n"(n.value), "r"(t.sizes[n.value]));
      REPLACE("box_dim", "b32 [%0], %1, %2", "n"(n.value), "r"(t.box[n.value]));
      REPLACE("element_stride", "b32 [%0], %1, %2", "n"(n.value), "r"(t.steps[n.value]));
      if constexpr (n.value > 0) REPLACE("global_stride", "b64 [%0], %1, %2", "n"(n.value - 1), "l"(t.strides[n.value - 1]));
    });
    CODE("elemtype", 13, t.type);
    CODE("interleave_layout", 3, t.interleave);
    CODE("swizzle_mode", 4, t.swizzle);
    CODE("fill_mode", 2, t.fill);
  }
  __syncwarp();
  ASM("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;", "l"(map), "r"(at));
  ASM("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(map));
}

__device__ inline u32 element_bytes(u32 type) { return 0x4428442884421ull >> 4 * type & 15; }
