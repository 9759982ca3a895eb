// The built-in compiler and tiering, beside LLVM. It runs in the folder that holds the inputs, which PROGRAMS names.
#include <cstdlib>
#include <functional>
#include <iterator>
#include <set>
#include <sstream>

#include "common/table.h"
#include "common/timing.h"
#include "contenders.h"

using namespace bench;

namespace {

const std::string one_line = "define i64 @entry() { ret i64 42 }";

using Work = std::function<void()>;

std::string read_file(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    require(file.good(), "cannot read " + path);
    return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<std::string> programs() {
    std::istringstream names(getenv("PROGRAMS") ? getenv("PROGRAMS") : "");
    return {std::istream_iterator<std::string>(names), {}};
}

// The least seconds for a call of each. They take turns, so that the machine's drift touches all alike.
std::vector<double> least(const std::vector<Work> &works, int rounds = 5, double seconds_each = 0.05) {
    std::vector<double> best(works.size(), INFINITY);
    for (int round = 0; round < rounds; round++) {
        for (size_t n = 0; n < works.size(); n++) {
            double once = seconds_for(works[n]);
            best[n] = std::min(best[n], once > seconds_each / 4 ? once : seconds_per_call(seconds_each, works[n]));
        }
    }
    return best;
}

// Two times in a `unit` of seconds, and how many times faster the first is.
std::vector<Cell> compared(const std::vector<double> &seconds, double unit, double target) {
    const char *name = unit < 1e-3 ? "us" : "ms";
    char verdict[32];
    std::snprintf(verdict, sizeof verdict, "%gx %s", target, seconds[1] / seconds[0] >= target ? "met" : "MISSED");
    return {Cell::number(seconds[0] / unit, name), Cell::number(seconds[1] / unit, name),
            Cell::ratio(seconds[1], seconds[0]), Cell::word(verdict)};
}

Work calling(const Program &program, long expected) {
    return [entry = program.entry, expected] { require(expected >= 0 && entry() == expected, "a program gave a wrong answer"); };
}

Table compile_table(Llvm &llvm) {
    Table table{"compile", "From IR in memory to an object, in ms", {"built-in", "LLVM O0", "ratio", "target"}};
    Jitcore ours(JITCORE_LEVEL_O0, "none");
    for (const std::string &program : programs()) {
        for (const char *form : {".ll", ".bc"}) {
            std::string ir = read_file(program + form);
            auto seconds = least({[&] { ours.compile(ir); }, [&] { llvm.compile(ir); }});
            table.rows.push_back({program + form, compared(seconds, 1e-3, 10)});
        }
    }
    return table;
}

Table line_table(Llvm &llvm) {
    Table table{"line", "One line of IR, in us", {"built-in", "LLVM O0", "ratio", "target"}};
    Jitcore ours(JITCORE_LEVEL_O0);
    Work own = [&] { require(ours.link(JITCORE_INPUT_IR, one_line).entry() == 42, "wrong answer"); };
    Work theirs = [&] { require(ours.link(JITCORE_INPUT_OBJECT, llvm.compile(one_line)).entry() == 42, "wrong answer"); };
    table.rows.push_back({"compile, link, call and dispose", compared(least({own, theirs}, 15), 1e-6, 30)});
    table.notes.push_back("jitcore links LLVM's object too.");
    return table;
}

Table first_table() {
    Table table{"first", "The first IR link in a fresh process, engine included, in ms", {"built-in", "LLVM's helper", "ratio", "target"}};
    std::vector<double> medians;
    for (const char *command : {"./first", "./first llvm"}) {
        std::vector<double> samples(21);
        for (double &sample : samples) {
            FILE *output = popen(command, "r");
            require(output && fscanf(output, "%lf", &sample) == 1 && pclose(output) == 0, "the first link failed");
        }
        medians.push_back(median(samples));
    }
    table.rows.push_back({"one line", compared(medians, 1e-3, 10)});
    return table;
}

Table run_table(Llvm &llvm) {
    Table table{"run", "Running the code, in ms", {"built-in", "LLVM O0", "ratio", "target"}};
    Jitcore ours(JITCORE_LEVEL_O0, "none");
    for (const std::string &program : programs()) {
        std::string ir = read_file(program + ".bc");
        Program own = ours.link(JITCORE_INPUT_IR, ir, "own"), theirs = ours.link(JITCORE_INPUT_OBJECT, llvm.compile(ir));
        long expected = theirs.entry();
        double target = program.back() == '0' ? 1 : 1.5;
        table.rows.push_back({program, compared(least({calling(own, expected), calling(theirs, expected)}, 9), 1e-3, target)});
    }
    return table;
}

Table tiered_table() {
    Table table{"tiered", "Tiered and at O2, in ms", {"tiered", "O2", "ratio", "target"}};
    Jitcore tiered(JITCORE_LEVEL_TIERED), optimizing(JITCORE_LEVEL_O2);
    for (const std::string &program : programs()) {
        if (program != "zlib.O2" && program != "lua.O2" && program != "sqlite.O1") continue;
        std::string ir = read_file(program + ".bc");
        Program reference;
        double compiling = seconds_for([&] { reference = optimizing.link(JITCORE_INPUT_IR, ir, "reference"); });
        long expected = reference.entry();
        auto run = [&](Jitcore &engine, long calls) -> Work {
            return [&, calls] {
                Program linked = engine.link(JITCORE_INPUT_IR, ir);
                Work call = calling(linked, expected);
                for (long n = 0; n < calls; n++) call();
            };
        };
        table.rows.push_back({program + ": link and one call", compared(least({run(tiered, 1), run(optimizing, 1)}, 2), 1e-3, 10)});

        long calls = 3 * compiling / least({calling(reference, expected)})[0];
        table.rows.push_back({program + ": link and a long run", compared(least({run(tiered, calls), run(optimizing, calls)}, 1), 1e-3, 1)});

        Program moved = tiered.link(JITCORE_INPUT_IR, ir);
        char *error = nullptr;
        require(jitcore_library_optimize(moved.library.get(), &error), error);
        auto steady = least({calling(moved, expected), calling(reference, expected)}, 25);
        table.rows.push_back({program + ": a call after the switch", compared(steady, 1e-3, 0.97)});
    }
    table.notes.push_back("A long run is as many calls as take O2's code three times as long as its compilation.");
    return table;
}

}  // namespace

int main(int argc, char **argv) try {
    std::set<std::string> wanted(argv + 1, argv + argc);
    auto wants = [&](const char *name) { return wanted.empty() || wanted.count(name); };
    Report report("results.tsv");
    Llvm llvm;
    if (wants("compile")) report.add(compile_table(llvm));
    if (wants("line")) report.add(line_table(llvm));
    if (wants("first")) report.add(first_table());
    if (wants("run")) report.add(run_table(llvm));
    if (wants("tiered")) report.add(tiered_table());
} catch (const std::exception &error) {
    std::fprintf(stderr, "bench-compile: %s\n", error.what());
    return 1;
}
