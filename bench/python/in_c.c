// The work that features.py does, from C. Each function returns what its twin there returns.
#include <jitcore.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const void *data;
    size_t len;
    size_t count;
    JitcoreCodeCache *cache;
    uint64_t ids[2];
    uint64_t (*function)(uint64_t depth, void (*collect)(void), void *object);
} Input;

// One call from Python makes many here, so that ctypes adds nothing to C's time.
uint64_t repeat(uint64_t (*work)(const Input *), const Input *input, size_t times) {
    uint64_t result = 0;
    while (times--) result = work(input);
    return result;
}

uint64_t image_apply(const Input *input) {
    JitcoreImage *image = jitcore_image_new(input->data, input->len, NULL, NULL);
    size_t len = 0;
    jitcore_image_applied_size_bound(image, &len, NULL);
    void *buffer = malloc(len);
    jitcore_image_apply(image, 0x10000, NULL, NULL, buffer, len, &len, NULL);
    free(buffer);
    jitcore_image_dispose(image);
    return len;
}

uint64_t image_relocations(const Input *input) {
    JitcoreImage *image = jitcore_image_new(input->data, input->len, NULL, NULL);
    JitcoreImageView view = {0};
    jitcore_image_view(image, &view, NULL);
    uint64_t sum = 0;
    for (size_t i = 0; i < view.relocation_count; i++) sum += view.relocations[i].site;
    jitcore_image_dispose(image);
    return sum;
}

uint64_t stack_map(const Input *input) {
    JitcoreStackMap *map = jitcore_stack_map_new(JITCORE_STACK_MAP_WASMTIME, input->data, input->len, 0, NULL);
    JitcoreSafepoint safepoint;
    uint64_t slots[16], sum = 0;
    for (size_t i = 0; jitcore_stack_map_get(map, i, &safepoint); i++) {
        size_t count = jitcore_safepoint_slots(&safepoint, 0, slots, 16);
        for (size_t j = 0; j < count; j++) sum += slots[j];
    }
    jitcore_stack_map_dispose(map);
    return sum;
}

static void move_root(void *context, const JitcoreSlot *slot) {
    (void)context;
    *(uint64_t *)slot->address += 8;
}

static void collect(void) { jitcore_walk_roots(NULL, move_root, NULL, NULL); }

uint64_t walk(const Input *input) { return input->function(input->count, collect, (void *)8); }

uint64_t block(const Input *input) {
    JitcoreReference *references = calloc(input->count, sizeof *references);
    for (size_t i = 0; i < input->count; i++) {
        references[i].at = input->len / input->count * (i + 1) - 4;
        references[i].kind = JITCORE_REFERENCE_BRANCH;
        references[i].target = (JitcoreTarget){.kind = JITCORE_TARGET_BLOCK, .value = input->ids[0]};
    }
    JitcoreCode code = {
        .size = sizeof code,
        .inline_part = {.data = input->data, .len = input->len},
        .exit = references[0].target,
        .references = references,
        .reference_count = input->count,
    };
    JitcoreEntry entry;
    uint64_t draft = jitcore_draft_new(input->cache, NULL), freed = 0;
    jitcore_draft_assume(input->cache, draft, input->ids[1], 1, NULL);
    jitcore_block_publish(input->cache, draft, &code, &entry, NULL);
    jitcore_invalidate_key(input->cache, input->ids[1], 1, NULL, NULL);
    jitcore_cache_reclaim(input->cache, 0, NULL, 0, &freed, NULL);
    free(references);
    return freed;
}

uint64_t stub(const Input *input) {
    JitcoreTarget target = {.kind = JITCORE_TARGET_BLOCK, .value = input->ids[1]};
    return jitcore_stub_retarget(input->cache, input->ids[0], &target, NULL) &&
           jitcore_stub_retarget(input->cache, input->ids[0], NULL, NULL);
}

static void add_objects(void *sum, uint64_t *objects, size_t count) {
    while (count--) *(uint64_t *)sum += objects[count];
}

uint64_t objects(const Input *input) {
    uint64_t sum = 0;
    jitcore_cache_visit_objects(input->cache, 0, JITCORE_OBJECTS_EMBEDDED, add_objects, &sum, NULL);
    return sum;
}

uint64_t counters(const Input *input) {
    JitcoreCacheTotals totals = {.size = sizeof totals};
    *jitcore_counter(input->cache, JITCORE_COUNTER_SIDE_EXIT, "0", NULL) = 7;
    jitcore_cache_totals(input->cache, &totals, NULL);
    return totals.side_exits;
}

uint64_t listing_text(const Input *input) {
    JitcoreListing *listing = jitcore_disassemble(JITCORE_CPU_X86_64, 0, input->data, input->len, NULL);
    uint64_t len = strlen(jitcore_listing_text(listing));
    jitcore_listing_dispose(listing);
    return len;
}

uint64_t listing_lines(const Input *input) {
    JitcoreListing *listing = jitcore_disassemble(JITCORE_CPU_X86_64, 0, input->data, input->len, NULL);
    size_t count = 0, sum = 0;
    const JitcoreInstruction *lines = jitcore_listing_instructions(listing, &count);
    for (size_t i = 0; i < count; i++) sum += strlen(lines[i].mnemonic);
    jitcore_listing_dispose(listing);
    return sum;
}

// Every 16 bytes end in a call.
uint64_t diff(const Input *input) {
    JitcoreBufferRelocation *relocations = calloc(input->count, sizeof *relocations);
    for (size_t i = 0; i < input->count; i++)
        relocations[i] = (JitcoreBufferRelocation){.offset = 16 * i + 12, .symbol = "callee"};
    JitcoreBufferPart a = {JITCORE_PART_HOT, 0x1000, input->data, input->len, relocations, input->count, NULL}, b = a;
    b.address = 0x900000;
    JitcoreCodeBuffer sides[] = {{JITCORE_CPU_X86_64, &a, 1, NULL, 0}, {JITCORE_CPU_X86_64, &b, 1, NULL, 0}};
    JitcoreDiff *result = jitcore_near_diff(&sides[0], &sides[1], NULL, NULL, NULL);
    bool equivalent = jitcore_diff_equivalent(result);
    jitcore_diff_dispose(result);
    free(relocations);
    return equivalent;
}
