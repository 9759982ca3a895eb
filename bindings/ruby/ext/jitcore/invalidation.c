/* Assumptions, and their invalidation. */
#include "call.h"
#include "members.h"

static uint32_t to_kind(VALUE cache, VALUE name) {
    Scratch scratch;
    scratch_start(&scratch);
    char *error;
    uint32_t kind = jitcore_assumption_kind(cache_of(cache), scratch_text(&scratch, name), true, &error);
    scratch_end(&scratch);
    check(error);
    return kind;
}

/* Keys are compared by identity, so an equal copy of one of these would silently invalidate nothing. */
static VALUE to_key(VALUE key) {
    switch (TYPE(key)) {
    case T_STRING: case T_ARRAY: case T_HASH: case T_FLOAT: case T_BIGNUM:
        rb_raise(rb_eTypeError, "a key is compared by identity, so it cannot be this %s", rb_obj_classname(key));
    default: return key;
    }
}

static VALUE draft_assume(VALUE self, VALUE kind_name, VALUE key) {
    VALUE cache = rb_ivar_get(self, rb_intern("@cache"));
    uint32_t kind = to_kind(cache, kind_name);
    char *error;
    jitcore_draft_assume(cache_of(cache), member_id(cache, draft_class, self), kind, to_key(key), &error);
    RB_OBJ_WRITTEN(cache, Qundef, key);
    check(error);
    return self;
}

typedef struct {
    uint32_t kind;
    uint64_t subject, count;
} Invalidation;

static void by_key(Call *call, void *data) {
    Invalidation *it = data;
    jitcore_invalidate_key(call->handle->pointer, it->kind, it->subject, &it->count, &call->error);
}

static void by_kind(Call *call, void *data) {
    Invalidation *it = data;
    jitcore_invalidate_kind(call->handle->pointer, it->kind, &it->count, &call->error);
}

static void by_block(Call *call, void *data) {
    Invalidation *it = data;
    jitcore_invalidate_block(call->handle->pointer, it->subject, &it->count, &call->error);
}

static void everything(Call *call, void *data) {
    jitcore_invalidate_all(call->handle->pointer, &((Invalidation *)data)->count, &call->error);
}

static VALUE invalidate(VALUE cache, void (*work)(Call *, void *), Invalidation it) {
    Call call = {.handle = handle_of(cache, &cache_type)};
    call_run(&call, work, &it);
    call_finish(&call);
    return ULL2NUM(it.count);
}

static VALUE cache_invalidate(VALUE self, VALUE kind, VALUE key) {
    return invalidate(self, by_key, (Invalidation){.kind = to_kind(self, kind), .subject = to_key(key)});
}

static VALUE cache_invalidate_kind(VALUE self, VALUE kind) {
    return invalidate(self, by_kind, (Invalidation){.kind = to_kind(self, kind)});
}

static VALUE cache_invalidate_all(VALUE self) { return invalidate(self, everything, (Invalidation){0}); }

static VALUE block_invalidate(VALUE self) {
    VALUE cache = rb_ivar_get(self, rb_intern("@cache"));
    return invalidate(cache, by_block, (Invalidation){.subject = member_id(cache, block_class, self)});
}

void init_invalidation(VALUE cache_class) {
    rb_define_private_method(draft_class, "assume_strongly", draft_assume, 2);
    rb_define_private_method(cache_class, "invalidate_key", cache_invalidate, 2);
    rb_define_method(cache_class, "invalidate_kind", cache_invalidate_kind, 1);
    rb_define_method(cache_class, "invalidate_all", cache_invalidate_all, 0);
    rb_define_method(block_class, "invalidate", block_invalidate, 0);
}
