// Four weights of a row share 16 bits, each plus 8, and the rows lie side by side.
kernel void transpose_q4_0(global const char4* q, global ushort* nibbles) {
  const size_t row = get_global_id(0);
  const size_t quad = get_global_id(1);
  const int4 w = convert_int4(q[row * get_global_size(1) + quad]) + 8;
  nibbles[quad * get_global_size(0) + row] = w.x | w.y << 4 | w.z << 8 | w.w << 12;
}
