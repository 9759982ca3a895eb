// The first link of a newly executed process. Loading the contender's own shared library is not counted.
#include "link/comparison.h"
#include "link/measures/measures.h"

enum Figure { link_only, with_engine };

bench::Figures time_first_link(const std::string &contender_name, const Input &input) {
    for (const Contender &contender : all_contenders()) {
        if (contender.name != contender_name) continue;
        auto linker = contender.make(input);
        Entry entry = nullptr;
        bench::now_seconds();  // Faults the clock's pages in.
        double start_seconds = bench::seconds_for([&] { linker->start(); });
        double link_seconds = bench::seconds_for([&] { entry = linker->link(); });
        input.verify(entry);
        linker->dispose();
        return {link_seconds, start_seconds + link_seconds};
    }
    throw std::runtime_error("no contender called " + contender_name);
}

[[noreturn]] static void exec_first_link(const Contender &contender, const Input &input) {
    execl("/proc/self/exe", "bench-link", first_link_flag, contender.name.c_str(), format_input(input).c_str(),
          input.prelinked_path.c_str(), nullptr);
    throw std::system_error(errno, std::generic_category(), "exec");
}

void measure_first_link(const Plan &plan, bench::Report &report) {
    std::vector<Contender> contenders = plan.contenders_except(Family::bare);
    auto comparison = [&](const char *key, const std::string &counted) {
        return Comparison(key, "First link + look up in a fresh process, " + counted, microseconds, contenders,
                          {{"vs LLVM", {Family::llvm}}});
    };
    Comparison without = comparison("first", "WITHOUT creating the engine or session");
    Comparison with = comparison("first-with-engine", "WITH creating the engine or session");
    for (const Input &input : plan.inputs) {
        std::vector<bench::Trial> trials;
        for (const Contender &contender : contenders)
            trials.push_back([&]() -> bench::Figures { exec_first_link(contender, input); });
        // A round gives a single sample here, so take more of them.
        std::vector<bench::Outcome> outcomes = bench::run_interleaved(trials, 2 * plan.rounds - 1);
        without.add_row(input.name, outcomes, link_only, "3x LLVM");
        with.add_row(input.name, outcomes, with_engine, "3x LLVM");
    }
    without.table.notes.clear();
    report.add(without.table);
    report.add(with.table);
}
