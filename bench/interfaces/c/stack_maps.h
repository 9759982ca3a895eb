// Stack maps and walks.
#pragma once

#include <memory>

#include "linking.h"

template <class Use> Work with_map(uint32_t format, Use use) {
    return {[=, section = read(format == JITCORE_STACK_MAP_LLVM ? "llvm.map" : "wasmtime.map")] {
        JitcoreStackMap *map = check(jitcore_stack_map_new(format, section.data(), section.size(), 0, &error));
        uint64_t result = use(map);
        jitcore_stack_map_dispose(map);
        return result;
    }};
}

constexpr size_t most_roots = 16;

inline uint64_t sum_slots(JitcoreStackMap *map) {
    JitcoreSafepoint safepoint;
    uint64_t slots[most_roots], sum = 0;
    for (size_t i = 0; jitcore_stack_map_get(map, i, &safepoint); i++)
        for (size_t left = jitcore_safepoint_slots(&safepoint, 0, slots, most_roots); left--;) sum += slots[left];
    return sum;
}

inline uint64_t sum_widths(JitcoreStackMap *map) {
    JitcoreSafepoint safepoint;
    JitcoreRoot roots[most_roots];
    uint64_t sum = 0;
    for (size_t i = 0; jitcore_stack_map_get(map, i, &safepoint); i++)
        for (size_t left = jitcore_safepoint_roots(&safepoint, roots, most_roots); left--;) sum += roots[left].width;
    return sum;
}

inline Work find() {
    auto section = std::make_shared<std::string>(read("wasmtime.map"));
    std::shared_ptr<JitcoreStackMap> map(
        check(jitcore_stack_map_new(JITCORE_STACK_MAP_WASMTIME, section->data(), section->size(), 0, &error)),
        [section](auto *map) { jitcore_stack_map_dispose(map); });
    return {[map, pcs = words<uint64_t>(read("pcs.txt"))] {
        JitcoreSafepoint safepoint;
        uint64_t sum = 0;
        for (uint64_t pc : pcs) sum += jitcore_stack_map_find(map.get(), pc, &safepoint) ? safepoint.frame_size : 0;
        return sum;
    }};
}

inline void collect(uint64_t pc, uint64_t sp, uint64_t fp, uint64_t end) {
    JitcoreWalkOptions options{sizeof options, end, pc, sp, fp, nullptr, 0};
    auto move = [](void *, const JitcoreSlot *slot) { *static_cast<uint64_t *>(slot->address) += 8; };
    check(jitcore_walk_roots(&options, move, nullptr, &error));
}

inline Work walk() {
    auto library = linked("gc.o");
    auto run = reinterpret_cast<uint64_t (*)(uint64_t, decltype(&collect))>(jitcore_library_symbol(library.get(), "run"));
    return {[library, run, depth = std::stoull(read("depth.txt"))] { return run(depth, collect); }};
}
