// usage: bench-blocks TSV [ROUNDS]
#include <fstream>
#include <numeric>
#include <optional>
#include <random>
#include <thread>

#include "blocks/contenders.h"
#include "blocks/growth.h"
#include "common/isolation.h"
#include "common/table.h"

namespace {

using namespace bench;

constexpr size_t live_blocks = 100'000;

template <class Work> double nanoseconds_each(size_t count, Work &&work) { return seconds_for(work) * 1e9 / count; }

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

// Both sides' locks are cheaper in a process that has only ever had one thread.
Table placing_table(int rounds, bool threaded) {
    std::vector<Trial> trials{std::bind(place_and_free<PlainBlocks>, threaded), std::bind(place_and_free<FullBlocks>, threaded)};
    Table table{threaded ? "place-threaded" : "place",
                std::string("100,000 live 96-byte blocks") + (threaded ? ", beside an idle thread" : "") + ", ns a block",
                {"plain", "full", "asmjit", "asmjit/plain", "full/asmjit"}};
#ifdef HAVE_ASMJIT
    // One large mapping is not unmapped until the end, but is slow to search.
    for (auto trial : {place_and_free<AsmjitBlocks<0>>, place_and_free<AsmjitBlocks<16 << 20>>})
        trials.push_back(std::bind(trial, threaded));
    table.notes.push_back("asmjit has the better of its default and a 16 MiB mapping size in each row");
#else
    table.notes.push_back("asmjit is not installed");
#endif
    std::vector<Outcome> outcomes = run_interleaved(trials, rounds);
    for (const char *name : {"place", "free", "place and free", "and dispose", "replace in order", "replace at random"}) {
        std::vector<Cell> cells(3);
        for (size_t i = 0; i < outcomes.size(); i++) {
            if (!outcomes[i].succeeded()) throw std::runtime_error(outcomes[i].detail);
            double time = outcomes[i].figures[table.rows.size()];
            if (i < cells.size()) cells[i] = Cell::number(time, "ns");
            else if (time < cells.back().value) cells.back() = Cell::number(time, "ns");
        }
        cells.push_back(Cell::ratio(cells[2].value, cells[0].value));
        cells.push_back(Cell::ratio(cells[1].value, cells[2].value));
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

double figure(const Outcome &outcome, size_t index = 0) {
    if (!outcome.succeeded()) throw std::runtime_error(outcome.detail);
    return outcome.figures[index];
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
    table.notes.push_back("target: under 128; the resident figure is the growth of private memory");
    return table;
}

}  // namespace

int main(int count, char **arguments) try {
    if (count < 2) throw std::runtime_error("usage: bench-blocks TSV [ROUNDS]");
    int rounds = count > 2 ? std::max(1, std::stoi(arguments[2])) : 7;
    Report report(arguments[1]);
    for (bool threaded : {false, true}) report.add(placing_table(rounds, threaded));
    report.add(invalidation_table(rounds));
    report.add(growth_table(rounds));
    report.add(metadata_table());
} catch (const std::exception &error) {
    std::fprintf(stderr, "bench-blocks: %s\n", error.what());
    return 1;
}
