// Clocks and medians.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace bench {

inline double now_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <class Work> double seconds_for(Work &&work) {
    double start = now_seconds();
    work();
    return now_seconds() - start;
}

// `values` must not be empty.
inline double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// The median time of one warm call, sampled for about `budget` seconds. Calls are timed in batches, long enough
// to hide the clock's own cost and short enough that most escape preemption.
template <class Operation> double seconds_per_call(double budget, Operation &&operation) {
    constexpr double batch_seconds = 500e-6;
    constexpr size_t fewest_samples = 3;
    auto time_batch = [&](size_t calls) {
        return seconds_for([&] {
            for (size_t i = 0; i < calls; i++) operation();
        });
    };

    size_t calls = 1;
    double warm_at = now_seconds() + budget / 4;
    do {
        if (time_batch(calls) < batch_seconds) calls *= 2;
    } while (now_seconds() < warm_at);

    std::vector<double> samples;
    double deadline = now_seconds() + budget;
    while (samples.size() < fewest_samples || now_seconds() < deadline) samples.push_back(time_batch(calls) / calls);
    return median(samples);
}

}  // namespace bench
