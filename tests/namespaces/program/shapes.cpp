#include <initializer_list>

#include "shared.h"

static Noisy unit("static", "shapes");

int Square::area() const { return side * side; }

Shape *make_square(int side) { return new Square(side); }

void step1() {
    Identities own = IDENTITIES, first = registry_identities();
    std::printf("same %d %d %d %d\n", own.function == first.function, own.variable == first.variable,
                own.local == first.local, own.type == first.type);
    for (int side : {3, 9}) try {
            Noisy frame("frame", "step1");
            std::printf("enlisted %d\n", enlist(Square(side)));
        } catch (Failure<int> &failure) {
            std::printf("caught %d\n", failure.value);
        }
    std::printf("calls %d, tally %d, depth %d\n", calls(), Tally<int>::next(), depth);
    in_thread([] { std::printf("%s at depth %d\n", visitor.name, depth); });
}
