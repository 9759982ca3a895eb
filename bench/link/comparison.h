// Tables with a row per input and a column per contender, followed by jitcore's ratios and its target.
#pragma once

#include "common/isolation.h"
#include "common/table.h"
#include "link/contender.h"

// The best time among `peers`, divided by jitcore's.
struct Speedup {
    std::string column;
    std::vector<Family> peers;
};

struct TimeUnit {
    const char *name;
    double seconds;
};
constexpr TimeUnit microseconds{"us", 1e-6}, nanoseconds{"ns", 1e-9};

class Comparison {
public:
    Comparison(std::string key, const std::string &subject, TimeUnit unit, std::vector<Contender> contenders,
               std::vector<Speedup> speedups);

    // `outcomes` has one entry per contender; `figure` picks the time in seconds from each.
    void add_row(const std::string &name, const std::vector<bench::Outcome> &outcomes, size_t figure,
                 const std::string &target);

    bench::Table table;

private:
    TimeUnit unit;
    std::vector<Contender> contenders;
    std::vector<Speedup> speedups;
};

// The cell that stands for a failed outcome. Its reason is added to the table's notes.
bench::Cell note_failure(bench::Table &table, const std::string &subject, const bench::Outcome &outcome);
