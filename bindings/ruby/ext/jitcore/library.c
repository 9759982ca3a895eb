#include "library.h"

#include "call.h"
#include "convert.h"

const rb_data_type_t library_type = HANDLE_TYPE("Library");
static VALUE library_class;

FAMILY(symbol_kinds, JITCORE_SYMBOL_, IS(JITCORE_SYMBOL_FUNCTION), IS(JITCORE_SYMBOL_DATA),
       IS(JITCORE_SYMBOL_THREAD_LOCAL), IS(JITCORE_SYMBOL_ABSOLUTE), IS(JITCORE_SYMBOL_IMPORT));
FAMILY(tiers, JITCORE_TIER_, IS(JITCORE_TIER_FIXED), IS(JITCORE_TIER_FIRST), IS(JITCORE_TIER_COMPILING),
       IS(JITCORE_TIER_OPTIMIZED), IS(JITCORE_TIER_FAILED));

#define RECORD JitcoreSymbolInfo
LAYOUT(symbol_layout, 0, TEXT(name), NUMBER(address), NUMBER(size), CONSTANT(kind, symbol_kinds), FLAG(hidden));
#undef RECORD

static void dispose(Handle *handle, char **error) { jitcore_library_dispose(handle->pointer, error); }

VALUE library_new(VALUE name, Handle **handle) {
    VALUE self = handle_new(library_class, &library_type, dispose, handle);
    RB_OBJ_WRITE(self, &(*handle)->value, SYMBOL_P(name) ? rb_sym2str(name) : rb_str_new_frozen(name));
    return self;
}

static VALUE library_name(VALUE self) { return ((Handle *)rb_check_typeddata(self, &library_type))->value; }

VALUE library_share(Handle *library, VALUE name) {
    Handle *copy;
    VALUE result = library_new(name, &copy);
    copy->dispose = NULL;
    handle_need(copy, library);
    copy->pointer = library->pointer;
    return result;
}

static VALUE library_dup(VALUE self) { return library_share(handle_of(self, &library_type), library_name(self)); }

static VALUE address_of(const JitcoreLibrary *library, VALUE name) {
    if (SYMBOL_P(name)) name = rb_sym2str(name);
    Check_Type(name, T_STRING);
    uint64_t address = jitcore_library_symbol(library, rb_string_value_cstr(&name));
    return address ? ULL2NUM(address) : Qnil;
}

static VALUE library_symbol(VALUE self, VALUE name) { return address_of(handle_of(self, &library_type)->pointer, name); }

static VALUE library_addresses(VALUE self, VALUE names) {
    const JitcoreLibrary *library = handle_of(self, &library_type)->pointer;
    Check_Type(names, T_ARRAY);
    VALUE addresses = rb_ary_new_capa(RARRAY_LEN(names));
    for (long i = 0; i < RARRAY_LEN(names); i++) rb_ary_push(addresses, address_of(library, RARRAY_AREF(names, i)));
    return addresses;
}

static VALUE library_symbols(VALUE self) {
    const JitcoreLibrary *library = handle_of(self, &library_type)->pointer;
    Scratch scratch;
    scratch_start(&scratch);
    size_t count = jitcore_library_symbols(library, NULL, 0);
    JitcoreSymbolInfo *symbols = scratch_array(&scratch, count, sizeof *symbols);
    jitcore_library_symbols(library, symbols, count);
    VALUE result = from_records(&symbol_layout, symbols, count, NULL);
    scratch_end(&scratch);
    return result;
}

/* Takes an address and its arguments. */
static uint64_t enter(int argc, const VALUE *argv, VALUE self, bool as_objects) {
    rb_check_arity(argc, 1, UNLIMITED_ARGUMENTS);
    return call_code(handle_of(self, &library_type), to_u64(argv[0], "the address"), argc - 1, argv + 1, as_objects);
}

static VALUE run_with_integers(int argc, VALUE *argv, VALUE self) {
    return LL2NUM((int64_t)enter(argc, argv, self, false));
}

static VALUE run_with_objects(int argc, VALUE *argv, VALUE self) { return enter(argc, argv, self, true); }

static void finalize(Call *call, void *unused) {
    (void)unused;
    jitcore_library_finalize(call->handle->pointer, &call->error);
}

static VALUE library_finalize(VALUE self) {
    Call call = {.handle = handle_of(self, &library_type)};
    call_run(&call, finalize, NULL);
    call_finish(&call);
    return self;
}

static VALUE library_tier(VALUE self) {
    return from_constant(&tiers, jitcore_library_tier(handle_of(self, &library_type)->pointer));
}

static void optimize(Call *call, void *unused) {
    (void)unused;
    jitcore_library_optimize(call->handle->pointer, &call->error);
}

static VALUE library_optimize(VALUE self) {
    Call call = {.handle = handle_of(self, &library_type), .is_long = true};
    call_run(&call, optimize, NULL);
    call_finish(&call);
    return self;
}

void init_library(void) {
    library_class = define_handle_class("Library");
    define_record(library_class, "Symbol", &symbol_layout);
    rb_define_method(library_class, "name", library_name, 0);
    rb_define_method(library_class, "dup", library_dup, 0);
    rb_define_method(library_class, "[]", library_symbol, 1);
    rb_define_method(library_class, "addresses", library_addresses, 1);
    rb_define_method(library_class, "finalize", library_finalize, 0);
    rb_define_method(library_class, "tier", library_tier, 0);
    rb_define_method(library_class, "optimize", library_optimize, 0);
    rb_define_method(library_class, "symbols", library_symbols, 0);
    rb_define_private_method(library_class, "run", run_with_integers, -1);
    rb_define_private_method(library_class, "run_with_objects", run_with_objects, -1);
}
