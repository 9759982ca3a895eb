#include "handle.h"

VALUE jitcore_module;
static VALUE handle_class;

const rb_data_type_t handle_type = {.wrap_struct_name = "Jitcore::Handle"};

void handle_mark(void *data) { rb_gc_mark_movable(((Handle *)data)->value); }

void handle_compact(void *data) {
    Handle *handle = data;
    handle->self = rb_gc_location(handle->self);
    handle->value = rb_gc_location(handle->value);
}

void handle_free(void *data) {
    Handle *handle = data;
    handle->self = Qundef;
    if (handle->uses == 0) xfree(handle);
    else handle_close(handle, NULL);
}

size_t handle_memsize(const void *data) {
    const Handle *handle = data;
    return sizeof *handle + (handle->pointer ? handle->size : 0);
}

VALUE define_handle_class(const char *name) {
    VALUE class = rb_define_class_under(jitcore_module, name, handle_class);
    rb_undef_alloc_func(class);
    return class;
}

VALUE handle_new(VALUE class, const rb_data_type_t *type, void (*dispose)(Handle *, char **), Handle **handle) {
    VALUE self = TypedData_Wrap_Struct(class, type, NULL);
    *handle = ALLOC(Handle);
    **handle = (Handle){.dispose = dispose, .uses = 1, .self = self, .value = Qnil};
    RTYPEDDATA_DATA(self) = *handle;
    return self;
}

Handle *handle_of(VALUE object, const rb_data_type_t *type) {
    bool is_exact = RB_TYPE_P(object, T_DATA) && RTYPEDDATA_P(object) && RTYPEDDATA_TYPE(object) == type;
    Handle *handle = is_exact ? RTYPEDDATA_DATA(object) : rb_check_typeddata(object, type);
    if (handle->closed || !handle->pointer) {
        rb_raise(error_class(JITCORE_ERROR_INVALID_ARGUMENT), "this %s is closed", rb_obj_classname(object));
    }
    return handle;
}

void handle_need(Handle *handle, Handle *needed) {
    if (!handle->needs) handle->needs = st_init_numtable();
    if (!st_insert(handle->needs, (st_data_t)needed, 0)) needed->uses++;
}

static int release_needed(st_data_t needed, st_data_t unused, st_data_t context) {
    (void)unused;
    char **error = (char **)context;
    handle_release((Handle *)needed, error && !*error ? error : NULL);
    return ST_CONTINUE;
}

void handle_release(Handle *handle, char **error) {
    if (handle->uses > 1) {
        handle->uses--;
        return;
    }
    /* Destructors may run Ruby, and so the collector. The last use lasts until they are done. */
    Handle last = *handle;
    handle->pointer = NULL;
    if (last.dispose) last.dispose(&last, error);
    if (last.kept) last.remove_kept(last.kept);
    if (last.needs) {
        st_foreach(last.needs, release_needed, (st_data_t)error);
        st_free_table(last.needs);
    }
    handle->uses = 0;
    if (handle->self == Qundef) xfree(handle);
}

void handle_close(Handle *handle, char **error) {
    if (handle->closed) return;
    handle->closed = true;
    handle_release(handle, error);
}

VALUE take_string(char *text) {
    VALUE copy = rb_utf8_str_new_cstr(text);
    jitcore_string_dispose(text);
    return copy;
}

static VALUE close_method(VALUE self) {
    char *error = NULL;
    handle_close(rb_check_typeddata(self, &handle_type), &error);
    check(error);
    return Qnil;
}

static VALUE is_closed(VALUE self) {
    return ((Handle *)rb_check_typeddata(self, &handle_type))->closed ? Qtrue : Qfalse;
}

void init_handle(void) {
    jitcore_module = rb_define_module("Jitcore");
    rb_gc_register_mark_object(jitcore_module);
    handle_class = rb_define_class_under(jitcore_module, "Handle", rb_cObject);
    rb_undef_alloc_func(handle_class);
    rb_define_method(handle_class, "close", close_method, 0);
    rb_define_method(handle_class, "closed?", is_closed, 0);
}
