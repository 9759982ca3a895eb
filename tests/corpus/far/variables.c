long word = 0x0102030405060708, table[4] = {10, 20, 30, 40};
void *pointer;
long triple(long n) { return 3 * n; }
long (*callback)(long) = triple;
