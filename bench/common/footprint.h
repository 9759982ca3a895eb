// What this process holds from the kernel.
#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>

namespace bench {

struct Footprint {
    // A page that is mapped at two addresses counts twice in `resident_bytes`, once in `proportional_bytes`.
    double resident_bytes, proportional_bytes, mappings, descriptors;

    static Footprint now() {
        std::ifstream maps("/proc/self/maps");
        auto mappings = std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
        auto descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
        return {rollup_bytes("Rss:"), rollup_bytes("Pss:"), double(mappings), double(descriptors)};
    }

    Footprint operator-(const Footprint &before) const {
        return {resident_bytes - before.resident_bytes, proportional_bytes - before.proportional_bytes,
                mappings - before.mappings, descriptors - before.descriptors};
    }

private:
    // smaps_rollup walks the page tables; the counters in statm lag behind.
    static double rollup_bytes(const std::string &field) {
        std::ifstream rollup("/proc/self/smaps_rollup");
        double kibibytes;
        for (std::string word; rollup >> word;)
            if (word == field && rollup >> kibibytes) return kibibytes * 1024;
        throw std::runtime_error("/proc/self/smaps_rollup has no " + field);
    }
};

}  // namespace bench
