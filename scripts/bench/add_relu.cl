// The user's kernel that both tuners tune.
#define JOIN(one, other) one##other
#define WIDE(name, width) JOIN(name, width)

kernel void add_relu(global const float* lhs, global const float* rhs, global float* dst, int count) {
  const int first = get_global_id(0) * UNROLL * VEC_SIZE;
#pragma unroll
  for (int step = 0; step < UNROLL; ++step) {
    const int at = first + step * VEC_SIZE;
#if VEC_SIZE > 1
    if (at + VEC_SIZE <= count) {
      const WIDE(float, VEC_SIZE) sum =
          WIDE(vload, VEC_SIZE)(0, lhs + at) + WIDE(vload, VEC_SIZE)(0, rhs + at);
      WIDE(vstore, VEC_SIZE)(fmax(sum, 0.0f), 0, dst + at);
      continue;
    }
#endif
    for (int rest = at; rest < min(at + VEC_SIZE, count); ++rest)
      dst[rest] = fmax(lhs[rest] + rhs[rest], 0.0f);
  }
}
