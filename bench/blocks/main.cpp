// usage: bench-blocks TSV [ROUNDS]
#include <fstream>
#include <numeric>
#include <optional>
#include <random>
#include <thread>

#include "blocks/chain.h"
#include "blocks/contenders.h"
#include "blocks/growth.h"
#include "common/isolation.h"
#include "common/table.h"

namespace {

using namespace bench;

constexpr size_t live_blocks = 100'000;

template <class Work> double nanoseconds_each(size_t count, Work &&work) { return seconds_for(work) * 1e9 / count; }

double figure(const Outcome &outcome, size_t index = 0) {
    if (!outcome.succeeded()) throw std::runtime_error(outcome.detail);
    return outcome.figures[index];
}

#ifdef __x86_64__
// The first run, which compiles each block, and the best of the later ones.
template <class Chain> Figures run_chain(size_t count, bool threaded) {
    if (threaded) std::thread(pause).detach();
    Chain chain(count);
    double first = nanoseconds_each(count, [&] { chain.run(); }), best = first;
    size_t runs = 500'000 / count;
    for (int round = 0; round < 20; round++)
        best = std::min(best, nanoseconds_each(runs * count, [&] { for (size_t i = 0; i < runs; i++) chain.run(); }));
    return {best, first};
}

template <class Field> Figures patch_and_run() {
    Field field;
    constexpr size_t count = 20'000;
    return {nanoseconds_each(count, [&] {
        for (uint64_t value = 0; value < count; value++)
            if (field.patch(value), field.run() != value) throw std::runtime_error("the patch was not seen");
    })};
}

Table chain_table(int rounds) {
    Table table{"chain", "A chain of 39-byte blocks with two lazy branches, ns a block", {"jitcore", "plain buffer", "ratio"}};
    auto add = [&](std::string name, const std::vector<Outcome> &outcomes, size_t index) {
        double ours = figure(outcomes[0], index), theirs = figure(outcomes[1], index);
        table.rows.push_back({name, {Cell::number(ours, "ns"), Cell::number(theirs, "ns"), Cell::ratio(ours, theirs)}});
    };
    auto chains = [&](size_t count, bool threaded) {
        return run_interleaved({std::bind(run_chain<CachedChain>, count, threaded), std::bind(run_chain<PlainChain>, count, threaded)}, rounds);
    };
    for (size_t count : {200, 2'000, 20'000}) {
        auto outcomes = chains(count, false);
        add("run " + std::to_string(count), outcomes, 0);
        if (count == 20'000) add("compile lazily and run", outcomes, 1);
    }
    add("the same, with a second thread", chains(20'000, true), 1);
    add("patch a field and run", run_interleaved({patch_and_run<CachedField>, patch_and_run<PlainField>}, rounds), 0);
    table.notes.push_back("targets: to run, 1.15x on average and never over 1.3x; to compile or patch, 2x");
    return table;
}

Table chain_memory_table() {
    auto bytes = [](const char *name, bool has_safepoint) {
        constexpr double count = 20'000;
        Outcome outcome = run_isolated([=] {
            CachedChain chain(count, name, has_safepoint);
            chain.run();
            JitcoreCacheTotals totals = chain.totals();
            return Figures{totals.inline_bytes / count, totals.outlined_bytes / count, totals.metadata_bytes / count};
        });
        return std::array{figure(outcome), figure(outcome, 1), figure(outcome, 2)};
    };
    auto [hot, cold, metadata] = bytes(nullptr, false);
    Table table{"chain-memory", "The same chain, bytes a block", {"jitcore", "target"}};
    auto add = [&](const char *name, double value, Cell target) { table.rows.push_back({name, {Cell::number(value, "bytes"), target}}); };
    add("hot code", hot, Cell::number(48, "bytes"));
    add("cold code, with both stubs", cold, {});
    add("metadata, with both stubs", metadata, Cell::number(256, "bytes"));
    add("a name of 13 bytes", bytes("Integer#times", false)[2] - metadata, Cell::number(13 + 16, "bytes"));
    add("a safepoint with one root", bytes(nullptr, true)[2] - metadata, Cell::number(32, "bytes"));
    return table;
}
#endif

// Fills a new allocator, replaces every block in order and then at random, empties it, and disposes of it.
template <class Blocks> Figures place_and_free(bool threaded) {
    if (threaded) std::thread(pause).detach();
    std::optional<Blocks> blocks(std::in_place);
    std::vector<uint64_t> handles(live_blocks, 1);
    std::vector<size_t> order(live_blocks);
    std::iota(order.begin(), order.end(), 0);
    auto each = [&](auto &&step) {
        return nanoseconds_each(live_blocks, [&] { std::for_each(order.begin(), order.end(), step); });
    };
    auto place = [&](size_t i) { handles[i] = blocks->place(i); };
    auto free = [&](size_t i) { blocks->free(handles[i]); };
    auto replace = [&](size_t i) { free(i), place(i); };

    double placing = each(place), in_order = each(replace);
    std::shuffle(order.begin(), order.end(), std::mt19937(1));
    double at_random = each(replace);
    std::sort(order.begin(), order.end());
    double freeing = each(free);
    double disposing = nanoseconds_each(live_blocks, [&] { blocks.reset(); });
    return {placing, freeing, placing + freeing, placing + freeing + disposing, in_order, at_random};
}

// Locks are cheaper in a process that has only ever had one thread.
Table placing_table(int rounds) {
    Table table{"place", "100,000 live 96-byte blocks, ns a block", {"plain", "full", "plain, threaded", "full, threaded"}};
    std::vector<Trial> trials;
    for (bool threaded : {false, true})
        for (auto trial : {place_and_free<PlainBlocks>, place_and_free<FullBlocks>}) trials.push_back(std::bind(trial, threaded));
    std::vector<Outcome> outcomes = run_interleaved(trials, rounds);
    for (const char *name : {"place", "free", "place and free", "and dispose", "replace in order", "replace at random"}) {
        std::vector<Cell> cells;
        for (const Outcome &outcome : outcomes) cells.push_back(Cell::number(figure(outcome, table.rows.size()), "ns"));
        table.rows.push_back({name, cells});
    }
    return table;
}

// The blocks hit are spread evenly among those alive.
Figures invalidate(size_t hit, size_t alive) {
    FullBlocks blocks;
    for (size_t i = 0; i < alive; i++) blocks.place(i, i % (alive / hit) == 0);
    return {nanoseconds_each(hit, [&] { blocks.invalidate_operator(1, hit); })};
}

// Only the page that holds each entry changes its protection.
Figures patch_with_mprotect(size_t hit, size_t alive) {
    size_t len = alive * block_size, page = sysconf(_SC_PAGESIZE);
    auto code = static_cast<char *>(mmap(nullptr, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    or_throw(code == MAP_FAILED ? -1 : 0, "mmap");
    std::memset(code, 1, len);
    or_throw(mprotect(code, len, PROT_READ | PROT_EXEC), "mprotect");
    return {nanoseconds_each(hit, [&] {
        for (size_t offset = 0; offset < len; offset += len / hit) {
            or_throw(mprotect(code + offset / page * page, page, PROT_READ | PROT_WRITE), "mprotect");
            std::memcpy(code + offset, block_bytes.data(), 5);
            or_throw(mprotect(code + offset / page * page, page, PROT_READ | PROT_EXEC), "mprotect");
        }
    })};
}

Table invalidation_table(int rounds) {
    Table table{"invalidate", "Invalidating one key, ns a block hit", {"jitcore", "mprotect pair", "ratio"}};
    for (auto [hit, alive] : {std::pair{10'000, 10'000}, {10'000, 100'000}, {10'000, 500'000}, {1'000, 100'000}}) {
        auto outcomes = run_interleaved({std::bind(invalidate, hit, alive), std::bind(patch_with_mprotect, hit, alive)}, rounds);
        double ours = figure(outcomes[0]), theirs = figure(outcomes[1]);
        table.rows.push_back({std::to_string(hit) + " of " + std::to_string(alive),
                              {Cell::number(ours, "ns"), Cell::number(theirs, "ns"), Cell::ratio(theirs, ours)}});
    }
    table.notes.push_back("target: 50x for 10000 of 100000");
    return table;
}

Table growth_table(int rounds) {
    Table table{"growth", "Other shapes of work, ns an item", {"10,000", "100,000", "ratio"}};
    const std::pair<const char *, void (Shapes::*)(size_t)> shapes[] = {
        {"assumptions on one block", &Shapes::assumptions_on_one_block},
        {"one assumption on blocks", &Shapes::one_assumption_on_blocks},
        {"kinds", &Shapes::kinds},
        {"chain of stubs", &Shapes::chain_of_stubs},
        {"chain of exits", &Shapes::chain_of_exits},
        {"branches in one block", &Shapes::branches_in_one_block},
        {"versions of one owner", &Shapes::versions_of_one_owner},
        {"totals after each block", &Shapes::totals_after_each_block},
        {"blocks with stack maps", &Shapes::blocks_with_stack_maps},
    };
    for (auto [name, shape] : shapes) {
        auto trial = [shape = shape](size_t count) {
            Shapes cache;
            return Figures{nanoseconds_each(count, [&] { (cache.*shape)(count); })};
        };
        auto outcomes = run_interleaved({std::bind(trial, 10'000), std::bind(trial, 100'000)}, rounds);
        double small = figure(outcomes[0]), large = figure(outcomes[1]);
        table.rows.push_back({name, {Cell::number(small, "ns"), Cell::number(large, "ns"), Cell::ratio(large, small)}});
    }
    return table;
}

// Code is in shared pages.
double private_bytes() {
    double size, resident, shared;
    std::ifstream("/proc/self/statm") >> size >> resident >> shared;
    return (resident - shared) * sysconf(_SC_PAGESIZE);
}

template <class Blocks> Figures metadata() {
    Blocks blocks;
    double before = private_bytes();
    for (size_t i = 0; i < live_blocks; i++) blocks.place(i);
    return {blocks.metadata_bytes() / live_blocks, (private_bytes() - before) / live_blocks};
}

Table metadata_table() {
    Table table{"metadata", "Metadata with 100,000 live blocks, bytes a block", {"reported", "resident"}};
    for (auto [name, trial] : {std::pair{"plain", &metadata<PlainBlocks>}, {"full", &metadata<FullBlocks>}}) {
        Outcome outcome = run_isolated(trial);
        table.rows.push_back({name, {Cell::number(figure(outcome), "bytes"), Cell::number(figure(outcome, 1), "bytes")}});
    }
    table.notes.push_back("the resident figure is the growth of private memory");
    return table;
}

}  // namespace

int main(int count, char **arguments) try {
    if (count < 2) throw std::runtime_error("usage: bench-blocks TSV [ROUNDS]");
    int rounds = count > 2 ? std::max(1, std::stoi(arguments[2])) : 7;
    Report report(arguments[1]);
#ifdef __x86_64__
    report.add(chain_table(rounds));
    report.add(chain_memory_table());
#endif
    report.add(placing_table(rounds));
    report.add(invalidation_table(rounds));
    report.add(growth_table(rounds));
    report.add(metadata_table());
} catch (const std::exception &error) {
    std::fprintf(stderr, "bench-blocks: %s\n", error.what());
    return 1;
}
