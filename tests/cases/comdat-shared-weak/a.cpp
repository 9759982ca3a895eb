#include "shared.h"
extern "C" long entry() { return bump(), counter() * 10 + Each<int>::value; }
