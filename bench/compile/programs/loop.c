/* About 50 lines of IR: a hash over a small table. */
long entry(void) {
    static unsigned table[256];
    unsigned long hash = 1469598103934665603;
    for (int n = 0; n < 200000; n++) {
        unsigned *cell = &table[hash & 255];
        hash = (hash ^ *cell ^ n) * 1099511628211;
        *cell = hash % 7 == 0 ? 0 : n;
    }
    __builtin_memset(table, 0, sizeof table);
    return hash >> 1;
}
