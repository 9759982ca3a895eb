// The command line: choose measures, contenders and inputs, then run them.
#include <filesystem>
#include <set>
#include <sstream>

#include "link/measures/measures.h"

namespace {

constexpr const char *usage = R"(usage: bench-link [MEASURE]... [OPTION]... [OBJECT[,FILE]...[=RESULT]]...

Measures (default: all): warm first lookup live cycles threads scale
  --only NAME,...   contenders: jitcore orc orc-slab rtdyld rtdyld-reserve tinycc dlopen bare
  --input NAME,...  inputs: tiny stdout tls module debug cxx zlib zstd lua sections templates sqlite
                    sqlite-archive members rust
  --rounds N        interleaved rounds to take the median of (default 5)
  --seconds S       time per contender, input and round (default 0.04); raise it to profile
  --tsv PATH        where to write the rows (default: link.tsv in the bench directory)

An OBJECT defines `long entry(void)`, which must return RESULT if that is given. Further objects and archives
follow it after commas, and dlopen takes the .so of the same name. Objects replace the standard inputs, except
for those named by --input. `live` and `cycles` use only tiny.
)";

const struct {
    std::string name;
    Measure *run;
    bool has_peers;
} measures[] = {
    {"warm", measure_warm_link, true}, {"first", measure_first_link, true}, {"lookup", measure_lookup, true},
    {"live", measure_live, false},     {"cycles", measure_cycles, false},   {"threads", measure_threads, false},
    {"scale", measure_scale, false},
};

using Names = std::set<std::string>;

template <class Items> bool has_name(const Items &items, const std::string &name) {
    return std::any_of(std::begin(items), std::end(items), [&](const auto &item) { return item.name == name; });
}

template <class Items> void add_names(Names &names, const std::string &list, const Items &known) {
    std::istringstream stream(list);
    for (std::string name; std::getline(stream, name, ',');) {
        if (!has_name(known, name)) throw std::runtime_error("unknown name '" + name + "'; see --help");
        names.insert(name);
    }
}

template <class Number> Number parse_positive(const std::string &text) {
    Number number;
    if (!(std::istringstream(text) >> number) || number <= 0)
        throw std::runtime_error("'" + text + "' is not a positive number");
    return number;
}

struct Options {
    Plan plan;
    Names measure_names;
    std::string tsv_path;
};

void choose_contenders(Plan &plan, const Names &names) {
    for (const Contender &contender : all_contenders()) {
        if (!names.empty() && !names.count(contender.name)) continue;
        if (contender.make) plan.contenders.push_back(contender);
        else std::printf("Left out: %s, whose toolchain is not installed.\n", contender.name.c_str());
    }
}

void choose_inputs(Plan &plan, const std::vector<Input> &standard, const Names &names) {
    plan.standard_inputs = standard;
    plan.inputs_were_chosen = !names.empty() || !plan.inputs.empty();
    for (const Input &input : standard) {
        if (plan.inputs_were_chosen && !names.count(input.name)) continue;
        if (std::filesystem::exists(input.paths.back())) plan.inputs.push_back(input);
        else std::printf("Left out: %s, whose library is not installed.\n", input.name.c_str());
    }
}

Options parse_options(const std::vector<std::string> &arguments) {
    std::filesystem::path directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    std::vector<Input> standard = standard_inputs(directory / "inputs");
    Options options{{}, {}, directory.parent_path() / "link.tsv"};
    Names contender_names, input_names;
    for (size_t i = 0; i < arguments.size(); i++) {
        const std::string &argument = arguments[i];
        auto value = [&] {
            if (++i == arguments.size()) throw std::runtime_error(argument + " needs a value");
            return arguments[i];
        };
        if (argument == "--only") add_names(contender_names, value(), all_contenders());
        else if (argument == "--input") add_names(input_names, value(), standard);
        else if (argument == "--rounds") options.plan.rounds = parse_positive<int>(value());
        else if (argument == "--seconds") options.plan.round_seconds = parse_positive<double>(value());
        else if (argument == "--tsv") options.tsv_path = value();
        else if (argument[0] == '-') throw std::runtime_error("unknown option " + argument + "; see --help");
        else if (has_name(measures, argument)) options.measure_names.insert(argument);
        else options.plan.inputs.push_back(parse_input(argument));
    }
    choose_contenders(options.plan, contender_names);
    choose_inputs(options.plan, standard, input_names);
    return options;
}

void run(const Options &options) {
    for (const Input &input : options.plan.inputs)
        if (!input.expected) std::printf("%s has no =RESULT: `entry` is called, but not checked.\n", input.name.c_str());
    bench::Report report(options.tsv_path);
    for (const auto &measure : measures) {
        bool chosen = options.measure_names.empty() || options.measure_names.count(measure.name);
        if (chosen && (measure.has_peers || has_name(options.plan.contenders, "jitcore")))
            measure.run(options.plan, report);
    }
    std::printf("\nRows written to %s\n", options.tsv_path.c_str());
}

}  // namespace

int main(int argc, char **argv) try {
    std::vector<std::string> arguments(argv + 1, argv + argc);
    if (arguments.size() == 4 && arguments[0] == first_link_flag) {
        bench::report_and_exit([&] {
            Input input = parse_input(arguments[2]);
            input.prelinked_path = arguments[3];
            return time_first_link(arguments[1], input);
        });
    }
    if (std::count(arguments.begin(), arguments.end(), "--help")) std::fputs(usage, stdout);
    else run(parse_options(arguments));
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "bench-link: %s\n", error.what());
    return 2;
}
