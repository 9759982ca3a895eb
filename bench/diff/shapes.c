/* shapes SHAPE SCALE SIDE: prints x86-64 assembly of an unusual shape. Sides 0 and 1 differ here and there. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned next(unsigned bound) {
    static unsigned long state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % bound;
}

/* One function of few kinds of instruction, with an insertion in every fiftieth block. */
static void huge(unsigned blocks, int side) {
    puts(".globl f\n.type f, @function\nf:");
    for (unsigned block = 0; block < blocks; block++) {
        printf(".L%u: mov %u(%%rdi), %%rax\nadd $%u, %%rax\njz .L%u\ncall g%u\n", block, 8 * next(16), next(9), next(blocks),
               next(20));
        if (side && block % 50 == 0) puts("inc %rbx");
    }
    puts(".size f, . - f");
}

/* Functions that differ only in their names, each with a section and a string of its own. */
static void alike(unsigned functions, int side) {
    for (unsigned n = 0; n < functions; n++) {
        unsigned name = side ? functions - 1 - n : n;
        printf(".section .rodata\n.L%u: .string \"same\"\n.section .text.f%u, \"ax\"\n", n, name);
        printf(".globl f%u\n.type f%u, @function\nf%u: push %%rbx\nlea .L%u(%%rip), %%rdi\n", name, name, name, n);
        printf("call puts\nadd $%d, %%eax\npop %%rbx\nret\n.size f%u, . - f%u\n", side && n % 100 == 0 ? 2 : 1, name, name);
    }
}

int main(int count, char **arguments) {
    if (count != 4) return 2;
    unsigned scale = (unsigned)atoi(arguments[2]);
    (strcmp(arguments[1], "huge") == 0 ? huge : alike)(10000 * scale, atoi(arguments[3]));
    return 0;
}
