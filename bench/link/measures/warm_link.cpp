// Link, look up `entry` and dispose, over and over in one engine.
#include "link/comparison.h"
#include "link/measures/measures.h"

static bench::Figures time_warm_link(const Contender &contender, const Input &input, double budget) {
    auto linker = contender.make(input);
    linker->start();
    auto verify = [&] {
        input.verify(linker->link());
        linker->dispose();
    };
    verify();
    double seconds = bench::seconds_per_call(budget, [&] {
        linker->link();
        linker->dispose();
    });
    verify();
    return {seconds};
}

void measure_warm_link(const Plan &plan, bench::Report &report) {
    Comparison comparison("warm", "Warm link + look up + dispose", microseconds, plan.contenders,
                          {{"vs LLVM", {Family::llvm}},
                           {"vs tinycc", {Family::tinycc}},
                           {"vs dlopen", {Family::prelinked}},
                           {"vs bare", {Family::bare}}});
    for (const Input &input : plan.inputs) {
        std::vector<bench::Trial> trials;
        for (const Contender &contender : plan.contenders)
            trials.push_back([&] { return time_warm_link(contender, input, plan.round_seconds); });
        comparison.add_row(input.name, bench::run_interleaved(trials, plan.rounds), 0,
                           input.name == "tls" ? "1x dlopen" : "25x LLVM, 5x tinycc");
    }
    report.add(comparison.table);
}
