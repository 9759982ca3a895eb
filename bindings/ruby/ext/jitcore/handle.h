/* Ruby objects that own something of jitcore's. Everything here needs the GVL. */
#pragma once

#include "error.h"

typedef struct Handle Handle;

struct Handle {
    /* NULL before it is made, and once it is disposed of. */
    void *pointer;
    /* NULL if `pointer` is borrowed from a handle that this one needs. */
    void (*dispose)(Handle *handle, char **error);
    /* Being open is one use. So is each call in progress, and each handle that needs this one. */
    size_t uses;
    bool closed;
    /* Whether a cache has missed a collection. */
    bool stale;
    /* Qundef once it has been collected. */
    VALUE self;
    /* A library's name, an engine's resolver, or a namespace's callbacks. */
    VALUE value;
    /* What `dispose` frees, where that is not `pointer` alone; or a namespace's engine. */
    void *storage;
    /* Roughly the memory behind `pointer`. */
    size_t size;
    /* The set of handles that are disposed of after this one, or NULL. */
    st_table *needs;
    /* Tells engines apart, even after one has gone. */
    uint64_t serial;
    /* A library's entry among the kept imports, or NULL, and what removes it after `dispose`. */
    struct Kept *kept;
    void (*remove_kept)(struct Kept *kept);
};

extern VALUE jitcore_module;
extern const rb_data_type_t handle_type;

void handle_mark(void *handle);
void handle_compact(void *handle);
void handle_free(void *handle);
size_t handle_memsize(const void *handle);

/* Freeing may run a library's destructors, so it is never done in the middle of a collection. */
#define HANDLE_TYPE_WITH(name, mark, compact, memsize)                                            \
    {.wrap_struct_name = "Jitcore::" name,                                                        \
     .function = {.dmark = mark, .dfree = handle_free, .dsize = memsize, .dcompact = compact},    \
     .parent = &handle_type,                                                                      \
     .flags = RUBY_TYPED_WB_PROTECTED}
#define HANDLE_TYPE(name) HANDLE_TYPE_WITH(name, handle_mark, handle_compact, handle_memsize)

VALUE define_handle_class(const char *name);

/* The object comes before what it will own, so that no raise can fall between the two. */
VALUE handle_new(VALUE class, const rb_data_type_t *type, void (*dispose)(Handle *, char **), Handle **handle);

/* Raises unless `object` is an open handle of that type. The result stays open until Ruby code next runs. */
Handle *handle_of(VALUE object, const rb_data_type_t *type);

void handle_need(Handle *handle, Handle *needed);
void handle_release(Handle *handle, char **error);
void handle_close(Handle *handle, char **error);

/* Frees a string of jitcore's, and gives a copy. */
VALUE take_string(char *text);
