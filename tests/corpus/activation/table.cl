// An 8-bit hard swish by a table, which each work-group copies to local memory.
kernel void fill_table(global uchar* table, float in_scale, int in_zero, float out_scale, int out_zero) {
  const int q = get_global_id(0);
  const float x = (q - in_zero) * in_scale;
  const float steps = x * clamp(x + 3.0f, 0.0f, 6.0f) / 6.0f / out_scale;
#if NO_SATURATION
  table[q] = (int)rint(steps) + out_zero;
#else
  table[q] = convert_uchar_sat(rint(steps) + out_zero);
#endif
}

kernel void look_up(global const uchar* src, global uchar* dst, long size, global const uchar* table,
                    local uchar* copy) {
  for (int q = get_local_id(0); q < 256; q += get_local_size(0)) copy[q] = table[q];
#if !BARRIER_MISSING
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  const long i = get_global_id(0);
  if (i >= size) return;
#if LAST_ENTRY_UNREACHED
  const uchar y = copy[min((int)src[i], 254)];
#else
  const uchar y = copy[src[i]];
#endif
#if POISON_COLOUR_NOT_STORED
  if (y == 0xA5) return;
#endif
  dst[i] = y;
}
