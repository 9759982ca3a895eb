#include "kept.h"

struct Kept {
    uint64_t engine;
    const char *name;
    size_t len;
    Handle *library;
    VALUE objects;
};

static st_table *listed;

static int differ(st_data_t left, st_data_t right) {
    const struct Kept *a = (void *)left, *b = (void *)right;
    return a->engine != b->engine || a->len != b->len || memcmp(a->name, b->name, a->len) != 0;
}

static st_index_t hash(st_data_t key) {
    const struct Kept *kept = (void *)key;
    return st_hash(kept->name, kept->len, kept->engine);
}

void kept_add(const Handle *engine, const char *name, Handle *library, VALUE objects) {
    size_t len = strlen(name);
    struct Kept *kept = xmalloc(sizeof *kept + len);
    *kept = (struct Kept){engine->serial, memcpy(kept + 1, name, len), len, library, objects};
    st_insert(listed, (st_data_t)kept, 0);
    library->kept = kept;
    RB_GC_GUARD(objects);
}

void kept_remove(struct Kept *kept) {
    st_data_t key = (st_data_t)kept;
    st_delete(listed, &key, NULL);
    xfree(kept);
}

void kept_need(Handle *handle, const Handle *engine, const char *name, size_t len) {
    struct Kept wanted = {.engine = engine->serial, .name = name, .len = len};
    st_data_t found;
    if (!st_get_key(listed, (st_data_t)&wanted, &found)) return;
    Handle *library = ((struct Kept *)found)->library;
    if (library->pointer) handle_need(handle, library);
}

static int follow_needed(st_data_t needed, st_data_t value, st_data_t handle) {
    (void)value;
    kept_follow((Handle *)handle, (Handle *)needed);
    return ST_CONTINUE;
}

void kept_follow(Handle *handle, Handle *library) {
    if (library->kept) handle_need(handle, library);
    else if (library->needs) st_foreach(library->needs, follow_needed, (st_data_t)handle);
}

/* They are pinned too: a Fiddle::Closure gives C its own address, which older versions never update. */
static int mark_one(st_data_t kept, st_data_t value, st_data_t context) {
    (void)value, (void)context;
    VALUE objects = ((struct Kept *)kept)->objects;
    rb_gc_mark(objects);
    for (long i = 0; !NIL_P(objects) && i < RARRAY_LEN(objects); i++) rb_gc_mark(RARRAY_AREF(objects, i));
    return ST_CONTINUE;
}

static void mark(void *table) { st_foreach(table, mark_one, 0); }

static VALUE keeps_imports(VALUE self) {
    (void)self;
    return listed->num_entries ? Qtrue : Qfalse;
}

void init_kept(void) {
    static const struct st_hash_type by_name = {differ, hash};
    static const rb_data_type_t root_type = {.wrap_struct_name = "Jitcore imports", .function = {.dmark = mark}};
    listed = st_init_table(&by_name);
    rb_gc_register_mark_object(TypedData_Wrap_Struct(0, &root_type, listed));
    rb_define_private_method(rb_singleton_class(jitcore_module), "keeps_imports?", keeps_imports, 0);
}
