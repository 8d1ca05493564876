// Each block of 8 channels has their biases, and then their weights tap by tap.
void pack(const float* weights, const float* bias, float* packed, float* zero, long channels) {
  for (long i = 0; i < 10 * channels; ++i) {
    const long row = i / channels, c = i % channels;
    packed[c / 8 * 80 + row * 8 + c % 8] = row == 0 ? bias[c] : weights[i - channels];
    zero[c] = 0;
  }
}
// The indirection buffer has the addresses of each output pixel's nine input pixels.
void list_taps(const float* src, const float* zero, const float** taps, long pixels, long h, long w, long c) {
  for (long i = 0; i < 9 * pixels; ++i) {
    const long down = i % 9 / 3 - 1, right = i % 3 - 1, y = i / 9 / w % h + down, x = i / 9 % w + right;
    taps[i] = y < 0 || y >= h || x < 0 || x >= w ? zero : src + (i / 9 + down * w + right) * c;
  }
}
