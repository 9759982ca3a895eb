/* Blocks, stubs, owners and drafts are plain Ruby objects: a cache and an id. */
#pragma once

#include "cache.h"

extern VALUE block_class, stub_class, owner_class, draft_class;

typedef struct {
    VALUE cache;
    Handle *handle;
    uint64_t id;
} Member;

/* Raises unless `member` is of that class, and its cache is open. */
Member member_of(VALUE member, VALUE class);

/* Raises unless `member` is of that class and that cache, since another cache may use the same id. */
uint64_t member_id(VALUE cache, VALUE class, VALUE member);

VALUE member_new(VALUE cache, VALUE class, uint64_t id);
VALUE stub_new(VALUE cache, uint64_t id, uint64_t address);

/* Raises once the block has been reclaimed. */
JitcoreBlockInfo info_of(Member block);

/* Calls of those methods are not among a fiber's calls in progress. */
bool has_installed_methods(void);

/* A Hash of a cache's owners, by id. */
VALUE owners_of(VALUE cache);

/* The context of these is a pointer to the cache's VALUE. */
Load load_block, load_owner;
