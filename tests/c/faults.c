/* faults OBJECT...: each system call that jitcore makes fails in turn, once and then from there on. The outcome is a
   library that keeps every promise, or a message; afterwards nothing has leaked, and everything works as fast as ever.
   Each object has an `entry` that returns 42, a variable `root`, and a function `through` that calls its argument.

   The program defines the C library's wrappers itself, so that libjitcore.so calls these. */
#include "check.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <sys/resource.h>

static long calls, first_failure = -1;
static bool keeps_failing, any_failed;

static bool fails(int cause) {
    long call = calls++;
    bool failing = first_failure >= 0 && (call == first_failure || (keeps_failing && call > first_failure));
    if (failing) errno = cause;
    any_failed |= failing;
    return failing;
}

#define FAILING(name, cause)                                                                  \
    long failing_##name(long, long, long, long, long, long) __asm__(#name);                   \
    long failing_##name(long a, long b, long c, long d, long e, long f) {                     \
        long (*real)(long, long, long, long, long, long) = dlsym(RTLD_NEXT, #name);           \
        return fails(cause) ? -1 : real(a, b, c, d, e, f);                                    \
    }

FAILING(mmap, ENOMEM)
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
FAILING(readlink, ENOENT)

DIR *opendir(const char *path) { return fails(EMFILE) ? NULL : ((__typeof__(opendir) *)dlsym(RTLD_NEXT, "opendir"))(path); }

/* The loader makes its system calls directly, so it fails as a whole. */
void *dlopen(const char *path, int flags) {
    bool is_stub = path && (strstr(path, "/fd/") || strstr(path, "jitcore-stub"));
    return ((__typeof__(dlopen) *)dlsym(RTLD_NEXT, "dlopen"))(is_stub && fails(ENOMEM) ? "/dev/null" : path, flags);
}

/* One call would slow every throw in the process. */
void __register_frame(void *table) { CHECK(!table); }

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

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static void explained(char *error) {
    bool is_clear = first_failure >= 0 && error && strstr(error, "cannot ") && !strstr(error, "internal error");
    if (!is_clear) fprintf(stderr, "%s\n", error ? error : "no message");
    CHECK(is_clear);
    jitcore_string_dispose(error);
}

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

static bool has_code_memory(void) {
    char line[512];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) found |= strstr(line, " r-xs ") != NULL;
    fclose(maps);
    return found;
}

int main(int argc, char **argv) {
    enum { NOTHING_FAILED = 7 };
    CHECK(argc <= 9 && stdout);
    JitcoreInput first = read_object(argv[1]);
    depth();
    long trials = 0;
    for (int mode = 0; mode < 2; mode++) {
        for (long call = 0;; call++, trials++) {
            pid_t child = fork();
            if (child == 0) {
                int before = descriptors();
                calls = 0, first_failure = call, keeps_failing = mode;
                use(argv + 1, argc - 1);
                first_failure = -1;
                use(argv + 1, argc - 1);
                check_warm_link_makes_no_call(first);
                CHECK(descriptors() == before && !has_code_memory());
                _exit(any_failed ? 0 : NOTHING_FAILED);
            }
            int status = status_of(child);
            if (WIFEXITED(status) && WEXITSTATUS(status) == NOTHING_FAILED) break;
            if (status) fprintf(stderr, "failing call %ld in mode %d: status %#x\n", call, mode, status);
            CHECK(status == 0);
        }
    }
    CHECK(trials > 100);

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
    CHECK(entry_of(must_link(engine, "large", read_object(argv[argc - 1])))() == 42 && entry_of(library)() == 42);
    return 0;
}
