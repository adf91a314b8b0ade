// The product of square f16 matrices, by the same tiles as the CUDA kernel. `b` is transposed. A lane has four columns
// of one row in each 16 by 8 elements, as Intel's matrix unit gives them. Other devices multiply in software.
#if defined(cl_intel_subgroup_matrix_multiply_accumulate_tf32)
#define UNIT __attribute__((intel_reqd_sub_group_size(32)))
float4 __attribute__((overloadable)) __spirv_SubgroupMatrixMultiplyAccumulateINTEL(int, short4, int4, float4, int);

// The unit has the pairs of a line in the order 0, 4, 1, 5, ..., as it gets them from `row`.
static short4 fetch(local const uint4 (*columns)[5], uint step, uint lane) {
  local const short* y = (local const short*)&columns[0][step + lane / 2 % 2] + lane % 16 / 4 * 2 + lane % 2;
  return (short4)(y[0], y[40], y[80], y[120]);
}

// Only the kernel itself knows its subgroup size.
#define multiply(row, columns, step, lane, sums) \
  __spirv_SubgroupMatrixMultiplyAccumulateINTEL(16, fetch(columns, step, lane), as_int4(row[step + lane / 16]), sums, 0xC00)
#else
#define UNIT
static float4 multiply(local const uint4* row, local const uint4 (*columns)[5], int step, int lane, float4 sums) {
  for (int k = 0; k < 4; k++) {
    float4 x = vload_half4(k, (local const half*)&row[step]);
    sums.x += dot(x, vload_half4(k, (local const half*)&columns[0][step]));
    sums.y += dot(x, vload_half4(k, (local const half*)&columns[1][step]));
    sums.z += dot(x, vload_half4(k, (local const half*)&columns[2][step]));
    sums.w += dot(x, vload_half4(k, (local const half*)&columns[3][step]));
  }
  return sums;
}
#endif

UNIT kernel void tiled_tensor(global float* c, global const uint4* a, global const uint4* b, int n) {
  local uint4 left[64][5], right[32][5];
  int thread = get_local_id(0), lane = thread % 32, eights = n / 8;
  int row = thread / 64 * 32 + lane % 16, column = thread / 32 % 2 * 16 + lane / 16 * 4;
  global const uint4* rows = a + (get_group_id(1) * 64 + thread / 4) * eights + thread % 4;
  global const uint4* columns = b + (get_group_id(0) * 32 + thread / 4) * eights + thread % 4;
  float4 sums[4] = {0, 0, 0, 0};
  for (int k = 0; k < eights; k += 4) {
    left[thread / 4][thread % 4] = rows[k];
    left[thread / 4 + 32][thread % 4] = rows[k + 32 * eights];
    right[thread / 4][thread % 4] = columns[k];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int i = 0; i < 8; i++) {
      sums[i % 4] = multiply(left[row + i / 2 % 2 * 16], &right[column + i % 2 * 8], i / 4 * 2, lane, sums[i % 4]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c += (get_group_id(1) * 64 + row) * n + get_group_id(0) * 32 + column;
  for (int i = 0; i < 4; i++) vstore4(sums[i], 0, c + i / 2 * 16 * n + i % 2 * 8);
}
