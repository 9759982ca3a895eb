/* Freeing a cache's code and members. Code that a call is inside stays. */
#include "call.h"
#include "fiber.h"
#include "members.h"

static const uint64_t *words_in(VALUE string) { return (const uint64_t *)RSTRING_PTR(string); }
static size_t word_count(VALUE string) { return RSTRING_LEN(string) / sizeof(uint64_t); }

static VALUE cache_epoch(VALUE self) { return ULL2NUM(jitcore_cache_epoch(cache_of(self))); }

typedef struct {
    uint64_t epoch, freed_bytes;
    VALUE in_use;
} Reclaim;

static void reclaim(Call *call, void *data) {
    Reclaim *it = data;
    jitcore_cache_reclaim(call->handle->pointer, it->epoch, words_in(it->in_use), word_count(it->in_use),
                          &it->freed_bytes, &call->error);
}

static VALUE cache_reclaim(VALUE self, VALUE epoch, VALUE in_use) {
    Check_Type(in_use, T_ARRAY);
    Call call = {.handle = handle_of(self, &cache_type)};
    Reclaim it = {.epoch = to_u64(epoch, "epoch"), .in_use = fiber_stack_words()};
    for (long i = 0; i < RARRAY_LEN(in_use); i++) {
        uint64_t address = to_u64(RARRAY_AREF(in_use, i), "an address in use");
        rb_str_cat(it.in_use, (const char *)&address, sizeof address);
    }
    call_run(&call, reclaim, &it);
    call_finish(&call);
    return ULL2NUM(it.freed_bytes);
}

typedef bool Free(JitcoreCodeCache *, uint64_t, char **);

typedef struct {
    Free *function;
    uint64_t id;
} Freeing;

static void run_free(Call *call, void *data) {
    const Freeing *freeing = data;
    freeing->function(call->handle->pointer, freeing->id, &call->error);
}

/* Freeing code may unload a library, whose destructors may run Ruby. */
static VALUE free_member(Member member, Free *function) {
    Call call = {.handle = member.handle};
    call_run(&call, run_free, &(Freeing){function, member.id});
    call_finish(&call);
    return Qnil;
}

/* A call that ends a block returns to the address just past it. */
static bool holds(uint64_t start, uint64_t len, uint64_t address) { return len && address - start <= len; }

static bool is_being_called(const JitcoreBlockInfo *block) {
    VALUE words = fiber_stack_words();
    for (size_t i = 0; i < word_count(words); i++) {
        uint64_t word = words_in(words)[i];
        if (word == block->entry || holds(block->inline_address, block->inline_len, word)) return true;
        if (holds(block->outlined_address, block->outlined_len, word)) return true;
    }
    return false;
}

/* A block that other code leads to waits for `reclaim`, so a stub leads to this one while it is freed. */
static bool free_at_reclaim(JitcoreCodeCache *cache, uint64_t block, char **error) {
    JitcoreStubOptions options = {.size = sizeof options, .fallback = {JITCORE_TARGET_BLOCK, .value = block}};
    JitcoreEntry stub;
    if (!jitcore_stub_new(cache, &options, &stub, error)) return false;
    bool is_freed = jitcore_block_free(cache, block, error);
    return jitcore_stub_free(cache, stub.id, is_freed ? error : NULL) && is_freed;
}

static VALUE block_free(VALUE self) {
    Member block = member_of(self, block_class);
    JitcoreBlockInfo info = info_of(block);
    if (!has_installed_methods() && !is_being_called(&info)) return free_member(block, jitcore_block_free);
    return info.valid ? free_member(block, free_at_reclaim) : Qnil;
}

static VALUE stub_free(VALUE self) { return free_member(member_of(self, stub_class), jitcore_stub_free); }
static VALUE draft_discard(VALUE self) { return free_member(member_of(self, draft_class), jitcore_draft_discard); }

static VALUE owner_free(VALUE self) {
    Member owner = member_of(self, owner_class);
    free_member(owner, jitcore_owner_free);
    rb_hash_delete(owners_of(owner.cache), ULL2NUM(owner.id));
    return Qnil;
}

void init_reclaim(VALUE cache_class) {
    rb_define_private_method(cache_class, "reclaim_before", cache_reclaim, 2);
    rb_define_method(cache_class, "epoch", cache_epoch, 0);
    rb_define_method(block_class, "free", block_free, 0);
    rb_define_method(stub_class, "free", stub_free, 0);
    rb_define_method(owner_class, "free", owner_free, 0);
    rb_define_private_method(draft_class, "discard_unpublished", draft_discard, 0);
}
