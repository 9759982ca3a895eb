/* Installing code as a method. Ruby calls it as it does any C function, with nothing in between.
 *
 * Aliases and Method objects can outlast the definition, and nothing tells when the last has gone. So the code stays
 * for the rest of the process. */
#include "library.h"
#include "members.h"

enum { MOST_PARAMETERS = 15 };

/* The name of every method that has been installed, as the keys of a Hash. */
static VALUE names;

bool has_installed_methods(void) { return RHASH_SIZE(names) != 0; }

typedef struct {
    VALUE module;
    ID name;
    int arity;
} Definition;

static Definition to_definition(VALUE module, VALUE name, VALUE arity) {
    if (!RB_TYPE_P(module, T_CLASS)) Check_Type(module, T_MODULE);
    rb_check_frozen(module);
    if (!SYMBOL_P(name)) Check_Type(name, T_STRING);
    Check_Type(arity, T_FIXNUM);
    if (FIX2LONG(arity) < -1 || FIX2LONG(arity) > MOST_PARAMETERS) {
        rb_raise(rb_eArgError, "the arity is %ld, not from -1 to %d", FIX2LONG(arity), MOST_PARAMETERS);
    }
    return (Definition){module, rb_to_id(name), (int)FIX2LONG(arity)};
}

static VALUE install(Definition it, Handle *handle, uint64_t address) {
    handle->uses++;
    rb_hash_aset(names, rb_id2str(it.name), Qtrue);
    /* The macro of this name takes only a constant arity. */
    (rb_define_method_id)(it.module, it.name, (VALUE(*)(ANYARGS))address, it.arity);
    return ID2SYM(it.name);
}

static VALUE member_define_method(VALUE self, VALUE module, VALUE name, VALUE arity) {
    Definition it = to_definition(module, name, arity);
    bool is_block = RTEST(rb_obj_is_kind_of(self, block_class));
    Member member = member_of(self, is_block ? block_class : stub_class);
    /* Code that a stub leads to is not reclaimed, and nothing frees this stub. */
    JitcoreStubOptions holder = {.size = sizeof holder};
    holder.fallback = (JitcoreTarget){is_block ? JITCORE_TARGET_BLOCK : JITCORE_TARGET_STUB, .value = member.id};
    JitcoreEntry entry;
    char *error;
    jitcore_stub_new(member.handle->pointer, &holder, &entry, &error);
    check(error);
    /* The collector must go on seeing the objects in the code. */
    if (!RTEST(rb_attr_get(member.cache, rb_intern("has_methods")))) rb_gc_register_mark_object(member.cache);
    rb_ivar_set(member.cache, rb_intern("has_methods"), Qtrue);
    uint64_t address = is_block ? info_of(member).entry : NUM2ULL(rb_ivar_get(self, rb_intern("@address")));
    return install(it, member.handle, address);
}

static VALUE library_install(VALUE self, VALUE module, VALUE name, VALUE arity, VALUE address) {
    Definition it = to_definition(module, name, arity);
    return install(it, handle_of(self, &library_type), to_u64(address, "the address"));
}

static VALUE installed_names(VALUE self) {
    (void)self;
    return names;
}

void init_method(VALUE cache_class) {
    names = rb_hash_new();
    rb_gc_register_mark_object(names);
    rb_define_method(block_class, "define_method", member_define_method, 3);
    rb_define_method(stub_class, "define_method", member_define_method, 3);
    rb_define_private_method(rb_const_get(jitcore_module, rb_intern("Library")), "install", library_install, 4);
    rb_define_private_method(cache_class, "installed_names", installed_names, 0);
}
