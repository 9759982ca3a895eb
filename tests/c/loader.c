/* loader CHECK OBJECT PLUGIN: links that go through the dynamic loader, beside forks and the host's own use of it.
   OBJECT's `entry` returns 42. PLUGIN's constructor calls `while_loading`. The host loads it in the check "plugin",
   and jitcore does in those that start with "input". */
#include "check.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>

static JitcoreEngine *engine;
static JitcoreInput object;
static const char *check;
static atomic_bool stop, is_loading;
static atomic_long cycles;

#ifdef OWN_ALLOCATOR
/* Like jemalloc, it registers fork handlers at its first use. */
void *__libc_malloc(size_t size);
static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER;
static void lock_heap(void) { pthread_mutex_lock(&heap); }
static void unlock_heap(void) { pthread_mutex_unlock(&heap); }

void *malloc(size_t size) {
    static atomic_bool is_ready;
    if (!atomic_exchange(&is_ready, true)) pthread_atfork(lock_heap, unlock_heap, unlock_heap);
    lock_heap();
    void *block = __libc_malloc(size);
    unlock_heap();
    return block;
}
#endif

static void cycle(const char *name) {
    JitcoreLibrary *library = must_link(engine, name, object);
    CHECK(entry_of(library)() == 42 && jitcore_library_dispose(library, NULL));
    cycles++;
}

/* Each name is new, because a library whose destructor `exit` is running outlives its last handle. */
static void *churn(void *prefix) {
    char name[32];
    for (long n = 0; !stop; n++) {
        snprintf(name, sizeof name, "%s%ld", (char *)prefix, n);
        cycle(name);
    }
    return NULL;
}

static void link_in_child(void) {
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        cycle("child");
        exit(0);
    }
    CHECK(status_of(child) == 0);
}

static bool is(const char *name) { return strcmp(check, name) == 0; }

static void *fork_once(void *unused) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
    return unused;
}

/* The loader's lock is held here, and the other threads come to wait for it. */
void while_loading(void) {
    is_loading = true;
    usleep(is("input-slow") ? 1500000 : is("plugin") ? 50000 : 1000);
    pthread_t thread;
    if (is("input-joins")) CHECK(pthread_create(&thread, NULL, fork_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
    if (!is("input-slow")) fork_once(NULL);
    cycle("plugin");
    is_loading = false;
}

static void *link_plugin(void *path) {
    JitcoreInput input = {JITCORE_INPUT_FILE, path, strlen(path), NULL};
    do {
        JitcoreLibrary *library = jitcore_link(engine, "with plugin", &input, 1, NULL, 0, NULL, 0, NULL);
        CHECK(library && jitcore_library_dispose(library, NULL));
    } while (is("input") && !stop);
    return NULL;
}

static void fork_beside_plugin(char *path) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, link_plugin, path) == 0);
    if (is("input"))
        for (int round = 0; round < 30; round++) fork_once(NULL);
    if (is("input-slow")) {
        while (!is_loading) usleep(1000);
        pid_t child = fork();
        if (child == 0) _exit(is_loading);
        CHECK(status_of(child) == 0);
    }
    stop = true;
    pthread_join(thread, NULL);
}

static int count_if_thread_local(struct dl_phdr_info *info, size_t size, void *count) {
    (void)size;
    *(int *)count += info->dlpi_tls_modid != 0;
    return 0;
}

/* How many objects have thread-local storage once copies of ours have filled static TLS. */
static int room(void) {
    JitcoreLibrary *libraries[100];
    char name[16];
    for (int n = 0; n < 100; n++) {
        snprintf(name, sizeof name, "%d", n);
        libraries[n] = must_link(engine, name, object);
    }
    int count = 0;
    dl_iterate_phdr(count_if_thread_local, &count);
    for (int n = 0; n < 100; n++) CHECK(jitcore_library_dispose(libraries[n], NULL));
    return count;
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    check = argv[1];
    alarm(60);
    engine = jitcore_engine_new(NULL, NULL);
    object = read_object(argv[2]);
    /* More than there is, so that glibc decides what fits. */
    setenv("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=100000", 1);
    int room_before = room();
    pthread_t threads[3];
    char *names[] = {"a", "b", "c"};
    for (int n = 0; n < 3; n++) CHECK(pthread_create(&threads[n], NULL, churn, names[n]) == 0);
    while (cycles < 100) usleep(1000);
    if (is("fork"))
        for (int round = 0; round < 100; round++) link_in_child();
    if (is("churn"))
        while (cycles < 3000) usleep(1000);
    if (is("plugin")) CHECK(dlopen(argv[3], RTLD_NOW));
    if (strncmp(check, "input", 5) == 0) fork_beside_plugin(argv[3]);
    if (is("exit")) return 0;
    stop = true;
    for (int n = 0; n < 3; n++) pthread_join(threads[n], NULL);
    CHECK(room() == room_before);
    return 0;
}
