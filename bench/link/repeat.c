/* Prints the least time that `entry` took, in microseconds. The system linker and jitcore each get this program. */
#include <stdio.h>
#include <time.h>

long entry(void);

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

int main(void) {
    double least = 1e99;
    for (double end = now() + 500e3, start; (start = now()) < end;) {
        entry();
        double taken = now() - start;
        if (taken < least) least = taken;
    }
    printf("%.1f", least);
}
