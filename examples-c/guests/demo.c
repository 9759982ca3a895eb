/* What demo.c links. It uses the C library, calls back into its host, and has a constructor and a destructor. */
#include <stdio.h>
#include <stdlib.h>

void report(const char *what, long value);

__attribute__((constructor)) static void hello(void) { fputs("guest: constructor\n", stdout); }
__attribute__((destructor)) static void goodbye(void) { fputs("guest: destructor\n", stdout); }

long count_primes(long limit) {
    char *composite = calloc(limit, 1);
    long count = 0, largest = 0;
    for (long n = 2; composite && n < limit; n++) {
        if (composite[n]) continue;
        count++;
        largest = n;
        for (long multiple = n * n; multiple < limit; multiple += n) composite[multiple] = 1;
    }
    free(composite);
    report("the largest prime", largest);
    return count;
}
