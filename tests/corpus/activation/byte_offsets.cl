// A relu that addresses by bytes and keeps NaN.
kernel void byte_offsets(global const uchar* src, global uchar* dst, long bytes) {
  const long first = get_global_id(0) * 256;
  for (long at = first; at < min(first + 256, bytes); at += sizeof(float)) {
#if OFFSET_IN_32_BITS
    const int offset = at;
#else
    const long offset = at;
#endif
    const float x = *(global const float*)(src + offset);
#if NAN_BECOMES_ZERO
    *(global float*)(dst + offset) = fmax(x, 0.0f);
#else
    *(global float*)(dst + offset) = x < 0.0f ? 0.0f : x;
#endif
  }
}
