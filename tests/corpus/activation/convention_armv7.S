// void scale(const float* src, float* dst, int begin, int end, int step, float factor)
// It uses all that a function must put back: r4, r11, d8, FPSCR and the stack. `step` lies on the stack.
        .syntax unified
        .arm
        .text
        .global scale
        .type   scale, %function
scale:
        ldr     r12, [sp]
#if R11_NOT_SAVED
        push    {r4, r10}
#else
        push    {r4, r11}
#endif
        vpush   {d8}
#if SPILL_PAST_THE_FRAME
        str     r0, [sp, #20]
#endif
        vmrs    r11, fpscr
        orr     r4, r11, #1 << 24
        vmsr    fpscr, r4
        vmov    s17, s0
        b       2f
1:      add     r4, r0, r2, lsl #2
        vldr    s1, [r4]
        vmul.f32 s1, s1, s17
        add     r4, r1, r2, lsl #2
        vstr    s1, [r4]
        add     r2, r2, r12
2:      cmp     r2, r3
        blt     1b
#if !FLUSH_TO_ZERO_LEFT_ON
        // The flags are the function's to change.
        orr     r11, r11, #0x80000000
        vmsr    fpscr, r11
#endif
#if D8_NOT_RESTORED
        add     sp, sp, #8
#else
        vpop    {d8}
#endif
#if R11_NOT_SAVED
        pop     {r4, r10}
#elif FRAME_NOT_POPPED
        ldm     sp, {r4, r11}
#else
        pop     {r4, r11}
#endif
        bx      lr
        .size   scale, . - scale
        .section .note.GNU-stack, "", %progbits
