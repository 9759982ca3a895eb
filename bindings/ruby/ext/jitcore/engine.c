#include "engine.h"

#include "call.h"
#include "convert.h"
#include "kept.h"
#include "library.h"

const rb_data_type_t engine_type = HANDLE_TYPE("Engine");
static VALUE input_class;

FAMILY(input_kinds, JITCORE_INPUT_, IS(JITCORE_INPUT_OBJECT), IS(JITCORE_INPUT_IR), IS(JITCORE_INPUT_ASSEMBLY),
       IS(JITCORE_INPUT_LIBRARY), IS(JITCORE_INPUT_PROCESS), IS(JITCORE_INPUT_FILE));
FAMILY(levels, JITCORE_LEVEL_, IS(JITCORE_LEVEL_O0), IS(JITCORE_LEVEL_O1), IS(JITCORE_LEVEL_O2),
       IS(JITCORE_LEVEL_O3), IS(JITCORE_LEVEL_TIERED));
FAMILY(compilers, JITCORE_COMPILER_, IS(JITCORE_COMPILER_BUILT_IN), IS(JITCORE_COMPILER_LLVM));
FAMILY(target_properties, JITCORE_PROPERTY_, IS(JITCORE_PROPERTY_TRIPLE), IS(JITCORE_PROPERTY_DATA_LAYOUT),
       IS(JITCORE_PROPERTY_CPU), IS(JITCORE_PROPERTY_FEATURES), IS(JITCORE_PROPERTY_LLVM_VERSION));

#define RECORD JitcoreOptions
LAYOUT(options_layout, 0, TEXT(llvm), TEXT(extra_llvm), TEXT(passes), TEXT(cpu), TEXT(features),
       CONSTANT(level, levels), NUMBER(compile_time_limit_ms), CONSTANT(debugger, debugger_modes),
       FLAGS(perf, perf_outputs));
#undef RECORD

static void dispose(Handle *handle, char **error) {
    (void)error;
    jitcore_engine_dispose(handle->pointer);
}

static bool resolve(void *engine, const char *name, uint64_t *address) {
    return call_resolver(&((Handle *)engine)->value, name, address);
}

static VALUE engine_create(VALUE class, VALUE settings, VALUE resolver) {
    static uint64_t engines;
    Scratch scratch;
    scratch_start(&scratch);
    Handle *handle;
    VALUE self = handle_new(class, &engine_type, dispose, &handle);
    RB_OBJ_WRITE(self, &handle->value, resolver);
    handle->serial = ++engines;
    JitcoreOptions options = {.size = sizeof options, .resolver_context = handle};
    if (!NIL_P(resolver)) options.resolver = resolve;
    to_record(&scratch, &options_layout, settings, &options);
    char *error;
    handle->pointer = jitcore_engine_new(&options, &error);
    scratch_end(&scratch);
    check(error);
    return self;
}

JitcoreInput to_input(Scratch *scratch, VALUE object) {
    if (!RTEST(rb_obj_is_kind_of(object, input_class))) {
        rb_raise(rb_eTypeError, "an input must be a Jitcore::Input, not %s", rb_obj_classname(object));
    }
    JitcoreInput input = {.kind = to_constant(&input_kinds, RSTRUCT_GET(object, 0), "an input's kind")};
    input.data = scratch_bytes(scratch, RSTRUCT_GET(object, 1), &input.len);
    VALUE label = RSTRUCT_GET(object, 2);
    if (!NIL_P(label)) input.label = scratch_text(scratch, label);
    return input;
}

typedef struct {
    Scratch scratch;
    const char *name;
    JitcoreInput *inputs;
    JitcoreSymbol *imports, *exports;
    size_t input_count, import_count, export_count;
} Link;

static int add_import(VALUE name, VALUE address, VALUE data) {
    Link *link = (Link *)data;
    link->imports[link->import_count++] =
        (JitcoreSymbol){.name = scratch_text(&link->scratch, name), .address = to_u64(address, "an import")};
    return ST_CONTINUE;
}

static void take_symbols(Link *link, VALUE imports, VALUE exports) {
    if (!NIL_P(imports)) {
        Check_Type(imports, T_HASH);
        link->imports = scratch_array(&link->scratch, RHASH_SIZE(imports), sizeof *link->imports);
        rb_hash_foreach(imports, add_import, (VALUE)link);
    }
    if (NIL_P(exports)) return;
    Check_Type(exports, T_ARRAY);
    link->export_count = RARRAY_LEN(exports);
    link->exports = scratch_array(&link->scratch, link->export_count, sizeof *link->exports);
    for (size_t i = 0; i < link->export_count; i++) {
        link->exports[i].name = scratch_text(&link->scratch, RARRAY_AREF(exports, i));
    }
}

static void run_link(Call *call, void *data) {
    Link *link = data;
    call->result->pointer = jitcore_link(call->handle->pointer, link->name, link->inputs, link->input_count,
                                         link->imports, link->import_count, link->exports, link->export_count,
                                         &call->error);
}

/* `kept` is nil, or the objects that the imports' addresses came from. */
static VALUE engine_link(VALUE self, VALUE name, VALUE inputs, VALUE imports, VALUE exports, VALUE kept) {
    Link link;
    scratch_start(&link.scratch);
    Call call = {.handle = handle_of(self, &engine_type)};
    call.calls_back = !NIL_P(call.handle->value);
    link.name = scratch_text(&link.scratch, name);
    link.imports = link.exports = NULL;
    link.import_count = link.export_count = 0;
    take_symbols(&link, imports, exports);
    for (long i = 0; !NIL_P(kept) && i < RARRAY_LEN(kept); i++) scratch_pin(&link.scratch, RARRAY_AREF(kept, i));
    Check_Type(inputs, T_ARRAY);
    link.input_count = RARRAY_LEN(inputs);
    link.inputs = scratch_array(&link.scratch, link.input_count, sizeof *link.inputs);
    for (size_t i = 0; i < link.input_count; i++) link.inputs[i] = to_input(&link.scratch, RARRAY_AREF(inputs, i));

    VALUE library = library_new(name, &call.result);
    call.result->size = link.scratch.input_bytes;
    call.is_long = link.scratch.input_bytes > LONG_INPUT;
    for (const JitcoreInput *input = link.inputs; input < link.inputs + link.input_count; input++) {
        if (input->kind == JITCORE_INPUT_LIBRARY) kept_need(call.result, call.handle, input->data, input->len);
        else if (input->kind != JITCORE_INPUT_OBJECT && input->kind != JITCORE_INPUT_PROCESS) call.is_long = true;
    }
    call_run(&call, run_link, &link);
    if (call.result->pointer && (!NIL_P(kept) || call.result->needs)) {
        kept_add(call.handle, link.name, call.result, kept);
    }
    scratch_end(&link.scratch);
    call_finish(&call);
    return library;
}

static VALUE engine_lookup(VALUE self, VALUE library_name, VALUE symbol_name) {
    Scratch scratch;
    scratch_start(&scratch);
    Handle *engine = handle_of(self, &engine_type), *handle;
    const char *name = scratch_text(&scratch, library_name), *symbol = scratch_text(&scratch, symbol_name);
    VALUE library = library_new(library_name, &handle);
    uint64_t address;
    char *error;
    handle->pointer = jitcore_lookup(engine->pointer, name, symbol, &address, &error);
    if (handle->pointer) kept_need(handle, engine, name, strlen(name));
    scratch_end(&scratch);
    check(error);
    return rb_assoc_new(library, ULL2NUM(address));
}

static void dispose_compiled(Handle *handle, char **error) {
    (void)error;
    jitcore_compiled_dispose(handle->pointer);
}

static void run_compile(Call *call, void *input) {
    call->result->pointer = jitcore_compile(call->handle->pointer, input, &call->error);
}

static VALUE engine_compile(VALUE self, VALUE source) {
    static const rb_data_type_t compiled_type = HANDLE_TYPE("Compiled");
    Scratch scratch;
    scratch_start(&scratch);
    JitcoreInput input = to_input(&scratch, source);
    Call call = {.handle = handle_of(self, &engine_type), .is_long = true};
    VALUE compiled = handle_new(0, &compiled_type, dispose_compiled, &call.result);
    call_run(&call, run_compile, &input);
    scratch_end(&scratch);
    call_finish(&call);
    size_t len;
    const uint8_t *bytes = jitcore_compiled_bytes(call.result->pointer, &len);
    VALUE object = rb_str_new((const char *)bytes, (long)len);
    VALUE compiler = from_constant(&compilers, jitcore_compiled_compiler(call.result->pointer));
    handle_close(call.result, NULL);
    RB_GC_GUARD(compiled);
    return rb_assoc_new(object, compiler);
}

typedef struct {
    uint32_t property;
    char *text;
} Query;

static void run_query(Call *call, void *data) {
    Query *query = data;
    query->text = jitcore_engine_target(call->handle->pointer, query->property, &call->error);
}

static VALUE engine_target_property(VALUE self, VALUE property) {
    Query query = {to_constant(&target_properties, property, "the property"), NULL};
    Call call = {.handle = handle_of(self, &engine_type), .is_long = true};
    call_run(&call, run_query, &query);
    VALUE text = query.text ? take_string(query.text) : Qnil;
    call_finish(&call);
    return text;
}

void init_engine(void) {
    input_class = rb_struct_define_under(jitcore_module, "Input", "kind", "data", "label", NULL);
    rb_gc_register_mark_object(input_class);
    VALUE class = define_handle_class("Engine");
    rb_define_private_method(rb_singleton_class(class), "create", engine_create, 2);
    rb_define_private_method(class, "link_library", engine_link, 5);
    rb_define_private_method(class, "target_property", engine_target_property, 1);
    rb_define_method(class, "lookup", engine_lookup, 2);
    rb_define_private_method(class, "compile_input", engine_compile, 1);
}
