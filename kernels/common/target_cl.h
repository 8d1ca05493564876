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
