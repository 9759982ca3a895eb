#include <gc.h>

/* Only these lead to the numbers. */
static long *volatile kept[1000];

long entry(void) {
    long sum = 0;
    GC_INIT();
    for (int n = 0; n < 1000; n++) *(kept[n] = GC_MALLOC(sizeof(long))) = n;
    GC_gcollect();
    for (int n = 0; n < 100000; n++) *(long *)GC_MALLOC(sizeof(long)) = -1;
    for (int n = 0; n < 1000; n++) sum += *kept[n];
    return sum;
}
