/* A library's move to LLVM's code, which starts the helper: on the host's thread, and on jitcore's own. */
#include "steps.h"

#include <sched.h>

static const char IR[] = "@mine = internal thread_local global i64 0  @shared = internal global i64 0\n"
    "define void @set() { store i64 40, ptr @mine  store i64 2, ptr @shared  ret void }\n"
    "define i64 @entry() { %a = load i64, ptr @mine  %b = load i64, ptr @shared  %c = add i64 %a, %b  ret i64 %c }\n"
    "define i64 @through(ptr %f) uwtable { %n = call i64 %f()  ret i64 %n }";

static long (*through)(Entry *);
static long unwinds_through(void) { return through(unwinds); }

/* 0 if the caller is not in a library. */
static long calling_library(void) {
    JitcoreAddressInfo info;
    return jitcore_find_address((uint64_t)__builtin_return_address(0), &info) ? (long)info.library : 0;
}

static bool is_shortage(int cause) {
    return cause == ENOMEM || cause == EMFILE || cause == EAGAIN || cause == ENOBUFS || cause == ENOSPC;
}

static bool in_background;

static void scenario(void) {
    JitcoreOptions options = {.size = sizeof options, .level = JITCORE_LEVEL_TIERED};
    JitcoreEngine *engine = jitcore_engine_new(&options, NULL);
    JitcoreLibrary *library = must_link(engine, "tiered", (JitcoreInput){JITCORE_INPUT_IR, IR, strlen(IR), "tiered"});
    Entry *entry = entry_of(library);
    through = (long (*)(Entry *))jitcore_library_symbol(library, "through");
    ((void (*)(void))jitcore_library_symbol(library, "set"))();
    promise(entry, 42), promise(unwinds_through, 1);
    long first_code = through(calling_library);
    fork_witness();

    start_failing();
    if (in_background) {
        /* Any call may be the one that finds the code hot; none may disturb `errno`. */
        while (jitcore_library_tier(library) == JITCORE_TIER_FIRST && !failed_call) {
            errno = EDOM;
            CHECK(entry() == 42 && errno == EDOM);
        }
        while (jitcore_library_tier(library) == JITCORE_TIER_COMPILING) usleep(1000), check_promises();
    } else if (!jitcore_library_optimize(library, &error)) {
        recover();
    }
    stop_failing();

    /* Only a lasting fault may leave the first code for good. */
    if (jitcore_library_tier(library) == JITCORE_TIER_FAILED) {
        CHECK(failed_call && !is_shortage(failure_cause) && through(calling_library) == first_code);
    } else {
        CHECK(jitcore_library_optimize(library, NULL) && jitcore_library_tier(library) == JITCORE_TIER_OPTIMIZED);
        CHECK(first_code && through(calling_library) != first_code);
    }
    check_finally();
    CHECK(jitcore_library_dispose(library, NULL));
    jitcore_engine_dispose(engine);
    hear_witnesses();
}

int main(void) {
    CHECK(unwinds());
    fail_each_call(scenario, 10);
    in_background = true;
    fail_each_call(scenario, 10);
    return 0;
}
