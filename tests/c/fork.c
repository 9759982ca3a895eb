/* fork ONE TWO PAUSING: parent and child do not affect each other. ONE's `entry` returns its `variable`, which
   starts as 1; TWO's returns 2. PAUSING's constructor and destructor call `wait_for_fork`. */
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>

static JitcoreEngine *engine;
static JitcoreInput objects[3];
static atomic_bool stop;

/* Disposes of `library` and reuses its memory, then changes `kept`'s data. */
static void disturb(JitcoreLibrary *library, JitcoreLibrary *kept) {
    CHECK(jitcore_library_dispose(library, NULL));
    CHECK(entry_of(must_link(engine, "first", objects[1]))() == 2);
    *(long *)jitcore_library_symbol(kept, "variable") = 9;
    CHECK(entry_of(kept)() == 9);
}

static void take_turns(bool child_disturbs) {
    JitcoreLibrary *library = must_link(engine, "first", objects[0]), *kept = must_link(engine, "kept", objects[0]);
    int done[2];
    char byte = 0;
    CHECK(pipe(done) == 0);
    pid_t child = fork();
    if ((child == 0) == child_disturbs) {
        disturb(library, kept);
        CHECK(write(done[1], &byte, 1) == 1);
    } else {
        CHECK(close(done[1]) == 0 && read(done[0], &byte, 1) == 1);
        CHECK(entry_of(library)() == 1 && entry_of(kept)() == 1);
    }
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
}

static void *churn(void *name) {
    JitcoreLibrary *kept = must_link(engine, (char *)name + 1, objects[0]);
    for (long n = 0; !stop; n++) {
        JitcoreLibrary *library = must_link(engine, name, objects[n % 2]);
        CHECK(entry_of(library)() == 1 + n % 2 && entry_of(kept)() == 1);
        CHECK(jitcore_library_dispose(library, NULL));
    }
    return NULL;
}

static void among_threads(void) {
    pthread_t threads[3];
    char *names[] = {"+a", "+b", "+c"};
    for (int n = 0; n < 3; n++) CHECK(pthread_create(&threads[n], NULL, churn, names[n]) == 0);
    for (int round = 0; round < 60; round++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            for (int n = 0; n < 3; n++) {
                uint64_t address;
                JitcoreLibrary *theirs = jitcore_lookup(engine, names[n] + 1, "entry", &address, NULL);
                CHECK(!theirs || ((Entry *)address)() == 1);
            }
            CHECK(entry_of(must_link(engine, "child", objects[1]))() == 2);
            _exit(0);
        }
        CHECK(status_of(child) == 0);
    }
    stop = true;
    for (int n = 0; n < 3; n++) pthread_join(threads[n], NULL);
}

static pthread_barrier_t meeting;

static void wait_for_fork(void) {
    for (int n = 0; n < 2; n++) pthread_barrier_wait(&meeting);
}

static void *start_and_close(void *name) {
    JitcoreSymbol import = {"wait_for_fork", (uint64_t)wait_for_fork};
    JitcoreLibrary *library = jitcore_link(engine, name, &objects[2], 1, &import, 1, NULL, 0, NULL);
    CHECK(library && jitcore_library_dispose(library, NULL));
    return NULL;
}

static void *take_over(void *name) {
    uint64_t address;
    CHECK(!jitcore_lookup(engine, name, "entry", &address, NULL));
    CHECK(entry_of(must_link(engine, name, objects[1]))() == 2);
    return NULL;
}

/* A library that another thread was starting or closing is not in the child, even for a thread with the same id. */
static void during_constructors_and_destructors(void) {
    pthread_t thread;
    CHECK(pthread_barrier_init(&meeting, NULL, 2) == 0 && pthread_create(&thread, NULL, start_and_close, "busy") == 0);
    for (int n = 0; n < 2; n++) {
        pthread_barrier_wait(&meeting);
        CHECK(!jitcore_link(engine, "busy", NULL, 0, NULL, 0, NULL, 0, NULL));
        pid_t child = fork();
        if (child == 0) {
            /* An emulator cannot start a thread here. */
            if (getenv("JITCORE_EMULATOR")) take_over("busy");
            else CHECK(pthread_create(&thread, NULL, take_over, "busy") == 0 && pthread_join(thread, NULL) == 0);
            _exit(0);
        }
        CHECK(status_of(child) == 0);
        pthread_barrier_wait(&meeting);
    }
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    for (int n = 0; n < 3; n++) objects[n] = read_object(argv[n + 1]);
    for (int round = 0; round < 3; round++) {
        engine = jitcore_engine_new(NULL, NULL);
        if (round < 2) take_turns(round);
        else among_threads();
    }
    during_constructors_and_destructors();
    return 0;
}
