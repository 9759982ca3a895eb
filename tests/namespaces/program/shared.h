// What the units have copies of, or take from each other.
#pragma once
#include <pthread.h>

#include <cstdio>
#include <typeinfo>

struct Noisy {
    const char *kind, *name;
    Noisy(const char *kind, const char *name) : kind(kind), name(name) { std::printf("%s +%s\n", kind, name); }
    ~Noisy() { std::printf("%s -%s\n", kind, name); }
};

struct Shape {
    virtual ~Shape() = default;
    virtual int area() const { return 0; }
};

struct Square : Shape {
    int side;
    explicit Square(int side) : side(side) {}
    int area() const override;
};

template <class T> struct Failure {
    T value;
};

template <class T> struct Tally {
    static inline T total = 100;
    static T next() { return ++total; }
};

inline int &calls() {
    static int count = std::printf("first call\n");
    return count;
}

inline thread_local int depth = 1;
extern thread_local Noisy visitor;

struct Identities {
    const void *function, *variable, *local, *type;
};
#define IDENTITIES Identities{(const void *)&Tally<long>::next, &calls(), &depth, &typeid(Failure<int>)}

Identities registry_identities();
int enlist(const Shape &shape);
Shape *make_square(int side);
int parse(const char *&text), evaluate(const char *&text);
void in_thread(void (*work)());
extern "C" void step0(), step1(), step2();
