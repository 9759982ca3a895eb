// Listings and near-diff.
#pragma once

#include <cstring>
#include <memory>

#include "work.h"

template <class Use> Work with_listing(Use use) {
    return {[use, code = read("module.code")] {
        JitcoreListing *listing = check(jitcore_disassemble(JITCORE_CPU_HOST, 0, code.data(), code.size(), &error));
        uint64_t result = use(listing);
        jitcore_listing_dispose(listing);
        return result;
    }};
}

inline uint64_t text_length(JitcoreListing *listing) { return std::strlen(jitcore_listing_text(listing, nullptr)); }

inline uint64_t sum_mnemonics(JitcoreListing *listing) {
    size_t count, sum = 0;
    const JitcoreInstruction *lines = jitcore_listing_instructions(listing, &count);
    for (size_t i = 0; i < count; i++) sum += std::strlen(lines[i].mnemonic);
    return sum;
}

struct Side {
    std::string code;
    std::vector<std::string> fields;
    std::vector<JitcoreBufferRelocation> relocations = {};
    JitcoreBufferPart part;
    JitcoreCodeBuffer buffer{JITCORE_CPU_HOST, &part, 1, nullptr, 0};

    Side(const std::string &name, uint64_t address)
        : code(read(name + ".code")), fields(words<std::string>(read(name + ".relocations"))) {
        for (size_t i = 0; i < fields.size(); i += 2)
            relocations.push_back({uint32_t(std::stoul(fields[i])), 0, 0, 0, 0, fields[i + 1].c_str()});
        part = {JITCORE_PART_HOT, address, code.data(), code.size(), relocations.data(), relocations.size(), nullptr};
    }
};

inline Work diff() {
    return {[a = std::make_shared<Side>("module", 0x1000), b = std::make_shared<Side>("edited", 0x900000)] {
        JitcoreDiff *diff = check(jitcore_near_diff(&a->buffer, &b->buffer, nullptr, nullptr, &error));
        size_t count;
        jitcore_diff_differences(diff, &count);
        jitcore_diff_dispose(diff);
        return count;
    }};
}
