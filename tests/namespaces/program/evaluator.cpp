#include "shared.h"

static Noisy unit("static", "evaluator");

int evaluate(const char *&text) {
    int sum = parse(text);
    while (*text == '+') sum += parse(++text);
    return sum;
}

static void show(const char *text) {
    try {
        std::printf("value %d\n", evaluate(text));
    } catch (Failure<int> &) {
        std::printf("the wrong type\n");
    } catch (Failure<char> &failure) {
        std::printf("unexpected %c\n", failure.value);
    }
    std::printf("depth %d, tally %d, calls %d\n", depth, Tally<int>::next(), ++calls());
}

void step2() {
    show("1+(2+(3+4))");
    in_thread([] { show("(1+(x))"), std::puts(visitor.name); });
}
