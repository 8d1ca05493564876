#include <stdint.h>
#include <string.h>

// KleidiAI packs from ggml's Q4_0 blocks: a half scale, then 16 bytes that hold weights i and i + 16, plus 8.
void to_q4_0(const int8_t* q, const uint16_t* scales, uint8_t* blocks, long count) {
  for (long block = 0; block < count; ++block, q += 32, blocks += 18) {
    memcpy(blocks, &scales[block], 2);
    for (int i = 0; i < 16; ++i) blocks[2 + i] = (uint8_t)((q[i] + 8) | (q[i + 16] + 8) << 4);
  }
}
