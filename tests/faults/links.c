/* links OBJECT...: a link gives a library that keeps every promise, or a message. Afterwards everything works as fast
   as ever. Each object has an `entry` that returns 42, a variable `root`, and a function `through` that calls its argument. */
#include "failing.h"

#include <execinfo.h>
#include <link.h>
#include <sys/resource.h>

static int lists_as_writable(struct dl_phdr_info *object, size_t size, void *address) {
    for (const ElfW(Phdr) *header = object->dlpi_phdr; size && header < object->dlpi_phdr + object->dlpi_phnum; header++)
        if (header->p_type == PT_LOAD && header->p_flags & PF_W &&
            (uintptr_t)address - (object->dlpi_addr + header->p_vaddr) < header->p_memsz)
            return 1;
    return 0;
}

static long depth(void) {
    void *frames[64];
    return backtrace(frames, 64);
}

static void check_promises(JitcoreLibrary *library) {
    long (*through)(Entry *) = (long (*)(Entry *))jitcore_library_symbol(library, "through");
    Entry *volatile direct = depth;
    CHECK(entry_of(library)() == 42 && through(depth) == direct() + 1);
    CHECK(dl_iterate_phdr(lists_as_writable, (void *)jitcore_library_symbol(library, "root")));
}

static void explained(char *error) {
    check_message(error);
    jitcore_string_dispose(error);
}

/* The last object is large, and an unoptimised build is slow to read it from a file. */
static JitcoreInput first, large;

static void use(char **paths, int count) {
    char *error;
    JitcoreEngine *engine = jitcore_engine_new(NULL, &error);
    if (!engine) {
        explained(error);
        return;
    }
    JitcoreLibrary *libraries[16] = {0};
    for (int n = 0; n < 2 * count; n++) {
        /* After this, code must be copied before it is written. */
        if (n == count) {
            pid_t child = fork();
            if (child == 0) _exit(0);
            CHECK(status_of(child) == 0);
        }
        char name[] = {'a' + n, 0}, *path = paths[n % count];
        JitcoreInput inputs[] = {{JITCORE_INPUT_FILE, path, strlen(path), NULL}, {JITCORE_INPUT_PROCESS, NULL, 0, NULL}};
        if (n % count == count - 1) inputs[0] = large;
        libraries[n] = jitcore_link(engine, name, inputs, 2, NULL, 0, NULL, 0, &error);
        if (!libraries[n]) explained(error);
        for (int live = 0; live <= n; live++)
            if (libraries[live]) check_promises(libraries[live]);
    }
    for (int n = 0; n < 2 * count; n++) CHECK(jitcore_library_dispose(libraries[n], NULL));
    jitcore_engine_dispose(engine);
}

static void check_warm_link_makes_no_call(JitcoreInput object) {
    JitcoreEngine *engine = jitcore_engine_new(NULL, NULL);
    long before = 0;
    for (int round = 0; round < 3; round++) {
        before = calls;
        CHECK(jitcore_library_dispose(must_link(engine, "warm", object), NULL));
    }
    CHECK(calls == before);
    jitcore_engine_dispose(engine);
}

static char **paths;
static int path_count;

static void scenario(void) {
    start_failing();
    use(paths, path_count);
    stop_failing();
    use(paths, path_count);
    check_warm_link_makes_no_call(first);
}

int main(int argc, char **argv) {
    CHECK(argc <= 9 && stdout);
    paths = argv + 1, path_count = argc - 1, first = read_object(argv[1]), large = read_object(argv[argc - 1]);
    depth();
    fail_each_call(scenario, 50);

    /* A moment with no free descriptor fails one call. */
    struct rlimit usual;
    char *error;
    CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}) == 0);
    CHECK(!jitcore_engine_new(NULL, &error) && strstr(error, strerror(EMFILE)));
    CHECK(setrlimit(RLIMIT_NOFILE, &usual) == 0);

    /* A host may close every descriptor, and forbid files of any size. */
    JitcoreEngine *engine = jitcore_engine_new(NULL, NULL);
    JitcoreLibrary *library = must_link(engine, "kept", first);
    check_promises(library);
    closefrom(3);
    use(argv + 1, argc - 1);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    CHECK(entry_of(must_link(engine, "large", large))() == 42 && entry_of(library)() == 42);
    return 0;
}
