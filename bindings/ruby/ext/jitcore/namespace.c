/* A namespace's `value` answers its callbacks. It is among the kept objects, since code may outlive the Ruby object. */
#include "namespace.h"

#include "call.h"
#include "convert.h"
#include "engine.h"
#include "kept.h"
#include "library.h"

static const rb_data_type_t namespace_type = HANDLE_TYPE("Namespace");
static VALUE namespace_class;

FAMILY(namespace_flags, JITCORE_NAMESPACE_, IS(JITCORE_NAMESPACE_PROCESS), IS(JITCORE_NAMESPACE_REDEFINABLE),
       IS(JITCORE_NAMESPACE_DEFER_CONSTRUCTORS), IS(JITCORE_NAMESPACE_SHADOWING));
FAMILY(definition_flags, JITCORE_DEFINITION_, IS(JITCORE_DEFINITION_FUNCTION), IS(JITCORE_DEFINITION_WEAK),
       IS(JITCORE_DEFINITION_HIDDEN));

#define RECORD JitcoreNamespaceOptions
LAYOUT(options_layout, 0, TEXT(name), FLAGS(flags, namespace_flags));
#undef RECORD

#define RECORD JitcoreDefinition
LAYOUT(definition_layout, 1, TEXT(name), NUMBER(address), FLAGS(flags, definition_flags));
#undef RECORD

typedef struct {
    const Handle *space;
    const char *name, *message;
    /* A module's key, or the address that is given. */
    uint64_t number;
    bool is_answered;
    JitcoreSupply *supply;
} Event;

static void take_answer(Event *event, VALUE answer) {
    event->is_answered = RTEST(answer);
    if (event->is_answered) event->number = to_u64(answer, "the address");
}

static void ask_resolver(void *data) {
    Event *event = data;
    take_answer(event, rb_funcall(event->space->value, rb_intern("resolve"), 1, rb_utf8_str_new_cstr(event->name)));
}

static uint32_t resolve(void *space, const char *name, uint64_t *address) {
    Event event = {.space = space, .name = name};
    if (!call_back(ask_resolver, &event)) return JITCORE_RESOLVED_FAILURE;
    *address = event.number;
    return event.is_answered ? JITCORE_RESOLVED_ADDRESS : JITCORE_RESOLVED_NOTHING;
}

static void ask_supplier(void *data) {
    const Event *event = data;
    VALUE content = rb_funcall(event->space->value, rb_intern("supply"), 1, ULL2NUM(event->number));
    Scratch scratch;
    scratch_start(&scratch);
    JitcoreInput input = to_input(&scratch, content);
    char *error;
    jitcore_supply(event->supply, &input, &error);
    scratch_end(&scratch);
    check(error);
}

static void supply(void *space, uint64_t key, JitcoreSupply *request) {
    call_back(ask_supplier, &(Event){.space = space, .number = key, .supply = request});
}

static void tell_failure(void *data) {
    Event *event = data;
    VALUE name = rb_utf8_str_new_cstr(event->name), error = to_exception(event->message);
    take_answer(event, rb_funcall(event->space->value, rb_intern("failed"), 2, name, error));
}

static uint64_t on_failure(void *space, const char *name, const char *message) {
    Event event = {.space = space, .name = name, .message = message};
    return call_back(tell_failure, &event) ? event.number : 0;
}

static Handle *enter(VALUE self) {
    call_allow_cancelling();
    return handle_of(self, &namespace_type);
}

static void dispose(Handle *handle, char **error) { jitcore_namespace_dispose(handle->pointer, error); }

/* `kept` is an Array that holds the `callbacks` and the engine. */
static VALUE namespace_create(VALUE class, VALUE engine, VALUE settings, VALUE dependencies, VALUE callbacks,
                              VALUE has_resolver, VALUE kept) {
    Scratch scratch;
    scratch_start(&scratch);
    Handle *handle, *maker = handle_of(engine, &engine_type);
    VALUE self = handle_new(class, &namespace_type, dispose, &handle);
    RB_OBJ_WRITE(self, &handle->value, callbacks);
    JitcoreNamespaceOptions options = {.size = sizeof options, .supplier = supply, .on_failure = on_failure, .context = handle};
    if (RTEST(has_resolver)) options.resolver = resolve;
    to_record(&scratch, &options_layout, settings, &options);
    Check_Type(dependencies, T_ARRAY);
    options.dependency_count = RARRAY_LEN(dependencies);
    JitcoreNamespace **others = scratch_array(&scratch, options.dependency_count, sizeof *others);
    options.dependencies = others;
    for (size_t i = 0; i < options.dependency_count; i++) {
        Handle *other = handle_of(RARRAY_AREF(dependencies, i), &namespace_type);
        handle_need(handle, other);
        others[i] = other->pointer;
    }
    handle_need(handle, maker);
    handle->storage = maker;
    handle->serial = (uint64_t)handle;
    kept_add(handle, "", handle, kept);
    char *error;
    handle->pointer = jitcore_namespace_new(maker->pointer, &options, &error);
    scratch_end(&scratch);
    if (error) handle_close(handle, NULL);
    check(error);
    return self;
}

VALUE namespace_share(Handle *space) {
    Handle *copy;
    VALUE result = handle_new(namespace_class, &namespace_type, NULL, &copy);
    handle_need(copy, space);
    copy->pointer = space->pointer;
    return result;
}

/* The arguments and results of every call. */
typedef struct {
    Scratch scratch;
    JitcoreInput *inputs;
    JitcoreDefinition *definitions;
    const char *name;
    size_t count;
    uint64_t group, other, result;
    bool flag;
} Work;

static void start(Work *work, VALUE group) {
    scratch_start(&work->scratch);
    work->group = NIL_P(group) ? 0 : to_u64(group, "the group");
    work->result = 0;
}

static VALUE finish(Work *work, Call *call, void (*body)(Call *, void *)) {
    call->calls_back = true;
    call_run(call, body, work);
    scratch_end(&work->scratch);
    call_finish(call);
    return ULL2NUM(work->result);
}

#define BODY(name, statement)                            \
    static void name(Call *call, void *data) {           \
        Work *work = data;                               \
        JitcoreNamespace *space = call->handle->pointer; \
        char **error = &call->error;                     \
        (void)work, statement;                           \
    }

BODY(run_add, work->result = jitcore_namespace_add(space, work->inputs, work->group, error))
BODY(run_define, work->result = jitcore_namespace_define(space, work->definitions, work->count, work->group, error))
BODY(run_declare, work->result = jitcore_namespace_declare(space, work->definitions, work->count, work->other, work->flag,
                                                           work->group, error))
BODY(run_link_against, jitcore_namespace_link_against(space, work->inputs, work->count, error))
BODY(run_lookup, (work->flag ? jitcore_namespace_lookup_lazy : jitcore_namespace_lookup)(
                     space, work->name, &work->result, call->result ? (JitcoreLibrary **)&call->result->pointer : NULL, error))
BODY(run_link, jitcore_namespace_link(space, work->group, error))
BODY(run_initialize, jitcore_namespace_initialize(space, error))
BODY(run_finalize, jitcore_namespace_finalize(space, error))
BODY(run_merge, jitcore_namespace_merge(space, work->group, work->other, error))
BODY(run_remove, jitcore_namespace_remove(space, work->group, error))

static VALUE namespace_add(VALUE self, VALUE module, VALUE group) {
    Work work;
    start(&work, group);
    JitcoreInput input = to_input(&work.scratch, module);
    work.inputs = &input;
    return finish(&work, &(Call){.handle = enter(self), .is_long = input.kind != JITCORE_INPUT_OBJECT}, run_add);
}

/* With a `key`, the module is supplied. */
static VALUE namespace_add_names(VALUE self, VALUE definitions, VALUE key, VALUE has_constructors, VALUE group) {
    Work work;
    start(&work, group);
    work.definitions = to_records(&work.scratch, &definition_layout, definitions, &work.count);
    work.other = NIL_P(key) ? 0 : to_u64(key, "the key");
    work.flag = RTEST(has_constructors);
    return finish(&work, &(Call){.handle = enter(self)}, NIL_P(key) ? run_define : run_declare);
}

static VALUE namespace_link_against(VALUE self, VALUE inputs) {
    Work work;
    start(&work, Qnil);
    Handle *space = enter(self);
    Check_Type(inputs, T_ARRAY);
    work.count = RARRAY_LEN(inputs);
    work.inputs = scratch_array(&work.scratch, work.count, sizeof *work.inputs);
    for (size_t i = 0; i < work.count; i++) {
        JitcoreInput input = work.inputs[i] = to_input(&work.scratch, RARRAY_AREF(inputs, i));
        if (input.kind == JITCORE_INPUT_LIBRARY) kept_need(space, space->storage, input.data, input.len);
    }
    finish(&work, &(Call){.handle = space, .is_long = true}, run_link_against);
    return self;
}

/* Gives the address, and with `holds` a Library too, which is closed for an address of the host's. */
static VALUE namespace_find(VALUE self, VALUE name, VALUE is_lazy, VALUE holds) {
    Work work;
    start(&work, Qnil);
    work.name = scratch_text(&work.scratch, name);
    work.flag = RTEST(is_lazy);
    Call call = {.handle = enter(self), .is_long = !work.flag};
    if (!RTEST(holds)) return finish(&work, &call, run_lookup);
    VALUE library = library_new(name, &call.result);
    handle_need(call.result, call.handle);
    VALUE address = finish(&work, &call, run_lookup);
    if (!call.result->pointer) handle_close(call.result, NULL);
    return rb_assoc_new(address, library);
}

static VALUE namespace_include(VALUE self, VALUE name) {
    Scratch scratch;
    scratch_start(&scratch);
    bool has_it = jitcore_namespace_contains(enter(self)->pointer, scratch_text(&scratch, name));
    scratch_end(&scratch);
    return has_it ? Qtrue : Qfalse;
}

/* Takes an address and its arguments. */
static VALUE namespace_run(int argc, VALUE *argv, VALUE self) {
    rb_check_arity(argc, 1, UNLIMITED_ARGUMENTS);
    return LL2NUM((int64_t)call_code(enter(self), to_u64(argv[0], "the address"), argc - 1, argv + 1, false));
}

static VALUE with_groups(VALUE self, VALUE group, VALUE other, bool is_long, void (*body)(Call *, void *)) {
    Work work;
    start(&work, group);
    work.other = NIL_P(other) ? 0 : to_u64(other, "the group");
    finish(&work, &(Call){.handle = enter(self), .is_long = is_long}, body);
    return self;
}

static VALUE namespace_link(VALUE self, VALUE group) { return with_groups(self, group, Qnil, true, run_link); }
static VALUE namespace_start(VALUE self) { return with_groups(self, Qnil, Qnil, true, run_initialize); }
static VALUE namespace_finalize(VALUE self) { return with_groups(self, Qnil, Qnil, false, run_finalize); }
static VALUE namespace_merge(VALUE self, VALUE group, VALUE into) { return with_groups(self, group, into, false, run_merge); }
static VALUE namespace_remove(VALUE self, VALUE group) { return with_groups(self, group, Qnil, false, run_remove); }

void init_namespace(void) {
    VALUE class = namespace_class = define_handle_class("Namespace");
    rb_define_private_method(rb_singleton_class(class), "create", namespace_create, 6);
    rb_define_private_method(class, "add_input", namespace_add, 2);
    rb_define_private_method(class, "add_names", namespace_add_names, 4);
    rb_define_private_method(class, "link_inputs", namespace_link_against, 1);
    rb_define_private_method(class, "find", namespace_find, 3);
    rb_define_private_method(class, "run", namespace_run, -1);
    rb_define_private_method(class, "merge_groups", namespace_merge, 2);
    rb_define_private_method(class, "remove_group", namespace_remove, 1);
    rb_define_method(class, "include?", namespace_include, 1);
    rb_define_method(class, "link", namespace_link, 1);
    rb_define_method(class, "start", namespace_start, 0);
    rb_define_method(class, "finalize", namespace_finalize, 0);
}
