// The throughput of two threads linking in one engine, against one thread's.
#include <atomic>
#include <future>
#include <thread>

#include "link/comparison.h"
#include "link/measures/measures.h"
#include "link/peers/jitcore.h"

using bench::Cell;

enum class Phase { warming, counting, finished };

// A lone worker is a spawned thread too, so that both cases pay for malloc's locks.
static bench::Figures links_per_second(const Input &input, int thread_count, bool unique_names, double budget) {
    JitcoreInputs inputs(input);
    JitcoreEngine *engine = new_engine();
    std::atomic<Phase> phase{Phase::warming};
    auto work = [&](char prefix) {
        LibraryNames names(prefix, unique_names);
        while (phase == Phase::warming) inputs.cycle(engine, names.next());
        size_t links = 0;
        for (; phase == Phase::counting; links++) inputs.cycle(engine, names.next());
        return links;
    };

    std::vector<std::future<size_t>> workers;
    for (int i = 0; i < thread_count; i++) workers.push_back(std::async(std::launch::async, work, 'a' + i));
    std::this_thread::sleep_for(std::chrono::duration<double>(budget / 4));
    double seconds = bench::seconds_for([&] {
        phase = Phase::counting;
        std::this_thread::sleep_for(std::chrono::duration<double>(budget));
        phase = Phase::finished;
    });
    size_t links = 0;
    for (auto &worker : workers) links += worker.get();
    return {links / seconds};
}

void measure_threads(const Plan &plan, bench::Report &report) {
    bench::Table table{"threads",
                       "Threads sharing one engine (jitcore; thousands of link + call + dispose cycles a second)",
                       {"one", "two", "ratio", "target"}};
    for (const Input &input : plan.inputs_or({"tiny", "module"})) {
        for (bool unique_names : {false, true}) {
            std::string name = input.name + (unique_names ? ", unique names" : ", a name per thread");
            auto trial = [&](int thread_count) -> bench::Trial {
                return [&, thread_count] {
                    return links_per_second(input, thread_count, unique_names, 3 * plan.round_seconds);
                };
            };
            std::vector<Cell> cells;
            for (const bench::Outcome &outcome : bench::run_interleaved({trial(1), trial(2)}, plan.rounds))
                cells.push_back(outcome.succeeded() ? Cell::number(outcome.figures[0] / 1000, "thousand/s")
                                                    : note_failure(table, name, outcome));
            cells.push_back(Cell::ratio(cells[1].value, cells[0].value));
            cells.push_back(Cell::word("1.5x"));
            table.rows.push_back({name, cells});
        }
    }
    report.add(table);
}
