struct Guard {
    long *out;
    ~Guard() { *out = 42; }
};
long through(long (*function)(long), long *cleaned) {
    Guard guard{cleaned};
    return function(7) + 1;
}
