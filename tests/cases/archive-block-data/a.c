long value;
long first(void);
long entry(void) { return value + first(); }
