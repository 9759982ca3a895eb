/* Vectors in calls. One compiler builds this with CALLER, and another with CALLEE. */
#include <stdarg.h>
#include <string.h>

#if defined __AVX512F__
#define WIDEST 64
#elif defined __AVX__
#define WIDEST 32
#else
#define WIDEST 16
#endif

typedef unsigned short small __attribute__((vector_size(8)));
typedef unsigned usual __attribute__((vector_size(16)));
typedef unsigned wide __attribute__((vector_size(WIDEST)));
struct holder { wide only; };
struct mixed { usual vector; long number; };

wide many(wide a, small b, wide c, usual d, long e, wide f, wide g, wide h, wide i, usual j, wide k);
struct holder held(struct holder a, struct mixed b, wide c);
wide variadic(int count, ...);

#ifdef CALLEE
wide many(wide a, small b, wide c, usual d, long e, wide f, wide g, wide h, wide i, usual j, wide k) {
    return a + 3 * c + 5 * f + 7 * g + 9 * h + 11 * i + 13 * k + (unsigned)(b[0] + 2 * b[3] + d[3] + 3 * j[2] + e);
}

struct holder held(struct holder a, struct mixed b, wide c) {
    return (struct holder){a.only * (b.vector[3] + (unsigned)b.number) - c};
}

wide variadic(int count, ...) {
    wide sum = {0};
    va_list list;
    va_start(list, count);
    while (count--) {
        usual factor = va_arg(list, usual);
        sum = sum * factor[3] + va_arg(list, wide);
    }
    va_end(list);
    return sum;
}
#else
void run(const wide *in, wide *out) {
    small s;
    usual u[5];
    memcpy(&s, in + 8, sizeof s);
    memcpy(u, in + 9, sizeof u);
    out[0] = many(in[0], s, in[1], u[0], 5, in[2], in[3], in[4], in[5], u[1], in[6]);
    out[1] = held((struct holder){in[0]}, (struct mixed){u[2], 7}, in[7]).only;
    out[2] = variadic(5, u[0], in[0], u[1], in[1], u[2], in[2], u[3], in[3], u[4], in[4]);
}
#endif
