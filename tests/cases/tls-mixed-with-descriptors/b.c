extern __thread volatile long shared;
long from_pic(void);
long entry(void) {
    shared += 4;
    long seen = from_pic();
    return seen * 10 + shared;
}
