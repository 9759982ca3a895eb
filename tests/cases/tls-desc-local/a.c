static __thread volatile long first = 4, second = 2, blank;
long entry(void) { return first * 100 + second * 10 + ++blank; }
