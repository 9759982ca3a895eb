// Linking, and finding symbols.
#pragma once

#include <cstring>
#include <memory>

#include "work.h"

inline JitcoreLibrary *link(JitcoreEngine *engine, uint32_t kind, const std::string &data) {
    JitcoreInput inputs[] = {{kind, data.data(), data.size(), nullptr}, {JITCORE_INPUT_PROCESS, nullptr, 0, nullptr}};
    return check(jitcore_link(engine, "module", inputs, 2, nullptr, 0, nullptr, 0, &error));
}

inline std::shared_ptr<JitcoreLibrary> linked(const char *file) {
    return {link(engine, JITCORE_INPUT_OBJECT, read(file)), [](auto *library) { jitcore_library_dispose(library, nullptr); }};
}

inline Work linking(JitcoreEngine *engine, uint32_t kind, const char *file, bool optimizes = false) {
    return {[=, data = read(file)] {
        JitcoreLibrary *library = link(engine, kind, data);
        if (optimizes && jitcore_library_tier(library) == JITCORE_TIER_FIRST) check(jitcore_library_optimize(library, &error));
        uint64_t answer = call(jitcore_library_symbol(library, "entry"));
        check(jitcore_library_dispose(library, &error));
        return answer;
    }};
}

inline Work compile() {
    return {[source = read("short.ll")] {
        JitcoreInput input{JITCORE_INPUT_IR, source.data(), source.size(), nullptr};
        JitcoreCompiled *compiled = check(jitcore_compile(built_in, &input, &error));
        size_t len;
        jitcore_compiled_bytes(compiled, &len);
        len += jitcore_compiled_compiler(compiled) == JITCORE_COMPILER_BUILT_IN;
        jitcore_compiled_dispose(compiled);
        return len;
    }};
}

inline Work failure() {
    return {[library = linked("module.o")] {
        uint64_t address;
        jitcore_lookup(engine, "module", "absent", &address, &error);
        bool is_undefined = jitcore_error_kind(error) == JITCORE_ERROR_UNDEFINED_SYMBOL;
        jitcore_string_dispose(error);
        return is_undefined;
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
