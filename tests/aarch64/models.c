/* A little of everything that a code model changes. Built twice: once with -DDEFINITIONS. */
#include <stdio.h>
#include <stdlib.h>

extern struct record { char tag; short small; int middle; long large; double real; __int128 wide; } shared;
extern __thread long theirs[4];
extern long absent __attribute__((weak));
long twice(long);

#ifdef DEFINITIONS
struct record shared = {1, 2, 3, 4, 5.5, 6};
__thread long theirs[4] = {10, 20, 30, 40};
long twice(long n) { return 2 * n; }
#else
static volatile struct record own = {7, 8, 9, 10, 11.5, 12};
static __thread volatile struct record mine = {13, 14, 15, 16, 17.5, 18};
static __thread volatile int blank[5];
static volatile long double precise = 2.25L;
static long (*volatile functions[])(long) = {twice, labs};

#define SUM(r) (r.tag + 3 * r.small + 5 * r.middle + 7 * r.large + (long)(r.real * 2.125) + (long)r.wide)

__attribute__((noinline)) static long choose(int n) {
    switch (n) {
    case 0: return SUM(shared);
    case 1: return SUM(own);
    case 2: return SUM(mine);
    case 3: return theirs[2] + ++blank[3];
    case 4: return functions[0](21) + functions[1](-4) + (functions[0] == twice);
    case 5: return fileno(stderr) + (&absent == 0);
    case 6: return precise * 4.5L;
    default: return atol("77");
    }
}

int main(void) {
    for (volatile int n = 0; n < 8; n++) fprintf(stdout, "%ld\n", choose(n));
}
#endif
