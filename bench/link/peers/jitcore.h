// jitcore through its C ABI, with default options.
#pragma once

#include <jitcore.h>

#include <stdexcept>

#include "link/input.h"

[[noreturn]] inline void throw_jitcore_error(char *error) {
    std::runtime_error exception(error);
    jitcore_string_dispose(error);
    throw exception;
}

struct LinkedLibrary {
    JitcoreLibrary *handle;
    Entry entry;

    void dispose() const {
        char *error;
        if (!jitcore_library_dispose(handle, &error)) throw_jitcore_error(error);
    }
};

// An input's files from memory, followed by the process's symbols.
class JitcoreInputs {
public:
    explicit JitcoreInputs(const Input &input) : input(input), files(input.read()) {
        for (const InputFile &file : files)
            inputs.push_back({JITCORE_INPUT_OBJECT, file.bytes.data(), file.bytes.size(), file.path.c_str()});
        inputs.push_back({JITCORE_INPUT_PROCESS, nullptr, 0, nullptr});
    }
    JitcoreInputs(const JitcoreInputs &) = delete;

    LinkedLibrary link(JitcoreEngine *engine, const char *name) const {
        JitcoreSymbol entry{"entry", 0};
        char *error;
        JitcoreLibrary *handle =
            jitcore_link(engine, name, inputs.data(), inputs.size(), nullptr, 0, &entry, 1, &error);
        if (!handle) throw_jitcore_error(error);
        return {handle, reinterpret_cast<Entry>(entry.address)};
    }

    // Links, calls and disposes.
    void cycle(JitcoreEngine *engine, const char *name) const {
        LinkedLibrary library = link(engine, name);
        input.verify(library.entry);
        library.dispose();
    }

private:
    Input input;
    std::vector<InputFile> files;
    std::vector<JitcoreInput> inputs;
};

// The engine lasts as long as the trial's process.
inline JitcoreEngine *new_engine() {
    char *error;
    JitcoreEngine *engine = jitcore_engine_new(nullptr, &error);
    if (!engine) throw_jitcore_error(error);
    return engine;
}

// Library names, made without the cost of formatting a number.
class LibraryNames {
public:
    LibraryNames(char prefix, bool unique) : unique(unique) { text[0] = prefix; }

    const char *next() {
        if (unique) {
            char *digit = text + sizeof text - 2;
            while (*digit == '9') *digit-- = '0';
            ++*digit;
        }
        return text;
    }

private:
    char text[14] = "?-00000000000";
    bool unique;
};
