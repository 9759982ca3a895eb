// The measures, and what the command line chose for them.
#pragma once

#include "common/isolation.h"
#include "common/table.h"
#include "link/contender.h"

struct Plan {
    std::vector<Contender> contenders;
    std::vector<Input> inputs, standard_inputs;
    bool inputs_were_chosen = false;
    int rounds = 5;
    double round_seconds = 0.04;

    // The inputs that the user chose, or else those named.
    std::vector<Input> inputs_or(const std::vector<std::string> &defaults) const {
        std::vector<Input> result;
        for (const Input &input : inputs)
            if (inputs_were_chosen || std::count(defaults.begin(), defaults.end(), input.name))
                result.push_back(input);
        return result;
    }

    std::vector<Contender> contenders_except(Family family) const {
        std::vector<Contender> result;
        for (const Contender &contender : contenders)
            if (contender.family != family) result.push_back(contender);
        return result;
    }
};

using Measure = void(const Plan &, bench::Report &);
Measure measure_warm_link, measure_first_link, measure_lookup, measure_live, measure_cycles, measure_threads,
    measure_scale;

// The harness runs itself as `PROGRAM FLAG CONTENDER INPUT PRELINKED` to time a first link.
constexpr const char *first_link_flag = "--first-link-child";
bench::Figures time_first_link(const std::string &contender_name, const Input &input);
