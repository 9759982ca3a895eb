#include "fiber.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* The head of a circular list. */
static Fiber in_code = {.previous = &in_code, .next = &in_code};

static void abandon(void *data) {
    Fiber *fiber = data;
    if (fiber->stack_end) fiber_leave_code(fiber);
    while (fiber->held_count) fiber_release_innermost(fiber);
    xfree(fiber->held);
    xfree(fiber);
}

/* As for a handle, it is not freed in the middle of a collection. */
static const rb_data_type_t fiber_type = {
    .wrap_struct_name = "Jitcore calls", .function = {.dfree = abandon}, .flags = RUBY_TYPED_WB_PROTECTED};

/* With no @, Ruby code cannot see it. */
#define VARIABLE rb_intern("jitcore_calls")

Fiber *fiber_find(void) {
    VALUE object = rb_attr_get(rb_fiber_current(), VARIABLE);
    return RB_TYPE_P(object, T_DATA) ? RTYPEDDATA_DATA(object) : NULL;
}

Fiber *fiber_current(void) {
    Fiber *fiber = fiber_find();
    if (!fiber) rb_ivar_set(rb_fiber_current(), VARIABLE, TypedData_Make_Struct(0, Fiber, &fiber_type, fiber));
    return fiber;
}

void fiber_hold(Fiber *fiber, Handle *handle) {
    if (fiber->held_count == fiber->held_capacity) {
        REALLOC_N(fiber->held, Handle *, 2 * fiber->held_count + 4);
        fiber->held_capacity = 2 * fiber->held_count + 4;
    }
    fiber->held[fiber->held_count++] = handle;
    handle->uses++;
}

void fiber_release_innermost(Fiber *fiber) { handle_release(fiber->held[--fiber->held_count], NULL); }

void fiber_enter_code(Fiber *fiber, const void *stack_end) {
    fiber->stack_end = stack_end;
    fiber->previous = &in_code, fiber->next = in_code.next;
    fiber->previous->next = fiber->next->previous = fiber;
}

void fiber_leave_code(Fiber *fiber) {
    fiber->stack_end = NULL;
    fiber->previous->next = fiber->next;
    fiber->next->previous = fiber->previous;
}

static void add_words(VALUE words, const uint64_t *start, const uint64_t *end) {
    for (; start < end; start++) {
        /* AArch64 may sign a return address in the top bits. */
        uint64_t word = *start << 16 >> 16;
        if (word) rb_str_cat(words, (const char *)&word, sizeof word);
    }
}

/* Ruby does not say how deep a waiting fiber's stack is, so this takes all of it, down to the guard page. The kernel
 * does the reading, since an abandoned fiber's stack may have gone. `msync` stops it from growing the main stack. */
static void add_waiting_stack(VALUE words, uintptr_t end) {
    const uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    const pid_t process = getpid();
    uint64_t copy[page_size / sizeof(uint64_t)];
    for (uintptr_t page = (end - 1) & -page_size;; end = page, page -= page_size) {
        struct iovec to = {copy, end - page}, from = {(void *)page, end - page};
        if (msync(from.iov_base, page_size, MS_ASYNC) != 0 && errno == ENOMEM) return;
        if (process_vm_readv(process, &to, 1, &from, 1, 0) < 0) {
            if (errno == EFAULT) return;
            rb_raise(error_class(JITCORE_ERROR_SYSTEM_FAILURE),
                     "cannot read the stack of a call in progress: process_vm_readv: %s", strerror(errno));
        }
        add_words(words, copy, copy + to.iov_len / sizeof *copy);
    }
}

VALUE fiber_stack_words(void) {
    VALUE words = rb_obj_hide(rb_str_buf_new(0));
    const Fiber *own = fiber_find();
    for (const Fiber *fiber = in_code.next; fiber != &in_code; fiber = fiber->next) {
        if (fiber == own) add_words(words, __builtin_frame_address(0), fiber->stack_end);
        else add_waiting_stack(words, (uintptr_t)fiber->stack_end);
    }
    return words;
}
