/* The C interface to stack maps. Its arguments are the object of stack_maps/shapes.ll, and one without maps. */
#include "check.h"
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

static JitcoreEngine *engine;
static JitcoreInput shapes;
static unsigned char unaligned[1 + 24];
static const uint64_t HOST_CODE = 1ull << 40;

static JitcoreLibrary *link_shapes(void (*collect)(void)) {
    JitcoreSymbol import = {"collect", (uint64_t)collect};
    JitcoreLibrary *library = jitcore_link(engine, "shapes", &shapes, 1, &import, 1, NULL, 0, NULL);
    CHECK(library);
    return library;
}

static void wasmtime_format(void) {
    uint32_t offsets[] = {8, 0};
    JitcoreStackMapEntry entry = {0x47, 48, offsets, 2};
    CHECK(jitcore_stack_map_build(&entry, 1, NULL, 0, NULL) == 24);
    CHECK(jitcore_stack_map_build(&entry, 1, unaligned + 1, 23, NULL) == 0);
    CHECK(jitcore_stack_map_build(&entry, 1, unaligned + 1, 24, NULL) == 24);
    char *error;
    CHECK(!jitcore_stack_map_new(JITCORE_STACK_MAP_WASMTIME, unaligned + 1, 20, 0, &error) && strstr(error, "0xc"));
    jitcore_string_dispose(error);

    JitcoreStackMap *map = jitcore_stack_map_new(JITCORE_STACK_MAP_WASMTIME, unaligned + 1, 24, 0, NULL);
    JitcoreSafepoint safepoint;
    CHECK(jitcore_stack_map_count(map) == 1 && !jitcore_stack_map_find(map, 0x46, &safepoint));
    CHECK(jitcore_stack_map_find(map, 0x47, &safepoint) && safepoint.frame_size == 48);
    uint64_t slots[2];
    CHECK(jitcore_safepoint_slots(&safepoint, jitcore_safepoint_sp(&safepoint, 1048), slots, 2) == 2);
    CHECK(slots[0] == 1000 && slots[1] == 1008);
    JitcoreRoot root;
    CHECK(jitcore_safepoint_roots(&safepoint, &root, 1) == 2 && root.width == 4);
    CHECK(root.place.dwarf_register == JITCORE_REGISTER_SP && root.place.offset == 0);

    JitcoreSafepoint all[3];
    size_t ends[3];
    uint64_t pcs[] = {0x47, 0x46, 0x47}, listed[] = {7, 7, 7, 7};
    CHECK(jitcore_stack_map_get_all(map, 0, 3, all) == 1 && all[0].address == 0x47);
    CHECK(!jitcore_stack_map_get_all(map, 1, SIZE_MAX, all) && !jitcore_stack_map_get_all(NULL, 0, 3, all));
    CHECK(jitcore_stack_map_find_all(map, pcs, 3, all) == 2 && !all[1].map && all[2].frame_size == 48);
    CHECK(jitcore_safepoint_slots_all(all, 3, ends, listed, 3) == 4 && ends[0] == 2 && ends[1] == 2 && ends[2] == 4);
    CHECK(listed[0] == 0 && listed[1] == 8 && listed[2] == 0 && listed[3] == 7);
    CHECK(jitcore_safepoint_roots_all(all, 3, NULL, NULL, 9) == 4 && !jitcore_safepoint_roots_all(NULL, 3, ends, &root, 1));
    jitcore_stack_map_dispose(map);
    CHECK(!jitcore_stack_map_find(NULL, 0, &safepoint) && !jitcore_walk_roots(NULL, NULL, NULL, NULL));
}

static int frames, statepoint_frame;
static bool walked;

static bool check_frame(void *context, const JitcoreFrame *frame) {
    (void)context;
    frames++;
    if (!frame->safepoint.map) return true;
    JitcoreStatepoint parts;
    JitcoreLocation locations[6];
    CHECK(jitcore_safepoint_statepoint(&frame->safepoint, &parts) && parts.deopt_count == 3);
    CHECK(jitcore_safepoint_locations(&frame->safepoint, locations, 6) == 6 + 2 * parts.pair_count);
    CHECK(locations[3].value == -7 && locations[4].value == 0x0123456789abcdef);
    CHECK(frame->slot_count == 3);
    for (size_t i = 0; i < 3; i++) CHECK(*(long *)frame->slots[i].base == 4096);
    statepoint_frame = frames;
    return true;
}

static void walk_frames(void) {
    frames = statepoint_frame = 0;
    walked = jitcore_walk_frames(NULL, check_frame, NULL, NULL);
}

static void move_references(void *context, uint64_t *references, size_t count) {
    ++*(int *)context;
    CHECK(count == 1 || count == 10);
    while (count--) {
        CHECK(references[count] - 4096 < 10);
        references[count] += 512;
    }
}

static void move_root(void *context, const JitcoreSlot *slot) {
    (void)context;
    *(uint64_t *)slot->address += 512;
}

static void move_one_by_one(void) { CHECK(jitcore_walk_roots(NULL, move_root, NULL, NULL)); }

static void move_at_once(void) {
    int calls = 0;
    CHECK(jitcore_walk_references(NULL, move_references, &calls, NULL) && calls == 1);
}

static void refuse_alloca(void) {
    char *error;
    CHECK(!jitcore_walk_references(NULL, move_references, NULL, &error) && strstr(error, "alloca"));
    jitcore_string_dispose(error);
}

static void walk_in_handler(int number) {
    (void)number;
    walk_frames();
}

static void walk_through_signal(void) {
    signal(SIGUSR1, walk_in_handler);
    raise(SIGUSR1);
}

static long call_shape(const char *name, void (*collect)(void)) {
    JitcoreLibrary *library = link_shapes(collect);
    long result = ((long (*)(long, long))jitcore_library_symbol(library, name))(4096, 48);
    jitcore_library_dispose(library, NULL);
    return result;
}

static long call_derived(void (*collect)(void)) { return call_shape("derived", collect); }

static _Atomic uint64_t latest;
static atomic_long in_library, in_host_code;

/* Whatever it catches the other threads doing, an answer must be whole. */
static void sample(int number) {
    (void)number;
    JitcoreAddressInfo info;
    if (jitcore_find_address(latest, &info) && info.safepoint.map) {
        CHECK(!strcmp(info.library_name, "shapes") && !strcmp(info.function_name, "derived"));
        CHECK(info.safepoint.id == 1 && info.safepoint.function == info.function);
        in_library++;
    }
    if (jitcore_find_safepoint(HOST_CODE + 0x47, &info.safepoint)) {
        CHECK(info.safepoint.frame_size == 48);
        in_host_code++;
    }
}

static bool has_enough(void) { return in_library > 20000 && in_host_code > 20000; }

static void *churn(void *unused) {
    while (!has_enough()) {
        JitcoreLibrary *library = link_shapes(walk_frames);
        JitcoreSafepoint first;
        CHECK(jitcore_stack_map_get(jitcore_library_stack_map(library, 0), 0, &first));
        latest = first.address;
        JitcoreStackMapRegistration *registration =
            jitcore_stack_map_register(JITCORE_STACK_MAP_WASMTIME, unaligned + 1, 24, HOST_CODE, 0x50, NULL);
        CHECK(jitcore_stack_map_count(jitcore_stack_map_registered(registration)) == 1);
        jitcore_library_dispose(library, NULL);
        jitcore_stack_map_unregister(registration);
    }
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    alarm(100);
    engine = jitcore_engine_new(NULL, NULL);
    shapes = read_object(argv[1]);
    wasmtime_format();

    CHECK(call_derived(move_at_once) == call_derived(move_one_by_one));
    CHECK(call_derived(move_at_once) != call_derived(walk_frames));
    CHECK(call_shape("crowded", move_at_once) == 10 * (4096 + 512) + 45);
    CHECK(call_shape("variable", refuse_alloca) == 2 * 4096);
    call_derived(walk_frames);
    CHECK(walked && statepoint_frame == 2 && frames > 3);
    call_derived(walk_through_signal);
#ifdef __x86_64__
    CHECK(walked && statepoint_frame > 3);
#else
    CHECK(!walked);
#endif

    JitcoreLibrary *plain = must_link(engine, "plain", read_object(argv[2]));
    JitcoreAddressInfo info;
    CHECK(jitcore_find_address((uint64_t)entry_of(plain) + 1, &info) && info.library == plain);
    CHECK(!strcmp(info.function_name, "entry") && !info.safepoint.map && !jitcore_library_stack_map(plain, 0));
    CHECK(!jitcore_find_address((uint64_t)main, &info) && !jitcore_find_address(-1, &info));

    signal(SIGPROF, sample);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, churn, NULL) == 0);
    for (long round = 0; !has_enough(); round++) {
        if (round % 256 == 0) pthread_kill(thread, SIGPROF);
        sample(0);
    }
    return pthread_join(thread, NULL);
}
