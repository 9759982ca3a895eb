/* Frames, jumps and linkages. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define OPAQUE __attribute__((noinline, weak))
#define SHOW(value) printf("%s = %ld\n", #value, (long)(value))

OPAQUE long same(long value) { return value; }
OPAQUE long misalignment(void *address, long align) { return (uintptr_t)address % align; }
OPAQUE long nine(long a, long b, long c, long d, long e, long f, long g, long h, long double i) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + (long)i;
}

/* Arguments on the stack lie below the arrays, and the trips overflow the stack unless each gives its array back. */
OPAQUE long variable_arrays(long size) {
    _Alignas(256) char fixed[300];
    long sum = misalignment(fixed, 256), *kept = alloca(size * sizeof *kept);
    char *aligned = __builtin_alloca_with_align(size, 1024);
    memset(fixed, 1, sizeof fixed), memset(aligned, 2, size), memset(kept, 3, size * sizeof *kept);
    for (long trip = 0; trip < 100000; trip++) {
        long array[size + trip % 7];
        array[0] = trip, array[size - 1] = size;
        sum += misalignment(array, 16) + nine(1, 2, 3, 4, 5, 6, trip, -trip, 9) + array[same(0)] + array[size - 1];
    }
    return sum + misalignment(aligned, 128) + fixed[same(299)] + aligned[size - 1] + kept[0] % 1000;
}

static sigjmp_buf escape;
static void leave(int signal) { siglongjmp(escape, signal); }
OPAQUE void large_frame(void) {
    char buffer[200000];
    buffer[same(0)] = 1, same((long)buffer);
}
OPAQUE void large_alloca(void) {
    char *buffer = alloca(same(200000));
    buffer[0] = 1, same((long)buffer);
}

/* The frame reaches past the guard page, into memory that could be written. */
static int hits_the_guard(void (*function)(void)) {
    static char for_signals[1 << 16];
    char *region = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(region + (1 << 19), 4096, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = for_signals, .ss_size = sizeof for_signals}, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK | SA_RESETHAND}, 0);
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = region + (1 << 19), .ss_size = 1 << 16}, there.uc_link = &here;
    makecontext(&there, function, 0);
    if (sigsetjmp(escape, 1)) return 1;
    swapcontext(&here, &there);
    return 0;
}

static jmp_buf again;
OPAQUE void jump_if(long value) {
    if (value) longjmp(again, 1);
}

/* What is set before setjmp survives all that is worked out after it. */
OPAQUE long jumps_back(long x) {
    long a = same(x + 1), b = same(x * 3), c = same(x ^ 9);
    double d = same(x) / 4.0;
    volatile int trips = 0;
    if (setjmp(again) && trips > 2) return a + b * c + d * 8;
    trips++;
    long e = same(5), f = same(6), g = same(7), h = same(8), i = same(9), j = same(10), k = same(11);
    jump_if(nine(e, f, g, h, i, j, k, same(1), same(2) / 3.0));
    return e + f + g + h + i + j + k;
}

#define MANY long n, long a, long b, long c, long d, long e, long f, long g, double x
long odd_step(MANY);
OPAQUE long even_step(MANY) {
    if (n == 0) return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + x;
    __attribute__((musttail)) return odd_step(n - 1, b, c, d, e, f, g, a + 1, x + 1);
}
OPAQUE long odd_step(MANY) {
    long (*volatile next)(MANY) = even_step;
    __attribute__((musttail)) return next(n, a, b, c, d, e, g, f, x);
}

OPAQUE long interpret(const char *code) {
    static const void *const labels[] = {&&add, &&swap, &&call, &&stop};
    static const int distances[] = {&&add - &&add, &&swap - &&add, &&call - &&add, &&stop - &&add};
    long a = 1, b = 2, t;
    double x = 0.5;
    goto *labels[*code++ - '0'];
add:
    a += b, x *= 3;
    goto *labels[*code++ - '0'];
swap:
    t = a, a = b, b = t;
    goto *(&&add + distances[*code++ - '0']);
call:
    b = same(b * 7);
    goto *labels[*code++ - '0'];
stop:
    return a * 1000 + b + x;
}

__thread long counter = 5;
static __thread _Alignas(64) char zeroes[100];
__attribute__((tls_model("initial-exec"))) __thread short early = 9;
static void *in_thread(void *step) {
    zeroes[same(99)]++, counter += (long)step, early *= 2;
    return (void *)(counter + zeroes[99] + early + misalignment(zeroes, 64));
}

static long order;
__attribute__((constructor(300))) static void second(void) { order = order * 10 + same(2); }
__attribute__((constructor)) static void third(void) { order = order * 10 + same(3); }
__attribute__((constructor(200))) static void first(void) { order = order * 10 + same(1); }
__attribute__((destructor(200))) static void last(void) { puts("last"); }
__attribute__((destructor)) static void not_last(void) { puts("not last"); }

long table[3] = {4, 5, 6};
extern long table_alias[3] __attribute__((alias("table")));
long original(long x) { return x + 1; }
long weak_alias(long) __attribute__((weak, alias("original")));
extern long absent(void) __attribute__((weak));
static long doubled(long x) { return 2 * x; }
__attribute__((used)) static void *resolve(void) { return doubled; }
long chosen(long) __attribute__((ifunc("resolve")));
long (*pointers[])(long) = {chosen, weak_alias};
__attribute__((section("listed"), used)) static const long listed_a = 20;
__attribute__((section("listed"), used)) static const long listed_b = 22;
extern const long __start_listed[], __stop_listed[];

/* The caller keeps values in registers that C's callees may change. */
__attribute__((preserve_most)) OPAQUE void keeps_most(long *to, long value) { *to += printf("%ld %ld %ld %ld\n", value, 1L, 2L, 3L); }
__attribute__((preserve_all)) OPAQUE void keeps_all(long *to, double value) { *to += printf("%f %f\n", value, value * 2); }
OPAQUE long preserved(long a, long b, long c, long d, double x) {
    long sum = 0;
    keeps_most(&sum, a), keeps_all(&sum, x);
    return sum + a * b + c * d + x;
}

OPAQUE long double variadic(int count, ...) {
    va_list list, copy;
    va_start(list, count), va_copy(copy, list);
    long double sum = 0;
    while (count--) sum += va_arg(list, int), sum *= va_arg(list, double), sum -= va_arg(list, long double);
    vprintf("%d %f %Lf\n", copy);
    va_end(list), va_end(copy);
    return sum;
}

OPAQUE long own_frame(void) {
    void **frame = __builtin_frame_address(0);
    __builtin_unwind_init();
    __builtin_prefetch(frame), __builtin___clear_cache((char *)frame, (char *)frame + 8);
    return (frame[1] == __builtin_return_address(0)) + 2 * (__builtin_dwarf_cfa() == frame + 2);
}

long entry(void) {
    SHOW(variable_arrays(33));
    SHOW(hits_the_guard(large_frame));
    SHOW(hits_the_guard(large_alloca));
    SHOW(jumps_back(14));
    SHOW(even_step(1000000, 1, 2, 3, 4, 5, 6, 7, 0.5));
    SHOW(interpret("01201102013"));
    pthread_t thread;
    void *result;
    pthread_create(&thread, 0, in_thread, (void *)100), pthread_join(thread, &result);
    SHOW(result), SHOW(in_thread(0)), SHOW(order);
    SHOW(table_alias[same(2)] + weak_alias(1) + chosen(10) + pointers[0](100) + pointers[1](1000) + !absent);
    SHOW(__start_listed[0] + __stop_listed[-1]);
    SHOW(preserved(2, 3, 4, 5, 6.5));
    SHOW(variadic(3, 1, 2.0, 3.0L, 4, 5.0, 6.0L, 7, 8.0, 9.0L));
    SHOW(own_frame());
    SHOW(__builtin_thread_pointer() == (void *)pthread_self());
    SHOW(__builtin_readcyclecounter() != 0);
    __asm__ volatile("" : : "r"(&result) : "memory");
    return 0;
}
