// From a C string to an address, cycling over all of a library's exported names in shuffled order.
#include <random>

#include "link/comparison.h"
#include "link/elf_object.h"
#include "link/measures/measures.h"

static std::vector<std::string> exported_names(const Input &input) {
    std::vector<InputFile> files = input.read();
    ElfObject object(files[0].bytes);
    std::vector<std::string> names;
    for (const Elf64_Sym &symbol : object.symbols)
        if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL && symbol.st_shndx != SHN_UNDEF &&
            ELF64_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT)
            names.push_back(object.name(symbol));
    std::shuffle(names.begin(), names.end(), std::mt19937());
    return names;
}

static bench::Figures time_lookup(const Contender &contender, const Input &input, double budget) {
    std::vector<std::string> names = exported_names(input);
    auto linker = contender.make(input);
    linker->start();
    input.verify(linker->link());
    for (const std::string &name : names)
        if (!linker->symbol(name.c_str())) throw std::runtime_error(name + " was not found");
    double seconds = bench::seconds_per_call(budget, [&] {
        for (const std::string &name : names) linker->symbol(name.c_str());
    });
    linker->dispose();
    return {seconds / names.size(), double(names.size())};
}

void measure_lookup(const Plan &plan, bench::Report &report) {
    std::vector<Contender> contenders = plan.contenders_except(Family::bare);
    Comparison comparison("lookup", "Symbol lookup", nanoseconds, contenders,
                          {{"vs fastest", {Family::llvm, Family::tinycc, Family::prelinked}}});
    for (const Input &input : plan.inputs_or({"module", "zlib", "lua", "sqlite"})) {
        std::vector<bench::Trial> trials;
        for (const Contender &contender : contenders)
            trials.push_back([&] { return time_lookup(contender, input, plan.round_seconds / 2); });
        std::vector<bench::Outcome> outcomes = bench::run_interleaved(trials, plan.rounds);
        auto success = std::find_if(outcomes.begin(), outcomes.end(), std::mem_fn(&bench::Outcome::succeeded));
        std::string count = success == outcomes.end() ? "" : std::to_string(size_t(success->figures[1]));
        comparison.add_row(count.empty() ? input.name : input.name + ", " + count + " names", outcomes, 0,
                           "1.5x fastest");
    }
    report.add(comparison.table);
}
