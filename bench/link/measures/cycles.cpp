// Whether a long run of links and disposals leaks.
#include "common/footprint.h"
#include "link/comparison.h"
#include "link/measures/measures.h"
#include "link/peers/jitcore.h"

using bench::Cell;

constexpr size_t warm_up_cycles = 10'000, cycles = 1'000'000;

static bench::Figures cycle(const Input &input, bool unique_names) {
    JitcoreInputs inputs(input);
    JitcoreEngine *engine = new_engine();
    LibraryNames names('a', unique_names);
    auto run = [&](size_t count) {
        return bench::seconds_for([&] {
            for (size_t i = 0; i < count; i++) inputs.cycle(engine, names.next());
        });
    };
    run(warm_up_cycles);
    bench::Footprint::now();  // Faults in the code that measures.
    auto before = bench::Footprint::now();
    double seconds = run(cycles);
    auto growth = bench::Footprint::now() - before;
    return {growth.resident_bytes / 1024, growth.mappings, growth.descriptors, seconds / cycles * 1e6};
}

void measure_cycles(const Plan &plan, bench::Report &report) {
    const char *units[] = {"KiB", "count", "count", "us"};
    bench::Table table{"cycles",
                       "Growth over a million link + call + dispose cycles (jitcore)",
                       {"RSS, KiB", "mappings", "descriptors", "us each", "target"}};
    for (const Input &input : plan.inputs) {
        if (input.name != "tiny") continue;
        for (bool unique_names : {false, true}) {
            std::string name = input.name + (unique_names ? ", unique names" : ", reused name");
            bench::Outcome outcome = bench::run_isolated([&] { return cycle(input, unique_names); });
            std::vector<Cell> cells(std::size(units));
            if (!outcome.succeeded()) cells[0] = note_failure(table, name, outcome);
            for (size_t i = 0; i < outcome.figures.size(); i++) cells[i] = Cell::number(outcome.figures[i], units[i]);
            cells.push_back(Cell::word("no growth"));
            table.rows.push_back({name, cells});
        }
    }
    report.add(table);
}
