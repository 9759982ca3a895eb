#include <stdio.h>
FILE *fmemopen_old(void *, size_t, const char *);
FILE *fmemopen_new(void *, size_t, const char *);
__asm__(".symver fmemopen_old, fmemopen@GLIBC_2.17");
__asm__(".symver fmemopen_new, fmemopen@GLIBC_2.22");
long entry(void) {
    char buffer[1];
    FILE *o = fmemopen_old(buffer, 0, "r"), *n = fmemopen_new(buffer, 0, "r");
    return (o == 0) * 10 + (n && fclose(n) == 0);
}
