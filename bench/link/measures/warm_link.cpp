// Link, look up `entry`, call it and dispose, over and over in one engine.
#include "link/comparison.h"
#include "link/measures/measures.h"

enum Figure { whole_job, without_call };

static bench::Figures time_warm_link(const Contender &contender, const Input &input, double budget) {
    auto linker = contender.make(input);
    linker->start();
    double whole = bench::seconds_per_call(budget, [&] {
        input.verify(linker->link());
        linker->dispose();
    });
    // The code still runs, so the next link pays for overwriting what the CPU has fetched.
    std::vector<double> linking;
    for (double deadline = bench::now_seconds() + budget; linking.size() < 3 || bench::now_seconds() < deadline;) {
        Entry entry;
        double seconds = bench::seconds_for([&] { entry = linker->link(); });
        input.verify(entry);
        linking.push_back(seconds + bench::seconds_for([&] { linker->dispose(); }));
    }
    return {whole, bench::median(linking)};
}

void measure_warm_link(const Plan &plan, bench::Report &report) {
    auto comparison = [&](const char *key, const char *subject) {
        return Comparison(key, subject, microseconds, plan.contenders,
                          {{"vs LLVM", {Family::llvm}},
                           {"vs tinycc", {Family::tinycc}},
                           {"vs dlopen", {Family::prelinked}},
                           {"vs bare", {Family::bare}}});
    };
    Comparison whole = comparison("warm-with-call", "Warm link + look up + call + dispose");
    Comparison linking = comparison("warm", "The same, with the clock stopped during the call");
    for (const Input &input : plan.inputs) {
        std::vector<bench::Trial> trials;
        for (const Contender &contender : plan.contenders)
            trials.push_back([&] { return time_warm_link(contender, input, plan.round_seconds); });
        std::vector<bench::Outcome> outcomes = bench::run_interleaved(trials, plan.rounds);
        whole.add_row(input.name, outcomes, whole_job, "");
        linking.add_row(input.name, outcomes, without_call, input.name == "tls" ? "10x dlopen" : "25x LLVM, 5x tinycc");
    }
    whole.table.notes.clear();
    report.add(whole.table);
    report.add(linking.table);
}
