/* What a code cache's files share. */
#pragma once

#include "convert.h"

/* Blocks, stubs, owners and drafts are plain Ruby objects: a cache and an id. */
extern VALUE block_class, stub_class, owner_class, draft_class;

JitcoreCodeCache *cache_of(VALUE cache);

/* Raises unless `member` is of that class and that cache, since another cache may use the same id. */
uint64_t member_id(VALUE cache, VALUE class, VALUE member);

VALUE member_new(VALUE cache, VALUE class, uint64_t id);
VALUE stub_new(VALUE cache, uint64_t id, uint64_t address);

/* In diff.c. */
VALUE disassemble_block(Handle *cache, uint64_t block);

/* The context of these is a pointer to the cache's VALUE. */
Load load_block, load_owner;

void init_members(VALUE cache_class);
void init_publish(VALUE cache_class);
void init_invalidation(VALUE cache_class);
void init_statistics(VALUE cache_class);
