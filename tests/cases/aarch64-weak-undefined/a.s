        .weak absent
        .hidden absent
        .globl entry
entry:  mov x9, x30
        bl absent
        b absent
1:      adr x1, absent
        adr x2, 1b
        cmp x1, x2
        cset x0, eq
        .balign 8
        adrp x1, absent
        adrp x2, 2f
2:      cmp x1, x2
        cset x1, eq
        add x0, x0, x1, lsl 1
        adrp x1, :got:absent
        ldr x1, [x1, :got_lo12:absent]
        ldr x2, address
        ldr w3, distance
        orr x1, x1, x2
        orr x1, x1, x3
        cmp x1, 0
        cset x1, eq
        add x0, x0, x1, lsl 2
        ret x9
        .balign 8
address:  .quad absent
distance: .word absent - .
        .section .note.GNU-stack,"",@progbits
