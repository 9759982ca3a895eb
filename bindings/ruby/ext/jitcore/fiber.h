/* Each fiber's calls in progress. Everything here needs the GVL.
 *
 * A native thread cannot hold this: it runs many fibers, and with RUBY_MN_THREADS a fiber moves between them. Nor can
 * the fiber's stack, which is freed without being unwound if the fiber is abandoned. */
#pragma once

#include "handle.h"

typedef struct Fiber {
    /* The call that a callback belongs to. NULL while a callback runs Ruby. */
    struct Call *call;
    /* The handles that its calls use, innermost last. They are released if the fiber is collected. */
    Handle **held;
    size_t held_count, held_capacity;
    /* While it is inside machine code: an address above all the frames of that code, and its neighbours among the
     * fibers that are. */
    const void *stack_end;
    struct Fiber *previous, *next;
} Fiber;

Fiber *fiber_current(void);

/* As `fiber_current`, but it gives NULL for a fiber that has made no call, and never raises. */
Fiber *fiber_find(void);

void fiber_hold(Fiber *fiber, Handle *handle);
void fiber_release_innermost(Fiber *fiber);

/* These bracket the outermost call to machine code. */
void fiber_enter_code(Fiber *fiber, const void *stack_end);
void fiber_leave_code(Fiber *fiber);

/* A String of 64-bit words, among them every address that a fiber inside machine code will return to. */
VALUE fiber_stack_words(void);
