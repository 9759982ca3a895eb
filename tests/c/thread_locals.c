/* thread_locals CHECK OBJECT...: runs the check on each OBJECT, whose `entry` counts from 42 in a thread-local variable,
   and whose `where` gives that variable's address. */
#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

static JitcoreEngine *engine;
static JitcoreInput object;

static JitcoreLibrary *link_one(void) {
    static atomic_long serial;
    char name[32];
    snprintf(name, sizeof name, "%ld", serial++);
    return must_link(engine, name, object);
}

static void dispose(JitcoreLibrary *library) { CHECK(jitcore_library_dispose(library, NULL)); }
static char *where(JitcoreLibrary *library) { return ((char *(*)(void))jitcore_library_symbol(library, "where"))(); }

static void *in_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0 && pthread_join(thread, &argument) == 0);
    return argument;
}

static void *call_entry(void *library) { return (void *)entry_of(library)(); }

static long mappings(void) {
    FILE *file = fopen("/proc/self/maps", "r");
    long count = 0;
    for (int byte; (byte = getc(file)) != EOF;) count += byte == '\n';
    fclose(file);
    return count;
}

static int read_loads(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    return info->dlpi_adds;
}

/* How many objects the dynamic loader has ever loaded. */
static int loads(void) { return dl_iterate_phdr(read_loads, NULL); }

/* Libraries cost the dynamic loader and the kernel nothing each, and leave the host room in static TLS. */
static void many(void) {
    enum { COUNT = 3000 };
    static JitcoreLibrary *libraries[COUNT];
    long loads_before = loads(), mappings_before = mappings();
    for (int n = 0; n < COUNT; n++) CHECK(entry_of(libraries[n] = link_one())() == 42);
    CHECK(loads() - loads_before < 100 && mappings() - mappings_before < 200);
    CHECK(dlopen("./static-512.so", RTLD_NOW));
    for (int n = 0; n < COUNT; n++) CHECK(entry_of(libraries[n])() == 43);
    CHECK((long)in_thread(call_entry, libraries[COUNT - 1]) == 42);
    for (int n = 0; n < COUNT; n++) dispose(libraries[n]);
}

/* While there is one thread, not even a static block needs the loader. Later threads get the last library's values. */
static void replace(char **paths, int count) {
    JitcoreLibrary *library = NULL;
    long loads_before = loads();
    for (int n = 0; n < 100; n++) {
        dispose(library);
        object = read_object(paths[n % count]);
        CHECK(entry_of(library = link_one())() == 42 + n % count);
    }
    CHECK(loads() - loads_before < 10 || !dlsym(RTLD_DEFAULT, "__libc_single_threaded"));
    CHECK((long)in_thread(call_entry, library) == 42 + 99 % count);
}

static void crowded(void) {
    char path[32];
    for (int size = 2048; size >= 8; size /= 2) {
        snprintf(path, sizeof path, "./static-%d.so", size);
        dlopen(path, RTLD_NOW);
    }
    CHECK(!dlopen("./static-16-more.so", RTLD_NOW));
    JitcoreLibrary *library = link_one();
    CHECK(entry_of(library)() == 42 && entry_of(library)() == 43 && (long)in_thread(call_entry, library) == 42);
    dispose(library);
}

/* The allocator is out of bounds in a signal handler. */
static _Thread_local volatile bool is_in_handler;
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

void *malloc(size_t size) {
    CHECK(!is_in_handler);
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    CHECK(!is_in_handler);
    return __libc_calloc(count, size);
}

enum { ENTRIES = 600 };
static Entry *entries[ENTRIES];
static _Thread_local volatile int handled;

static void handle(int signal) {
    (void)signal;
    is_in_handler = true;
    int errno_before = errno;
    if (handled < ENTRIES / 2) CHECK(entries[2 * handled++ + 1]() == 42 && errno == errno_before);
    is_in_handler = false;
}

static atomic_bool stop;

/* Half of the first accesses are the handler's, which interrupts the other half and the growth of the thread's table. */
static void *be_interrupted(void *unused) {
    raise(SIGUSR1);
    for (int n = 0; n < ENTRIES; n += 2) CHECK(entries[n]() == 42);
    while (handled < ENTRIES / 2) raise(SIGUSR1);
    for (int n = 0; n < ENTRIES; n++) CHECK(entries[n]() == 43);
    stop = true;
    return unused;
}

static void signals(void) {
    for (int n = 0; n < ENTRIES; n++) entries[n] = entry_of(link_one());
    signal(SIGUSR1, handle);
    for (int round = 0; round < 5; round++) {
        pthread_t thread;
        stop = false;
        CHECK(pthread_create(&thread, NULL, be_interrupted, NULL) == 0);
        while (!stop) pthread_kill(thread, SIGUSR1), usleep(20);
        pthread_join(thread, NULL);
    }
}

static void *locate(void *library) {
    CHECK(entry_of(library)() == 42);
    return where(library);
}

static pthread_barrier_t barrier;

static void *locate_twice(void *shared) {
    JitcoreLibrary **library = shared;
    long *block = locate(*library);
    block[1] = block[5000] = 7;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    /* A freed block is cleared, but for its first word. */
    CHECK(block[1] == 0 && block[5000] == 0);
    return locate(*library);
}

static pthread_key_t late_key;
static char *late_block;

static void *set_late_key(void *library) {
    CHECK(pthread_setspecific(late_key, library) == 0);
    return NULL;
}

static void locate_in_last_round(void *library) {
    static _Thread_local int rounds;
    if (++rounds < sysconf(_SC_THREAD_DESTRUCTOR_ITERATIONS)) set_late_key(library);
    else late_block = locate(library);
}

/* The blocks of threads that have ended, and of disposed libraries in threads that have not, are used again. */
static void freeing(void) {
    JitcoreLibrary *library = link_one();
    CHECK(pthread_key_create(&late_key, locate_in_last_round) == 0);
    for (int is_late = 0; is_late < 2; is_late++) {
        char *seen[300];
        int distinct = 0;
        for (int n = 0; n < 300; n++) {
            char *block = in_thread(is_late ? set_late_key : locate, library);
            CHECK((block = seen[distinct] = is_late ? late_block : block));
            int first = 0;
            while (seen[first] != block) first++;
            distinct += first == distinct;
        }
        CHECK(distinct < 30);
    }

    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(pthread_create(&thread, NULL, locate_twice, &library) == 0);
    pthread_barrier_wait(&barrier);
    dispose(library);
    library = link_one();
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}

static void *churn(void *library) {
    while (!stop) CHECK((long)in_thread(call_entry, library) == 42);
    return NULL;
}

/* A child keeps its thread's values, whatever the lost threads were doing with theirs. */
static void forks(void) {
    JitcoreLibrary *library = link_one(), *untouched = link_one();
    pthread_t threads[2];
    stop = false;
    for (int n = 0; n < 2; n++) CHECK(pthread_create(&threads[n], NULL, churn, library) == 0);
    for (int n = 0; n < 100; n++) {
        CHECK(entry_of(library)() == 42 + n);
        pid_t child = fork();
        if (child == 0) {
            alarm(30);
            CHECK(entry_of(untouched)() == 42 && (long)in_thread(call_entry, library) == 42);
            CHECK(entry_of(library)() == 43 + n);
            dispose(library);
            _exit(entry_of(link_one())() != 42);
        }
        CHECK(status_of(child) == 0);
    }
    stop = true;
    for (int n = 0; n < 2; n++) pthread_join(threads[n], NULL);
}

static int holds(struct dl_phdr_info *info, size_t size, void *address) {
    (void)size;
    for (const ElfW(Phdr) *it = info->dlpi_phdr; it < info->dlpi_phdr + info->dlpi_phnum; it++)
        if (it->p_type == PT_LOAD && it->p_flags & PF_W && (uintptr_t)address - info->dlpi_addr - it->p_vaddr < it->p_memsz)
            return 1;
    return 0;
}

/* Conservative collectors and leak checkers take their roots from the writable segments. */
static void roots(void) {
    for (int n = 0; n < 200; n++) CHECK(dl_iterate_phdr(holds, where(link_one())));
}

int main(int argc, char **argv) {
    alarm(120);
    engine = jitcore_engine_new(NULL, NULL);
    if (strcmp(argv[1], "replace") == 0) return replace(argv + 2, argc - 2), 0;
    static const struct {
        const char *name;
        void (*run)(void);
    } checks[] = {{"many", many},       {"crowded", crowded}, {"signals", signals},
                  {"freeing", freeing}, {"forks", forks},     {"roots", roots}};
    size_t check = 0;
    while (strcmp(checks[check].name, argv[1]) != 0) CHECK(++check < sizeof checks / sizeof *checks);
    for (int n = 2; n < argc; n++) {
        object = read_object(argv[n]);
        fprintf(stderr, "%s\n", argv[n]);
        checks[check].run();
    }
    return 0;
}
