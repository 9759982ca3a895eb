static __thread char big[8192] = {3};
static __thread volatile long first = 4, second;
__thread long exported = 5;
long from_pic(void) { return big[second]++ * 100 + first++ * 10 + second++; }
