/* exit OBJECT: exit handlers of the host and of libraries interleave, and each runs once. The object prints its
   imported `name` from a destructor. */
#include "check.h"

static JitcoreLibrary *disposed_at_exit;

static void first(void) { puts("host first"); CHECK(jitcore_library_dispose(disposed_at_exit, NULL)); }
static void second(void) { puts("host second"); }

static JitcoreLibrary *named(JitcoreEngine *engine, const char *name, JitcoreInput object) {
    JitcoreInput inputs[] = {object, {JITCORE_INPUT_PROCESS, NULL, 0, NULL}};
    JitcoreSymbol import = {"name", (uint64_t)name};
    JitcoreLibrary *library = jitcore_link(engine, name, inputs, 2, &import, 1, NULL, 0, NULL);
    CHECK(library);
    return library;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    JitcoreEngine *engine = jitcore_engine_new(NULL, NULL);
    JitcoreInput object = read_object(argv[1]);
    atexit(first);
    disposed_at_exit = named(engine, "one", object);
    atexit(second);
    named(engine, "two", object);
    jitcore_library_dispose(named(engine, "early", object), NULL);
    /* The unloaded library's fork handlers must be gone. */
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
    jitcore_engine_dispose(engine);
    return 0;
}
