# Far accesses behind data, which must not be read as instructions. `own` pins this code to low addresses.
        .text
        .globl entry
        .type entry, @function
entry:  mov $own, %eax
        push %rax
        call first@PLT
        call second@PLT
        add word(%rip), %rax
        pop %rcx
        ret
        .byte 0x48, 0xb8

        .globl first
        .type first, @function
first:  incq word(%rip)
        jmp 1f
        .byte 0xff, 0xff
1:      jmp second@PLT
        .byte 0x48, 0xb8, 0xff

        .globl second
        .type second, @function
second: mov table+8(%rip), %rax
        ret

        .data
own:    .quad 0
        .section .note.GNU-stack, "", @progbits
