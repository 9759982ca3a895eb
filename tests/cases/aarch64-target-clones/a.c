#include <sys/auxv.h>

__attribute__((target_version("default"))) long has_atomics(void) { return 0; }
__attribute__((target_version("lse"))) long has_atomics(void) { return 1; }
__attribute__((target_clones("sve", "default"))) long triple(long n) { return 3 * n; }

long entry(void) {
    long (*volatile pointer)(long) = triple;
    return (has_atomics() == !!(getauxval(AT_HWCAP) & HWCAP_ATOMICS)) + triple(10) + pointer(100);
}
