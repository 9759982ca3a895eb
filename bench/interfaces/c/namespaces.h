// Namespaces and lazy calls.
#pragma once

#include <memory>

#include "work.h"

inline JitcoreInput input_of(uint32_t kind, const std::string &data) { return {kind, data.data(), data.size(), nullptr}; }

struct Module {
    std::string name, source;
};

inline std::vector<Module> read_modules() {
    std::vector<Module> modules;
    std::istringstream lines(read("modules.txt"));
    for (Module it; lines >> it.name >> std::ws && std::getline(lines, it.source);) modules.push_back(it);
    return modules;
}

// A module's key is its address.
inline void supply(void *, uint64_t key, JitcoreSupply *request) {
    JitcoreInput input = input_of(JITCORE_INPUT_IR, reinterpret_cast<const Module *>(key)->source);
    check(jitcore_supply(request, &input, &error));
}

inline std::shared_ptr<JitcoreNamespace> new_space() {
    JitcoreNamespaceOptions options{};
    options.size = sizeof options, options.flags = JITCORE_NAMESPACE_PROCESS, options.supplier = supply;
    options.on_failure = [](void *, const char *, const char *) { return uint64_t{0}; };
    return {check(jitcore_namespace_new(built_in, &options, &error)), [](auto *it) { jitcore_namespace_dispose(it, nullptr); }};
}

inline uint64_t add_to(JitcoreNamespace *space, uint32_t kind, const std::string &data, uint64_t group = 0) {
    JitcoreInput input = input_of(kind, data);
    return check(jitcore_namespace_add(space, &input, group, &error));
}

inline uint64_t address_in(JitcoreNamespace *space, const std::string &name,
                           decltype(jitcore_namespace_lookup) *lookup = jitcore_namespace_lookup) {
    uint64_t address;
    check(lookup(space, name.c_str(), &address, nullptr, &error));
    return address;
}

inline Work modules() {
    return {[space = new_space(), modules = read_modules()] {
        uint64_t group = 0, sum = 0;
        for (const Module &it : modules) {
            group = add_to(space.get(), JITCORE_INPUT_IR, it.source, group);
            sum += call(address_in(space.get(), it.name));
        }
        check(jitcore_namespace_remove(space.get(), group, &error));
        return sum;
    }};
}

inline Work lazy() {
    return {[space = new_space(), modules = read_modules()] {
        uint64_t group = 0, sum = 0;
        for (const Module &it : modules) {
            JitcoreDefinition function{it.name.c_str(), 0, JITCORE_DEFINITION_FUNCTION};
            group = check(jitcore_namespace_declare(space.get(), &function, 1, uint64_t(&it), false, group, &error));
            sum += call(address_in(space.get(), it.name, jitcore_namespace_lookup_lazy));
        }
        check(jitcore_namespace_remove(space.get(), group, &error));
        return sum;
    }};
}

inline Work define() {
    return {[space = new_space(), names = words<std::string>(read("names.txt"))] {
        std::vector<JitcoreDefinition> definitions;
        for (const std::string &name : names) definitions.push_back({name.c_str(), 4096, 0});
        uint64_t group = check(jitcore_namespace_define(space.get(), definitions.data(), names.size(), 0, &error));
        uint64_t empty = check(jitcore_namespace_define(space.get(), nullptr, 0, 0, &error));
        check(jitcore_namespace_merge(space.get(), empty, group, &error));
        bool was_there = jitcore_namespace_contains(space.get(), names[0].c_str());
        check(jitcore_namespace_remove(space.get(), group, &error));
        return was_there;
    }};
}

inline Work space_lookup() {
    auto space = new_space();
    add_to(space.get(), JITCORE_INPUT_OBJECT, read("module.o"));
    return {[space, names = words<std::string>(read("names.txt"))] {
        for (const std::string &name : names) address_in(space.get(), name);
        return names.size();
    }};
}

inline Work space_life() {
    return {[object = read("module.o"), edited = read("edited.o")] {
        auto space = new_space();
        JitcoreInput library = input_of(JITCORE_INPUT_OBJECT, edited);
        check(jitcore_namespace_link_against(space.get(), &library, 1, &error));
        check(jitcore_namespace_link(space.get(), add_to(space.get(), JITCORE_INPUT_OBJECT, object), &error));
        check(jitcore_namespace_initialize(space.get(), &error));
        uint64_t answer = call(address_in(space.get(), "entry"));
        check(jitcore_namespace_finalize(space.get(), &error));
        return answer;
    }};
}
