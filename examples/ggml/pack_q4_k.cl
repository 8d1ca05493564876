// Work-item (i, block) packs byte i of the block's 128 bytes of weights. The first four also pack its scales.
kernel void pack_q4_k(global const uchar* q, global const uchar* scales, global const uchar* mins,
                      global uchar* nibbles, global uchar* packed) {
  const size_t i = get_global_id(0), block = get_global_id(1);
  const size_t low = 256 * block + 64 * (i / 32) + i % 32, g = 8 * block + i;
  nibbles[128 * block + i] = q[low] | q[low + 32] << 4;
  if (i >= 4) return;
  packed[12 * block + i] = scales[g] | scales[g + 4] >> 4 << 6;
  packed[12 * block + i + 4] = mins[g] | mins[g + 4] >> 4 << 6;
  packed[12 * block + i + 8] = (scales[g + 4] & 15) | mins[g + 4] << 4;
}
