/* Walks that start and end where JitcoreWalkOptions says. The argument is the object of shapes.ll. */
#include "../c/check.h"
#include <pthread.h>

enum { BASE = 0x100000, STEP = 0x1000 };

/* `derived` is on the stack twice, with a host frame in between. */
static long (*derived)(long, long);
static void (*at_the_bottom)(void);
static uint64_t between;
static long inner_sum;

/* GCC realigns this frame, and describes it with an expression, as it would a switch of stacks. */
static void collect(void) {
    _Alignas(64) volatile char local = 0;
    *(volatile char *)__builtin_alloca(1 + local) = 0;
    if (between) {
        at_the_bottom();
    } else {
        between = (uint64_t)&local;
        inner_sum = derived(BASE, 8);
        between = local;
    }
}

static void expect_moves(void (*walk)(void), long inner, long outer) {
    at_the_bottom = walk;
    CHECK(derived(BASE, 8) == 3 * (BASE + outer * STEP));
    CHECK(inner_sum == 3 * (BASE + inner * STEP));
}

static void move(void *context, const JitcoreSlot *slot) {
    (void)context;
    *(long *)slot->address += STEP;
}

static void *update(void *options) {
    CHECK(jitcore_walk_roots(options, move, NULL, NULL));
    return NULL;
}

static void whole_stack(void) { update(NULL); }

static void up_to_the_host_frame(void) {
    update(&(JitcoreWalkOptions){.size = sizeof(JitcoreWalkOptions), .stack_end = between});
}

/* The saved registers are valid only during a visit, so these walk from inside one. */
static bool start_here(void *context, const JitcoreFrame *frame) {
    bool is_inner = frame->sp < between, wants_inner = context;
    if (!frame->safepoint.map || is_inner != wants_inner) return true;
    JitcoreWalkOptions options = {.size = sizeof options, .pc = frame->pc, .sp = frame->sp, .fp = frame->fp};
    options.saved_registers = frame->saved_registers;
    if (wants_inner) {
        pthread_t collector;
        options.stack_end = between;
        CHECK(pthread_create(&collector, NULL, update, &options) == 0 && pthread_join(collector, NULL) == 0);
    } else {
        update(&options);
    }
    return false;
}

static void from_the_outer_frame(void) { CHECK(jitcore_walk_frames(NULL, start_here, NULL, NULL)); }

static void the_inner_frame_from_another_thread(void) {
    CHECK(jitcore_walk_frames(NULL, start_here, &between, NULL));
}

static bool note_sp(void *last, const JitcoreFrame *frame) {
    *(uint64_t *)last = frame->sp;
    return true;
}

/* A frame holds its stack pointer, and not its caller's. */
static void at_the_edges_of_a_frame(void) {
    JitcoreWalkOptions options = {.size = sizeof options, .stack_end = between};
    uint64_t holder, last;
    CHECK(jitcore_walk_frames(&options, note_sp, &holder, NULL) && holder <= between);
    options.stack_end = holder;
    CHECK(jitcore_walk_frames(&options, note_sp, &last, NULL) && last == holder);
    options.stack_end = holder - 1;
    CHECK(jitcore_walk_frames(&options, note_sp, &last, NULL) && last < holder);
}

/* As programs built with another version of the header pass them. */
static void with_options_of_other_sizes(void) {
    struct {
        JitcoreWalkOptions known;
        uint64_t newer;
    } longer;
    memset(&longer, 0xff, sizeof longer);
    longer.known.size = offsetof(JitcoreWalkOptions, pc);
    longer.known.stack_end = between;
    uint64_t holder, last;
    CHECK(jitcore_walk_frames(&longer.known, note_sp, &holder, NULL) && holder <= between);

    /* The padding after `flags` is still not zero. */
    longer.known.size = sizeof longer;
    longer.known.pc = longer.known.flags = 0;
    CHECK(!jitcore_walk_frames(&longer.known, note_sp, &last, NULL));
    longer.newer = 0;
    CHECK(jitcore_walk_frames(&longer.known, note_sp, &last, NULL) && last == holder);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    JitcoreInput shapes = read_object(argv[1]);
    JitcoreSymbol import = {"collect", (uint64_t)collect}, export = {"derived", 0};
    CHECK(jitcore_link(jitcore_engine_new(NULL, NULL), "shapes", &shapes, 1, &import, 1, &export, 1, NULL));
    derived = (long (*)(long, long))export.address;

    expect_moves(whole_stack, 1, 1);
    expect_moves(up_to_the_host_frame, 1, 0);
    expect_moves(from_the_outer_frame, 0, 1);
    expect_moves(the_inner_frame_from_another_thread, 1, 0);
    expect_moves(at_the_edges_of_a_frame, 0, 0);
    expect_moves(with_options_of_other_sizes, 0, 0);
}
