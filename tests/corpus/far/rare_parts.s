        .globl small, sized, neighbour, five
        .set small, 0x42
        .text
five:   mov $5, %eax
        ret
        .data
        .type sized, @object
sized:  .quad 9, 0, 0
        .size sized, 24
        .section close, "a"
neighbour:
        .quad 13
        .section .note.GNU-stack, "", @progbits
