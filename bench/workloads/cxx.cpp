// Templates in COMDAT groups, virtual calls, a static constructor and an exception.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Step {
    virtual ~Step() = default;
    virtual long apply(long value) const = 0;
};

template <long Amount> struct Add : Step {
    long apply(long value) const override {
        if (value > 1000) throw std::overflow_error(std::to_string(value));
        return value + Amount;
    }
};

static const long start = std::strtol("900", nullptr, 10);

extern "C" long entry() {
    std::map<std::string, std::unique_ptr<Step>> steps;
    steps["first"] = std::make_unique<Add<34>>();
    steps["second"] = std::make_unique<Add<300>>();
    steps["third"] = std::make_unique<Add<1>>();
    std::vector<long> values{start};
    try {
        for (const auto &step : steps) values.push_back(step.second->apply(values.back()));
    } catch (const std::exception &error) {
        std::sort(values.begin(), values.end());
        return std::stol(error.what()) == values.back() ? values.back() : -1;
    }
    return -2;
}
