/* Ordinary C that leans on the linker: outside data, function pointers, tables, thread-locals, commons. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <error.h>
#include <execinfo.h>
#include <getopt.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "parts.h"

static volatile int one = 1;
static __thread long mine = 3, untouched;
static jmp_buf escape;
extern int never_defined(void) __attribute__((weak));
extern char etext[], end[];
ROW(first_row, 10);

static int by_text(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }
static void announce(void) { fputs("hook\n", stdout); }

static void outside_data(void) {
    char *arguments[] = {"program", "-a", "-b", "value", NULL};
    opterr = 0;
    optind = 1;
    for (int option; (option = getopt(4, arguments, "ab:")) != -1;)
        printf("%c %d %s\n", option, optind, option == 'b' ? optarg : "-");
    optind += 5;
    setenv("TZ", "AAA3BBB", 1);
    tzset();
    printf("%s %ld %d %d\n", tzname[one], timezone / 60, optind, fileno(stdin) + fileno(stderr));
    int seen = 0;
    for (char **entry = environ; *entry; entry++) seen += !strcmp(*entry, "TZ=AAA3BBB");
    int *volatile where = &opterr;
    printf("%d %d\n", seen, where == dlsym(RTLD_DEFAULT, "opterr"));
    error_print_progname = announce;
    if (one) (*(void (*volatile *)(void))&error_print_progname)();
    error_print_progname = NULL;
}

static void function_pointers(void) {
    static int (*const table[])(int) = {abs, twice, chosen};
    const char *words[] = {"pear", "apple", "fig"};
    qsort(words, 3, sizeof *words, by_text);
    int (*volatile pointer)(int) = one ? abs : twice;
    printf("%s %d %d %d\n", words[0], table[one](4) + table[one + 1](5), pointer == table[one - 1],
           pointer == absolute_from_parts());
    printf("%d %d\n", never_defined ? never_defined() : -1, overridden());
}

int overridden(void) { return 2; }

static long interpret(const char *program) {
    static const void *const steps[] = {&&add, &&triple, &&done};
    long value = 1;
    goto *steps[*program++ - '0'];
add:
    value += 7;
    goto *steps[*program++ - '0'];
triple:
    value *= 3;
    goto *steps[*program++ - '0'];
done:
    return value;
}

static void *worker(void *step) {
    mine += (long)step;
    shared_per_thread += untouched++ + mine;
    errno = 0;
    strtol("99999999999999999999", NULL, 10);
    return (void *)(per_thread_sum() + (errno == ERANGE));
}

static void thread_locals(void) {
    for (long step = 1; step < 3; step++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, worker, (void *)step);
        pthread_join(thread, &result);
        printf("%ld %ld\n", (long)result, (long)worker((void *)step));
    }
}

__attribute__((noinline)) static int depth(int levels) {
    void *frames[99];
    volatile int result = levels ? depth(levels - 1) : backtrace(frames, 99);
    return result;
}

long entry(void) {
    outside_data();
    function_pointers();
    thread_locals();
    if (!setjmp(escape)) longjmp(escape, 1);
    struct stat status;
    volatile __int128 wide = (__int128)one << 90;
    volatile _Complex double z = 1 + 2.0 * one;
    long rows = 0;
    for (const long *row = __start_rows; row < __stop_rows; row++) rows = rows * 100 + *row;
    big[sizeof big - 1] = classify(one + 3);
    printf("%ld %ld %d %d %d\n", interpret("0110112"), rows, big[sizeof big - 1] + big[99], depth(3) - depth(0), stat("/", &status));
    printf("%ld %.3f %.1f %d\n", (long)(wide / 3 >> 40), pow(2, 0.5 * one), __real__(z * z / z), misalignment());
    printf("%d %d\n", (char *)outside_data < etext, big + sizeof big <= end);
    return started;
}
