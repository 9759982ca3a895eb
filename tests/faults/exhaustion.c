/* exhaustion OBJECT: with `malloc` used up, each call that creates something is refused, however often it is tried.
   Nothing is lost, and everything works once there is memory again. The object's `entry` returns 42. */
#include "../c/check.h"

#include <sys/resource.h>

static JitcoreEngine *engine;
static JitcoreCodeCache *cache;
static JitcoreInput object;
static char *error;
static const uint8_t zeros[64];

static bool new_engine(void) { return jitcore_engine_new(NULL, &error); }
static bool new_cache(void) { return jitcore_cache_new(NULL, &error); }
static bool new_owner(void) { return jitcore_owner_new(cache, 0, false, &error); }
static bool new_draft(void) { return jitcore_draft_new(cache, &error); }
static bool new_image(void) { return jitcore_image_new(object.data, object.len, NULL, &error); }
static bool new_listing(void) { return jitcore_disassemble(JITCORE_CPU_X86_64, 0, zeros, sizeof zeros, &error); }
static bool new_map(void) { return jitcore_stack_map_new(JITCORE_STACK_MAP_WASMTIME, zeros, 4, 0, &error); }

static bool new_library(void) {
    static long count;
    char name[24];
    snprintf(name, sizeof name, "%ld", count++);
    JitcoreSymbol entry = {"entry", 0};
    if (!jitcore_link(engine, name, &object, 1, NULL, 0, &entry, 1, &error)) return false;
    CHECK(((Entry *)entry.address)() == 42);
    return true;
}

static bool new_block(void) {
    JitcoreCode code = {.size = sizeof code, .inline_part = {.data = zeros, .len = sizeof zeros}, .name = "zeros"};
    JitcoreEntry entry;
    return jitcore_block_publish(cache, 0, &code, &entry, &error);
}

static bool new_diff(void) {
    JitcoreBufferPart part = {.data = zeros, .len = sizeof zeros};
    JitcoreCodeBuffer buffer = {.cpu = JITCORE_CPU_X86_64, .parts = &part, .part_count = 1};
    return jitcore_near_diff(&buffer, &buffer, NULL, NULL, &error);
}

/* Allows `spare` more bytes of address space than a used-up heap has. */
static void exhaust(long spare) {
    struct rlimit limit = {0, RLIM_INFINITY};
    long pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(fscanf(statm, "%ld", &pages) == 1);
    limit.rlim_cur = pages * sysconf(_SC_PAGESIZE);
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    for (size_t size = 2048; size; size -= 8)
        for (void *volatile block; (block = malloc(size));) {}
    limit.rlim_cur += spare;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void try_without_memory(bool (*create)(void), long spare) {
    engine = jitcore_engine_new(NULL, NULL);
    cache = jitcore_cache_new(NULL, NULL);
    JitcoreLibrary *kept = must_link(engine, "kept", object);
    exhaust(spare);
    for (long made = 0, refused = 0; refused < 2000;) {
        if (create()) {
            /* The reserve would hold more than this. */
            CHECK(++made < (spare ? 1000000 : 1000));
            continue;
        }
        CHECK(error && strstr(error, "memory"));
        jitcore_string_dispose(error);
        refused++;
    }
    CHECK(entry_of(kept)() == 42 && jitcore_library_dispose(kept, NULL));
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0);
    CHECK(create() && new_library());
}

static uint64_t owner, draft, counter;
static uint32_t kind;

static bool new_plain_block(void) {
    JitcoreCode code = {.size = sizeof code, .inline_part = {.data = zeros, .len = sizeof zeros}};
    JitcoreEntry entry;
    return jitcore_block_publish(cache, 0, &code, &entry, &error);
}

static bool new_version(void) {
    static const uint32_t objects[] = {0, 8, 16, 24};
    JitcoreCode code = {.size = sizeof code, .inline_part = {.data = zeros, .len = 32}, .owner = owner,
                        .version = counter++, .exit = {.kind = JITCORE_TARGET_OWN}, .objects = objects,
                        .object_count = 4};
    JitcoreEntry entry;
    return jitcore_block_publish(cache, 0, &code, &entry, &error);
}

static bool new_assumption(void) { return jitcore_draft_assume(cache, draft, kind, counter++, &error); }

static bool new_registration(void) {
    uint64_t code = ++counter << 32;
    return jitcore_stack_map_register(JITCORE_STACK_MAP_WASMTIME, zeros, 4, code, 1 << 30, &error);
}

static void move_all(void *context, uint64_t *objects, size_t count) {
    (void)context;
    while (count--) objects[count]++;
}

static void listen(void *context, const JitcoreInvalidated *blocks, size_t count) {
    (void)context, (void)blocks, (void)count;
}

/* Tables that double come to need more at once than the reserve has. */
static void outgrow_the_reserve(bool (*create)(void), long spare) {
    JitcoreCacheOptions options = {.size = sizeof options, .on_invalidate = listen};
    cache = jitcore_cache_new(&options, NULL);
    owner = jitcore_owner_new(cache, 0, false, NULL);
    draft = jitcore_draft_new(cache, NULL);
    kind = jitcore_assumption_kind(cache, "kind", true, NULL);
    exhaust(spare);
    while (create()) {}
    CHECK(strstr(error, "memory"));
    uint32_t which = JITCORE_OBJECTS_EMBEDDED | JITCORE_OBJECTS_KEYS;
    CHECK(jitcore_cache_visit_objects(cache, 0, which, move_all, NULL, &error) || strstr(error, "memory"));
    CHECK(jitcore_invalidate_all(cache, NULL, &error) || strstr(error, "memory"));
    CHECK(jitcore_cache_reclaim(cache, 0, NULL, 0, NULL, NULL));
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0);
    CHECK(create());
}

/* A listing's lines and text are made on first use. */
static void read_a_long_listing(void) {
    enum { COUNT = 200000 };
    JitcoreListing *listing = jitcore_disassemble(JITCORE_CPU_X86_64, 0, calloc(COUNT, 2), 2 * COUNT, NULL);
    size_t count;
    exhaust(0);
    CHECK(jitcore_listing_instructions(listing, &count) && count == COUNT && !jitcore_listing_text(listing, NULL));
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0);
    CHECK(jitcore_listing_text(listing, NULL));
}

static void in_child(void (*test)(bool (*)(void), long), bool (**creators)(void), size_t n, long spare) {
    pid_t child = fork();
    if (child == 0) test(creators[n], spare), _exit(0);
    int status = status_of(child);
    if (status) fprintf(stderr, "creator %zu with %ld spare bytes: status %#x\n", n, spare, status);
    CHECK(status == 0);
}

int main(int argc, char **argv) {
    bool (*creators[])(void) = {new_engine, new_library, new_cache, new_owner,   new_draft,
                                new_block,  new_image,   new_map,   new_listing, new_diff};
    CHECK(argc == 2);
    object = read_object(argv[1]);
    for (size_t n = 0; n < sizeof creators / sizeof *creators; n++)
        for (long spare = 0; spare < 1 << 20; spare += 300 << 10) in_child(try_without_memory, creators, n, spare);
    bool (*growers[])(void) = {new_owner, new_draft, new_plain_block, new_version, new_assumption, new_registration};
    for (size_t n = 0; n < sizeof growers / sizeof *growers; n++) in_child(outgrow_the_reserve, growers, n, 24 << 20);
    read_a_long_listing();
    return 0;
}
