#include <pthread.h>
static __thread long count = 1;
static pthread_key_t key;
static long digits;
static void *touch(void *unused) { return (void *)++count; }
/* Another thread comes and goes in each round, and must not be given this one's block. */
static void destroy(void *value) {
    pthread_t thread;
    pthread_create(&thread, 0, touch, 0);
    pthread_join(thread, 0);
    digits = digits * 10 + ++count;
    pthread_setspecific(key, value);
}
static void *run(void *unused) {
    pthread_setspecific(key, &key);
    return (void *)(count += 2);
}
long entry(void) {
    pthread_t thread;
    pthread_key_create(&key, destroy);
    pthread_create(&thread, 0, run, 0);
    pthread_join(thread, 0);
    return digits;
}
