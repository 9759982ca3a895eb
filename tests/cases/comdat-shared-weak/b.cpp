#include "shared.h"
void bump() { counter()++, Each<int>::value++; }
