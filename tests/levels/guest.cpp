// Everything that must stay the same when a library changes tiers.
#include "guest.h"

#include <stdarg.h>
#include <stdlib.h>

long constructions;
static long calls;
static thread_local long own_calls = 100;
thread_local long shared_calls;
extern "C" void absent() __attribute__((weak));

static struct Start {
    Start() { constructions++; }
} start;

static __attribute__((noinline)) long hidden(long n) { return n + calls; }
long Square::area() const { return side * side; }
Square::Square(long side) : side(side) {}

// Its table is only read, so each tier can have a copy.
static __attribute__((noinline)) long interpret(const unsigned char *code, void **place) {
    static void *const table[] = {&&add, &&twice, &&end};
    long value = 0;
    goto *table[*code++];
add:
    value += 3;
    goto *table[*code++];
twice:
    value *= 2;
    goto *table[*code++];
end:
    *place = here();
    return value;
}

// Its labels outlive a call, so it must keep its first code.
static __attribute__((noinline)) long resume() {
    static void *volatile next;
    if (next) goto *next;
one:
    next = &&two;
    return 1;
two:
    next = &&one;
    return 2;
}

static __attribute__((noinline)) double sum(int count, ...) {
    va_list list;
    va_start(list, count);
    double total = 0;
    while (count--) total += va_arg(list, double) * va_arg(list, long);
    va_end(list);
    return total;
}

extern "C" {
long count() { return hidden(0) * 0 + ++calls; }
long count_in_thread() { return ++own_calls * 1000 + other_unit_count(); }
long count_inline() { return tally(); }
long alternate() { return resume(); }
long place() { return (long)here() + 1; }
long interpreter_place() {
    static volatile unsigned char first = 0;
    unsigned char code[] = {first, 1, 0, 2};
    void *place;
    return interpret(code, &place) == 9 ? (long)place : 0;
}

long addresses() {
    const void *all[] = {(void *)hidden, (void *)count, (void *)tally, (void *)other_unit_count, (void *)absent, (void *)free,
                         &calls, &own_calls, &shared_calls, &constructions, "a literal"};
    unsigned long mixed = 0;
    for (const void *volatile each : all) mixed = mixed * 31 + (unsigned long)each;
    return mixed;
}

// `back` runs with frames of this library below it, and then an exception passes through them.
long unwind(void (*back)(), long n) {
    long cleanups = 0;
    try {
        Square square(n);
        descend(back, square, 3, &cleanups);
    } catch (const Failure &failure) {
        return failure.area * 10 + cleanups + (long)sum(2, 0.5, 2L, 0.25, -4L);
    }
    return -1;
}

double spin(long rounds, double step) {
    double total = 0;
    for (volatile long round = 0; round < rounds; round = round + 1) total += step;
    return total;
}
}
