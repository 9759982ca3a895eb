#include "shared.h"

static Noisy unit("static", "registry");
thread_local Noisy visitor("thread", "visitor");

Identities registry_identities() { return IDENTITIES; }

int enlist(const Shape &shape) {
    calls()++;
    if (shape.area() > 50) throw Failure<int>{shape.area()};
    return Tally<int>::next();
}

void in_thread(void (*work)()) {
    pthread_t thread;
    auto run = [](void *work) -> void * { return ((void (*)())work)(), nullptr; };
    pthread_create(&thread, nullptr, run, (void *)work);
    pthread_join(thread, nullptr);
}

void step0() {
    std::printf("enlisted %d\n", enlist(Shape()));
    depth += 10;
}
