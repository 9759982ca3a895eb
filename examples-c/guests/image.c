void report(const char *what, long value);

long squares[100];

void entry(void) {
    for (long i = 0; i < 100; i++) squares[i] = i * i;
    report("the last square", squares[99]);
}
