// Cleanups, filters, rethrows and thunks.
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <pthread.h>
#include <typeinfo>

#pragma clang diagnostic ignored "-Wdeprecated-declarations"

#define OPAQUE __attribute__((noinline, weak))

struct Noisy {
    long number;
    ~Noisy() { printf("leaving %ld%s\n", number, std::uncaught_exception() ? ", unwinding" : ""); }
};
struct Base {
    virtual ~Base() {}
    virtual long sum(int, ...) { return 0; }
    long base = 1;
};
struct Other {
    virtual ~Other() {}
    long other = 2;
};
struct Derived : Other, virtual Base {
    long sum(int count, ...) override {
        va_list list;
        va_start(list, count);
        long total = other;
        while (count--) total = total * 3 + va_arg(list, int), total += va_arg(list, double);
        va_end(list);
        return total;
    }
};

OPAQUE long same(long value) { return value; }
OPAQUE long raise(long kind) {
    Noisy noisy{kind};
    switch (kind) {
    case 1: throw 1;
    case 2: throw 2.5;
    case 3: throw Derived();
    case 4: throw "text";
    case 5: throw static_cast<Derived *>(nullptr);
    }
    return kind;
}

// Values live across the calls, in every kind of home, and differ at each.
OPAQUE void catches(long kind) {
    long a = same(kind + 1), b = same(kind * 2), c = same(7), d = same(8), e = same(9), f = same(10), g = same(11);
    double x = same(kind) / 4.0;
    long double y = x * 3;
    char *room = static_cast<char *>(__builtin_alloca(same(5000)));
    room[same(4999)] = 3;
    try {
        Noisy outer{100};
        try {
            a += raise(0), x *= 2;
            Noisy inner{200};
            b += raise(kind), y += 1;
            c += raise(6 - kind);
        } catch (int value) {
            d += value;
            throw;
        } catch (const Base &base) {
            e += base.base;
            raise(2);
        }
    } catch (double value) {
        x += value;
    } catch (Base *pointer) {
        f += !pointer;
    } catch (...) {
        g++;
    }
    printf("%ld %ld %ld %ld %ld %ld %ld %f %Lf %d\n", a, b, c, d, e, f, g, x, y, room[4999]);
}

OPAQUE void filters(long kind) throw(int, Base) {
    Noisy noisy{300};
    raise(kind);
}
OPAQUE void filters_more(long kind) throw(int) { filters(kind); }
OPAQUE void promises(long kind) noexcept { raise(kind); }

struct Member {
    Member() : number(raise(++made == 3)) {}
    ~Member() { puts("member"); }
    static int made;
    long number;
};
int Member::made;
struct Whole {
    Whole() try : members() {
    } catch (int) {
        puts("in the constructor");
    }
    Member members[4];
};

OPAQUE long once(long kind) {
    static long value = raise(kind);
    thread_local Noisy own{400};
    return value + own.number;
}

static void *exits(void *) {
    Noisy noisy{500};
    once(0);
    pthread_exit(nullptr);
}

template <class Body> void report(Body body) {
    try {
        body();
        puts("returned");
    } catch (...) {
        try {
            std::rethrow_exception(std::current_exception());
        } catch (int value) {
            printf("int %d\n", value);
        } catch (const std::exception &error) {
            puts(error.what());
        } catch (...) {
            puts("something else");
        }
    }
}

extern "C" long entry() {
    std::set_unexpected([] { throw 99; });
    for (long kind = 0; kind < 6; kind++) {
        catches(kind);
        report([=] { filters(kind); });
        report([=] { filters_more(kind); });
        report([=] { once(kind < 3 ? kind + 1 : 0); });
    }
    report([] { delete new Whole; });
    report([] {
        long values[] = {0, 1, 0};
        qsort(values, 3, sizeof(long), [](const void *, const void *b) -> int { return raise(*(const long *)b); });
    });
    Base base, *volatile pointer = &base;
    report([&] { (void)dynamic_cast<Derived &>(*pointer); });
    Derived derived;
    pointer = &derived;
    printf("%ld %s\n", pointer->sum(9, 1, 1., 2, 2., 3, 3., 4, 4., 5, 5., 6, 6., 7, 7., 8, 8., 9, 9.), typeid(Derived).name());
    pthread_t thread;
    pthread_create(&thread, nullptr, exits, nullptr);
    pthread_join(thread, nullptr);
    std::set_terminate([] { puts("terminated"), exit(0); });
    report([] { promises(1); });
    return 1;
}
