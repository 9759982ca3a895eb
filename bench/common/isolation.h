// Measuring in child processes, so that a contender can neither end the run nor disturb another's heap.
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <string>
#include <system_error>
#include <vector>

#include "common/timing.h"

namespace bench {

using Figures = std::vector<double>;
using Trial = std::function<Figures()>;

struct Outcome {
    Figures figures;
    std::string failure;  // One word, or empty on success.
    std::string detail;   // The start of what the child wrote to stderr.

    bool succeeded() const { return failure.empty(); }
};

// A fixed descriptor survives exec, and keeps the figures apart from anything that measured code prints.
constexpr int figures_descriptor = 100;
constexpr int refused_status = 3;
constexpr unsigned trial_timeout_seconds = 600;

// The child's half of `run_isolated`. A trial that execs calls this again from the new program.
[[noreturn]] inline void report_and_exit(const Trial &trial) {
    try {
        Figures figures = trial();
        _exit(write(figures_descriptor, figures.data(), figures.size() * sizeof(double)) < 0);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "%s\n", error.what());
        _exit(refused_status);
    }
}

inline int or_throw(int result, const char *call) {
    if (result < 0) throw std::system_error(errno, std::generic_category(), call);
    return result;
}

template <class Item> std::vector<Item> read_and_close(int descriptor) {
    std::vector<Item> items(lseek(descriptor, 0, SEEK_END) / sizeof(Item));
    or_throw(pread(descriptor, items.data(), items.size() * sizeof(Item), 0), "pread");
    close(descriptor);
    return items;
}

inline Outcome run_isolated(const Trial &trial) {
    int figures = or_throw(memfd_create("figures", MFD_CLOEXEC), "memfd_create");
    int messages = or_throw(memfd_create("messages", MFD_CLOEXEC), "memfd_create");
    std::fflush(nullptr);
    pid_t child = or_throw(fork(), "fork");
    if (child == 0) {
        rlimit no_core_dump{0, 0};
        setrlimit(RLIMIT_CORE, &no_core_dump);
        alarm(trial_timeout_seconds);
        dup2(figures, figures_descriptor);
        dup2(messages, STDERR_FILENO);
        report_and_exit(trial);
    }
    int status;
    or_throw(waitpid(child, &status, 0), "waitpid");

    std::vector<char> text = read_and_close<char>(messages);
    Outcome outcome{read_and_close<double>(figures), "", {text.begin(), std::find(text.begin(), text.end(), '\n')}};
    if (WIFSIGNALED(status)) {
        outcome.failure = WTERMSIG(status) == SIGALRM ? "hangs" : "crashes";
        if (outcome.detail.empty()) outcome.detail = strsignal(WTERMSIG(status));
    } else if (WEXITSTATUS(status) != 0 || outcome.figures.empty()) {
        outcome.failure = WEXITSTATUS(status) == refused_status ? "fails" : "exits";
    }
    return outcome;
}

// Runs the trials in turn, `rounds` times over, so that drift falls on all alike, and gives the median of each
// figure. A trial that fails in any round has failed.
inline std::vector<Outcome> run_interleaved(const std::vector<Trial> &trials, int rounds) {
    std::vector<Outcome> outcomes(trials.size());
    std::vector<std::vector<Figures>> samples(trials.size());
    for (int round = 0; round < rounds; round++) {
        for (size_t trial = 0; trial < trials.size(); trial++) {
            if (!outcomes[trial].succeeded()) continue;
            outcomes[trial] = run_isolated(trials[trial]);
            const Figures &figures = outcomes[trial].figures;
            samples[trial].resize(figures.size());
            for (size_t i = 0; i < figures.size(); i++) samples[trial][i].push_back(figures[i]);
        }
    }
    for (size_t trial = 0; trial < trials.size(); trial++)
        for (size_t i = 0; i < samples[trial].size(); i++) outcomes[trial].figures[i] = median(samples[trial][i]);
    return outcomes;
}

}  // namespace bench
