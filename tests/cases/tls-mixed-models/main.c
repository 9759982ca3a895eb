#include <pthread.h>
long from_pic(void);
static __thread volatile int seeded = 7, blank;
static void *run(void *unused) { return (void *)(seeded++ * 10000 + ++blank * 1000 + from_pic()); }
long entry(void) {
    pthread_t thread;
    void *in_thread;
    run(0);
    pthread_create(&thread, 0, run, 0);
    pthread_join(thread, &in_thread);
    return (long)in_thread * 100000 + (long)run(0);
}
