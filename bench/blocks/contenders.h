// The ways to place and free a 96-byte block. Each copies the bytes in, and gives a handle to free them by.
#pragma once

#include <jitcore.h>

#include <array>
#include <cstring>
#include <stdexcept>
#include <vector>

constexpr size_t block_size = 96;
inline const std::array<uint8_t, block_size> block_bytes{1, 2, 3};

class Cache {
public:
    explicit Cache(JitcoreInvalidationCallback on_invalidate = nullptr, void *context = nullptr,
                   JitcoreCompileCallback compile = nullptr) {
        JitcoreCacheOptions options{};
        options.size = sizeof options;
        options.on_invalidate = on_invalidate;
        options.compile = compile;
        options.context = context;
        cache = jitcore_cache_new(&options, &error);
        check(cache);
        code.size = sizeof code;
        code.inline_part.data = block_bytes.data();
        code.inline_part.len = block_size;
    }
    Cache(const Cache &) = delete;
    ~Cache() { jitcore_cache_dispose(cache); }

    void free(uint64_t block) { check(jitcore_block_free(cache, block, &error)); }

    double metadata_bytes() { return totals().metadata_bytes; }

    JitcoreCacheTotals totals() {
        JitcoreCacheTotals totals{};
        totals.size = sizeof totals;
        check(jitcore_cache_totals(cache, &totals, &error));
        return totals;
    }

protected:
    void check(bool succeeded) const {
        if (!succeeded) throw std::runtime_error(error);
    }

    uint64_t publish(uint64_t draft) {
        JitcoreEntry entry;
        check(jitcore_block_publish(cache, draft, &code, &entry, &error));
        return entry.id;
    }

    JitcoreCodeCache *cache;
    JitcoreCode code{};
    char *error = nullptr;
};

struct PlainBlocks : Cache {
    uint64_t place(size_t) { return publish(0); }
};

// 80 inline and 16 outlined bytes, an exit, an owner for every ten blocks, a range, a version, and two assumptions:
// one of 1,000 methods and one of 10 operators.
class FullBlocks : public Cache {
public:
    FullBlocks() : Cache(count_notices, this) {
        methods = jitcore_assumption_kind(cache, "method", true, &error);
        operators = jitcore_assumption_kind(cache, "operator", false, &error);
        code.inline_part.len = 80;
        code.outlined_part.data = block_bytes.data() + 80;
        code.outlined_part.len = block_size - 80;
        code.exit.kind = JITCORE_TARGET_OWN;
        code.exit.value = JITCORE_OUTLINED;
    }

    uint64_t place(size_t number) { return place(number, number % 10); }

    uint64_t place(size_t number, uint64_t operator_key) {
        if (number / 10 == owners.size()) owners.push_back(jitcore_owner_new(cache, number, true, &error));
        code.owner = owners[number / 10];
        code.bytecode_start = number % 10 * 8;
        code.bytecode_end = code.bytecode_start + 8;
        code.version = number;
        uint64_t draft = jitcore_draft_new(cache, &error);
        check(jitcore_draft_assume(cache, draft, methods, number % 1000 * 40, &error));
        check(jitcore_draft_assume(cache, draft, operators, operator_key, &error));
        return publish(draft);
    }

    void invalidate_operator(uint64_t key, size_t expected) {
        notices = 0;
        check(jitcore_invalidate_key(cache, operators, key, nullptr, &error));
        if (notices != expected) throw std::runtime_error("the wrong number of blocks was invalidated");
    }

private:
    static void count_notices(void *self, const JitcoreInvalidated *, size_t count) {
        static_cast<FullBlocks *>(self)->notices += count;
    }

    uint32_t methods, operators;
    std::vector<uint64_t> owners;
    size_t notices = 0;
};
