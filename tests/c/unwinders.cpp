// unwinders ONE TWO [LIBUNWIND]: code takes the place of code whose frame has another size, and is unwound. ONE.o has an
// `entry` that calls its argument, and ONE.block is the same as a block that ends with the table in ONE.table. The host's
// own unwinder throws through the code. A LIBUNWIND is loaded late and privately, and walks through it.
#include "check.h"

#include <dlfcn.h>
#include <unwind.h>

#include <string>

using Through = long(void (*)(char *));

static decltype(_Unwind_Backtrace) *walk;
static decltype(_Unwind_GetIP) *address_in;
static uintptr_t caller;
static bool has_reached_caller;

static _Unwind_Reason_Code visit(_Unwind_Context *context, void *) {
    has_reached_caller |= address_in(context) == caller;
    return _URC_NO_REASON;
}

static void unwind(char *) {
    if (!walk) throw 7;
    walk(visit, nullptr);
}

__attribute__((noinline)) static void check_unwinding(uint64_t code) {
    caller = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
    has_reached_caller = false;
    try {
        reinterpret_cast<Through *>(code)(unwind);
    } catch (int) {
        has_reached_caller = true;
    }
    CHECK(has_reached_caller);
}

int main(int argc, char **argv) {
    JitcoreEngine *engine = jitcore_engine_new(nullptr, nullptr);
    JitcoreCacheOptions options = {};
    options.size = sizeof options, options.code_limit = 4 << 20;
    JitcoreCodeCache *cache = jitcore_cache_new(&options, nullptr);
    uint64_t first = 0;
    void *libunwind = nullptr;
    for (int round = 0; round < 24; round++) {
        bool is_block = round >= 12;
        // It comes, goes, and comes again.
        if (argc > 3 && round % 4 == 2) {
            CHECK((libunwind = dlopen(argv[3], RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND)));
            walk = reinterpret_cast<decltype(walk)>(dlsym(libunwind, "_Unwind_Backtrace"));
            address_in = reinterpret_cast<decltype(address_in)>(dlsym(libunwind, "_Unwind_GetIP"));
        } else if (libunwind && round % 4 == 1) {
            CHECK(dlclose(libunwind) == 0);
            libunwind = nullptr, walk = nullptr;
        }
        std::string path;
        auto file = [&](const char *ending) { return read_object(path.assign(argv[1 + round % 2]).append(ending).c_str()); };
        JitcoreLibrary *library = nullptr;
        JitcoreEntry block = {};
        if (is_block) {
            JitcoreCode code = {};
            code.size = sizeof code;
            code.inline_part.data = file(".block").data;
            code.inline_part.len = file(".block").len;
            code.inline_part.unwind_len = file(".table").len;
            CHECK(jitcore_block_publish(cache, 0, &code, &block, nullptr));
        } else {
            library = must_link(engine, "guest", file(".o"));
        }
        uint64_t address = is_block ? block.address : jitcore_library_symbol(library, "entry");
        if (round % 12 == 0) first = address;
        CHECK(address == first);
        check_unwinding(address);
        CHECK(is_block ? jitcore_block_free(cache, block.id, nullptr) : jitcore_library_dispose(library, nullptr));
    }
}
