// unwind [--deprived] OBJECT: exceptions and backtraces pass through the object's `through`, while other threads
// link and dispose. A deprived host has a data limit below a region's size, and once it has an engine, no descriptor.
#include "check.h"

#include <execinfo.h>
#include <sys/resource.h>

#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

using Through = long(long (*)(long), long);

static long depth(long) {
    void *frames[64];
    return backtrace(frames, 64);
}

static long fail(long n) { throw std::runtime_error(std::to_string(n)); }

__attribute__((noinline)) static void check_unwinding(JitcoreLibrary *library) {
    auto through = reinterpret_cast<Through *>(jitcore_library_symbol(library, "through"));
    long (*volatile direct)(long) = depth;
    CHECK(through(depth, 0) == direct(0) + 2);
    try {
        through(fail, 7);
        CHECK(false);
    } catch (const std::runtime_error &error) {
        CHECK(error.what() == std::string("7"));
    }
}

int main(int argc, char **argv) {
    JitcoreInput object = read_object(argv[argc - 1]);
    depth(0);
    rlimit none = {0, 0}, data = {100 << 20, 100 << 20};
    CHECK(argc == 2 || setrlimit(RLIMIT_DATA, &data) == 0);
    JitcoreEngine *engine = jitcore_engine_new(nullptr, nullptr);
    CHECK(argc == 2 || setrlimit(RLIMIT_NOFILE, &none) == 0);

    std::vector<JitcoreLibrary *> libraries;
    for (int n = 0; n < 3000; n++) libraries.push_back(must_link(engine, std::to_string(n).c_str(), object));
    std::atomic<bool> stop{false};
    std::thread neighbours([&] {
        for (int n = 1; n < 3000; n += 2) jitcore_library_dispose(libraries[n], nullptr);
        while (!stop) {
            JitcoreLibrary *library = must_link(engine, "passing", object);
            check_unwinding(library);
            jitcore_library_dispose(library, nullptr);
        }
    });
    for (int n = 0; n < 3000; n += 2) {
        JitcoreLibrary *refill = must_link(engine, "refill", object);
        check_unwinding(libraries[n]);
        check_unwinding(refill);
        jitcore_library_dispose(refill, nullptr);
    }
    stop = true;
    neighbours.join();
    pid_t child = fork();
    check_unwinding(must_link(engine, "after fork", object));
    check_unwinding(libraries[0]);
    CHECK(child == 0 || status_of(child) == 0);
    return 0;
}
