/* Counters, totals and reports. */
#include "cache.h"

static VALUE counter_class;

FAMILY(counter_kinds, JITCORE_COUNTER_, IS(JITCORE_COUNTER_PLAIN), IS(JITCORE_COUNTER_SIDE_EXIT),
       IS(JITCORE_COUNTER_COMPILED_INSTRUCTIONS), IS(JITCORE_COUNTER_INTERPRETED_INSTRUCTIONS));
FAMILY(report_formats, JITCORE_REPORT_, IS(JITCORE_REPORT_TABLE), IS(JITCORE_REPORT_JSON));

#define RECORD JitcoreCacheTotals
LAYOUT(totals_layout, 0, NUMBER(code_limit), NUMBER(inline_bytes), NUMBER(outlined_bytes), NUMBER(metadata_bytes),
       NUMBER(live_blocks), NUMBER(dead_blocks), NUMBER(stubs), NUMBER(owners), NUMBER(assumptions),
       NUMBER(assumed_keys), NUMBER(published_blocks), NUMBER(invalidated_blocks), NUMBER(freed_blocks),
       NUMBER(side_exits), NUMBER(compiled_instructions), NUMBER(interpreted_instructions), NUMBER(compiled_share));
#undef RECORD

/* Its handle borrows the counter's address, and has the cache as its value. */
static const rb_data_type_t counter_type = HANDLE_TYPE("Counter");

static VALUE cache_counter(VALUE self, VALUE name, VALUE kind_name) {
    Scratch scratch;
    scratch_start(&scratch);
    Handle *handle;
    VALUE counter = handle_new(counter_class, &counter_type, NULL, &handle);
    RB_OBJ_WRITE(counter, &handle->value, self);
    uint32_t kind = to_constant(&counter_kinds, kind_name, "kind");
    char *error;
    handle->pointer = jitcore_counter(cache_of(self), kind, scratch_text(&scratch, name), &error);
    scratch_end(&scratch);
    check(error);
    return counter;
}

static uint64_t *counter_of(VALUE self) {
    Handle *handle = handle_of(self, &counter_type);
    cache_of(handle->value);
    return handle->pointer;
}

static VALUE counter_address(VALUE self) { return ULL2NUM((uintptr_t)counter_of(self)); }

static VALUE counter_value(VALUE self) { return ULL2NUM(__atomic_load_n(counter_of(self), __ATOMIC_RELAXED)); }

static VALUE counter_add(VALUE self, VALUE amount) {
    return ULL2NUM(__atomic_add_fetch(counter_of(self), to_word(amount, "the amount"), __ATOMIC_RELAXED));
}

static VALUE cache_totals(VALUE self) {
    JitcoreCacheTotals totals = {.size = sizeof totals};
    char *error;
    jitcore_cache_totals(cache_of(self), &totals, &error);
    check(error);
    return from_record(&totals_layout, &totals, NULL);
}

static VALUE cache_report(VALUE self, VALUE format_name, VALUE top_exits) {
    uint32_t format = to_constant(&report_formats, format_name, "format");
    char *error, *text = jitcore_cache_report(cache_of(self), format, to_u64(top_exits, "top_exits"), &error);
    check(error);
    return take_string(text);
}

static VALUE cache_reset_statistics(VALUE self) {
    jitcore_cache_reset_statistics(cache_of(self));
    return self;
}

void init_statistics(VALUE cache_class) {
    counter_class = rb_define_class_under(jitcore_module, "Counter", rb_cObject);
    rb_undef_alloc_func(counter_class);
    rb_define_method(counter_class, "address", counter_address, 0);
    rb_define_method(counter_class, "value", counter_value, 0);
    rb_define_method(counter_class, "add", counter_add, 1);
    define_record(cache_class, "Totals", &totals_layout);
    rb_define_private_method(cache_class, "find_counter", cache_counter, 2);
    rb_define_private_method(cache_class, "write_report", cache_report, 2);
    rb_define_method(cache_class, "totals", cache_totals, 0);
    rb_define_method(cache_class, "reset_statistics", cache_reset_statistics, 0);
}
