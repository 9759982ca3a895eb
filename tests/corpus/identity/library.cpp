#include "shared.h"

void fail() { throw Thrown(); }
Base *make() { return new Derived; }
const char *tag() { return &Tag<int>::id; }
