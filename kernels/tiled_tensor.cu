// The product of square f16 matrices on the tensor instruction, by tiles in shared memory. `b` is transposed.
// A block of four warps computes 64 by 32 elements, and a warp 32 by 16 of them.
__device__ void load_matrix(unsigned (&tiles)[4], const uint4* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
               : "r"((unsigned)__cvta_generic_to_shared(row)));
}

extern "C" __global__ void tiled_tensor(float* c, const uint4* a, const uint4* b, int n) {
  __shared__ uint4 left[64][5], right[32][5];
  int thread = threadIdx.x, lane = thread % 32, top = thread / 64 * 32, first = thread / 32 % 2 * 16, eights = n / 8;
  const uint4* rows = a + (blockIdx.y * 64 + thread / 4) * eights + thread % 4;
  const uint4* columns = b + (blockIdx.x * 32 + thread / 4) * eights + thread % 4;
  float sums[2][2][4] = {};
#pragma unroll 1
  for (int k = 0; k < eights; k += 4) {
    left[thread / 4][thread % 4] = rows[k];
    left[thread / 4 + 32][thread % 4] = rows[k + 32 * eights];
    right[thread / 4][thread % 4] = columns[k];
    __syncthreads();
    for (int step = 0; step < 4; step += 2) {
      unsigned x[4], y[4];
      load_matrix(y, &right[first + lane / 16 * 8 + lane % 8][step + lane / 8 % 2]);
      for (int i = 0; i < 2; i++) {
        load_matrix(x, &left[top + 16 * i + lane % 16][step + lane / 16]);
        for (int j = 0; j < 2; j++) {
          float* d = sums[i][j];
          asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
              : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
              : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[2 * j]), "r"(y[2 * j + 1]));
        }
      }
    }
    __syncthreads();
  }
  c += (blockIdx.y * 64 + top + lane / 4) * n + blockIdx.x * 32 + first + lane % 4 * 2;
  for (int i = 0; i < 16; i++) c[(i / 8 * 16 + i / 2 % 2 * 8) * n + i / 4 % 2 * 8 + i % 2] = sums[i / 8][i / 4 % 2][i % 4];
}
