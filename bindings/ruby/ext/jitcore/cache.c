/* The cache itself: its objects, its callbacks, and reclaiming. */
#include "cache.h"

#include "call.h"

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

#define RECORD JitcoreCacheOptions
LAYOUT(options_layout, 0, NUMBER(code_limit), CONSTANT(debugger, debugger_modes), FLAGS(perf, perf_outputs));
#undef RECORD

#define RECORD JitcoreInvalidated
LAYOUT(invalidated_layout, 0, OUT(block, block, load_block, ), OUT(owner, owner, load_owner, ), NUMBER(version),
       NUMBER(bytecode_start), NUMBER(bytecode_end));
#undef RECORD

static VALUE load_registers(const Field *field, const void *record, const void *context) {
    (void)field, (void)context;
    const JitcoreStubCall *call = record;
    return from_words(call->registers, call->register_count);
}

static VALUE load_stub(const Field *field, const void *record, const void *cache) {
    (void)field;
    const JitcoreStubCall *call = record;
    return stub_new(*(const VALUE *)cache, call->stub, call->address);
}

#define RECORD JitcoreStubCall
LAYOUT(stub_call_layout, 0, OUT(registers, registers, load_registers, ), OUT(stub, stub, load_stub, ), NUMBER(value),
       OUT(owner, owner, load_owner, ));
#undef RECORD

typedef struct {
    const Handle *cache;
    const void *records;
    size_t count;
} Event;

static void tell_invalidated(void *data) {
    const Event *event = data;
    VALUE cache = event->cache->self;
    VALUE blocks = from_records(&invalidated_layout, event->records, event->count, &cache);
    rb_funcall(rb_iv_get(cache, "@on_invalidate"), rb_intern("call"), 1, blocks);
}

static void on_invalidate(void *cache, const JitcoreInvalidated *blocks, size_t count) {
    call_back(tell_invalidated, &(Event){cache, blocks, count});
}

static void ask_to_compile(void *data) {
    const Event *event = data;
    const JitcoreStubCall *call = event->records;
    VALUE cache = event->cache->self, record = from_record(&stub_call_layout, call, &cache);
    VALUE registers = RSTRUCT_GET(record, 0);
    rb_funcall(rb_iv_get(cache, "@compile"), rb_intern("call"), 1, record);
    for (size_t i = 0; i < call->register_count; i++) {
        call->registers[i] = to_word(rb_ary_entry(registers, (long)i), "a register");
    }
}

static void compile(void *cache, const JitcoreStubCall *call) { call_back(ask_to_compile, &(Event){cache, call, 1}); }

static void dispose(Handle *handle, char **error) {
    (void)error;
    jitcore_cache_dispose(handle->pointer);
}

static VALUE cache_create(VALUE class, VALUE settings, VALUE invalidation_callback, VALUE compile_callback) {
    Scratch scratch;
    scratch_start(&scratch);
    Handle *handle;
    VALUE self = handle_new(class, &cache_type, dispose, &handle);
    rb_iv_set(self, "@on_invalidate", invalidation_callback);
    rb_iv_set(self, "@compile", compile_callback);
    rb_iv_set(self, "@owners", rb_hash_new());
    JitcoreCacheOptions options = {.size = sizeof options, .context = handle};
    if (!NIL_P(invalidation_callback)) options.on_invalidate = on_invalidate;
    if (!NIL_P(compile_callback)) options.compile = compile;
    to_record(&scratch, &options_layout, settings, &options);
    char *error;
    handle->pointer = jitcore_cache_new(&options, &error);
    scratch_end(&scratch);
    check(error);
    return self;
}

static VALUE cache_epoch(VALUE self) { return ULL2NUM(jitcore_cache_epoch(cache_of(self))); }

typedef struct {
    uint64_t epoch, *in_use, freed_bytes;
    size_t count;
} Reclaim;

static void reclaim(Call *call, void *data) {
    Reclaim *it = data;
    jitcore_cache_reclaim(call->handle->pointer, it->epoch, it->in_use, it->count, &it->freed_bytes, &call->error);
}

static VALUE cache_reclaim(VALUE self, VALUE epoch, VALUE in_use) {
    Scratch scratch;
    scratch_start(&scratch);
    Check_Type(in_use, T_ARRAY);
    Reclaim it = {.epoch = to_u64(epoch, "epoch"), .count = RARRAY_LEN(in_use)};
    it.in_use = scratch_array(&scratch, it.count, sizeof *it.in_use);
    for (size_t i = 0; i < it.count; i++) it.in_use[i] = to_u64(RARRAY_AREF(in_use, i), "an address in use");
    Call call = {.handle = handle_of(self, &cache_type)};
    call_run(&call, reclaim, &it);
    scratch_end(&scratch);
    call_finish(&call);
    return ULL2NUM(it.freed_bytes);
}

void init_cache(void) {
    VALUE class = define_handle_class("CodeCache");
    define_record(class, "Invalidated", &invalidated_layout);
    define_record(class, "StubCall", &stub_call_layout);
    rb_define_private_method(rb_singleton_class(class), "create", cache_create, 3);
    rb_define_private_method(class, "reclaim_before", cache_reclaim, 2);
    rb_define_method(class, "epoch", cache_epoch, 0);
    init_members(class);
    init_publish(class);
    init_invalidation(class);
    init_statistics(class);
}
