// What must not get dearer as it grows: an input, a chain of dependencies, and a throw among many libraries.
#include "link/comparison.h"
#include "link/measures/measures.h"
#include "link/peers/jitcore.h"

namespace {

double link_seconds(const Input &input, double budget) {
    JitcoreInputs inputs(input);
    JitcoreEngine *engine = new_engine();
    return bench::seconds_per_call(budget, [&] { inputs.cycle(engine, "timed"); });
}

// Each library depends on the one before, and releasing the last unloads them all.
double chain_seconds(const Input &input, size_t length) {
    std::vector<InputFile> files = input.read();
    JitcoreEngine *engine = new_engine();
    LibraryNames names('c', /*unique=*/true);
    return bench::seconds_for([&] {
        LinkedLibrary last{};
        std::string previous;
        for (size_t i = 0; i < length; i++) {
            JitcoreInput inputs[] = {{JITCORE_INPUT_OBJECT, files[0].bytes.data(), files[0].bytes.size(), nullptr},
                                     {JITCORE_INPUT_PROCESS, nullptr, 0, nullptr},
                                     {JITCORE_INPUT_LIBRARY, previous.data(), previous.size(), nullptr}};
            char *error;
            const char *name = names.next();
            JitcoreLibrary *next = jitcore_link(engine, name, inputs, i ? 3 : 2, nullptr, 0, nullptr, 0, &error);
            if (!next) throw_jitcore_error(error);
            last.dispose();
            last.handle = next;
            previous = name;
        }
        last.dispose();
    });
}

double throw_seconds(const Input &thrower, const Input &filler, size_t fillers, double budget) {
    JitcoreInputs inputs(filler);
    JitcoreEngine *engine = new_engine();
    LibraryNames names('f', /*unique=*/true);
    for (size_t i = 0; i < fillers; i++) inputs.link(engine, names.next());
    Entry entry = JitcoreInputs(thrower).link(engine, "thrower").entry;
    thrower.verify(entry);
    return bench::seconds_per_call(budget, entry);
}

}  // namespace

void measure_scale(const Plan &plan, bench::Report &report) {
    auto input = [&](const std::string &name) {
        auto is_it = [&](const Input &input) { return input.name == name; };
        return *std::find_if(plan.standard_inputs.begin(), plan.standard_inputs.end(), is_it);
    };
    Input tiny = input("tiny"), small = input("sections");
    Input large{"", {small.paths[0].substr(0, small.paths[0].size() - 2) + "-10x.o"}, "", 5000};
    double budget = plan.round_seconds;
    const std::pair<const char *, std::function<double(bool)>> rows[] = {
        {"link 500 / 5,000 functions in sections", [&](bool more) { return link_seconds(more ? large : small, budget); }},
        {"a chain of 10,000 / 100,000 libraries", [&](bool more) { return chain_seconds(tiny, more ? 100'000 : 10'000); }},
        {"run cxx, which throws, among 0 / 100,000", [&](bool more) { return throw_seconds(input("cxx"), tiny, more * 100'000, budget); }},
    };
    bench::Table table{"scale", "Growth (jitcore; us)", {"less", "more", "ratio"}};
    for (const auto &[name, seconds] : rows) {
        auto trial = [&seconds = seconds](bool more) { return [=] { return bench::Figures{seconds(more) * 1e6}; }; };
        std::vector<bench::Cell> cells;
        for (const bench::Outcome &outcome : bench::run_interleaved({trial(false), trial(true)}, plan.rounds))
            cells.push_back(outcome.succeeded() ? bench::Cell::number(outcome.figures[0], "us") : bench::Cell::word(outcome.failure));
        cells.push_back(bench::Cell::ratio(cells[1].value, cells[0].value));
        table.rows.push_back({name, cells});
    }
    report.add(table);
}
