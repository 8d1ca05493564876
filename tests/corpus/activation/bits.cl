// Leaky relu on 16-bit floats that are decoded by hand, four for each work-item and then the tail.
#if BFLOAT
static float decoded(ushort bits) { return as_float((uint)bits << 16); }

static void store(global ushort* dst, float x, bool in_tail) {
#if LOW_BITS_CUT_OFF
  *dst = as_uint(x) >> 16;
#else
  // Ties go away from zero, which is a nearest value too.
  *dst = (as_uint(x) + 0x8000) >> 16;
#endif
}
#else
static float decoded(ushort bits) {
  const uint rest = bits & 0x7fff;
  float magnitude = as_float((rest << 13) + 0x38000000);
#if SUBNORMALS_READ_AS_NORMAL
  if (rest == 0) magnitude = 0.0f;
#elif FLUSHES
  if (rest < 0x400) magnitude = 0.0f;
#else
  if (rest < 0x400) magnitude = rest * 0x1p-24f;
#endif
  return bits >> 15 ? -magnitude : magnitude;
}

static void store(global ushort* dst, float x, bool in_tail) {
#if SUBNORMALS_RAISED_TO_NORMAL
  if (x > 0.0f && x < 0x1p-14f) x = 0x1p-14f;
#endif
#if STORE_ROUNDS_TO_ZERO
  vstore_half_rtz(x, 0, (global half*)dst);
#elif STORE_ROUNDS_UP
  vstore_half_rtp(x, 0, (global half*)dst);
#else
  vstore_half(x, 0, (global half*)dst);
#endif
#if TAIL_ROUNDS_TO_ZERO
  if (in_tail) vstore_half_rtz(x, 0, (global half*)dst);
#endif
}
#endif

kernel void bits(global const ushort* src, global ushort* dst, long size, float a) {
  const long first = 4 * get_global_id(0);
  for (long i = first; i < min(first + 4, size); ++i) {
    const float x = decoded(src[i]);
    store(dst + i, x > 0.0f ? x : a * x, first + 4 > size);
  }
}
