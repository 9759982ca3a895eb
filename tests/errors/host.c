/* Each kind of error, from a real cause. It runs among the files of `make-inputs`. The argument names one check. */
#include "../c/check.h"

#include <glob.h>
#include <strings.h>
#include <sys/resource.h>

static char *error;

static void expect(bool succeeded, uint32_t kind, const char *what) {
    if (succeeded || jitcore_error_kind(error) != kind) {
        fprintf(stderr, "%s: the kind is %u, not %u: %s\n", what, jitcore_error_kind(error), kind, error ? error : "");
        _exit(1);
    }
    jitcore_string_dispose(error);
}

#define FAILS(kind, call) expect(call, JITCORE_ERROR_##kind, #call)
#define ENGINE(...) jitcore_engine_new(&(JitcoreOptions){.size = sizeof(JitcoreOptions), __VA_ARGS__}, NULL)

static JitcoreInput text(uint32_t kind, const char *source) { return (JitcoreInput){kind, source, strlen(source), NULL}; }

static JitcoreInput file(const char *path) { return text(JITCORE_INPUT_FILE, path); }

static JitcoreLibrary *link_one(JitcoreEngine *engine, const char *name, JitcoreInput input) {
    JitcoreInput inputs[] = {input, {.kind = JITCORE_INPUT_PROCESS}};
    return jitcore_link(engine, name, inputs, 2, NULL, 0, NULL, 0, &error);
}

static void link_each(JitcoreEngine *engine, const char *pattern, size_t count) {
#define KIND(name) {#name "-", JITCORE_ERROR_##name}
    static const struct {
        const char *prefix;
        uint32_t kind;
    } kinds[] = {KIND(BAD_INPUT),  KIND(UNSUPPORTED), KIND(UNREADABLE_FILE), KIND(UNDEFINED_SYMBOL), KIND(DUPLICATE_SYMBOL),
                 KIND(RELOCATION), KIND(LOADER),      KIND(THROWN),          KIND(LIMIT),            KIND(COMPILER_CRASHED)};
    glob_t found;
    CHECK(glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == count);
    for (char **name = found.gl_pathv; *name; name++) {
        uint32_t kind = JITCORE_ERROR_NONE;
        for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
            if (strncasecmp(*name, kinds[i].prefix, strlen(kinds[i].prefix)) == 0) kind = kinds[i].kind;
        }
        char path[99];
        snprintf(path, sizeof path, "./%s", *name);
        expect(link_one(engine, "a", file(path)), kind, path);
    }
    globfree(&found);
}

static uint32_t lazy_kind;

static uint64_t note_kind(void *context, const char *name, const char *message) {
    (void)context, (void)name;
    lazy_kind = jitcore_error_kind(message);
    return 0;
}

/* A lookup fails with the kind each time, and so does a lazy call. */
static void fails_in_namespace(JitcoreEngine *engine, const char *path, JitcoreNamespaceResolver resolver, uint32_t kind) {
    JitcoreNamespaceOptions options = {
        .size = sizeof options, .resolver = resolver, .on_failure = note_kind, .flags = JITCORE_NAMESPACE_PROCESS};
    JitcoreNamespace *space = jitcore_namespace_new(engine, &options, NULL);
    JitcoreInput input = file(path);
    uint64_t address;
    CHECK(jitcore_namespace_add(space, &input, 0, NULL));
    for (int i = 0; i < 2; i++) expect(jitcore_namespace_lookup(space, "entry", &address, NULL, &error), kind, path);
    lazy_kind = JITCORE_ERROR_NONE;
    CHECK(jitcore_namespace_lookup_lazy(space, "entry", &address, NULL, NULL));
    CHECK(((Entry *)address)() == 0 && lazy_kind == kind);
    FAILS(UNDEFINED_SYMBOL, jitcore_namespace_lookup(space, "absent too", &address, NULL, &error));
    jitcore_namespace_dispose(space, NULL);
}

static uint32_t give_up(void *context, const char *name, uint64_t *address) {
    (void)context, (void)address;
    return strcmp(name, "absent") == 0 ? JITCORE_RESOLVED_FAILURE : JITCORE_RESOLVED_NOTHING;
}

static void blocks(void) {
    JitcoreCodeCache *cache =
        jitcore_cache_new(&(JitcoreCacheOptions){.size = sizeof(JitcoreCacheOptions), .code_limit = 1 << 16}, NULL);
    static const char zeroes[1 << 17];
    JitcoreTarget outside = {.kind = JITCORE_TARGET_ADDRESS, .value = (uint64_t)abort};
    JitcoreCode code = {.size = sizeof code, .inline_part = {.data = zeroes, .len = sizeof zeroes}, .exit = outside};
    JitcoreEntry block, stub;
    FAILS(CODE_LIMIT, jitcore_block_publish(cache, 0, &code, &block, &error));
    code.inline_part.len = 16;
    CHECK(jitcore_block_publish(cache, 0, &code, &block, NULL) && jitcore_invalidate_block(cache, block.id, NULL, NULL));
    CHECK(jitcore_stub_new(cache, &(JitcoreStubOptions){.size = sizeof(JitcoreStubOptions), .fallback = outside}, &stub, NULL));
    JitcoreTarget target = {.kind = JITCORE_TARGET_BLOCK, .value = block.id};
    FAILS(INVALIDATED, jitcore_stub_retarget(cache, stub.id, &target, &error));
    CHECK(jitcore_stub_free(cache, stub.id, NULL));
    FAILS(STALE, jitcore_stub_retarget(cache, stub.id, NULL, &error));
    jitcore_cache_dispose(cache);
}

static bool go_on(void *context, const JitcoreFrame *frame) { return (void)context, frame; }

static void objects(void) {
    JitcoreEngine *engine = ENGINE(.llvm = "none");
    CHECK(jitcore_error_kind(NULL) == JITCORE_ERROR_NONE);
    link_each(engine, "*-*o", 12);
    FAILS(INVALID_ARGUMENT, link_one(NULL, "a", file("parts/entry.o")));
    FAILS(NO_SUCH_LIBRARY, link_one(engine, "a", text(JITCORE_INPUT_LIBRARY, "b")));
    CHECK(link_one(engine, "b", file("parts/entry.o")));
    FAILS(NAME_IN_USE, link_one(engine, "b", file("parts/entry.o")));
    FAILS(UNDEFINED_SYMBOL, jitcore_lookup(engine, "b", "absent", &(uint64_t){0}, &error));
    FAILS(COMPILER_UNAVAILABLE, link_one(engine, "a", text(JITCORE_INPUT_ASSEMBLY, "nop")));

    fails_in_namespace(engine, "parts/needy.o", NULL, JITCORE_ERROR_UNDEFINED_SYMBOL);
    fails_in_namespace(engine, "parts/needy.o", give_up, JITCORE_ERROR_CALLBACK);
    fails_in_namespace(engine, "thrown-constructor.o", NULL, JITCORE_ERROR_THROWN);

    JitcoreInput vast = read_object("parts/vast.o"), needy = read_object("parts/needy.o");
    JitcoreImageOptions unlimited = {.size = sizeof unlimited, .size_limit = 1ull << 60};
    FAILS(LIMIT, jitcore_image_new(vast.data, vast.len, NULL, &error));
    FAILS(OUT_OF_MEMORY, jitcore_image_new(vast.data, vast.len, &unlimited, &error));
    static char applied[1 << 16];
    JitcoreImage *image = jitcore_image_new(needy.data, needy.len, NULL, NULL);
    FAILS(UNDEFINED_SYMBOL, jitcore_image_apply(image, 1 << 20, NULL, NULL, applied, sizeof applied, NULL, &error));

    JitcoreWalkOptions nowhere = {.size = sizeof nowhere, .pc = 16, .sp = (uint64_t)applied};
    FAILS(UNREADABLE_FRAME, jitcore_walk_frames(&nowhere, go_on, NULL, &error));
    blocks();

#ifdef __x86_64__
    FAILS(BAD_INPUT, link_one(engine, "a", file("bad_input-types.ll")));
    FAILS(UNSUPPORTED, link_one(engine, "a", file("unsupported-triple.ll")));
    FAILS(COMPILER_UNAVAILABLE, link_one(engine, "a", file("compiler_crashed-abort.ll")));
#endif
}

static bool cancel(void *context) { return !context; }

/* The second call finds the failure that the first one left. */
static void second_tier_fails(JitcoreEngine *engine, uint32_t kind) {
    JitcoreLibrary *library = link_one(engine, "a", text(JITCORE_INPUT_IR, "define i64 @entry() { ret i64 1 }"));
    /* Only x86-64 has a first tier. */
    if (!library) expect(false, kind, "the link");
    for (int i = 0; library && i < 2; i++) expect(jitcore_library_optimize(library, &error), kind, "the second tier");
}

static void llvm(void) {
    JitcoreEngine *engine = ENGINE();
    struct rlimit usual;
    JitcoreInput nop = text(JITCORE_INPUT_ASSEMBLY, "nop");
    CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}) == 0);
    FAILS(SYSTEM_FAILURE, jitcore_compile(engine, &nop, &error));
    CHECK(setrlimit(RLIMIT_NOFILE, &usual) == 0);

    link_each(engine, "*-*.ll", 3);
    FAILS(BAD_INPUT, link_one(engine, "a", text(JITCORE_INPUT_ASSEMBLY, "nonsense")));
    FAILS(TIME_LIMIT, link_one(ENGINE(.compile_time_limit_ms = 1), "a", file("parts/slow.ll")));
    FAILS(TIME_LIMIT, link_one(ENGINE(.compile_time_limit_ms = 1, .level = JITCORE_LEVEL_O0), "a", file("parts/slow.ll")));
    fails_in_namespace(engine, "compiler_crashed-abort.ll", NULL, JITCORE_ERROR_COMPILER_CRASHED);
    second_tier_fails(ENGINE(.level = JITCORE_LEVEL_TIERED, .llvm = "none"), JITCORE_ERROR_COMPILER_UNAVAILABLE);
    second_tier_fails(ENGINE(.level = JITCORE_LEVEL_TIERED, .passes = "nonsense"), JITCORE_ERROR_INVALID_ARGUMENT);
    jitcore_set_cancel_check(cancel, NULL);
    FAILS(CANCELLED, jitcore_compile(engine, &nop, &error));
}

/* The helper inherits the limit. */
static void memory(void) {
    JitcoreEngine *engine = ENGINE();
    JitcoreInput vast = text(JITCORE_INPUT_ASSEMBLY, ".data; .zero 1 << 30"), nop = text(JITCORE_INPUT_ASSEMBLY, "nop");
    CHECK(setrlimit(RLIMIT_DATA, &(struct rlimit){200 << 20, 200 << 20}) == 0);
    FAILS(OUT_OF_MEMORY, jitcore_compile(engine, &vast, &error));
    CHECK(jitcore_compile(engine, &nop, &error));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    (strcmp(argv[1], "objects") == 0 ? objects : strcmp(argv[1], "llvm") == 0 ? llvm : memory)();
}
