/* Prints a C file of varied functions: loops, switches, calls, strings and floats. Always the same one. */
#include <stdio.h>

static unsigned next(unsigned bound) {
    static unsigned long state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % bound;
}

int main(void) {
    puts("int report(const char *, long); extern long table[];");
    for (unsigned function = 0; function < 60; function++) {
        printf("long f%u(long *v, long n, double d) {\n long s = %u;\n", function, next(1000));
        for (unsigned left = 2 + next(9); left > 0; left--) {
            unsigned a = 1 + next(99), b = 1 + next(99);
            switch (next(5)) {
            case 0: printf(" for (long i = 0; i < n; i++) s += v[i] * %u ^ (s >> %u);\n", a, b % 31); break;
            case 1: printf(" if (s %% %u == n) s += report(\"message %u\", s);\n", a, b); break;
            case 2: printf(" d = d * %u.25 + s; s ^= (long)d;\n", a); break;
            case 3: printf(" if (v[%u] > s) table[%u] += s / %u; else s -= v[%u];\n", a, b, a, b); break;
            default:
                puts(" switch (s & 7) {");
                for (unsigned i = 0; i < 6; i++) printf("  case %u: s = s * %u + v[%u]; break;\n", i, next(99), next(9));
                puts(" }");
            }
        }
        puts(" return s;\n}");
    }
    return 0;
}
