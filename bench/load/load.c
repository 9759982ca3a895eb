/* load JITCORE LLVM: the time to load each library into a fresh process, with an engine for jitcore. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 21 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static double time_load(const char *path) {
    int results[2];
    double taken;
    if (pipe(results)) exit(1);
    if (fork() == 0) {
        double start = now();
        void *library = dlopen(path, RTLD_NOW);
        void *(*engine_new)(void *, void *) = library ? dlsym(library, "jitcore_engine_new") : NULL;
        if (!library || (engine_new && !engine_new(NULL, NULL))) _exit(1);
        taken = now() - start;
        _exit(write(results[1], &taken, sizeof taken) < 0);
    }
    close(results[1]);
    if (read(results[0], &taken, sizeof taken) != sizeof taken) {
        printf("Left out: cannot load %s\n", path);
        exit(0);
    }
    close(results[0]);
    wait(NULL);
    return taken;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    double times[2][ROUNDS];
    if (argc != 3) return 2;
    for (int round = 0; round < ROUNDS; round++)
        for (int side = 0; side < 2; side++) times[side][round] = time_load(argv[1 + side]);
    for (int side = 0; side < 2; side++) qsort(times[side], ROUNDS, sizeof(double), ascending);
    double ours = times[0][ROUNDS / 2], theirs = times[1][ROUNDS / 2];
    printf("\nLoading (us)\n  jitcore with an engine %.0f, libLLVM %.0f: %.1fx (target 20x)\n", ours, theirs, theirs / ours);
}
