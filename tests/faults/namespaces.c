/* A namespace of IR, which the built-in compiler compiles: adding, lookups, lazy calls, redefinition and removal. */
#include "steps.h"

/* The modules call these. */
static int started, stopped;
void start(void) { started++; }
void stop(void) { stopped++; }
long host_unwinds(void) { return unwinds(); }

static const char *const BASE = "@mine = thread_local global i64 40\n"
    "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @first, ptr null}]\n"
    "@llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @last, ptr null}]\n"
    "declare void @start()  declare void @stop()\n"
    "define internal void @first() { call void @start()  ret void }\n"
    "define internal void @last() { call void @stop()  ret void }\n"
    "define i64 @base() { %n = load i64, ptr @mine  ret i64 %n }";
/* These two refer to each other. */
static const char *const CALLER = "@two = global i64 2  declare i64 @base()  declare i64 @callee()\n"
    "define i64 @caller() { %a = call i64 @base()  %b = call i64 @callee()  %c = add i64 %a, %b  ret i64 %c }";
static const char *const CALLEE = "@two = external global i64\n"
    "define i64 @callee() { %n = load i64, ptr @two  ret i64 %n }";
static const char *const NEW_CALLEE = "define i64 @callee() { ret i64 3 }";
/* Its data needs a chunk of its own. */
static const char *const SUPPLIED = "@large = global [3000000 x i8] zeroinitializer  declare i64 @host_unwinds()\n"
    "define i64 @supplied() uwtable { %n = call i64 @host_unwinds()  ret i64 %n }";

static JitcoreInput ir(const char *text) { return (JitcoreInput){JITCORE_INPUT_IR, text, strlen(text), "module"}; }

static void supply(void *context, uint64_t key, JitcoreSupply *to) {
    (void)context, (void)key;
    JitcoreInput input = ir(SUPPLIED);
    CHECK(jitcore_supply(to, &input, NULL));
}

static bool call_failed;

static uint64_t on_failure(void *context, const char *name, const char *message) {
    (void)context, (void)name;
    check_message(message);
    call_failed = true;
    return 0;
}

/* A call through a stub may have to compile and link. */
static void call(Entry *function, long expected) {
    for (;;) {
        call_failed = false, errno = EDOM;
        long value = function();
        if (!call_failed) {
            CHECK(value == expected && errno == EDOM);
            break;
        }
        check_promises();
        stop_failing();
    }
    promise(function, expected);
}

static uint64_t add(JitcoreNamespace *space, const char *text, const char *new_name) {
    JitcoreInput input = ir(text);
    uint64_t group;
    while (!(group = jitcore_namespace_add(space, &input, 0, &error))) {
        CHECK(!new_name || !jitcore_namespace_contains(space, new_name));
        recover();
    }
    return group;
}

static JitcoreOptions options = {.size = sizeof options};
static uint32_t flags;

static void scenario(void) {
    started = stopped = 0;
    start_failing();
    JitcoreEngine *engine;
    STEP(engine = jitcore_engine_new(&options, &error));
    JitcoreNamespace *below, *space;
    JitcoreNamespaceOptions settings = {.size = sizeof settings, .flags = JITCORE_NAMESPACE_PROCESS | flags,
                                        .supplier = supply, .on_failure = on_failure};
    STEP(below = jitcore_namespace_new(engine, &settings, &error));
    settings.dependencies = &below, settings.dependency_count = 1;
    STEP(space = jitcore_namespace_new(engine, &settings, &error));
    add(below, BASE, "base");
    uint64_t callers = add(space, CALLER, "caller"), caller, supplied;
    add(space, CALLEE, "callee");
    JitcoreDefinition name = {"supplied", 0, JITCORE_DEFINITION_FUNCTION};
    uint64_t declared;
    STEP(declared = jitcore_namespace_declare(space, &name, 1, 0, false, 0, &error));

    /* A thread's first access to a thread-local variable has no way to fail, as docs/support.md says. */
    uint64_t base;
    STEP(jitcore_namespace_lookup(below, "base", &base, NULL, &error));
    long held = atomic_exchange(&first_failure, -1), counted = calls;
    CHECK(((Entry *)base)() == 40);
    calls = counted;
    first_failure = held;

    JitcoreLibrary *handle;
    STEP(jitcore_namespace_lookup(space, "caller", &caller, &handle, &error));
    call((Entry *)caller, 42);
    CHECK(started == 1);
    fork_witness();
    STEP(jitcore_namespace_lookup_lazy(space, "supplied", &supplied, NULL, &error));
    call((Entry *)supplied, 1);

    if (flags & JITCORE_NAMESPACE_REDEFINABLE) {
        fork_witness();
        uint64_t newer = add(space, NEW_CALLEE, NULL);
        withdraw((Entry *)caller);
        call((Entry *)caller, 43);
        CHECK(jitcore_namespace_remove(space, newer, NULL));
        withdraw((Entry *)caller);
        call((Entry *)caller, 42);
    }

    /* Removal cannot fail. A stub finds the module that takes the place of a removed one. */
    fork_witness();
    withdraw((Entry *)supplied);
    CHECK(jitcore_namespace_remove(space, declared, NULL) && !jitcore_namespace_contains(space, "supplied"));
    add(space, SUPPLIED, "supplied");
    call((Entry *)supplied, 1);
    check_finally();

    CHECK(jitcore_namespace_remove(space, callers, NULL) && jitcore_library_dispose(handle, NULL) && stopped == 0);
    CHECK(jitcore_namespace_dispose(space, NULL) && jitcore_namespace_dispose(below, NULL));
    CHECK(started == 1 && stopped == 1);
    jitcore_engine_dispose(engine);
    hear_witnesses();
}

int main(void) {
    CHECK(unwinds());
    options.level = JITCORE_LEVEL_O0;
    fail_each_call(scenario, 30);
    options.level = JITCORE_LEVEL_TIERED, flags = JITCORE_NAMESPACE_REDEFINABLE;
    fail_each_call(scenario, 30);
    return 0;
}
