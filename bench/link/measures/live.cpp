// Many tiny libraries alive at once, then disposed of in shuffled order.
#include <malloc.h>

#include <random>

#include "common/footprint.h"
#include "link/comparison.h"
#include "link/measures/measures.h"
#include "link/peers/jitcore.h"

using bench::Cell;

enum Figure { resident_each, proportional_each, mappings, link_each, dispose_each, total_each, kept, kept_trimmed };

static bench::Figures hold_libraries(const Input &input, size_t count) {
    JitcoreInputs inputs(input);
    JitcoreEngine *engine = new_engine();
    LibraryNames names('a', /*unique=*/true);
    std::vector<LinkedLibrary> libraries(count);
    // One-off costs are paid first, so that they do not flatter the larger count.
    LinkedLibrary first = inputs.link(engine, names.next());
    input.verify(first.entry);
    first.dispose();

    auto before = bench::Footprint::now();
    double link_seconds = bench::seconds_for([&] {
        for (LinkedLibrary &library : libraries) library = inputs.link(engine, names.next());
    });
    for (const LinkedLibrary &library : libraries) input.verify(library.entry);
    auto held = bench::Footprint::now() - before;

    std::shuffle(libraries.begin(), libraries.end(), std::mt19937());
    double dispose_seconds = bench::seconds_for([&] {
        for (const LinkedLibrary &library : libraries) library.dispose();
    });
    auto left = bench::Footprint::now() - before;
    // Trimming tells what jitcore still holds from what malloc merely has not given back.
    malloc_trim(0);
    auto left_trimmed = bench::Footprint::now() - before;

    double to_microseconds_each = 1e6 / count;
    return {held.resident_bytes / count,
            held.proportional_bytes / count,
            held.mappings,
            link_seconds * to_microseconds_each,
            dispose_seconds * to_microseconds_each,
            (link_seconds + dispose_seconds) * to_microseconds_each,
            left.resident_bytes / 1024,
            left_trimmed.resident_bytes / 1024};
}

void measure_live(const Plan &plan, bench::Report &report) {
    static const struct {
        Figure figure;
        const char *name, *unit, *target;
    } rows[] = {
        {resident_each, "RSS each, bytes", "bytes", "at most 1024"},
        {proportional_each, "PSS each, bytes", "bytes", "-"},
        {mappings, "mappings added", "count", "under 1000"},
        {link_each, "link each, us", "us", "-"},
        {dispose_each, "dispose each, us", "us", "-"},
        {total_each, "link + dispose each, us", "us", "ratio at most 2x"},
        {kept, "RSS kept afterwards, KiB", "KiB", "-"},
        {kept_trimmed, "RSS kept after malloc_trim, KiB", "KiB", "-"},
    };
    for (const Input &input : plan.inputs) {
        if (input.name != "tiny") continue;
        bench::Table table{"live",
                           "Live tiny libraries, disposed of in shuffled order (jitcore; RSS counts a page once per view)",
                           {"10000", "100000", "ratio", "target"}};
        std::vector<bench::Outcome> outcomes = bench::run_interleaved(
            {[&] { return hold_libraries(input, 10'000); }, [&] { return hold_libraries(input, 100'000); }},
            plan.rounds);
        for (size_t i = 0; i < outcomes.size(); i++)
            if (!outcomes[i].succeeded()) note_failure(table, "holding " + table.columns[i], outcomes[i]);
        for (const auto &row : rows) {
            auto cell = [&](const bench::Outcome &outcome) {
                return outcome.succeeded() ? Cell::number(outcome.figures[row.figure], row.unit)
                                           : Cell::word(outcome.failure);
            };
            Cell few = cell(outcomes[0]), many = cell(outcomes[1]);
            table.rows.push_back({row.name, {few, many, Cell::ratio(many.value, few.value), Cell::word(row.target)}});
        }
        report.add(table);
    }
}
