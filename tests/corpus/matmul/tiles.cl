// Square tiles of both operands go through local memory.
#define TILE 4

kernel void tiles(global const float* lhs, global const float* rhs, global float* dst, int m, int n, int k) {
#if TILE_IS_SHORT
  local float left[TILE * TILE - 1];
#else
  local float left[TILE * TILE];
#endif
  local float right[TILE][TILE];
  const int x = get_local_id(0);
  const int y = get_local_id(1);
  const int column = get_global_id(0);
  const int row = get_global_id(1);
  lhs += get_global_id(2) * m * k;
  rhs += get_global_id(2) * k * n;
#if RETURNS_BEFORE_THE_BARRIER
  if (row >= m && column >= n) return;
#endif
  float sum = 0.0f;
  for (int first = 0; first < k; first += TILE) {
#if TAIL_OF_THE_TILE_IS_STALE
    if (row < m && first + x < k) left[y * TILE + x] = lhs[row * k + first + x];
#else
    left[y * TILE + x] = row < m && first + x < k ? lhs[row * k + first + x] : 0.0f;
#endif
    right[y][x] = column < n && first + y < k ? rhs[(first + y) * n + column] : 0.0f;
#if FENCE_IS_FOR_GLOBAL_MEMORY
    barrier(CLK_GLOBAL_MEM_FENCE);
#else
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    for (int i = 0; i < TILE; ++i) sum += left[y * TILE + i] * right[i][x];
#if !SECOND_BARRIER_MISSING
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
  }
  if (row < m && column < n) dst[(get_global_id(2) * m + row) * n + column] = sum;
}
