/* Making a cache, and its callbacks. */
#include "call.h"
#include "members.h"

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

void init_cache_options(VALUE cache_class) {
    define_record(cache_class, "Invalidated", &invalidated_layout);
    define_record(cache_class, "StubCall", &stub_call_layout);
    rb_define_private_method(rb_singleton_class(cache_class), "create", cache_create, 3);
}
