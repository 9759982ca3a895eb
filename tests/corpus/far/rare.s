# Relocations that only assembly, or the large code model, asks for. rare_parts.s has the definitions.
        .macro mix register
        imul $31, %r8, %r8
        add \register, %r8
        .endm

        .text
        .globl entry
entry:  xor %r8d, %r8d
        movzbl narrow(%rip), %eax;              mix %rax
        movzwl narrow+1(%rip), %eax;            mix %rax
        mov $sized@SIZE+1, %eax;                mix %rax
        mov size64(%rip), %rax;                 mix %rax
        lea relative(%rip), %rcx
        mov (%rcx), %rax;                       mix "(%rcx,%rax)"
        movswq 8(%rcx), %rax;                   mix "8(%rcx,%rax)"
        movsbq 10(%rcx), %rax;                  mix "10(%rcx,%rax)"

        lea _GLOBAL_OFFSET_TABLE_(%rip), %rdx
        movabs $sized@GOTOFF, %rax;             mix "(%rdx,%rax)"
        movabs $sized@GOT, %rax; mov (%rdx,%rax), %rax; mix (%rax)
        mov sized@GOT(%rdx), %rax;              mix (%rax)
        lea through_got(%rip), %rcx
        mov (%rcx), %rax; mov (%rcx,%rax), %rax; mix (%rax)
        cmpq $0, sized@GOTPCREL(%rip); setne %al; movzbl %al, %eax; mix %rax
        xor %eax, %eax; add local@GOTPCREL(%rip), %rax; mix (%rax)
        mov small@GOTPCREL(%rip), %rax;         mix %rax
        movabs $five@PLTOFF, %rax; add %rdx, %rax; call *%rax; mix %rax
        movabs $five@GOTPLT, %rax; call *(%rdx,%rax); mix %rax
        lea huge(%rip), %rax; mov $0x7ffffff, %ecx; movb $3, (%rax,%rcx); movzbl (%rax,%rcx), %eax; mix %rax
        mov %r8, %rax
        ret

        .section .rodata
narrow: .byte small
        .short small+0x1000
size64: .quad sized@SIZE
through_got:
        .quad sized@GOTPCREL
local:  .quad 77
        .section close, "a"
relative:
        .quad sized - .
        .short neighbour - .
        .byte neighbour - .
        .largecomm huge, 0x8000000, 32
        .section .note.GNU-stack, "", @progbits
