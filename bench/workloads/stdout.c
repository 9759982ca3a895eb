/* Compiled by a plain `gcc -c`, which reaches libc's variables through 32-bit offsets. */
#include <stdio.h>
extern char **environ;
long entry(void) {
    if (fflush(stdout) != 0 || environ == NULL) return -1;
    return 10 * fileno(stdout) + fileno(stderr);
}
