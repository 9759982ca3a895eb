/* Makes each system call of a scenario fail in turn: once, and then from there on.

   The program defines the C library's wrappers itself, so that libjitcore.so calls these. */
#pragma once
#include "../c/check.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>

/* The number of the first call to fail, or -1 while none is to. */
static atomic_long first_failure = -1, calls;
static bool keeps_failing;
/* What the latest failure was, and its `errno`. */
static const char *_Atomic failed_call;
static atomic_int failure_cause;

static bool fails(const char *name, int cause) {
    long call = calls++, first = first_failure;
    if (first < 0 || (keeps_failing ? call < first : call != first)) return false;
    failed_call = name;
    failure_cause = errno = cause;
    return true;
}

#define FAILING_IF(name, condition, cause, result)                               \
    long failing_##name(long, long, long, long, long, long) __asm__(#name);      \
    long failing_##name(long a, long b, long c, long d, long e, long f) {        \
        static long (*_Atomic real)(long, long, long, long, long, long);         \
        if (!real) real = dlsym(RTLD_NEXT, #name);                               \
        return (condition) && fails(#name, cause) ? result : real(a, b, c, d, e, f); \
    }
#define FAILING(name, cause) FAILING_IF(name, true, cause, -1)

FAILING(mmap, ENOMEM)
FAILING(mmap64, ENOMEM)
FAILING(mprotect, ENOMEM)
FAILING(mremap, ENOMEM)
FAILING(madvise, EINVAL)
FAILING(memfd_create, EPERM)
FAILING(mkostemp, EROFS)
FAILING(open64, EMFILE)
FAILING(ftruncate64, ENOSPC)
FAILING(write, ENOSPC)
FAILING(pwrite64, ENOSPC)
FAILING(read, EIO)
FAILING(pread64, EIO)
FAILING(readlink, ENOENT)
FAILING(socketpair, EMFILE)
FAILING(send, ENOBUFS)
FAILING(recv, ENOMEM)
FAILING(poll, ENOMEM)
/* 1030 is F_DUPFD_CLOEXEC. */
FAILING_IF(fcntl, (int)b == 1030, EMFILE, -1)
FAILING_IF(syscall, a == SYS_membarrier, ENOMEM, -1)
FAILING_IF(opendir, true, EMFILE, 0)
FAILING_IF(mkdtemp, true, EROFS, 0)
FAILING_IF(pthread_create, true, EAGAIN, EAGAIN)
FAILING_IF(posix_spawnp, true, EAGAIN, EAGAIN)

/* The loader makes its system calls directly, so it fails as a whole. */
void *dlopen(const char *path, int flags) {
    bool is_stub = path && (strstr(path, "/fd/") || strstr(path, "jitcore-stub"));
    if (is_stub && fails("dlopen", ENOMEM)) path = "/dev/null";
    return ((__typeof__(dlopen) *)dlsym(RTLD_NEXT, "dlopen"))(path, flags);
}

/* One call would slow every throw in the process. */
void __register_frame(void *table) { CHECK(!table); }

/* An error must come of a failure, and say what could not be done. */
static void check_message(const char *error) {
    bool is_clear = failed_call && first_failure >= 0 && error && strstr(error, "cannot ") && !strstr(error, "internal error");
    if (!is_clear) fprintf(stderr, "after %s: %s\n", failed_call ? failed_call : "no failure", error ? error : "no message");
    CHECK(is_clear);
}

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static bool has_mapping(const char *rights) {
    char line[512];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) found |= strstr(line, rights) != NULL;
    fclose(maps);
    return found;
}

/* The scenario calls this where the failures are to begin. */
static long trial;

static void start_failing(void) {
    calls = 0;
    first_failure = trial;
}

static void stop_failing(void) { first_failure = -1; }

/* Tells whether any call failed. */
static bool run_trial(void (*scenario)(void)) {
    int before = descriptors();
    sigset_t blocked;
    sigemptyset(&blocked);
    CHECK(sigprocmask(SIG_SETMASK, &blocked, NULL) == 0);
    scenario();
    stop_failing();
    /* Freeing takes a system call too. Pages that it had to leave go after their next use. */
    bool has_failed = atomic_exchange(&failed_call, NULL);
    if (has_failed && has_mapping(" r-xs ")) trial = -1, scenario();
    CHECK(descriptors() == before && !has_mapping(" r-xs "));
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    CHECK(sigprocmask(SIG_SETMASK, NULL, &blocked) == 0 && sigisemptyset(&blocked));
    return has_failed;
}

/* Each trial has a process of its own, and must leave no descriptor, code, child or blocked signal behind. */
static void fail_each_call(void (*scenario)(void), long fewest_calls) {
    enum { NOTHING_FAILED = 7 };
    for (int mode = 0; mode < 2; mode++) {
        for (keeps_failing = mode, trial = 0;; trial++) {
            pid_t child = fork();
            if (child == 0) _exit(run_trial(scenario) ? 0 : NOTHING_FAILED);
            int status = status_of(child);
            if (WIFEXITED(status) && WEXITSTATUS(status) == NOTHING_FAILED) break;
            if (status) fprintf(stderr, "failing call %ld%s: status %#x\n", trial, mode ? " and the rest" : "", status);
            CHECK(status == 0);
        }
        CHECK(trial >= fewest_calls);
    }
}
