# Every kind of instruction that reaches outside data with 32 bits. The use of `own` pins this code to low
# addresses, far from the shared library with the variables. Each step mixes what it saw into %r12.
        .macro mix register
        imul $31, %r12, %r12
        add \register, %r12
        .endm

        .text
        .globl entry
        .type entry, @function
entry:  .cfi_startproc
        push %r12
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %r12, 0
        push %rbx
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %rbx, 0
        sub $24, %rsp
        .cfi_adjust_cfa_offset 24
        mov $own, %eax
        mov (%rax), %r12

        # Loads, stores and arithmetic, some with an immediate after the field.
        mov word(%rip), %r9;                    mix %r9
        mov word(%rip), %r10d;                  mix %r10
        movzbl word+1(%rip), %eax;              mix %rax
        movslq word(%rip), %rsi;                mix %rsi
        addq $0x1234, word(%rip)
        movb $9, word+2(%rip)
        imul $3, word(%rip), %rdi;              mix %rdi
        mov $0x500, %eax
        xor %ah, word(%rip)
        lock xadd %rax, word(%rip);             mix %rax
        mulq word(%rip);                        mix %rax; mix %rdx
        movups table(%rip), %xmm1
        paddq %xmm1, %xmm1
        movups %xmm1, table(%rip)

        # Flags, registers and the red zone survive.
        mov $1, %esi; mov $2, %edi; mov $3, %ebx; movq $4, -8(%rsp); movq $5, -128(%rsp)
        stc
        mov %r12, word(%rip)
        adc $0, %r12
        cmp %r12, word(%rip)
        setne %al; movzbl %al, %eax;            mix %rax
        mix %rsi; mix %rdi; mix %rbx; mix -8(%rsp); mix -128(%rsp)

        # Absolute addresses, with base and index registers.
        mov table(,%rsi,8), %rax;               mix %rax
        mov $8, %ecx
        add table(%rcx,%rdi,8), %rax;           mix %rax
        incq table(%rcx)
        mov table+8, %rax;                      mix %rax
        lea table(%rcx), %rax;                  mix (%rax)
        lea table+16(%rip), %rax;               mix (%rax)

        # Addresses as immediates.
        mov $table+24, %eax;                    mix (%rax)
        movq $table, %r10;                      mix (%r10)
        movq $table+8, 8(%rsp); mov 8(%rsp), %rax; mix (%rax)
        movq $table+16, own(%rip); mov own(%rip), %rax; mix (%rax)
        movq $own, pointer(%rip); cmpq $own, pointer(%rip); sete %al; movzbl %al, %eax; mix %rax
        movq $table, pointer(%rip); mov pointer(%rip), %rax; mix (%rax)
        cmp $table, %rax; sete %cl;             mix %rcx
        sub $table, %rax;                       mix %rax
        add $table+8, %rax;                     mix (%rax)
        push $table; pop %rax;                  mix (%rax)
        push word(%rip); pop %rax;              mix %rax

        # Calls and jumps.
        mov $5, %edi; call *callback(%rip);     mix %rax
        mov $3, %r11d; mov $4, %esi; call *callback(%rip); mix %r11; mix %rsi
        mov $6, %edi; call jump_through;        mix %rax
        mov $7, %edi; xor %ecx, %ecx; call *callback(,%rcx,8); mix %rax
        mov $8, %edi; mov $triple, %eax; call *%rax; mix %rax
        cmpq $triple, callback(%rip); sete %al; movzbl %al, %eax; mix %rax
        mov $9, %edi
        .byte 0xe8
        .long triple - . - 4
        mix %rax

        mov %r12, %rax
        add $24, %rsp
        pop %rbx
        pop %r12
        ret
        .cfi_endproc

jump_through:
        jmp *callback(%rip)

        .data
own:    .quad 11
        .section .note.GNU-stack, "", @progbits
