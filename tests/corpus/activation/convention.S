// void scale(const float* src, float* dst, int begin, int end, four unused longs, short step, float factor)
// It uses all that a function must put back: x19, x29, d15, FPCR and the stack. `step` lies on the stack.
        .text
        .global scale
        .type   scale, %function
scale:
#if STACK_ARGUMENT_READ_WHOLE
        ldr     x9, [sp]
#else
        ldrsh   x9, [sp]
#endif
        // A function may change its own arguments.
        str     xzr, [sp]
        stp     x29, x30, [sp, #-48]!
        mov     x29, sp
        stp     x19, x28, [sp, #16]
        str     d15, [sp, #32]
#if SPILL_PAST_THE_FRAME
        str     x0, [sp, #56]
#endif
        mrs     x28, fpcr
        orr     x10, x28, #1 << 24
        msr     fpcr, x10
#if UPPER_HALF_OF_INT_USED
        mov     x19, x2
#else
        sxtw    x19, w2
#endif
#if UPPER_LANES_OF_FLOAT_USED
        faddp   s15, v0.2s
#else
        fmov    s15, s0
#endif
        b       2f
1:      ldr     s1, [x0, x19, lsl #2]
        fmul    s1, s1, s15
        str     s1, [x1, x19, lsl #2]
        add     x19, x19, x9
2:      cmp     x19, w3, sxtw
        b.lt    1b
#if FLUSH_TO_ZERO_LEFT_ON_IN_LATER_SHARES
        cbnz    w2, 3f
#endif
#if !FLUSH_TO_ZERO_LEFT_ON
        msr     fpcr, x28
#endif
3:
#if LOW_HALF_OF_D15_RESTORED
        ldr     s15, [sp, #32]
#else
        ldr     d15, [sp, #32]
#endif
#if PAIR_RESTORED_IN_WRONG_ORDER
        ldp     x28, x19, [sp, #16]
#else
        ldp     x19, x28, [sp, #16]
#endif
#if FRAME_POINTER_NOT_RESTORED
        add     sp, sp, #48
#elif FRAME_POPPED_SHORT
        ldp     x29, x30, [sp], #32
#else
        ldp     x29, x30, [sp], #48
#endif
        ret
        .size   scale, . - scale
        .section .note.GNU-stack, "", %progbits
