// A sparse matrix in compressed rows, times a vector.
extern "C" __global__ void spmv(float* y, const int* row_starts, const int* columns,
                                const float* values, const float* x, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int i = row_starts[row], end = row_starts[row + 1]; i < end; i++) sum += values[i] * x[columns[i]];
  y[row] = sum;
}
