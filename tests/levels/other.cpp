// A second module for guest.cpp's library.
#include "guest.h"

__attribute__((noinline)) void *here() { return __builtin_return_address(0); }
long other_unit_count() { return ++shared_calls; }
extern "C" long count_inline_elsewhere() { return tally(); }

void descend(void (*back)(), const Shape &shape, int depth, long *cleanups) {
    struct Cleanup {
        long *count;
        ~Cleanup() { ++*count; }
    } cleanup{cleanups};
    if (depth > 0) return descend(back, shape, depth - 1, cleanups);
    back();
    throw Failure{shape.area()};
}
