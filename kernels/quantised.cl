// A matrix of 8-bit weights times a vector of the same, with a scale for every 32. A subgroup takes a row.
static int dot4(int a, int b, int sum) {
#ifdef __opencl_c_integer_dot_product_input_4x8bit_packed
  return sum + dot_4x8packed_ss_int(a, b);
#else
  int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + products.x + products.y + products.z + products.w;
#endif
}

__attribute__((intel_reqd_sub_group_size(32)))
kernel void quantised(global float* y, global const int2* weights, global const half* scales, global const int2* x,
                      global const float* x_scales, int rows, int octets) {
  int row = get_group_id(0) * 8 + get_local_id(0) / 32, lane = get_local_id(0) % 32;
  if (row >= rows) return;
  float sum = 0;
  for (int i = lane; i < octets; i += 32) {
    int at = row * octets + i;
    int2 left = weights[at], right = x[i];
    sum += vload_half(at >> 2, scales) * x_scales[i >> 2] * dot4(left.y, right.y, dot4(left.x, right.x, 0));
  }
  sum = sub_group_reduce_add(sum);
  if (lane == 0) y[row] = sum;
}
