/* One of a chain of archive members; the build renames `this_step` and `next_step` in each copy. */
#include <stdlib.h>
long next_step(long);
long this_step(long depth) { return next_step(depth + strtol("1", NULL, 10)); }
