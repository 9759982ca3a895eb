/* Calls into jitcore during which Ruby may run: on other threads, or in a callback.
 *
 * A raise, `throw` or `break` must not jump over jitcore's frames. It is held in the call, and resumed at its end. */
#pragma once

#include "handle.h"

/* Every Ruby exports this, but only recent ones declare it. */
int ruby_thread_has_gvl_p(void);

/* Less input than this is dealt with sooner than a busy thread would hand the GVL back. */
enum { LONG_INPUT = 64 << 10 };

typedef struct Call {
    /* Not disposed of until the call ends. May be NULL. */
    Handle *handle;
    /* What the call fills in, which is closed if it fails. May be NULL. */
    Handle *result;
    /* Whether it is worth releasing the GVL, and whether jitcore might then ask for it back. */
    bool is_long, calls_back;
    /* For jitcore's message. */
    char *error;
    /* The jump that is held, if `state` is not 0. */
    int state;
    VALUE thrown;
    struct Fiber *fiber;
} Call;

/* Runs `work`, which must not use Ruby. It raises only before that. */
void call_run(Call *call, void (*work)(Call *call, void *data), void *data);

/* Lets other threads run, and interrupts end the wait, while this one compiles or waits with the GVL held. */
void call_allow_cancelling(void);

/* Resumes a held jump, or raises jitcore's error. */
void call_finish(Call *call);

/* From a callback of jitcore's: runs `body` with the GVL, and returns whether it finished. */
bool call_back(void (*body)(void *data), void *data);

/* Asks `resolver` for a name, as a `JitcoreResolver` does. */
bool call_resolver(const VALUE *resolver, const char *name, uint64_t *address);

/* Calls machine code that `handle` owns, with up to six integers or objects. The GVL is kept, so the code may use
 * Ruby's C API. */
uint64_t call_code(Handle *handle, uint64_t address, int argc, const VALUE *argv, bool as_objects);
