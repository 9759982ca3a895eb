#include <stdint.h>
#include <sys/auxv.h>
#include <sys/ifunc.h>
static uint64_t first;
static __ifunc_arg_t second;
static long report(void) {
    return (first == (getauxval(AT_HWCAP) | _IFUNC_ARG_HWCAP)) * 1000 + (second._size >= 24) * 100 +
           (second._hwcap == getauxval(AT_HWCAP)) * 10 + (second._hwcap2 == getauxval(AT_HWCAP2));
}
static long (*decide(uint64_t hwcap, const __ifunc_arg_t *all))(void) {
    first = hwcap;
    second = *all;
    return report;
}
long chosen(void) __attribute__((ifunc("decide")));
long entry(void) { return chosen(); }
