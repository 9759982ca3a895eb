#include "shared.h"

extern "C" long entry() {
    long same = (tag() == &Tag<int>::id) + 10 * (dynamic_cast<Derived *>(make()) != nullptr);
    try {
        fail();
    } catch (Thrown &) {
        same += 100;
    } catch (...) {
    }
    return same;
}
