/* What clang makes of arithmetic and of math.h. In its strict model, the rounding mode and the flags count too. */
#define _GNU_SOURCE
#include <complex.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>

#define SHOW(value) (feclearexcept(FE_ALL_EXCEPT), show(#value, value))

__attribute__((noinline)) static void show(const char *text, long double value) {
    int flags = STRICT ? fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW) : 0;
    printf("%s = %La %x\n", text, value != value ? -1 : value, flags);
}

#define TRY(T, f)                                                                                          \
    __attribute__((noinline)) static void try_##f(T a, T b) {                                              \
        volatile T x = a, y = b;                                                                           \
        int exponent;                                                                                      \
        T whole, sine, cosine;                                                                             \
        SHOW(x + y), SHOW(x - y), SHOW(x * y), SHOW(x / y), SHOW(x * y + x), SHOW(-x);                     \
        SHOW(x < y), SHOW(x >= y), SHOW(x == y), SHOW(x != y), SHOW(isless(x, y)), SHOW(isunordered(x, y)); \
        SHOW((float)x), SHOW((double)x), SHOW((T)(__float128)x), SHOW(sqrt##f(x)), SHOW(fabs##f(x));       \
        SHOW(floor##f(x)), SHOW(ceil##f(x)), SHOW(trunc##f(x)), SHOW(round##f(x)), SHOW(rint##f(x));       \
        SHOW(nearbyint##f(x)), SHOW(fma##f(x, y, x)), SHOW(fmod##f(x, y)), SHOW(pow##f(x, y));             \
        SHOW(fmax##f(x, y)), SHOW(fmin##f(x, y)), SHOW(copysign##f(x, y)), SHOW(ldexp##f(x, 3));           \
        SHOW(sin##f(x)), SHOW(exp##f(x)), SHOW(log##f(x)), SHOW(tanh##f(x)), SHOW(atan2##f(x, y));         \
        SHOW(modf##f(x, &whole)), SHOW(whole), sincos##f(x, &sine, &cosine), SHOW(sine), SHOW(cosine);     \
        SHOW(isnan(x)), SHOW(isinf(x)), SHOW(isnormal(x)), SHOW(fpclassify(x)), SHOW(!signbit(x));         \
        SHOW(__builtin_powi##f(x, 3)), SHOW(__imag__((x + y * I) * (y - x * I)));                          \
        /* More values wait than the x87 has registers, and some wait for a call or a branch. */          \
        SHOW((x - y) / ((x / y) - ((y - 1) / ((x - 2) - ((y / 3) / ((x - 4) - ((y - 5) / (x / 6 - y)))))))); \
        SHOW((x - 1) / (y - exp##f(x) / (x < y - 1 ? x - y : y / x))), whole = x - y, SHOW(whole / (x - whole * whole)); \
        if (!(fabsl(x) < 1e19L)) return;                                                                   \
        SHOW(frexp##f(x, &exponent)), SHOW(exponent), SHOW((unsigned long)fabs##f(x)), SHOW((__int128)x);  \
        volatile unsigned long large = fabs##f(x);                                                         \
        SHOW((T)large), SHOW((T)(large | 1)), SHOW((T)(long)~large), SHOW((T)(unsigned)large);             \
        if (fabs##f(x) < 1e9) SHOW((int)x), SHOW(lrint##f(x)), SHOW(llround##f(x));                        \
    }

TRY(float, f)
TRY(double, )
TRY(long double, l)

long entry(void) {
    static const long double values[] = {0, 0.1L, -2.5, 7, 9.9e18L, 1e300, -INFINITY, NAN};
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    for (int mode = 0; mode < (STRICT ? 4 : 1); mode++) {
        fesetround(modes[mode]);
        SHOW(__builtin_flt_rounds());
        for (int i = 0; i < 64; i++) {
            long double x = values[i / 8], y = values[i % 8];
            printf("%La and %La\n", x, y);
            try_f(x, y), try_(x, y), try_l(x, y);
        }
    }
    fesetround(FE_TONEAREST);
    return 0;
}
