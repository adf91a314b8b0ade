// A sparse matrix in compressed rows, times a vector.
kernel void spmv(global float* y, global const int* row_starts, global const int* columns,
                 global const float* values, global const float* x, int rows) {
  int row = get_global_id(0);
  if (row >= rows) return;
  float sum = 0;
  for (int i = row_starts[row], end = row_starts[row + 1]; i < end; i++) sum += values[i] * x[columns[i]];
  y[row] = sum;
}
