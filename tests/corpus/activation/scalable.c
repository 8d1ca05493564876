#include <arm_sve.h>

void relu(const float* src, float* dst, int64_t size) {
#if STEPS_BY_512_BITS
  const int64_t step = 16;
#elif SKIPS_WITH_LONG_VECTORS
  const int64_t step = svcntw() > 16 ? 2 * svcntw() : svcntw();
#else
  const int64_t step = (int64_t)svcntw();
#endif
  for (int64_t at = 0; at < size; at += step) {
    const svbool_t inside = svwhilelt_b32(at, size);
    svfloat32_t values = svld1(inside, src + at);
#if USES_SVE2_UNDECLARED
    __asm__(".arch_extension sve2\nbsl %0.d, %0.d, %0.d, %0.d" : "+w"(values));
#endif
    svst1(inside, dst + at, svmax_x(inside, values, 0.0F));
  }
}
