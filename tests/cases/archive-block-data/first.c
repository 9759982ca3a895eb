long value;
long first(void) { return 100; }
