// void relu(const float* src, float* dst, long size), by way of a slice of ZA.
        .text
        .global relu
        .type   relu, %function
relu:
#if !D8_NOT_SAVED_AROUND_SMSTART
        stp     d8, d9, [sp, #-64]!
#else
        sub     sp, sp, #64
#endif
        stp     d10, d11, [sp, #16]
        stp     d12, d13, [sp, #32]
        stp     d14, d15, [sp, #48]
#if LENGTH_READ_OUTSIDE_STREAMING_MODE
        .arch_extension sve
        cntw    x4
        smstart
#else
        smstart
        cntw    x4
#endif
        mov     x3, #0
        mov     w12, #0
#if NEON_IN_STREAMING_MODE
        movi    v1.4s, #0
#endif
1:      whilelt p0.s, x3, x2
        ld1w    {za0h.s[w12, 0]}, p0/z, [x0, x3, lsl #2]
        mova    z0.s, p0/m, za0h.s[w12, 0]
        fmax    z0.s, p0/m, z0.s, #0.0
        st1w    z0.s, p0, [x1, x3, lsl #2]
        add     x3, x3, x4
        cmp     x3, x2
        b.lt    1b
#if ZA_LEFT_ON
        smstop  sm
#elif STREAMING_MODE_LEFT_ON
        smstop  za
#else
        smstop
#endif
        ldp     d10, d11, [sp, #16]
        ldp     d12, d13, [sp, #32]
        ldp     d14, d15, [sp, #48]
#if !D8_NOT_SAVED_AROUND_SMSTART
        ldp     d8, d9, [sp]
#endif
        add     sp, sp, #64
        ret
        .size   relu, . - relu
        .section .note.GNU-stack, "", %progbits
