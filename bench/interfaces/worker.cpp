// The baseline: each measure through the C ABI. main.py gives the protocol, and inputs.py the files.
#include <jitcore.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <iterator>
#include <map>
#include <memory>
#include <sstream>

#include "common/timing.h"

namespace {

char *error;
JitcoreEngine *engine;

template <class Result> Result check(Result result) {
    if (result) return result;
    std::cerr << (error ? error : "a call found nothing") << '\n';
    std::exit(1);
}

std::string read(const std::string &name) {
    std::ifstream file(name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

template <class Word> std::vector<Word> words(const std::string &text) {
    std::istringstream stream(text);
    return {std::istream_iterator<Word>(stream), {}};
}

// `before` is not timed.
struct Work {
    std::function<uint64_t()> run;
    std::function<void()> before = nullptr;
};

JitcoreLibrary *link(uint32_t kind, const std::string &data) {
    JitcoreInput inputs[] = {{kind, data.data(), data.size(), nullptr}, {JITCORE_INPUT_PROCESS, nullptr, 0, nullptr}};
    return check(jitcore_link(engine, "module", inputs, 2, nullptr, 0, nullptr, 0, &error));
}

std::shared_ptr<JitcoreLibrary> linked(const char *file) {
    return {link(JITCORE_INPUT_OBJECT, read(file)), [](auto *library) { jitcore_library_dispose(library, nullptr); }};
}

Work linking(uint32_t kind, const char *file) {
    return {[kind, data = read(file)] { return check(jitcore_library_dispose(link(kind, data), &error)); }};
}

Work lookup() {
    return {[library = linked("module.o"), names = words<std::string>(read("names.txt"))] {
        uint64_t found = 0;
        for (const std::string &name : names) found += jitcore_library_symbol(library.get(), name.c_str()) != 0;
        return found;
    }};
}

Work symbols() {
    return {[library = linked("module.o")] {
        std::vector<JitcoreSymbolInfo> all(jitcore_library_symbols(library.get(), nullptr, 0));
        jitcore_library_symbols(library.get(), all.data(), all.size());
        uint64_t sum = 0;
        for (const JitcoreSymbolInfo &symbol : all) sum += std::strlen(symbol.name);
        return sum;
    }};
}

template <class Use> Work with_image(Use use) {
    return {[use, file = read("module.o")] {
        JitcoreImage *image = check(jitcore_image_new(file.data(), file.size(), nullptr, &error));
        uint64_t result = use(image);
        jitcore_image_dispose(image);
        return result;
    }};
}

uint64_t apply(JitcoreImage *image) {
    size_t len;
    check(jitcore_image_applied_size_bound(image, &len, &error));
    std::unique_ptr<char[]> buffer(new char[len]);
    auto resolve = [](void *, const char *, uint64_t *address) { return *address = 0x8000, true; };
    check(jitcore_image_apply(image, 0x10000, resolve, nullptr, buffer.get(), len, &len, &error));
    return len;
}

uint64_t sum_sites(JitcoreImage *image) {
    JitcoreImageView view;
    check(jitcore_image_view(image, &view, &error));
    uint64_t sum = 0;
    for (size_t i = 0; i < view.relocation_count; i++) sum += view.relocations[i].site;
    return sum;
}

template <class Use> Work with_map(uint32_t format, Use use) {
    return {[=, section = read(format == JITCORE_STACK_MAP_LLVM ? "llvm.map" : "wasmtime.map")] {
        JitcoreStackMap *map = check(jitcore_stack_map_new(format, section.data(), section.size(), 0, &error));
        uint64_t result = use(map);
        jitcore_stack_map_dispose(map);
        return result;
    }};
}

constexpr size_t most_roots = 16;

uint64_t sum_slots(JitcoreStackMap *map) {
    JitcoreSafepoint safepoint;
    uint64_t slots[most_roots], sum = 0;
    for (size_t i = 0; jitcore_stack_map_get(map, i, &safepoint); i++)
        for (size_t left = jitcore_safepoint_slots(&safepoint, 0, slots, most_roots); left--;) sum += slots[left];
    return sum;
}

uint64_t sum_widths(JitcoreStackMap *map) {
    JitcoreSafepoint safepoint;
    JitcoreRoot roots[most_roots];
    uint64_t sum = 0;
    for (size_t i = 0; jitcore_stack_map_get(map, i, &safepoint); i++)
        for (size_t left = jitcore_safepoint_roots(&safepoint, roots, most_roots); left--;) sum += roots[left].width;
    return sum;
}

Work find() {
    auto section = std::make_shared<std::string>(read("wasmtime.map"));
    std::shared_ptr<JitcoreStackMap> map(
        check(jitcore_stack_map_new(JITCORE_STACK_MAP_WASMTIME, section->data(), section->size(), 0, &error)),
        [section](auto *map) { jitcore_stack_map_dispose(map); });
    return {[map, pcs = words<uint64_t>(read("pcs.txt"))] {
        JitcoreSafepoint safepoint;
        uint64_t sum = 0;
        for (uint64_t pc : pcs) sum += jitcore_stack_map_find(map.get(), pc, &safepoint) ? safepoint.frame_size : 0;
        return sum;
    }};
}

void collect(uint64_t pc, uint64_t sp, uint64_t fp, uint64_t end) {
    JitcoreWalkOptions options{sizeof options, end, pc, sp, fp, nullptr, 0};
    auto move = [](void *, const JitcoreSlot *slot) { *static_cast<uint64_t *>(slot->address) += 8; };
    check(jitcore_walk_roots(&options, move, nullptr, &error));
}

Work walk() {
    auto library = linked("gc.o");
    auto run = reinterpret_cast<uint64_t (*)(uint64_t, decltype(&collect))>(jitcore_library_symbol(library.get(), "run"));
    return {[library, run, depth = std::stoull(read("depth.txt"))] { return run(depth, collect); }};
}

// A cache, and blocks for it that branch to one stub.
struct Blocks {
    struct Shape {
        std::string code;
        std::vector<JitcoreReference> references;
    };

    JitcoreCodeCache *cache = check(jitcore_cache_new(nullptr, &error));
    uint32_t kind = check(jitcore_assumption_kind(cache, "kind", false, &error));
    JitcoreTarget exit{JITCORE_TARGET_BLOCK, publish({std::string(8, 0), {}}), nullptr, nullptr};
    JitcoreEntry stub;
    std::vector<Shape> shapes;

    Blocks() {
        JitcoreStubOptions options{sizeof options, exit, 0, 0, 0};
        check(jitcore_stub_new(cache, &options, &stub, &error));
        std::istringstream lines(read("blocks.txt"));
        for (std::string hex, rest; lines >> hex && std::getline(lines, rest);) {
            Shape &shape = shapes.emplace_back();
            for (size_t i = 0; i < hex.size(); i += 2) shape.code += char(std::stoi(hex.substr(i, 2), nullptr, 16));
            for (uint32_t at : words<uint32_t>(rest))
                shape.references.push_back({at, JITCORE_REFERENCE_BRANCH, {JITCORE_TARGET_STUB, stub.id, nullptr, nullptr}, 0});
        }
    }

    ~Blocks() { jitcore_cache_dispose(cache); }

    uint64_t publish(const Shape &shape, uint64_t draft = 0) {
        JitcoreCode code{};
        code.size = sizeof code;
        code.inline_part.data = shape.code.data(), code.inline_part.len = shape.code.size();
        code.references = shape.references.data(), code.reference_count = shape.references.size();
        if (draft) code.exit = exit;
        JitcoreEntry entry;
        check(jitcore_block_publish(cache, draft, &code, &entry, &error));
        return entry.id;
    }

    std::vector<uint64_t> add() {
        std::vector<uint64_t> added;
        added.reserve(shapes.size());
        for (const Shape &shape : shapes) added.push_back(publish(shape));
        return added;
    }

    void reclaim_and_assume() {
        check(jitcore_cache_reclaim(cache, 0, nullptr, 0, nullptr, &error));
        for (const Shape &shape : shapes) {
            uint64_t draft = check(jitcore_draft_new(cache, &error));
            check(jitcore_draft_assume(cache, draft, kind, 1, &error));
            publish(shape, draft);
        }
    }

    uint64_t invalidate() {
        uint64_t count;
        check(jitcore_invalidate_key(cache, kind, 1, &count, &error));
        return count;
    }
};

Work add() {
    return {[it = std::make_shared<Blocks>()] {
        for (uint64_t block : it->add()) check(jitcore_block_free(it->cache, block, &error));
        return it->shapes.size();
    }};
}

Work assume() {
    return {[it = std::make_shared<Blocks>()] { return it->reclaim_and_assume(), it->invalidate(); }};
}

Work invalidate() {
    auto it = std::make_shared<Blocks>();
    return {[it] { return it->invalidate(); }, [it] { it->reclaim_and_assume(); }};
}

Work retarget() {
    auto it = std::make_shared<Blocks>();
    it->add();
    return {[it] {
        check(jitcore_stub_retarget(it->cache, it->stub.id, &it->exit, &error));
        return check(jitcore_stub_retarget(it->cache, it->stub.id, nullptr, &error));
    }};
}

template <class Use> Work with_listing(Use use) {
    return {[use, code = read("module.code")] {
        JitcoreListing *listing = check(jitcore_disassemble(JITCORE_CPU_HOST, 0, code.data(), code.size(), &error));
        uint64_t result = use(listing);
        jitcore_listing_dispose(listing);
        return result;
    }};
}

uint64_t text_length(JitcoreListing *listing) { return std::strlen(jitcore_listing_text(listing)); }

uint64_t sum_mnemonics(JitcoreListing *listing) {
    size_t count, sum = 0;
    const JitcoreInstruction *lines = jitcore_listing_instructions(listing, &count);
    for (size_t i = 0; i < count; i++) sum += std::strlen(lines[i].mnemonic);
    return sum;
}

struct Side {
    std::string code;
    std::vector<std::string> fields;
    std::vector<JitcoreBufferRelocation> relocations = {};
    JitcoreBufferPart part;
    JitcoreCodeBuffer buffer{JITCORE_CPU_HOST, &part, 1, nullptr, 0};

    Side(const std::string &name, uint64_t address)
        : code(read(name + ".code")), fields(words<std::string>(read(name + ".relocations"))) {
        for (size_t i = 0; i < fields.size(); i += 2)
            relocations.push_back({uint32_t(std::stoul(fields[i])), 0, 0, 0, 0, fields[i + 1].c_str()});
        part = {JITCORE_PART_HOT, address, code.data(), code.size(), relocations.data(), relocations.size(), nullptr};
    }
};

Work diff() {
    return {[a = std::make_shared<Side>("module", 0x1000), b = std::make_shared<Side>("edited", 0x900000)] {
        JitcoreDiff *diff = check(jitcore_near_diff(&a->buffer, &b->buffer, nullptr, nullptr, &error));
        size_t count;
        jitcore_diff_differences(diff, &count);
        jitcore_diff_dispose(diff);
        return count;
    }};
}

const std::map<std::string, Work (*)()> measures{
    {"link", [] { return linking(JITCORE_INPUT_OBJECT, "module.o"); }},
    {"lookup", lookup},
    {"symbols", symbols},
    {"ir", [] { return linking(JITCORE_INPUT_IR, "short.ll"); }},
    {"assembly", [] { return linking(JITCORE_INPUT_ASSEMBLY, "module.s"); }},
    {"image", [] { return with_image(apply); }},
    {"relocations", [] { return with_image(sum_sites); }},
    {"parse", [] { return with_map(JITCORE_STACK_MAP_WASMTIME, jitcore_stack_map_count); }},
    {"slots", [] { return with_map(JITCORE_STACK_MAP_WASMTIME, sum_slots); }},
    {"find", find},
    {"parse_llvm", [] { return with_map(JITCORE_STACK_MAP_LLVM, jitcore_stack_map_count); }},
    {"roots", [] { return with_map(JITCORE_STACK_MAP_LLVM, sum_widths); }},
    {"walk", walk},
    {"add", add},
    {"assume", assume},
    {"invalidate", invalidate},
    {"retarget", retarget},
    {"text", [] { return with_listing(text_length); }},
    {"instructions", [] { return with_listing(sum_mnemonics); }},
    {"diff", diff},
};

}  // namespace

int main() {
    engine = check(jitcore_engine_new(nullptr, &error));
    std::string measure, folder, prepared;
    Work work;
    for (size_t times; std::cin >> measure >> times >> std::ws && std::getline(std::cin, folder);) {
        if (prepared != measure + folder) {
            prepared = measure + folder, work = {};
            std::filesystem::current_path(folder);
            work = measures.at(measure)();
        }
        uint64_t result = 0;
        double seconds = 0;
        for (size_t batch = work.before ? 1 : times; times; times -= batch) {
            if (work.before) work.before();
            seconds += bench::seconds_for([&] {
                for (size_t i = 0; i < batch; i++) result = work.run();
            });
        }
        std::cout << seconds << ' ' << result << std::endl;
    }
}
