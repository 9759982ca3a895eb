// What every measure uses.
#pragma once

#include <jitcore.h>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <iostream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

inline char *error;
inline JitcoreEngine *engine, *built_in, *tiered;

template <class Result> Result check(Result result) {
    if (result) return result;
    std::cerr << (error ? error : "a call found nothing") << '\n';
    std::exit(1);
}

inline JitcoreEngine *engine_at(uint32_t level) {
    JitcoreOptions options{};
    options.size = sizeof options, options.level = level;
    return check(jitcore_engine_new(&options, &error));
}

inline uint64_t call(uint64_t function) { return reinterpret_cast<uint64_t (*)()>(function)(); }

inline std::string read(const std::string &name) {
    std::ifstream file(name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

template <class Word> std::vector<Word> words(const std::string &text) {
    std::istringstream stream(text);
    return {std::istream_iterator<Word>(stream), {}};
}

// `before` is not timed.
struct Work {
    std::function<uint64_t()> run;
    std::function<void()> before = nullptr;
};
