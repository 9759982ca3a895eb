// Code blocks.
#pragma once

#include <memory>

#include "work.h"

// A cache, and blocks for it that branch to one stub.
struct Blocks {
    struct Shape {
        std::string code;
        std::vector<JitcoreReference> references;
    };

    JitcoreCodeCache *cache = check(jitcore_cache_new(nullptr, &error));
    uint32_t kind = check(jitcore_assumption_kind(cache, "kind", false, &error));
    JitcoreTarget exit{JITCORE_TARGET_BLOCK, publish({std::string(8, 0), {}}), nullptr, nullptr};
    JitcoreEntry stub;
    std::vector<Shape> shapes;

    Blocks() {
        JitcoreStubOptions options{};
        options.size = sizeof options, options.fallback = exit;
        check(jitcore_stub_new(cache, &options, &stub, &error));
        std::istringstream lines(read("blocks.txt"));
        for (std::string hex, rest; lines >> hex && std::getline(lines, rest);) {
            Shape &shape = shapes.emplace_back();
            for (size_t i = 0; i < hex.size(); i += 2) shape.code += char(std::stoi(hex.substr(i, 2), nullptr, 16));
            for (uint32_t at : words<uint32_t>(rest))
                shape.references.push_back({at, JITCORE_REFERENCE_BRANCH, {JITCORE_TARGET_STUB, stub.id, nullptr, nullptr}, 0});
        }
    }

    ~Blocks() { jitcore_cache_dispose(cache); }

    uint64_t publish(const Shape &shape, uint64_t draft = 0) {
        JitcoreCode code{};
        code.size = sizeof code;
        code.inline_part.data = shape.code.data(), code.inline_part.len = shape.code.size();
        code.references = shape.references.data(), code.reference_count = shape.references.size();
        if (draft) code.exit = exit;
        JitcoreEntry entry;
        check(jitcore_block_publish(cache, draft, &code, &entry, &error));
        return entry.id;
    }

    std::vector<uint64_t> add() {
        std::vector<uint64_t> added;
        added.reserve(shapes.size());
        for (const Shape &shape : shapes) added.push_back(publish(shape));
        return added;
    }

    void reclaim_and_assume() {
        check(jitcore_cache_reclaim(cache, 0, nullptr, 0, nullptr, &error));
        for (const Shape &shape : shapes) {
            uint64_t draft = check(jitcore_draft_new(cache, &error));
            check(jitcore_draft_assume(cache, draft, kind, 1, &error));
            publish(shape, draft);
        }
    }

    uint64_t invalidate() {
        uint64_t count;
        check(jitcore_invalidate_key(cache, kind, 1, &count, &error));
        return count;
    }
};

inline Work add() {
    return {[it = std::make_shared<Blocks>()] {
        for (uint64_t block : it->add()) check(jitcore_block_free(it->cache, block, &error));
        return it->shapes.size();
    }};
}

inline Work assume() {
    return {[it = std::make_shared<Blocks>()] { return it->reclaim_and_assume(), it->invalidate(); }};
}

inline Work invalidate() {
    auto it = std::make_shared<Blocks>();
    return {[it] { return it->invalidate(); }, [it] { it->reclaim_and_assume(); }};
}

inline Work retarget() {
    auto it = std::make_shared<Blocks>();
    it->add();
    return {[it] {
        check(jitcore_stub_retarget(it->cache, it->stub.id, &it->exit, &error));
        return check(jitcore_stub_retarget(it->cache, it->stub.id, nullptr, &error));
    }};
}

// Each block has a constant and then an address, both patchable.
inline Work patch() {
    auto it = std::make_shared<Blocks>();
    const char zeroes[16] = {};
    const JitcorePatchable fields[] = {{0, 8}, {8, 8}};
    const JitcoreReference reference{8, JITCORE_REFERENCE_ABSOLUTE, it->exit, 0};
    JitcoreCode code{};
    code.size = sizeof code;
    code.inline_part.data = code.data = zeroes, code.inline_part.len = code.data_len = sizeof zeroes;
    code.references = &reference, code.reference_count = 1;
    code.patchable = fields, code.patchable_count = 2;
    std::vector<JitcoreEntry> blocks(it->shapes.size());
    for (JitcoreEntry &block : blocks) check(jitcore_block_publish(it->cache, 0, &code, &block, &error));
    return {[it, blocks] {
        const JitcoreTarget stub{JITCORE_TARGET_STUB, it->stub.id, nullptr, nullptr};
        for (const JitcoreEntry &block : blocks) {
            uint64_t data;
            check(jitcore_block_data(it->cache, block.id, &data, &error));
            check(jitcore_block_patch(it->cache, block.id, 0, data, &error));
            check(jitcore_block_retarget(it->cache, block.id, 8, &stub, &error));
        }
        return blocks.size();
    }};
}
