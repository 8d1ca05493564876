// Byte i of a block holds weight i in its low half and weight i + 16 in its high half, each plus 8.
kernel void pack_q4_0(global const char* q, global uchar* nibbles) {
  const size_t i = get_global_id(0);
  const size_t block = get_global_id(1);
  nibbles[(16 * block) + i] = (q[(32 * block) + i] + 8) | (q[(32 * block) + i + 16] + 8) << 4;
}
