/* host SCENE FILE...: something for a debugger or a profiler to look at. The files' `entry` takes a callback. */
#include "../c/check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "other_jit.h"

typedef long Calling(Entry *);

static JitcoreEngine *engine;
static char **files;
static int file_count;

__attribute__((noipa)) long callback(void) { return 20; }
__attribute__((noipa)) void unloaded(void) {}

static JitcoreLibrary *link_files(const char *name, char **paths, int count) {
    JitcoreInput inputs[8] = {{JITCORE_INPUT_PROCESS, NULL, 0, NULL}};
    for (int n = 0; n < count; n++) inputs[n + 1] = (JitcoreInput){JITCORE_INPUT_FILE, paths[n], strlen(paths[n]), NULL};
    char *error;
    JitcoreLibrary *library = jitcore_link(engine, name, inputs, count + 1, NULL, 0, NULL, 0, &error);
    if (!library) fprintf(stderr, "%s\n", error);
    CHECK(library);
    return library;
}

static long run(JitcoreLibrary *library) { return ((Calling *)jitcore_library_symbol(library, "entry"))(callback); }

static void once(void) {
    JitcoreLibrary *library = link_files("all", files, file_count);
    printf("result %ld\n", run(library));
    jitcore_library_dispose(library, NULL);
    unloaded();
}

/* Small libraries share a page, and later ones are written to it after it has had a breakpoint. */
static void neighbours(void) {
    JitcoreLibrary *first = link_files("first", files, 1);
    long expected = run(first);
    for (int round = 0; round < 4; round++) {
        JitcoreLibrary *next = link_files("next", files + 1 + round % 2, 1);
        CHECK(jitcore_library_symbol(next, "entry") >> 12 == jitcore_library_symbol(first, "entry") >> 12);
        CHECK(run(next) == 1 + round % 2 && run(first) == expected);
        jitcore_library_dispose(next, NULL);
        if (round != 1) continue;
        pid_t child = fork();
        if (child == 0) _exit(run(first) != expected || run(link_files("next", files + 1, 1)) != 1);
        CHECK(status_of(child) == 0);
    }
    puts("all right");
}

volatile int attached;

static void late(void) {
    JitcoreLibrary *library = link_files("all", files, file_count);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    alarm(60);
    puts("ready");
    while (!attached) usleep(1000);
    run(library);
}

/* A function with a frame that only its unwind table explains. It calls its argument on line 12. */
#define NEAR extern __attribute__((visibility("hidden")))
NEAR const char block[], block_call[], block_table[], block_end[];
__asm__(".pushsection .rodata\n.balign 16\nblock:\n"
#ifdef __x86_64__
        "push %rbx; sub $32, %rsp\n1: block_call: call *%rdi; add $32, %rsp; pop %rbx; ret\n"
#define RETURN_REGISTER "16"
#define AT_ENTRY "0x0c, 7, 8, 0x90, 1"
#define AT_CALL "0x0e, 48, 0x83, 2"
#else
        "sub sp, sp, 48; str x30, [sp, 32]\n1: block_call: blr x0; ldr x30, [sp, 32]; add sp, sp, 48; ret\n"
#define RETURN_REGISTER "30"
#define AT_ENTRY "0x0c, 31, 0"
#define AT_CALL "0x0e, 48, 0x9e, 2"
#endif
        ".balign 4\nblock_table: .long 3f - 2f\n2: .long 0; .byte 1; .asciz \"zR\"\n"
        ".byte 1, 0x78, " RETURN_REGISTER ", 1, 0x1b, " AT_ENTRY "; .balign 4, 0\n"
        "3: .long block_end - 4f\n4: .long 4b - block_table; .long block - .; .long block_table - block\n"
        ".byte 0, 0x40 + 1b - block, " AT_CALL "; .balign 4, 0\nblock_end:\n"
#ifdef __x86_64__
        "returns_7: mov $7, %eax; ret\nreturns_7_end:\n"
        "spins: mov $30000000, %eax\nspins_loop: dec %eax; jnz spins_loop; ret\nspins_end:\n"
#else
        "returns_7: mov x0, 7; ret\nreturns_7_end:\n"
        "spins: mov x0, 0x2000000\nspins_loop: subs x0, x0, 1; b.ne spins_loop; ret\nspins_end:\n"
#endif
        ".popsection");
NEAR const char returns_7[], returns_7_end[], spins[], spins_loop[], spins_end[];

static void blocks(void) {
    JitcoreCodeCache *cache = jitcore_cache_new(NULL, NULL);
    JitcoreSourceLine lines[] = {{block_call - block, 12}, {0, 11}, {JITCORE_OUTLINED, 3}};
    JitcoreCode code = {
        .size = sizeof code,
        .inline_part = {.data = block, .len = block_end - block, .unwind_len = block_end - block_table},
        .outlined_part = {.data = returns_7, .len = returns_7_end - returns_7},
        .exit = {.kind = JITCORE_TARGET_OWN, .value = JITCORE_OUTLINED},
        .name = "each_item",
        .source_file = "script.rb",
        .lines = lines,
        .line_count = 3,
    };
    JitcoreEntry entry;
    CHECK(jitcore_block_publish(cache, 0, &code, &entry, NULL) && ((Calling *)entry.address)(callback) == 20);
    CHECK(jitcore_invalidate_block(cache, entry.id, NULL, NULL) && ((Calling *)entry.address)(callback) == 7);
    CHECK(jitcore_block_free(cache, entry.id, NULL));
    unloaded();
    puts("all right");
}

/* Enough of those to share symbol files. Block N has lines 10 N + 1 and 10 N + 2. */
static void many_with_tables(void) {
    JitcoreCodeCache *cache = jitcore_cache_new(NULL, NULL);
    JitcoreEntry entries[300];
    for (int n = 0; n < 300; n++) {
        char name[16];
        snprintf(name, sizeof name, "item_%d", n);
        JitcoreSourceLine lines[] = {{0, 10 * n + 1}, {block_call - block, 10 * n + 2}};
        JitcoreCode code = {.size = sizeof code, .name = name, .source_file = "script.rb", .lines = lines, .line_count = 2};
        code.inline_part = (JitcoreCodePart){.data = block, .len = block_end - block, .unwind_len = block_end - block_table};
        CHECK(jitcore_block_publish(cache, 0, &code, &entries[n], NULL));
    }
    CHECK(jitcore_block_free(cache, entries[0].id, NULL));
    for (int n = 70; n < 300; n += 200) CHECK(((Calling *)entries[n].address)(callback) == 20);
    puts("all right");
}

/* Enough blocks to share symbol files. They have no prologue, and run in a frame that another block makes. */
static void many_blocks(void) {
#ifdef __x86_64__
    static const uint8_t body[] = {0xff, 0xd7, 0xc9, 0xc3}, head[] = {0x55, 0x48, 0x89, 0xe5, 0x57, 0x57, 0xe9, 0, 0, 0, 0};
#else
    static const uint32_t body[] = {0xd63f0000, 0x910003bf, 0xa8c17bfd, 0xd65f03c0}, head[] = {0xa9bf7bfd, 0x910003fd, 0xa9bf03e0, 0x14000000};
#endif
    JitcoreCodeCache *cache = jitcore_cache_new(NULL, NULL);
    char name[16];
    JitcoreCode code = {.size = sizeof code, .inline_part = {.data = body, .len = sizeof body}, .name = name};
    code.flags = JITCORE_CODE_KEEPS_FRAME_POINTER;
    JitcoreEntry bodies[40], entry;
    for (int n = 0; n < 40; n++) {
        snprintf(name, sizeof name, "body_%d", n);
        CHECK(jitcore_block_publish(cache, 0, &code, &bodies[n], NULL));
    }
    CHECK(jitcore_block_free(cache, bodies[4].id, NULL));
    JitcoreReference jump = {sizeof head - 4, JITCORE_REFERENCE_BRANCH, {.kind = JITCORE_TARGET_BLOCK, .value = bodies[5].id}, 0};
    code = (JitcoreCode){.size = sizeof code, .inline_part = {.data = head, .len = sizeof head}, .references = &jump, .reference_count = 1};
    CHECK(jitcore_block_publish(cache, 0, &code, &entry, NULL));
    ((Calling *)entry.address)(callback);
    puts("all right");
}

static void spin_block(JitcoreCodeCache *cache, const char *name) {
    JitcoreSourceLine lines[] = {{0, 4}, {spins_loop - spins, 5}};
    JitcoreCode code = {.size = sizeof code, .inline_part = {.data = spins, .len = spins_end - spins}, .name = name};
    if (name) code.source_file = "script.rb", code.lines = lines, code.line_count = 2;
    JitcoreEntry entry;
    CHECK(jitcore_block_publish(cache, 0, &code, &entry, NULL));
    for (int n = 0; n < 3; n++) ((Entry *)entry.address)();
}

/* The first file runs in both processes, before and after its pages are copied. The second runs in the child. */
static void busy(void) {
    JitcoreCodeCache *cache = jitcore_cache_new(NULL, NULL);
    spin_block(cache, "hot block");
    spin_block(cache, NULL);
    JitcoreLibrary *first = link_files("first", files, 1);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_NAME, "child");
        run(first);
        run(link_files("second", files + 1, 1));
        run(first);
        _exit(0);
    }
    CHECK(status_of(child) == 0);
    jitcore_library_dispose(link_files("second", files + 1, 1), NULL);
    run(first);
    printf("%d %d\n", getpid(), child);
}

/* Each file runs at the address of the one before. */
static void reuse(void) {
    uint64_t address = 0;
    for (int n = 0; n < file_count; n++) {
        JitcoreLibrary *library = link_files("same", files + n, 1);
        CHECK(!address || address == jitcore_library_symbol(library, "entry"));
        address = jitcore_library_symbol(library, "entry");
        run(library);
        jitcore_library_dispose(library, NULL);
    }
    printf("%d\n", getpid());
}

/* The child makes no call at all. */
static void idle_child(void) {
    jitcore_library_dispose(link_files("gone", files + 1, 1), NULL);
    printf("%llx ", (unsigned long long)jitcore_library_symbol(link_files("kept", files, 1), "entry"));
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
    printf("%d %d\n", getpid(), child);
}

/* Every low descriptor comes to mean a file of the host's, which must stay empty. */
static void descriptors(void) {
    link_files("before", files, 1);
    for (int n = 3; n < 64; n++) close(n);
    int own = fileno(tmpfile());
    for (int n = own + 1; n < 64; n++) dup2(own, n);
    link_files("after", files + 1, 1);
    struct stat status;
    for (int n = own; n < 64; n++) CHECK(fstat(n, &status) == 0 && status.st_size == 0);
    printf("%d\n", getpid());
}

static void size_limit(void) {
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){300, 300}) == 0);
    for (int n = 0; n < 50; n++) jitcore_library_dispose(link_files("same", files, 1), NULL);
    printf("%d\n", getpid());
}

static void publish_named(JitcoreCodeCache *cache, const char *name) {
    JitcoreCode code = {.size = sizeof code, .inline_part = {.data = "\0\0\0", .len = 4}, .name = name};
    CHECK(jitcore_block_publish(cache, 0, &code, &(JitcoreEntry){0}, NULL));
}

/* Another JIT empties the map, and writes at its own offset. Then there is a moment with no free descriptor. */
static void lost_names(void) {
    JitcoreCodeCache *cache = jitcore_cache_new(NULL, NULL);
    publish_named(cache, "before");
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int theirs = open(path, O_WRONLY | O_TRUNC);
    dprintf(theirs, "10 10 a line that is longer than ours\n");
    publish_named(cache, "after");
    dprintf(theirs, "20 10 theirs\n");
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}) == 0);
    publish_named(cache, "late");
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    publish_named(cache, "last");
    printf("%d\n", getpid());
}

static void count_entries(void) {
    struct Descriptor *descriptor = dlsym(RTLD_DEFAULT, "__jit_debug_descriptor");
    int before = entries_in(descriptor);
    JitcoreLibrary *library = link_files("all", files, file_count);
    int during = entries_in(descriptor);
    jitcore_library_dispose(library, NULL);
    printf("%d %d %d\n", before, during, entries_in(descriptor));
}

/* The first file is a second copy of jitcore, which links the other. */
static void second_copy(void) {
    void *copy = dlopen(files[0], RTLD_NOW);
    CHECK(copy && dlsym(copy, "jitcore_link") != (void *)jitcore_link);
#define COPY(function) ((__typeof__(&function))dlsym(copy, #function))
    JitcoreInput object = read_object(files[1]);
    JitcoreEngine *second = COPY(jitcore_engine_new)(NULL, NULL);
    JitcoreLibrary *library = COPY(jitcore_link)(second, "a", &object, 1, NULL, 0, NULL, 0, NULL);
    CHECK(library && ((Calling *)COPY(jitcore_library_symbol)(library, "entry"))(callback) == 42);
}

#ifdef OTHER_JIT
static volatile int done;

static void *other_thread(void *unused) {
    while (!done) other_jit_cycle();
    return unused;
}

/* Both JITs change the list at once. */
static void race(void) {
    other_jit_add();
    JitcoreLibrary *kept = link_files("kept", files, 1);
    int before = entries_in(other_jit_descriptor());
    pthread_t thread;
    pthread_create(&thread, NULL, other_thread, NULL);
    JitcoreInput object = read_object(files[0]);
    for (int n = 0; n < 2000; n++) jitcore_library_dispose(must_link(engine, "raced", object), NULL);
    done = 1;
    pthread_join(thread, NULL);
    CHECK(entries_in(other_jit_descriptor()) == before && run(kept));
    printf("%d\n", before);
}
#endif

int main(int argc, char **argv) {
    static const struct { const char *name; void (*play)(void); } scenes[] = {
        {"once", once}, {"neighbours", neighbours}, {"late", late}, {"blocks", blocks}, {"many", many_blocks}, {"busy", busy},
        {"reuse", reuse}, {"idle-child", idle_child}, {"descriptors", descriptors}, {"size-limit", size_limit}, {"tables", many_with_tables},
        {"count-entries", count_entries}, {"second-copy", second_copy}, {"lost-names", lost_names},
#ifdef OTHER_JIT
        {"race", race},
#endif
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    files = argv + 2, file_count = argc - 2;
    JitcoreOptions options = {.size = sizeof options};
    if (getenv("OPTION_DEBUGGER")) options.debugger = atoi(getenv("OPTION_DEBUGGER"));
    if (getenv("OPTION_PERF")) options.perf = atoi(getenv("OPTION_PERF"));
    char *error;
    if (!(engine = jitcore_engine_new(&options, &error))) return puts(error), 0;
    for (size_t n = 0; n < sizeof scenes / sizeof *scenes; n++)
        if (!strcmp(argv[1], scenes[n].name)) return scenes[n].play(), 0;
    return 2;
}
