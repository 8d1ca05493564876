// void absolute(const float* src, float* dst, long size)
        .text
        .global absolute
        .type   absolute, %function
absolute:
        lsr     x3, x2, #2
#if TAIL_MASK_ONE_BIT_SHORT
        and     x2, x2, #1
#else
        and     x2, x2, #3
#endif
        cbz     x3, 2f
1:      ldr     q0, [x0], #16
#if NEXT_VECTOR_LOADED_EARLY
        ldr     q1, [x0]
#endif
#if CALLERS_REGISTER_NOT_RESTORED
        fabs    v8.4s, v0.4s
        str     q8, [x1], #16
#else
        fabs    v0.4s, v0.4s
        str     q0, [x1], #16
#endif
        subs    x3, x3, #1
        b.ne    1b
2:      cbz     x2, 4f
3:      ldr     s0, [x0], #4
        fabs    s0, s0
        str     s0, [x1], #4
        subs    x2, x2, #1
        b.ne    3b
4:      ret
        .size   absolute, . - absolute
        .section .note.GNU-stack, "", %progbits
