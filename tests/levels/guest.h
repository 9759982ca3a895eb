// What guest.cpp and other.cpp share.
struct Shape {
    virtual long area() const = 0;
};

struct Square : Shape {
    long side;
    explicit Square(long side);
    long area() const override;
};

struct Failure {
    long area;
};

extern thread_local long shared_calls;
long other_unit_count();
void descend(void (*back)(), const Shape &shape, int depth, long *cleanups);

// An address in the code that called it.
void *here();

inline __attribute__((noinline)) long tally() {
    static long count;
    return ++count;
}
