#include "shared.h"

static Noisy unit("static", "parser");

int parse(const char *&text) {
    if (*text == '(') {
        depth++;
        int value = evaluate(++text);
        return text++, value;
    }
    if (*text < '0' || *text > '9') throw Failure<char>{*text};
    Shape *shape = make_square(*text++ - '0');
    int value = dynamic_cast<Square &>(*shape).side + (typeid(*shape) != typeid(Square));
    delete shape;
    return value;
}
