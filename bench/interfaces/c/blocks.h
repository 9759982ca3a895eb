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
        JitcoreStubOptions options{sizeof options, exit, 0, 0, 0};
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
