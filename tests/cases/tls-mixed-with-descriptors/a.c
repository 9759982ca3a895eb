__attribute__((visibility("hidden"))) __thread volatile long shared = 1, neighbour = 2;
static __thread volatile long blank;
long from_pic(void) { return shared++ * 100 + neighbour++ * 10 + blank++; }
