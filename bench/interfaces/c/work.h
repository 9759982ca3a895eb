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
inline JitcoreEngine *engine;

template <class Result> Result check(Result result) {
    if (result) return result;
    std::cerr << (error ? error : "a call found nothing") << '\n';
    std::exit(1);
}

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
