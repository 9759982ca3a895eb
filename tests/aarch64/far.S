// Instructions with a short reach, on symbols far from the code and from each other. `one` and `two` each hold
// -5 and 6, and `callee` returns 7. `entry` returns the line of the first check that fails, or 0.

#define IS(value, expected) mov x0, __LINE__; cmp value, expected; b.ne done
// A detour must keep the flags, the stack pointer and the registers that veneers may use.
#define KEEPING(...) mov x16, 16; mov x17, 17; cmp x16, x17; __VA_ARGS__; cset x2, lt; mov x3, sp; \
        IS(x2, 1); IS(x3, x10); IS(x16, 16); IS(x17, 17)
#define TAKEN(...) adr x30, 1f; __VA_ARGS__; 1: mov x1, x0

        .macro check symbol
        ldr x9, =\symbol
        KEEPING(adr x1, \symbol + 3); sub x1, x1, 3; IS(x1, x9)
        KEEPING(adrp x1, \symbol + 8); ldr x1, [x1, :lo12:\symbol + 8]; IS(x1, 6)
        KEEPING(ldr x1, \symbol); IS(x1, -5)
        KEEPING(ldr w1, \symbol); mov w4, -5; IS(x1, x4)
        KEEPING(ldrsw x1, \symbol); IS(x1, -5)
        KEEPING(ldr xzr, \symbol)
        KEEPING(prfm pldl1keep, \symbol)
        KEEPING(ldr s16, \symbol); fmov x1, d16; IS(x1, x4)
        KEEPING(ldr d1, \symbol); fmov x1, d1; IS(x1, -5); mov x1, v1.d[1]; IS(x1, 0)
        KEEPING(ldr q31, \symbol); mov x1, v31.d[1]; IS(x1, 6)
        ldr x16, \symbol + 8; IS(x16, 6)
        .endm

        .globl entry
entry:  stp x29, x30, [sp, -16]!
        mov x10, sp
        check one
        check two
        check own
        mov x0, 0; TAKEN(cbz x0, callee); IS(x1, 7)
        mov x0, 0; TAKEN(cbnz x0, callee); IS(x1, 0)
        mov x0, 4; TAKEN(tbnz x0, 2, callee); IS(x1, 7)
        mov x0, 4; TAKEN(tbz x0, 2, callee); IS(x1, 4)
        mov x0, 4; cmp x0, 5; TAKEN(b.lt callee); IS(x1, 7)
        mov x0, 4; cmp x0, 5; TAKEN(b.gt callee); IS(x1, 4)
        mov x0, 0
done:   ldp x29, x30, [sp], 16
        ret

        .data
        .balign 16
own:    .quad -5, 6
