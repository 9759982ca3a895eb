/* `entry` returns 1234 if `outside` doubles its argument and `variable` is 100. */
long outside(long);
extern long variable;
extern long absent __attribute__((weak));

long zeroed[300], shared;
long numbers[] = {1000, 7};
long *pointers[] = {&numbers[0], &numbers[1], &variable};
static const char *const words[] = {"a", "bc"};
static volatile int one = 1;

__attribute__((noinline, section(".text.other"))) long inner(long n) { return n + zeroed[299] + shared++; }

long entry(void) {
    zeroed[299] += words[one][1] - 'c' + 20;
    return *pointers[one - 1] + outside(*pointers[one]) + inner(variable) + *pointers[one + 1] + (long)&absent;
}
