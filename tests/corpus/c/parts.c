#include "parts.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

__thread long shared_per_thread = 100;
static __thread const char *name_per_thread = "seven..";
static __thread char aligned_per_thread[3] __attribute__((aligned(32))) = {1};
static char aligned_data[3] __attribute__((aligned(1 << 16))) = {1};
char big[300000];
long started;
ROW(second_row, 20);

__attribute__((constructor(500))) static void start(void) { started = 41; }
__attribute__((constructor)) static void go_on(void) { started++; }
__attribute__((destructor)) static void stop(void) { puts("stopped"); }
__attribute__((weak)) int overridden(void) { return 1; }

int twice(int n) { return 2 * n; }
static int squared(int n) { return n * n; }
/* GNU ld cannot link indirect functions in the large model. */
#ifdef __code_model_large__
int chosen(int n) { return squared(n); }
#else
static int (*choose(void))(int) { return squared; }
int chosen(int) __attribute__((ifunc("choose")));
#endif

int (*absolute_from_parts(void))(int) { return abs; }

long per_thread_sum(void) { return shared_per_thread + *name_per_thread++ + aligned_per_thread[0]++; }

int misalignment(void) {
    char *volatile per_thread = aligned_per_thread, *volatile data = aligned_data;
    return (uintptr_t)per_thread % 32 + (uintptr_t)data % (1 << 16);
}

#if defined __x86_64__ && !defined __code_model_large__
__attribute__((target_clones("avx2", "default")))
#endif
static int cloned(int n) { return n + 1; }

int classify(int n) {
    switch (n) {
    case 0: return rand();
    case 1: return atoi("1");
    case 2: return twice(n);
    case 3: return chosen(n);
    case 4: return cloned(n) + chosen(n);
    case 5: return putchar('5');
    default: abort();
    }
}
