// `jitcore diff` beside `llvm-objdump -dr` on both sides plus `diff`. Both write their whole output to a file.
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>

#include "common/table.h"
#include "common/timing.h"

namespace {

struct Case {
    std::string name, a, b;
    int status;
};

double milliseconds(const std::string &command, int status, int runs) {
    std::vector<double> samples;
    for (int run = 0; run < runs; run++) {
        std::filesystem::remove("output");
        int result = 0;
        samples.push_back(1e3 * bench::seconds_for([&] { result = std::system((command + " >output").c_str()); }));
        if (!WIFEXITED(result) || WEXITSTATUS(result) != status) throw std::runtime_error("wrong status from " + command);
    }
    return bench::median(samples);
}

// The two dumps run at once, and leave out the addresses and bytes that would only slow `diff` down.
std::string peer(const Case &pair) {
    auto dump = [](const std::string &side, const std::string &to) {
        return "(cd " + side + " && \"$OBJDUMP\" -dr --no-leading-addr --no-show-raw-insn lib.a) >" + to;
    };
    return dump(pair.a, "a.txt") + " & " + dump(pair.b, "b.txt") + " && wait $! && diff a.txt b.txt";
}

std::vector<bench::Cell> cells(const std::string &once, const std::string &tenfold, const std::string &peer, int status) {
    double ours = milliseconds("\"$JITCORE\" " + once, status, 5), theirs = milliseconds(peer, status, 3);
    double larger = milliseconds("\"$JITCORE\" " + tenfold, status, 3);
    using bench::Cell;
    return {Cell::number(ours, "ms"), Cell::number(theirs, "ms"), Cell::ratio(theirs, ours), Cell::number(larger, "ms"),
            Cell::ratio(larger, ours)};
}

}  // namespace

// An argument keeps only the cases whose name holds it.
int main(int argc, char **argv) try {
    const Case cases[] = {
        {"libcrypto.a, nothing differs", "crypto", "crypto-copy", 0},
        {"generated, nothing differs", "O2", "O2-copy", 0},
        {"generated, -O1 and -O2: all differ", "O1", "O2", 1},
        {"libstdc++.a, nothing differs", "cxx", "cxx", 0},
        {"Rust's libstd, nothing differs", "rust", "rust", 0},
        {"libstdc++.so, nothing differs", "shared", "shared", 0},
        {"one function of 40,000 lines, 200 insertions", "huge-0", "huge-1", 1},
        {"10,000 like functions, reversed", "alike-0", "alike-1", 1},
    };
    bench::Table table{"diff", "Comparing two archives (ms; jitcore uses every core, objdump two)", {"jitcore", "objdump + diff", "speed-up", "jitcore, 10x input", "growth"}};
    bench::Table listing{"disasm", "Listing an archive (ms; jitcore uses every core, objdump one)", {"jitcore", "objdump", "speed-up", "jitcore, 10x input", "growth"}};
    for (const Case &pair : cases) {
        if (!std::filesystem::exists(pair.a) || (argc > 1 && pair.name.find(argv[1]) == std::string::npos)) continue;
        auto diff = [&](const std::string &size) { return "diff " + pair.a + size + " " + pair.b + size; };
        table.rows.push_back({pair.name, cells(diff(""), diff("-x10"), peer(pair), pair.status)});
        listing.rows.push_back({pair.a,
                                cells("disasm " + pair.a, "disasm " + pair.a + "-x10", "\"$OBJDUMP\" -dr " + pair.a + "/lib.a", 0)});
    }
    bench::Report report("results.tsv");
    report.add(table);
    report.add(listing);
} catch (const std::exception &error) {
    std::fprintf(stderr, "bench-diff: %s\n", error.what());
    return 1;
}
