// The baseline: each measure through the C ABI. main.py gives the protocol, and inputs.py the files.
#include <filesystem>
#include <map>

#include "blocks.h"
#include "common/timing.h"
#include "diff.h"
#include "images.h"
#include "linking.h"
#include "namespaces.h"
#include "stack_maps.h"

const std::map<std::string, Work (*)()> measures{
    {"link", [] { return linking(engine, JITCORE_INPUT_OBJECT, "module.o"); }},
    {"lookup", lookup},
    {"symbols", symbols},
    {"ir", [] { return linking(engine, JITCORE_INPUT_IR, "short.ll"); }},
    {"assembly", [] { return linking(engine, JITCORE_INPUT_ASSEMBLY, "module.s"); }},
    {"failure", failure},
    {"built_in", [] { return linking(built_in, JITCORE_INPUT_IR, "short.ll"); }},
    {"compile", compile},
    {"tiered", [] { return linking(tiered, JITCORE_INPUT_IR, "short.ll"); }},
    {"optimize", [] { return linking(tiered, JITCORE_INPUT_IR, "short.ll", true); }},
    {"modules", modules},
    {"lazy", lazy},
    {"define", define},
    {"space_lookup", space_lookup},
    {"space_life", space_life},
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
    {"patch", patch},
    {"text", [] { return with_listing(text_length); }},
    {"instructions", [] { return with_listing(sum_mnemonics); }},
    {"diff", diff},
};

int main() {
    engine = check(jitcore_engine_new(nullptr, &error));
    built_in = engine_at(JITCORE_LEVEL_O0), tiered = engine_at(JITCORE_LEVEL_TIERED);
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
