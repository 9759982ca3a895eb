#include "kept.h"

#include "library.h"
#include "namespace.h"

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

static void remove_kept(struct Kept *kept) {
    st_data_t key = (st_data_t)kept;
    st_delete(listed, &key, NULL);
    xfree(kept);
}

void kept_add(const Handle *engine, const char *name, Handle *library, VALUE objects) {
    size_t len = strlen(name);
    struct Kept *kept = xmalloc(sizeof *kept + len);
    *kept = (struct Kept){engine->serial, memcpy(kept + 1, name, len), len, library, objects};
    st_insert(listed, (st_data_t)kept, 0);
    library->kept = kept;
    library->remove_kept = remove_kept;
    RB_GC_GUARD(objects);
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

static int share_one(st_data_t key, st_data_t value, st_data_t libraries) {
    (void)value;
    const struct Kept *kept = (void *)key;
    if (!kept->library->pointer) return ST_CONTINUE;
    VALUE name = rb_utf8_str_new(kept->name, (long)kept->len);
    rb_ary_push(libraries, kept->len ? library_share(kept->library, name) : namespace_share(kept->library));
    return ST_CONTINUE;
}

/* In the order in which they were linked. */
static VALUE libraries_with_imports(VALUE self) {
    (void)self;
    VALUE libraries = rb_ary_new();
    st_foreach(listed, share_one, libraries);
    return libraries;
}

void init_kept(void) {
    static const struct st_hash_type by_name = {differ, hash};
    static const rb_data_type_t root_type = {.wrap_struct_name = "Jitcore imports", .function = {.dmark = mark}};
    listed = st_init_table(&by_name);
    rb_gc_register_mark_object(TypedData_Wrap_Struct(0, &root_type, listed));
    rb_define_private_method(rb_singleton_class(jitcore_module), "libraries_with_imports", libraries_with_imports, 0);
}
