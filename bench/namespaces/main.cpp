// bench-namespaces OBJECT FILLER TSV. OBJECT defines `long f0000000(void)` and FILLER `long g0000000(void)`, which give 42.
// Every module has a name of its own, and every call's result is checked.
#include <jitcore.h>

#include <sstream>

#include "common/isolation.h"
#include "common/table.h"
#include "namespaces/contender.h"

namespace {

using namespace bench;

constexpr double seconds_per_measure = 0.5;
constexpr int rounds = 3;
constexpr size_t few = 100, many = 100'000;

class Jitcore : public Contender {
public:
    Jitcore() {
        JitcoreOptions settings{};
        settings.size = sizeof settings, settings.level = JITCORE_LEVEL_O0;
        JitcoreEngine *engine = check(jitcore_engine_new(&settings, &error));
        JitcoreNamespaceOptions options{};
        options.size = sizeof options, options.flags = JITCORE_NAMESPACE_PROCESS;
        space = check(jitcore_namespace_new(engine, &options, &error));
        jitcore_engine_dispose(engine);
    }

    ~Jitcore() override { jitcore_namespace_dispose(space, nullptr); }

    void add_object(const std::string &bytes) override { add({JITCORE_INPUT_OBJECT, bytes.data(), bytes.size(), nullptr}); }

    void add_ir(const std::string &text) override { add({JITCORE_INPUT_IR, text.data(), text.size(), nullptr}); }

    Entry look_up(const char *name) override {
        uint64_t address;
        check(jitcore_namespace_lookup(space, name, &address, nullptr, &error));
        return reinterpret_cast<Entry>(address);
    }

    void remove_newest() override {
        check(jitcore_namespace_remove(space, groups.back(), &error));
        groups.pop_back();
    }

private:
    template <class Result> Result check(Result result) { return result ? result : throw std::runtime_error(error); }

    void add(JitcoreInput input) { groups.push_back(check(jitcore_namespace_add(space, &input, 0, &error))); }

    JitcoreNamespace *space;
    std::vector<uint64_t> groups;
    char *error;
};

// Adds copies of a module, each under the next name, and calls them.
class Feeder {
public:
    using Add = void (Contender::*)(const std::string &);

    Feeder(Contender &contender, Add add, std::string module, std::string name = "f0000000")
        : contender(contender), add(add), name(name), module(module), at(module.find(name)) {}

    void add_and_call() {
        for (size_t digit = name.size() - 1; ++name[digit] > '9'; digit--) name[digit] = '0';
        (contender.*add)(module.replace(at, name.size(), name));
        if (contender.look_up(name.c_str())() != 42) throw std::runtime_error("a wrong result");
    }

private:
    Contender &contender;
    Add add;
    std::string name, module;
    size_t at;
};

// Microseconds for an object among few and among many linked modules, and for IR. Nothing is torn down.
Figures measure(std::unique_ptr<Contender> (*make)(), const std::string &object, const std::string &filler) {
    Figures figures;
    Contender &contender = *make().release();
    Feeder objects(contender, &Contender::add_object, object), others(contender, &Contender::add_object, filler, "g0000000");
    size_t live = 0;
    for (size_t wanted : {few, many}) {
        for (; live < wanted; live++) others.add_and_call();
        figures.push_back(1e6 * seconds_per_call(seconds_per_measure, [&] { objects.add_and_call(), contender.remove_newest(); }));
    }
    Feeder ir(*make().release(), &Contender::add_ir, "define i64 @f0000000() { ret i64 42 }");
    figures.push_back(1e6 * seconds_per_call(seconds_per_measure, [&] { ir.add_and_call(); }));
    return figures;
}

std::unique_ptr<Contender> make_jitcore() { return std::make_unique<Jitcore>(); }

std::string read_file(const char *path) {
    std::ostringstream bytes;
    bytes << std::ifstream(path).rdbuf();
    return bytes.str();
}

}  // namespace

int main(int count, char **arguments) {
    if (count != 4) return std::fputs("usage: bench-namespaces OBJECT FILLER TSV\n", stderr), 2;
    std::string object = read_file(arguments[1]), filler = read_file(arguments[2]);
    auto outcomes = run_interleaved(
        {[&] { return measure(make_jitcore, object, filler); }, [&] { return measure(make_orc, object, filler); }}, rounds);
    for (const Outcome &outcome : outcomes)
        if (!outcome.succeeded()) return std::fprintf(stderr, "%s: %s\n", outcome.failure.c_str(), outcome.detail.c_str()), 1;

    Table table{"namespaces", "One module of a namespace, in microseconds", {"jitcore", "ORC", "ORC / jitcore"}};
    const char *rows[] = {"add, look up, call and remove an object, among 100", "the same, among 100,000",
                          "add one line of IR and call it, at O0"};
    for (size_t row = 0; row < std::size(rows); row++) {
        double ours = outcomes[0].figures[row], theirs = outcomes[1].figures[row];
        table.rows.push_back({rows[row], {Cell::number(ours, "us"), Cell::number(theirs, "us"), Cell::ratio(theirs, ours)}});
    }
    Report(arguments[3]).add(table);
}
