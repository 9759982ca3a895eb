// from-c MEASURE OBJECT SECONDS prints the seconds that one of Program.cs's operations takes through the C ABI.
#include <jitcore.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

#include "common/timing.h"

static char *error;

template <class Result> static Result check(Result result) {
    if (result) return result;
    std::fprintf(stderr, "from-c: %s\n", error ? error : "wrong result");
    std::exit(1);
}

int main(int count, char **arguments) {
    check(count == 4);
    std::string measure = arguments[1];
    auto time = [&](const char *name, auto operation) {
        if (measure == name) std::printf("%g\n", bench::seconds_per_call(std::atof(arguments[3]), operation));
    };

    std::ifstream file(arguments[2], std::ios::binary);
    std::string object(std::istreambuf_iterator<char>(file), {});
    JitcoreInput inputs[] = {{JITCORE_INPUT_OBJECT, object.data(), object.size(), nullptr},
                             {JITCORE_INPUT_PROCESS, nullptr, 0, nullptr}};
    JitcoreEngine *engine = check(jitcore_engine_new(nullptr, &error));
    auto link = [&](const char *name) {
        JitcoreSymbol entry{"entry", 0};
        return check(jitcore_link(engine, name, inputs, 2, nullptr, 0, &entry, 1, &error));
    };
    JitcoreLibrary *kept = link("kept");
    time("link + dispose", [&] { check(jitcore_library_dispose(link("tiny"), &error)); });
    time("symbol", [&] { check(jitcore_library_symbol(kept, "entry")); });
    time("lookup + dispose", [&] {
        uint64_t address;
        check(jitcore_library_dispose(check(jitcore_lookup(engine, "kept", "entry", &address, &error)), &error));
    });

    std::vector<uint8_t> adds;
    for (uint8_t i = 0; i < 24; i++) adds.insert(adds.end(), {0x48, 0x83, 0xc0, i});
    JitcoreCodeCache *cache = check(jitcore_cache_new(nullptr, &error));
    time("publish + free a block", [&] {
        JitcoreCode code{};
        code.size = sizeof code;
        code.inline_part.data = adds.data();
        code.inline_part.len = adds.size();
        JitcoreEntry entry;
        check(jitcore_block_publish(cache, 0, &code, &entry, &error));
        check(jitcore_block_free(cache, entry.id, &error));
    });

    JitcoreBufferPart here{JITCORE_PART_HOT, 0x1000, adds.data(), adds.size(), nullptr, 0, nullptr}, there = here;
    there.address = 0x9000;
    JitcoreCodeBuffer a{JITCORE_CPU_X86_64, &here, 1, nullptr, 0}, b{JITCORE_CPU_X86_64, &there, 1, nullptr, 0};
    time("diff 24 instructions", [&] {
        JitcoreDiff *diff = check(jitcore_near_diff(&a, &b, nullptr, nullptr, &error));
        check(jitcore_diff_equivalent(diff));
        jitcore_diff_dispose(diff);
    });
}
