/* A scenario as steps. A step that fails must say why, change nothing, and work once the system does again. */
#pragma once
#include "failing.h"

#include <execinfo.h>

static char *error;

/* What each function returns by now. */
static struct Promise {
    Entry *function;
    long value;
} promises[16];

static void promise(Entry *function, long value) {
    struct Promise *at = promises;
    while (at->function && at->function != function) at++;
    *at = (struct Promise){function, value};
}

static inline void withdraw(Entry *function) {
    struct Promise *kept = promises;
    for (struct Promise *at = promises; at->function; at++)
        if (at->function != function) *kept++ = *at;
    kept->function = NULL;
}

static void check_promises(void) {
    for (struct Promise *at = promises; at->function; at++) {
        long value = at->function();
        if (value != at->value) fprintf(stderr, "promise %td: %ld, not %ld\n", at - promises, value, at->value);
        CHECK(value == at->value);
    }
}

static inline void recover(void) {
    check_message(error);
    jitcore_string_dispose(error);
    check_promises();
    stop_failing();
}

/* `succeeds` is a call that is given `&error`. A second failure fails `check_message`. */
#define STEP(succeeds) \
    while (!(succeeds)) recover()

/* Gives 1 if the unwinder gets from here to `main`, and so through any generated code between. */
static inline long unwinds(void) {
    void *frames[64];
    for (int n = backtrace(frames, 64); n--;) {
        Dl_info info;
        if (dladdr(frames[n], &info) && info.dli_sname && strcmp(info.dli_sname, "main") == 0) return 1;
    }
    return 0;
}

static int witness_pipe[2], witnesses;

/* Forks a child, which finds at the end that no later step has changed its code. The next write must copy a page. */
static void fork_witness(void) {
    check_promises();
    if (!witnesses++) CHECK(pipe(witness_pipe) == 0);
    if (fork() != 0) return;
    stop_failing();
    close(witness_pipe[1]);
    CHECK(read(witness_pipe[0], &(char){0}, 1) == 0);
    check_promises();
    _exit(0);
}

/* Comes after everything is disposed of, so that the witnesses are the only children. */
static void hear_witnesses(void) {
    close(witness_pipe[0]), close(witness_pipe[1]);
    for (int status; witnesses; witnesses--) CHECK(wait(&status) > 0 && status == 0);
    memset(promises, 0, sizeof promises);
}

static void check_finally(void) {
    check_promises();
    CHECK(!has_mapping(" rwx"));
}
