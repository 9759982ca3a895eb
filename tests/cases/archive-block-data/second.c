long value;
long unused(void) { return 0; }
