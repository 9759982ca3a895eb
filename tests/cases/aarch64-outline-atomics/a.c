#define ORDERED(T, order) {                                                                   \
        static T v; T expected = 13; v = 5;                                                   \
        right += __atomic_fetch_add(&v, 7, order) == 5 && __atomic_fetch_or(&v, 3, order) == 12 && \
                 __atomic_fetch_and(&v, 6, order) == 15 && __atomic_fetch_xor(&v, 11, order) == 6 && \
                 __atomic_compare_exchange_n(&v, &expected, 40, 0, order, __ATOMIC_RELAXED) && \
                 __atomic_exchange_n(&v, 1, order) == 40 && v == 1;                           \
    }
#define SIZED(T)                                                                              \
    ORDERED(T, __ATOMIC_RELAXED) ORDERED(T, __ATOMIC_ACQUIRE) ORDERED(T, __ATOMIC_RELEASE)    \
    ORDERED(T, __ATOMIC_ACQ_REL) {                                                            \
        static T v = 5;                                                                       \
        right += __sync_fetch_and_add(&v, 7) == 5 && __sync_fetch_and_or(&v, 3) == 12 &&      \
                 __sync_fetch_and_and(&v, 6) == 15 && __sync_fetch_and_xor(&v, 11) == 6 &&    \
                 __sync_val_compare_and_swap(&v, 13, 40) == 13 && __sync_lock_test_and_set(&v, 1) == 40; \
    }
static __int128 wide = (__int128)3 << 64 | 4;
long entry(void) {
    long right = 0;
    SIZED(char) SIZED(short) SIZED(int) SIZED(long)
    __int128 old = wide, new = (__int128)5 << 64 | 6;
    return right * 100 + (__sync_val_compare_and_swap(&wide, old, new) == old && wide == new);
}
