// ON_CPU is 1 where the compiler targets a CPU directly, as PoCL's does. It only chooses the cheaper of two
// forms, and both are right everywhere, so -DON_CPU=0 checks the GPU's forms on a CPU.
#pragma once

#ifndef ON_CPU
#if defined(__x86_64__) || defined(__aarch64__)
#define ON_CPU 1
#else
#define ON_CPU 0
#endif
#endif

// Whether a vector of floats is one AVX-512 register.
#if ON_CPU && defined(__AVX512F__) && VEC_SIZE == 16
#define IN_AVX512 1
#else
#define IN_AVX512 0
#endif
