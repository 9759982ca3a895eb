// Unoptimised C++ that instantiates thousands of small functions, each in a COMDAT group of its own.
#include <map>
#include <regex>
#include <string>

extern "C" long entry() {
    std::map<std::string, long> totals;
    std::string text = "pear=30 fig=7 pear=5";
    std::regex pair("([a-z]+)=([0-9]+)");
    for (std::sregex_iterator match(text.begin(), text.end(), pair), end; match != end; ++match)
        totals[(*match)[1]] += std::stol((*match)[2]);
    return totals["pear"] + totals["fig"];
}
