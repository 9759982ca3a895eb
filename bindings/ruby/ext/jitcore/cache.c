#include "cache.h"

enum { ALL_OBJECTS = JITCORE_OBJECTS_EMBEDDED | JITCORE_OBJECTS_KEYS | JITCORE_OBJECTS_OWNERS };

static void mark_objects(void *context, uint64_t *objects, size_t count) {
    (void)context;
    for (size_t i = 0; i < count; i++) rb_gc_mark_movable(objects[i]);
}

static void move_objects(void *context, uint64_t *objects, size_t count) {
    (void)context;
    for (size_t i = 0; i < count; i++) objects[i] = rb_gc_location(objects[i]);
}

/* A collector can be told of no failure. The cache's references are then stale, so it is closed, but not freed. */
static void visit(Handle *handle, JitcoreObjectVisitor visitor) {
    if (!handle->pointer || handle->stale) return;
    if (jitcore_cache_visit_objects(handle->pointer, 0, ALL_OBJECTS, visitor, NULL, NULL)) return;
    handle->stale = handle->closed = true;
}

static void mark(void *handle) { visit(handle, mark_objects); }

static void compact(void *handle) {
    handle_compact(handle);
    visit(handle, move_objects);
}

static size_t memsize(const void *data) {
    const Handle *handle = data;
    JitcoreCacheTotals totals = {.size = sizeof totals};
    jitcore_cache_totals(handle->pointer, &totals, NULL);
    return sizeof *handle + totals.inline_bytes + totals.outlined_bytes + totals.metadata_bytes;
}

const rb_data_type_t cache_type = HANDLE_TYPE_WITH("CodeCache", mark, compact, memsize);

JitcoreCodeCache *cache_of(VALUE cache) { return handle_of(cache, &cache_type)->pointer; }
