#pragma once
#include <cstdio>

struct Noisy {
    const char *name;
    explicit Noisy(const char *name) : name(name) { std::printf("+%s\n", name); }
    ~Noisy() { std::printf("-%s\n", name); }
};

struct Shape {
    virtual ~Shape() = default;
    virtual int area() const = 0;
};

struct Square : virtual Shape {
    int side;
    explicit Square(int side) : side(side) {}
    int area() const override { return side * side; }
};

inline int instances = (std::puts("inline variable"), 100);

template <class T> __attribute__((noinline)) int counter() {
    static Noisy once("counter");
    static T count;
    return ++count;
}

Shape *make_square(int side);
int (*address_of_counter())();
void fail(int kind);
