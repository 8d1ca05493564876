// The routines that AAPCS64 lets SME code call. The runtime of GCC 13 and older lacks them, so they are linked
// with each kernel that Clang builds for SME. They may change only x14 to x17, and what they return.
        .arch   armv8.2-a+sme
        .text

        .macro  routine name
        .weak   \name
        .hidden \name
        .type   \name, %function
        .variant_pcs \name
\name:
        .endm

// TPIDR2 is null, or points to the address of a buffer for ZA and then the number of its slices.
        .macro  for_each_slice operation, block
        ldr     x16, [\block]
        ldrh    w14, [\block, #8]
        cbz     x16, 2f
        mov     w15, #0
1:      cmp     w15, w14
        b.hs    2f
        \operation za[w15, 0], [x16]
        addsvl  x16, x16, #1
        add     w15, w15, #1
        b       1b
2:
        .endm

        routine __arm_tpidr2_save
        mrs     x17, tpidr2_el0
        cbz     x17, 3f
        for_each_slice str, x17
3:      ret

        routine __arm_tpidr2_restore
        for_each_slice ldr, x0
        ret

        routine __arm_za_disable
        mrs     x17, tpidr2_el0
        cbz     x17, 3f
        for_each_slice str, x17
3:      msr     tpidr2_el0, xzr
        smstop  za
        ret

// The two high bits say that there are SME and TPIDR2.
        routine __arm_sme_state
        mrs     x0, svcr
        orr     x0, x0, #0xc000000000000000
        mrs     x1, tpidr2_el0
        ret

// Only unwinding uses this. A CPU may have no SVE outside streaming mode, so it then says that there is none.
        routine __arm_get_current_vg
        mrs     x0, svcr
        ands    x0, x0, #1
        b.eq    1f
        rdsvl   x0, #1
        lsr     x0, x0, #3
1:      ret

        .section .note.GNU-stack, "", %progbits
