#include "shapes.h"

#include <stdexcept>

static Noisy second("second");

struct Blob : virtual Shape {
    int area() const override { return 0; }
};

Shape *make_square(int side) { return new Square(side + counter<int>()); }
int (*address_of_counter())() { return &counter<int>; }

void fail(int kind) {
    Square square(kind);
    Shape *volatile shape = &square;
    if (kind == 0) throw 1;
    if (kind == 1) throw "text";
    if (kind == 2) throw square;
    if (kind == 3) dynamic_cast<Blob &>(*shape).area();
    if (kind == 4) throw std::out_of_range("far");
    if (kind == 5) throw 1.5;
}
