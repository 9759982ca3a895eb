#include "link/contender.h"

MakeLinker make_jitcore, make_dlopen, make_bare;
[[gnu::weak]] MakeLinker make_orc, make_orc_slab, make_runtime_dyld, make_runtime_dyld_reserve, make_tinycc;

const std::vector<Contender> &all_contenders() {
    static const std::vector<Contender> contenders{
        {"jitcore", Family::jitcore, make_jitcore},
        {"orc", Family::llvm, make_orc},
        {"orc-slab", Family::llvm, make_orc_slab},
        {"rtdyld", Family::llvm, make_runtime_dyld},
        {"rtdyld-reserve", Family::llvm, make_runtime_dyld_reserve},
        {"tinycc", Family::tinycc, make_tinycc},
        {"dlopen", Family::prelinked, make_dlopen},
        {"bare", Family::bare, make_bare},
    };
    return contenders;
}
