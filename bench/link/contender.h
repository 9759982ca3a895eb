// What every contender does, and the list of them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "link/input.h"

// Links one input again and again, holding at most one library at a time. Failures are thrown. Construction
// reads the input and is never timed.
class Linker {
public:
    virtual ~Linker() = default;
    // Creates whatever all links share: an engine or a session.
    virtual void start() {}
    // Links, runs constructors and looks up `entry`.
    virtual Entry link() = 0;
    // Zero if absent.
    virtual uint64_t symbol(const char *name) = 0;
    virtual void dispose() = 0;
};

using MakeLinker = std::unique_ptr<Linker>(const Input &);

enum class Family { jitcore, llvm, tinycc, prelinked, bare };

struct Contender {
    std::string name;
    Family family;
    MakeLinker *make;  // Null if the toolchain is missing.
};

const std::vector<Contender> &all_contenders();

// For peers that leave .init_array to their host.
struct Constructors {
    void (**first)() = nullptr;
    size_t bytes = 0;

    void run() const {
        for (size_t i = 0; i < bytes / sizeof *first; i++) first[i]();
    }
};
