/* What main.rb times, written in C. Each function repeats its work, and returns how many times it succeeded. */
#include <jitcore.h>

static JitcoreEngine *engine(void) {
    static JitcoreEngine *shared;
    return shared ? shared : (shared = jitcore_engine_new(NULL, NULL));
}

static JitcoreLibrary *link_object(const char *name, const void *object, size_t len) {
    JitcoreInput inputs[] = {{JITCORE_INPUT_OBJECT, object, len, NULL}, {JITCORE_INPUT_PROCESS, NULL, 0, NULL}};
    return jitcore_link(engine(), name, inputs, 2, NULL, 0, NULL, 0, NULL);
}

long link_and_dispose(long count, const void *object, size_t len) {
    long done = 0;
    while (count--) {
        JitcoreLibrary *library = link_object("tiny", object, len);
        done += library && jitcore_library_dispose(library, NULL);
    }
    return done;
}

long look_up(long count, const void *object, size_t len) {
    static JitcoreLibrary *library;
    if (!library) library = link_object("kept", object, len);
    long done = 0;
    while (count--) done += jitcore_library_symbol(library, "entry") != 0;
    return done;
}

long add_blocks(long count, const void *bytes, size_t len) {
    JitcoreCodeCache *cache = jitcore_cache_new(NULL, NULL);
    JitcoreCode code = {.size = sizeof code, .inline_part = {.data = bytes, .len = len}};
    JitcoreEntry entry;
    long done = 0;
    while (count--) done += jitcore_block_publish(cache, 0, &code, &entry, NULL);
    jitcore_cache_dispose(cache);
    return done;
}

static void count_objects(void *total, uint64_t *objects, size_t count) {
    for (size_t i = 0; i < count; i++) *(long *)total += objects[i] != 0;
}

/* `count` is of references, and always the same. Each block has one in every 8 bytes. */
long visit_objects(long count, const void *bytes, size_t len) {
    static JitcoreCodeCache *cache;
    if (!cache) {
        cache = jitcore_cache_new(NULL, NULL);
        uint32_t places[len / 8];
        for (size_t i = 0; i < len / 8; i++) places[i] = 8 * i;
        JitcoreCode code = {.size = sizeof code, .inline_part = {.data = bytes, .len = len}};
        code.objects = places, code.object_count = len / 8;
        JitcoreEntry entry;
        for (long made = 0; made < count; made += len / 8) jitcore_block_publish(cache, 0, &code, &entry, NULL);
    }
    long done = 0;
    jitcore_cache_visit_objects(cache, 0, JITCORE_OBJECTS_EMBEDDED, count_objects, &done, NULL);
    return done;
}

long compare(long count, const void *bytes, size_t len) {
    JitcoreBufferPart parts[] = {{.address = 0x1000, .data = bytes, .len = len},
                                 {.address = 0x9000, .data = bytes, .len = len}};
    JitcoreCodeBuffer a = {JITCORE_CPU_X86_64, &parts[0], 1, NULL, 0}, b = {JITCORE_CPU_X86_64, &parts[1], 1, NULL, 0};
    long done = 0;
    while (count--) {
        JitcoreDiff *diff = jitcore_near_diff(&a, &b, NULL, NULL, NULL);
        done += jitcore_diff_equivalent(diff);
        jitcore_diff_dispose(diff);
    }
    return done;
}
