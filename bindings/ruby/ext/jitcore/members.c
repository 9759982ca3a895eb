/* Finding, describing and calling a cache's blocks, stubs, owners and drafts. */
#include "members.h"

#include "call.h"

VALUE block_class, stub_class, owner_class, draft_class;

uint64_t member_id(VALUE cache, VALUE class, VALUE member) {
    if (!RTEST(rb_obj_is_kind_of(member, class))) {
        rb_raise(rb_eTypeError, "expected a %s, not %s", rb_class2name(class), rb_obj_classname(member));
    }
    if (rb_ivar_get(member, rb_intern("@cache")) != cache) {
        rb_raise(rb_eArgError, "this %s belongs to another cache", rb_class2name(class));
    }
    return to_u64(rb_ivar_get(member, rb_intern("@id")), "an id");
}

VALUE member_new(VALUE cache, VALUE class, uint64_t id) {
    VALUE member = rb_obj_alloc(class);
    rb_ivar_set(member, rb_intern("@cache"), cache);
    rb_ivar_set(member, rb_intern("@id"), ULL2NUM(id));
    return member;
}

VALUE load_block(const Field *field, const void *record, const void *cache) {
    return member_new(*(const VALUE *)cache, block_class, PLACE(uint64_t, record, field->offset));
}

VALUE stub_new(VALUE cache, uint64_t id, uint64_t address) {
    VALUE stub = member_new(cache, stub_class, id);
    rb_ivar_set(stub, rb_intern("@address"), ULL2NUM(address));
    return stub;
}

/* An owner's value stays on the Ruby side: a copy in a struct would go stale if objects moved. */
VALUE owners_of(VALUE cache) { return rb_ivar_get(cache, rb_intern("@owners")); }

VALUE load_owner(const Field *field, const void *record, const void *cache) {
    return rb_hash_lookup(owners_of(*(const VALUE *)cache), load_unsigned(field, record, NULL));
}

#define RECORD JitcoreBlockInfo
LAYOUT(info_layout, 0, OUT(block, id, load_block, ), NUMBER(entry), NUMBER(inline_address), NUMBER(inline_len),
       NUMBER(outlined_address), NUMBER(outlined_len), OUT(owner, owner, load_owner, ), NUMBER(version),
       NUMBER(bytecode_start), NUMBER(bytecode_end), FLAG(valid));
#undef RECORD

Member member_of(VALUE self, VALUE class) {
    VALUE cache = rb_ivar_get(self, rb_intern("@cache"));
    return (Member){cache, handle_of(cache, &cache_type), member_id(cache, class, self)};
}

static VALUE cache_owner(int argc, VALUE *argv, VALUE self) {
    rb_check_arity(argc, 0, 1);
    char *error;
    uint64_t id = jitcore_owner_new(cache_of(self), 0, false, &error);
    check(error);
    VALUE owner = member_new(self, owner_class, id);
    rb_ivar_set(owner, rb_intern("@value"), argc ? argv[0] : Qnil);
    rb_hash_aset(owners_of(self), ULL2NUM(id), owner);
    return owner;
}

static VALUE cache_draft(VALUE self) {
    char *error;
    uint64_t id = jitcore_draft_new(cache_of(self), &error);
    check(error);
    return member_new(self, draft_class, id);
}

static VALUE cache_block_at(VALUE self, VALUE address) {
    JitcoreBlockInfo info;
    bool found = jitcore_block_at(cache_of(self), to_u64(address, "address"), &info);
    return found ? member_new(self, block_class, info.id) : Qnil;
}

JitcoreBlockInfo info_of(Member block) {
    JitcoreBlockInfo info;
    char *error;
    jitcore_block_info(block.handle->pointer, block.id, &info, &error);
    check(error);
    return info;
}

static VALUE block_info(VALUE self) {
    Member block = member_of(self, block_class);
    JitcoreBlockInfo info = info_of(block);
    return from_record(&info_layout, &info, &block.cache);
}

/* Raises once the block has been reclaimed, when its address may be another's. */
static VALUE block_address(VALUE self) { return ULL2NUM(info_of(member_of(self, block_class)).entry); }

static VALUE block_name(VALUE self) {
    Member block = member_of(self, block_class);
    char *error, *name = jitcore_block_name(block.handle->pointer, block.id, &error);
    check(error);
    return take_string(name);
}

static VALUE block_data_address(VALUE self) {
    Member block = member_of(self, block_class);
    uint64_t data;
    char *error;
    jitcore_block_data(block.handle->pointer, block.id, &data, &error);
    check(error);
    return data ? ULL2NUM(data) : Qnil;
}

static VALUE stub_calls(VALUE self) {
    Member stub = member_of(self, stub_class);
    uint64_t calls;
    char *error;
    jitcore_stub_calls(stub.handle->pointer, stub.id, &calls, &error);
    check(error);
    return ULL2NUM(calls);
}

/* Raises once the stub has been freed. */
static VALUE stub_address(VALUE self) {
    stub_calls(self);
    return rb_ivar_get(self, rb_intern("@address"));
}

/* No Ruby code runs between finding the address and entering it, so no other thread can reclaim it meanwhile. */
static uint64_t enter(int argc, const VALUE *argv, VALUE self, bool as_objects) {
    VALUE address = RTEST(rb_obj_is_kind_of(self, block_class)) ? block_address(self) : stub_address(self);
    Handle *cache = handle_of(rb_ivar_get(self, rb_intern("@cache")), &cache_type);
    return call_code(cache, NUM2ULL(address), argc, argv, as_objects);
}

static VALUE call_with_integers(int argc, VALUE *argv, VALUE self) {
    return LL2NUM((int64_t)enter(argc, argv, self, false));
}

static VALUE call_with_objects(int argc, VALUE *argv, VALUE self) { return enter(argc, argv, self, true); }

static VALUE owner_find(int argc, VALUE *argv, VALUE self) {
    rb_check_arity(argc, 1, 2);
    uint32_t start = to_u32(argv[0], "bytecode_start");
    uint64_t version = argc > 1 ? to_u64(argv[1], "version") : 0;
    Member owner = member_of(self, owner_class);
    JitcoreEntry entry;
    char *error;
    jitcore_block_find(owner.handle->pointer, owner.id, start, version, &entry, &error);
    check(error);
    return entry.id ? member_new(owner.cache, block_class, entry.id) : Qnil;
}

static VALUE owner_blocks(VALUE self) {
    Member owner = member_of(self, owner_class);
    size_t count;
    char *error;
    jitcore_owner_blocks(owner.handle->pointer, owner.id, NULL, 0, &count, &error);
    check(error);
    VALUE buffer, blocks = rb_ary_new();
    JitcoreBlockInfo *infos = ALLOCV_N(JitcoreBlockInfo, buffer, count);
    jitcore_owner_blocks(owner.handle->pointer, owner.id, infos, count, NULL, &error);
    check(error);
    for (size_t i = 0; i < count; i++) rb_ary_push(blocks, member_new(owner.cache, block_class, infos[i].id));
    ALLOCV_END(buffer);
    return blocks;
}

void init_members(VALUE cache_class) {
    VALUE member_class = rb_define_class_under(cache_class, "Member", rb_cObject);
    block_class = rb_define_class_under(jitcore_module, "Block", member_class);
    stub_class = rb_define_class_under(jitcore_module, "Stub", member_class);
    owner_class = rb_define_class_under(jitcore_module, "Owner", member_class);
    draft_class = rb_define_class_under(jitcore_module, "Draft", member_class);
    define_record(block_class, "Info", &info_layout);
    rb_define_method(cache_class, "owner", cache_owner, -1);
    rb_define_method(cache_class, "block_at", cache_block_at, 1);
    rb_define_private_method(cache_class, "new_draft", cache_draft, 0);
    rb_define_method(block_class, "address", block_address, 0);
    rb_define_method(block_class, "info", block_info, 0);
    rb_define_method(block_class, "name", block_name, 0);
    rb_define_method(block_class, "data_address", block_data_address, 0);
    rb_define_method(block_class, "call", call_with_integers, -1);
    rb_define_method(block_class, "call_with_objects", call_with_objects, -1);
    rb_define_method(stub_class, "call", call_with_integers, -1);
    rb_define_method(stub_class, "call_with_objects", call_with_objects, -1);
    rb_define_method(stub_class, "address", stub_address, 0);
    rb_define_method(stub_class, "calls", stub_calls, 0);
    rb_define_method(owner_class, "find", owner_find, -1);
    rb_define_method(owner_class, "blocks", owner_blocks, 0);
}
