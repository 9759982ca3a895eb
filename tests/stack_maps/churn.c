/* Lookups while maps come and go, and while the process forks. The argument is the object of shapes.ll. */
#include "../c/check.h"
#include <pthread.h>
#include <stdatomic.h>

enum { MOST = 600, FORKS = 40 };
static const uint64_t HOST_CODE = 1ull << 40;

static JitcoreEngine *engine;
static JitcoreInput shapes;
static unsigned char section[24];
static JitcoreLibrary *steady;
static atomic_bool is_done;

static JitcoreLibrary *link_shapes(int number) {
    char name[16];
    snprintf(name, sizeof name, "%d", number);
    JitcoreSymbol import = {"collect", 1};
    JitcoreLibrary *library = jitcore_link(engine, name, &shapes, 1, &import, 1, NULL, 0, NULL);
    CHECK(library);
    return library;
}

static JitcoreStackMapRegistration *register_at(uint64_t code) {
    JitcoreStackMapRegistration *registration =
        jitcore_stack_map_register(JITCORE_STACK_MAP_WASMTIME, section, sizeof section, code, 0x50, NULL);
    CHECK(registration);
    return registration;
}

/* A bare address must give what the map itself gives. */
static void check_map(const JitcoreStackMap *map) {
    JitcoreSafepoint each, expected, found;
    CHECK(jitcore_stack_map_count(map) > 0);
    for (size_t index = 0; jitcore_stack_map_get(map, index, &each); index++) {
        CHECK(jitcore_stack_map_find(map, each.address, &expected) && jitcore_find_safepoint(each.address, &found));
        CHECK(!memcmp(&found, &expected, sizeof found) && !jitcore_find_safepoint(each.address - 1, &found));
    }
}

static void check_library(JitcoreLibrary *library) { check_map(jitcore_library_stack_map(library, 0)); }

static void dispose_and_check(JitcoreLibrary *library) {
    JitcoreSafepoint all[8];
    size_t count = 0;
    check_library(library);
    while (jitcore_stack_map_get(jitcore_library_stack_map(library, 0), count, &all[count])) count++;
    CHECK(jitcore_library_dispose(library, NULL));
    while (count--) CHECK(!jitcore_find_safepoint(all[count].address, NULL));
}

static void grow_and_shrink(void) {
    static JitcoreLibrary *libraries[MOST];
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < MOST; i++) check_library(libraries[i] = link_shapes(i));
        for (int left = MOST; left > 0; left--) {
            int i = rand() % left;
            dispose_and_check(libraries[i]);
            libraries[i] = libraries[left - 1];
        }
    }
}

/* Large enough for the process's table. Some pcs are dense, some a multiple of 64 KiB apart, and some frames huge. */
static JitcoreStackMapRegistration *register_many(uint64_t code, size_t count, bool is_even) {
    JitcoreStackMapEntry *entries = calloc(count, sizeof *entries);
    static const uint32_t slot = 8;
    uint32_t pc = 0;
    for (size_t i = 0; i < count; i++) {
        pc += i % 500 == 499 ? 0x10000 : is_even ? 16 : 2 + rand() % 90;
        entries[i] = (JitcoreStackMapEntry){pc, i % 97 ? 16 + 4u * (rand() % 50) : 65532 + 4 * (i % 3), &slot, 1};
    }
    size_t len = 4 + 20 * count;
    void *bytes = malloc(len);
    CHECK(jitcore_stack_map_build(entries, count, bytes, len, NULL) == len);
    JitcoreStackMapRegistration *made = jitcore_stack_map_register(JITCORE_STACK_MAP_WASMTIME, bytes, len, code, pc, NULL);
    CHECK(made);
    free(entries), free(bytes);
    return made;
}

static void register_and_unregister(void) {
    enum { MAPS = 24 };
    JitcoreStackMapRegistration *all[MAPS] = {0};
    for (int step = 0; step < 5 * MAPS; step++) {
        int i = step < 4 * MAPS ? rand() % MAPS : step % MAPS;
        if (all[i]) {
            JitcoreSafepoint each[20];
            const JitcoreStackMap *map = jitcore_stack_map_registered(all[i]);
            check_map(map);
            for (int k = 0; k < 20; k++) CHECK(jitcore_stack_map_get(map, rand() % jitcore_stack_map_count(map), &each[k]));
            jitcore_stack_map_unregister(all[i]);
            for (int k = 0; k < 20; k++) CHECK(!jitcore_find_safepoint(each[k].address, NULL));
        }
        all[i] = step < 4 * MAPS ? register_many(HOST_CODE + (i + 2ull) * (1 << 28), 1 + rand() % (2 << i / 2), i % 2) : NULL;
    }
}

static void *read_steadily(void *registration) {
    while (!is_done) {
        check_library(steady);
        check_map(jitcore_stack_map_registered(registration));
    }
    return NULL;
}

static void *write_steadily(void *unused) {
    while (!is_done) {
        JitcoreLibrary *library = link_shapes(0);
        for (int i = 0; i < 20; i++) jitcore_stack_map_unregister(register_at(HOST_CODE + 0x100));
        CHECK(jitcore_library_dispose(library, NULL));
    }
    return unused;
}

/* The child has none of the threads that were registering and reading, and must not wait for them. */
static void fork_and_check(JitcoreStackMapRegistration *inherited) {
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        JitcoreSafepoint caught;
        CHECK(!jitcore_find_safepoint(HOST_CODE + 0x147, &caught) || caught.frame_size == 48);
        check_map(jitcore_stack_map_registered(register_at(HOST_CODE + 0x200)));
        check_map(jitcore_stack_map_registered(inherited));
        jitcore_stack_map_unregister(inherited);
        CHECK(!jitcore_find_safepoint(HOST_CODE + 0x1010, NULL));
        dispose_and_check(link_shapes(1));
        dispose_and_check(steady);
        _exit(0);
    }
    CHECK(status_of(child) == 0);
}

/* Sizes on both sides of what the index keeps a copy of. */
static void check_frame_sizes(void) {
    for (uint32_t size = 65532; size < 65540; size++) {
        unsigned char bytes[24];
        JitcoreStackMapEntry entry = {0x47, size, (uint32_t[]){8}, 1};
        CHECK(jitcore_stack_map_build(&entry, 1, bytes, sizeof bytes, NULL) == sizeof bytes);
        JitcoreStackMap *map = jitcore_stack_map_new(JITCORE_STACK_MAP_WASMTIME, bytes, sizeof bytes, 0, NULL);
        JitcoreSafepoint found, first;
        CHECK(jitcore_stack_map_find(map, 0x47, &found) && found.frame_size == size);
        CHECK(jitcore_stack_map_get(map, 0, &first) && !memcmp(&found, &first, sizeof found));
        jitcore_stack_map_dispose(map);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    alarm(100);
    check_frame_sizes();
    engine = jitcore_engine_new(NULL, NULL);
    shapes = read_object(argv[1]);
    JitcoreStackMapEntry entry = {0x47, 48, (uint32_t[]){8}, 1};
    CHECK(jitcore_stack_map_build(&entry, 1, section, sizeof section, NULL) == sizeof section);
    steady = link_shapes(-1);
    JitcoreStackMapRegistration *registration = register_many(HOST_CODE + 0x1000, 300, true);

    pthread_t reader, writer;
    CHECK(pthread_create(&reader, NULL, read_steadily, registration) == 0);
    grow_and_shrink();
    register_and_unregister();
    CHECK(pthread_create(&writer, NULL, write_steadily, NULL) == 0);
    for (int i = 0; i < FORKS; i++) fork_and_check(registration);
    is_done = true;
    return pthread_join(reader, NULL) || pthread_join(writer, NULL);
}
