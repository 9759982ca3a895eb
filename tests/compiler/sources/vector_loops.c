/* Loops that clang vectorises. `run` gives a hash of what each leaves behind. */
#include <stdint.h>

enum { SIZE = 1024 };

struct arrays {
    uint8_t b[3][3 * SIZE];
    int16_t h[3][SIZE];
    int32_t w[3][SIZE];
    uint64_t q[3][SIZE];
    float f[3][SIZE];
    double d[3][SIZE];
} all;

#define LOOPS(X) \
    X(axpy, f[0][i] = 1.5f * f[1][i] + f[2][i]) \
    X(quotient, d[0][i] = __builtin_sqrt(__builtin_fabs(d[1][i])) / (d[2][i] * d[2][i] + 1)) \
    X(sum, total += (uint32_t)w[1][i]) \
    X(dot, total += (uint32_t)(h[1][i] * h[2][i])) \
    X(maximum, total = total > (uint32_t)w[1][i] ? total : (uint32_t)w[1][i]) \
    X(count, total += b[1][i] == 'a') \
    X(distance, total += (uint32_t)__builtin_abs(b[1][i] - b[2][i])) \
    X(any, total = w[1][i] == 77 ? 1 : total) \
    X(average, b[0][i] = (uint8_t)((b[1][i] + b[2][i] + 1) >> 1)) \
    X(upper, b[0][i] = b[1][i] >= 'a' && b[1][i] <= 'z' ? b[1][i] - 32 : b[1][i]) \
    X(clamp, h[0][i] = (int16_t)(w[1][i] > 999 ? 999 : w[1][i] < -999 ? -999 : w[1][i])) \
    X(choose, d[0][i] = w[1][i] > w[2][i] ? d[1][i] : 2.0) \
    X(guarded, if (w[1][i] > 0) w[0][i] = w[2][i]) \
    X(widen, q[0][i] = q[1][i] + (uint64_t)w[1][i]) \
    X(mix, q[0][i] = (q[1][i] ^ q[1][i] >> 29) * 0x9e3779b97f4a7c15) \
    X(smaller, q[0][i] = q[1][i] < q[2][i] ? q[1][i] : q[2][i]) \
    X(divide, w[0][i] = w[1][i] / 10 + w[2][i] % 7) \
    X(shift, w[0][i] = w[1][i] >> (w[2][i] & 15)) \
    X(steps, w[0][i] = i * i + n) \
    X(reverse, h[0][i] = h[1][SIZE - 1 - i]) \
    X(convert, f[0][i] = (float)(w[1][i] + (int)d[1][i] / 2 * (w[1][i] == 0))) \
    X(pairs, h[0][i] = (int16_t)(b[1][2 * i] * b[1][2 * i + 1])) \
    X(grey, b[0][i] = (uint8_t)((77 * b[1][3 * i] + 150 * b[1][3 * i + 1] + 29 * b[1][3 * i + 2]) >> 8)) \
    X(look_up, f[0][i] = f[1][b[1][i]] * f[2][i]) \
    X(filter, h[0][i] = (int16_t)((h[1][i] * 3 + h[2][i] * 7 + w[1][i] % 999 * 11) >> 4)) \
    X(lighten, b[0][i] = (uint8_t)(b[1][i] + b[2][i] > 255 ? 255 : b[1][i] + b[2][i])) \
    X(top, (h[0][i] = (int16_t)((uint32_t)w[1][i] >> 16), b[0][i] = (uint8_t)((uint32_t)w[2][i] >> 23))) \
    X(bytes, b[0][i] = (uint8_t)__builtin_fminf(__builtin_fmaxf(f[1][i], 0), 255)) \
    X(large, d[0][i] = (double)q[1][i]) \
    X(swap, w[0][i] = (int32_t)__builtin_bswap32((uint32_t)w[1][i]))

#define b all.b
#define h all.h
#define w all.w
#define q all.q
#define f all.f
#define d all.d

#define DEFINE(name, step) \
    __attribute__((noinline)) uint32_t name(int n) { \
        uint32_t total = 0; \
        for (int i = 0; i < n; i++) step; \
        return total; \
    }
LOOPS(DEFINE)

typedef double quad __attribute__((vector_size(32)));

/* Scalars of each kind live beside wide vectors, and across a call. */
__attribute__((noinline)) uint32_t mixed(int n) {
    quad sums = {0, 1, 2, 3};
    long double extended = 1;
    float single = 0;
    for (int i = 0; i < n; i++) {
        sums = sums * 0.5 + d[1][i];
        extended = sums[3] > single ? extended / 3 + sums[1] : -extended;
        single = (float)((int)single % 5) - __builtin_floorf(f[1][i]) + (float)(sum(i % 4) % 9);
        d[0][i] = (double)extended + __builtin_copysign(sums[2], single);
    }
    return (uint32_t)(int)sums[0];
}

static uint64_t hash(uint64_t value) {
    for (unsigned i = 0; i < sizeof all; i++) value = value * 31 + ((uint8_t *)&all)[i];
    return value;
}

void run(const uint64_t *in, uint64_t *out) {
    uint64_t state = *in;
    for (unsigned i = 0; i < sizeof all; i++) {
        state = state * 6364136223846793005 + 1;
        ((uint8_t *)&all)[i] = (uint8_t)(state >> 56);
    }
    for (int row = 0; row < 3; row++)
        for (int i = 0; i < SIZE; i++) d[row][i] = f[row][i] = h[row][i] / 7.0f;
#define RUN(name, step) *out++ = hash(name(SIZE - 3));
    LOOPS(RUN)
    RUN(mixed, )
}
