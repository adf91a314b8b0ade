// Attention in one pass over f16 keys and values, with a running maximum. A subgroup takes a query, and a lane two of
// its 64 dimensions.
__attribute__((intel_reqd_sub_group_size(32)))
kernel void attention(global float2* out, global const float2* queries, global const half* keys,
                      global const half* values, int length) {
  int i = get_global_id(0), lane = get_local_id(0) % 32;
  float2 query = queries[i];
  float largest = -3.4e38f, total = 0, x = 0, y = 0;
  for (int j = 0; j < length; j++) {
    float2 key = vloada_half2(j * 32 + lane, keys), value = vloada_half2(j * 32 + lane, values);
    float score = sub_group_reduce_add(query.x * key.x + query.y * key.y);
    float next = fmax(largest, score), fade = exp2(largest - next), weight = exp2(score - next);
    total = total * fade + weight;
    x = x * fade + weight * value.x;
    y = y * fade + weight * value.y;
    largest = next;
  }
  out[i] = (float2)(x / total, y / total);
}
