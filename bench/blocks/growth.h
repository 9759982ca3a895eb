// Shapes of work that the other tables lack. Each takes a count, and should take time in proportion to it.
#pragma once

#include <string>

#include "blocks/contenders.h"

class Shapes : Cache {
public:
    void assumptions_on_one_block(size_t count) {
        uint64_t draft = jitcore_draft_new(cache, &error);
        for (size_t i = 0; i < count; i++) check(jitcore_draft_assume(cache, draft, kind, i, &error));
        code.exit = own;
        publish(draft);
        check(jitcore_invalidate_kind(cache, kind, nullptr, &error));
    }

    void one_assumption_on_blocks(size_t count) {
        code.exit = own;
        for (size_t i = 0; i < count; i++) publish_assuming();
        invalidate_and_reclaim();
    }

    void kinds(size_t count) {
        for (size_t i = 0; i < count / 2; i++) check(jitcore_assumption_kind(cache, std::to_string(i).c_str(), false, &error));
    }

    void chain_of_stubs(size_t count) {
        uint64_t last = stub();
        for (size_t i = 0; i < count / 2; i++) {
            uint64_t first = stub(), second = stub();
            retarget(first, second), retarget(second, last);
            last = first;
        }
    }

    // Each block's exit is the one before, and a branch leads to each.
    void chain_of_exits(size_t count) {
        JitcoreTarget previous = own;
        for (size_t i = 0; i < count / 2; i++) {
            code.exit = previous;
            previous = target(JITCORE_TARGET_BLOCK, publish_assuming());
            publish_branches(1, previous);
        }
        invalidate_and_reclaim();
    }

    void branches_in_one_block(size_t count) {
        code.exit = own;
        publish_branches(count, target(JITCORE_TARGET_BLOCK, publish_assuming()));
        invalidate_and_reclaim();
    }

    void versions_of_one_owner(size_t count) {
        code.owner = jitcore_owner_new(cache, 0, false, &error);
        for (code.version = 0; code.version < count; code.version++) publish(0);
        check(jitcore_owner_blocks(cache, code.owner, nullptr, 0, &count, &error));
        check(jitcore_owner_free(cache, code.owner, &error));
    }

    void totals_after_each_block(size_t count) {
        code.name = "block";
        for (size_t i = 0; i < count; i++) publish(0), metadata_bytes();
    }

    void blocks_with_stack_maps(size_t count) {
        const uint32_t section[] = {1, 8, 0, 16, 1, 1};
        code.inline_part.stack_map = section;
        code.inline_part.stack_map_len = sizeof section;
        for (size_t i = 0; i < count; i++) publish(0);
    }

private:
    static JitcoreTarget target(uint32_t kind, uint64_t value) { return {kind, value, nullptr, nullptr}; }

    uint64_t publish_assuming() {
        uint64_t draft = jitcore_draft_new(cache, &error);
        check(jitcore_draft_assume(cache, draft, kind, 0, &error));
        return publish(draft);
    }

    void publish_branches(size_t count, JitcoreTarget to) {
        // A jump on either CPU, whose field is the second word.
        std::vector<uint64_t> bytes(count, 0x14000000'e9000000);
        std::vector<JitcoreReference> references;
        for (uint32_t i = 0; i < count; i++) references.push_back({8 * i + 4, JITCORE_REFERENCE_BRANCH, to, 0});
        JitcoreCode branches{};
        branches.size = sizeof branches;
        branches.inline_part.data = bytes.data();
        branches.inline_part.len = 8 * count;
        branches.references = references.data();
        branches.reference_count = count;
        JitcoreEntry entry;
        check(jitcore_block_publish(cache, 0, &branches, &entry, &error));
    }

    void invalidate_and_reclaim() {
        check(jitcore_invalidate_key(cache, kind, 0, nullptr, &error));
        check(jitcore_cache_reclaim(cache, 0, nullptr, 0, nullptr, &error));
    }

    uint64_t stub() {
        JitcoreStubOptions options{};
        options.size = sizeof options;
        options.fallback = target(JITCORE_TARGET_ADDRESS, 4096);
        JitcoreEntry entry;
        check(jitcore_stub_new(cache, &options, &entry, &error));
        return entry.id;
    }

    void retarget(uint64_t stub, uint64_t to) {
        JitcoreTarget next = target(JITCORE_TARGET_STUB, to);
        check(jitcore_stub_retarget(cache, stub, &next, &error));
    }

    const JitcoreTarget own = target(JITCORE_TARGET_OWN, 0);
    const uint32_t kind = jitcore_assumption_kind(cache, "kind", false, &error);
};
