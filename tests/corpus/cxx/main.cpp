// C++ that leans on the linker: exceptions, type information, COMDATs, static and thread-local objects.
#include <pthread.h>

#include <cstdio>
#include <new>
#include <stdexcept>
#include <typeinfo>

#include "shapes.h"

static Noisy first("first");
thread_local Noisy per_thread("per thread");

static void *worker(void *) {
    per_thread.name = "worker's";
    Noisy cancelled("unwound by pthread_exit");
    pthread_exit(nullptr);
}

static const char *outcome(int kind) {
    try {
        Noisy guard("guard");
        fail(kind);
    } catch (int) {
        return "int";
    } catch (const char *text) {
        return text;
    } catch (const Shape &shape) {
        return typeid(shape).name();
    } catch (const std::bad_cast &) {
        return "bad cast";
    } catch (const std::logic_error &error) {
        return typeid(error) == typeid(std::out_of_range) ? "out of range" : "other";
    } catch (...) {
        return "unknown";
    }
    return "none";
}

extern "C" long entry() {
    for (int kind = 0; kind < 7; kind++) std::puts(outcome(kind));
    Shape *shape = make_square(3);
    std::printf("%d %d %d\n", shape->area(), dynamic_cast<Square *>(shape) != nullptr, counter<int>() + counter<long>());
    delete shape;
    pthread_t thread;
    pthread_create(&thread, nullptr, worker, nullptr);
    pthread_join(thread, nullptr);
    static Noisy late("late");
    return counter<int>() + (address_of_counter() == &counter<int>) + instances;
}
