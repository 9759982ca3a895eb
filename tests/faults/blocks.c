/* A code cache: publishing, falling through, patching, retargeting, moving objects, invalidation and reclaiming. Each
   change to code follows a fork, so that it has to copy a page. */
#include "steps.h"

#include <threads.h>

static JitcoreCodeCache *cache;

static long interpret(void) { return -1; }
static long seven(void) { return 7; }

static JitcoreTarget host(Entry *function) { return (JitcoreTarget){.kind = JITCORE_TARGET_ADDRESS, .value = (uint64_t)function}; }

static JitcoreCacheTotals totals(void) {
    JitcoreCacheTotals all = {.size = sizeof all};
    CHECK(jitcore_cache_totals(cache, &all, NULL));
    return all;
}

/* The block returns `value`. */
static JitcoreEntry publish(uint64_t draft, const void *bytes, size_t len, JitcoreCode code, long value) {
    code.size = sizeof code, code.inline_part = (JitcoreCodePart){.data = bytes, .len = len};
    JitcoreCacheTotals before = totals();
    JitcoreEntry block;
    while (!jitcore_block_publish(cache, draft, &code, &block, &error)) {
        CHECK(totals().live_blocks == before.live_blocks && totals().dead_blocks == before.dead_blocks);
        recover();
    }
    promise((Entry *)block.address, value);
    return block;
}

/* Each has a field of four or eight bytes at the position that is named after it. */
static const uint8_t constant[] = {0x48, 0xb8, 5, 0, 0, 0, 0, 0, 0, 0, 0xc3};    /* mov rax, 5; ret */
static const uint8_t load[] = {0x48, 0x8b, 0x05, 0, 0, 0, 0, 0xc3};              /* mov rax, [rip + field]; ret */
static const uint8_t frame[] = {0x55, 0x48, 0x89, 0xe5, 0xe8, 0, 0, 0, 0, 0x5d, 0xc3}; /* a call in a frame */
static const uint8_t jump[] = {0xe9, 0, 0, 0, 0};
enum { CONSTANT = 2, LOAD = 3, FRAME = 5, JUMP = 1 };
/* Enough to ask for huge pages. */
static uint8_t large[100 << 10];

static void move_all(void *context, uint64_t *objects, size_t count) {
    (void)context;
    while (count--) objects[count] = 6;
}

static int invalidated;
static void count_invalidated(void *context, const JitcoreInvalidated *blocks, size_t count) {
    (void)context, (void)blocks;
    invalidated += count;
}

static int idle(void *unused) { return unused != NULL; }

static void scenario(void) {
    /* A process that has had a second thread synchronises its cores after each change. */
    thrd_t thread;
    CHECK(thrd_create(&thread, idle, NULL) == thrd_success && thrd_join(thread, NULL) == thrd_success);
    invalidated = 0;
    start_failing();
    JitcoreCacheOptions options = {.size = sizeof options, .on_invalidate = count_invalidated};
    STEP(cache = jitcore_cache_new(&options, &error));

    JitcoreStubOptions lazy = {.size = sizeof lazy, .fallback = host(interpret)};
    JitcoreEntry stub;
    STEP(jitcore_stub_new(cache, &lazy, &stub, &error));
    JitcoreTarget to_stub = {.kind = JITCORE_TARGET_STUB, .value = stub.id};
    JitcoreReference branch = {.at = JUMP, .kind = JITCORE_REFERENCE_BRANCH, .target = to_stub};
    JitcoreEntry jumper = publish(0, jump, sizeof jump, (JitcoreCode){.references = &branch, .reference_count = 1}, -1);

    uint32_t kind;
    uint64_t draft;
    STEP(kind = jitcore_assumption_kind(cache, "constant", false, &error));
    STEP(draft = jitcore_draft_new(cache, &error));
    STEP(jitcore_draft_assume(cache, draft, kind, 1, &error));
    JitcorePatchable field = {CONSTANT, 8};
    JitcoreEntry next = publish(draft, constant, sizeof constant,
                                (JitcoreCode){.exit = to_stub, .patchable = &field, .patchable_count = 1}, 5);

    fork_witness();
    JitcoreReference datum = {.at = LOAD, .kind = JITCORE_REFERENCE_RELATIVE, .target = {.kind = JITCORE_TARGET_DATA}};
    publish(0, load, sizeof load,
            (JitcoreCode){.references = &datum, .reference_count = 1, .data = &(long){9}, .data_len = 8, .data_alignment = 4096}, 9);
    JitcoreReference call = {.at = FRAME, .kind = JITCORE_REFERENCE_CALL, .target = host(unwinds)};
    JitcoreEntry caller = publish(0, frame, sizeof frame,
                                  (JitcoreCode){.references = &call, .reference_count = 1, .flags = JITCORE_CODE_KEEPS_FRAME_POINTER,
                                                .patchable = &(JitcorePatchable){FRAME, 4}, .patchable_count = 1,
                                                .safepoints = &(JitcoreBlockSafepoint){.at = FRAME + 4}, .safepoint_count = 1}, 1);
    JitcoreEntry big = publish(0, large, sizeof large, (JitcoreCode){.objects = &(uint32_t){CONSTANT}, .object_count = 1}, 5);

    fork_witness();
    STEP(jitcore_stub_retarget(cache, stub.id, &(JitcoreTarget){.kind = JITCORE_TARGET_BLOCK, .value = next.id}, &error));
    promise((Entry *)jumper.address, 5);

    fork_witness();
    STEP(jitcore_block_patch(cache, next.id, CONSTANT, 8, &error));
    promise((Entry *)jumper.address, 8), promise((Entry *)next.address, 8);

    fork_witness();
    JitcoreTarget other = host(seven);
    STEP(jitcore_block_retarget(cache, caller.id, FRAME, &other, &error));
    promise((Entry *)caller.address, 7);

    fork_witness();
    STEP(jitcore_cache_visit_objects(cache, 0, JITCORE_OBJECTS_EMBEDDED, move_all, NULL, &error));
    promise((Entry *)big.address, 6);

    fork_witness();
    STEP(jitcore_invalidate_key(cache, kind, 1, NULL, &error));
    promise((Entry *)jumper.address, -1), promise((Entry *)next.address, -1);
    CHECK(invalidated == 1);

    fork_witness();
    withdraw((Entry *)next.address), withdraw((Entry *)big.address);
    STEP(jitcore_block_free(cache, big.id, &error));
    STEP(jitcore_cache_reclaim(cache, 0, NULL, 0, NULL, &error));
    CHECK(totals().live_blocks == 3 && totals().dead_blocks == 0);
    publish(0, large, sizeof large, (JitcoreCode){0}, 5);

    check_finally();
    jitcore_cache_dispose(cache);
    hear_witnesses();
}

int main(void) {
    CHECK(unwinds());
    memcpy(large, constant, sizeof constant);
    fail_each_call(scenario, 50);
    return 0;
}
