// Linking, and finding symbols.
#pragma once

#include <cstring>
#include <memory>

#include "work.h"

inline JitcoreLibrary *link(uint32_t kind, const std::string &data) {
    JitcoreInput inputs[] = {{kind, data.data(), data.size(), nullptr}, {JITCORE_INPUT_PROCESS, nullptr, 0, nullptr}};
    return check(jitcore_link(engine, "module", inputs, 2, nullptr, 0, nullptr, 0, &error));
}

inline std::shared_ptr<JitcoreLibrary> linked(const char *file) {
    return {link(JITCORE_INPUT_OBJECT, read(file)), [](auto *library) { jitcore_library_dispose(library, nullptr); }};
}

inline Work linking(uint32_t kind, const char *file) {
    return {[kind, data = read(file)] {
        JitcoreLibrary *library = link(kind, data);
        uint64_t answer = reinterpret_cast<long (*)()>(jitcore_library_symbol(library, "entry"))();
        check(jitcore_library_dispose(library, &error));
        return answer;
    }};
}

inline Work lookup() {
    return {[library = linked("module.o"), names = words<std::string>(read("names.txt"))] {
        uint64_t found = 0;
        for (const std::string &name : names) found += jitcore_library_symbol(library.get(), name.c_str()) != 0;
        return found;
    }};
}

inline Work symbols() {
    return {[library = linked("module.o")] {
        std::vector<JitcoreSymbolInfo> all(jitcore_library_symbols(library.get(), nullptr, 0));
        jitcore_library_symbols(library.get(), all.data(), all.size());
        uint64_t sum = 0;
        for (const JitcoreSymbolInfo &symbol : all) sum += std::strlen(symbol.name);
        return sum;
    }};
}
