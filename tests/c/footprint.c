/* footprint CHECK OBJECT...: what forks, survivors and disposed code cost in bytes and mappings. Each object's `entry`
   returns a constant that holds MARK, which is replaced to tell libraries apart. */
#include "check.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define MARK "jitcore?"
enum { MIB = 1 << 20, MOST = 50000 };

static JitcoreEngine *engine;
static JitcoreCodeCache *cache;
static JitcoreInput objects[4];
static int object_count;

/* A library, or a block if there is a cache. */
typedef struct { JitcoreLibrary *library; uint64_t block; Entry *entry; long value; } Code;
static Code codes[MOST];

static Code place(int object) {
    static atomic_long serial;
    Code code = {.value = ++serial};
    if (cache) {
        unsigned char bytes[900] = {0xb8, 0, 0, 0, 0, 0xc3}; /* mov $value, %eax; ret */
        memcpy(bytes + 1, &code.value, 4);
        JitcoreCode block = {.size = sizeof block, .inline_part = {.data = bytes, .len = sizeof bytes}};
        JitcoreEntry entry;
        CHECK(jitcore_block_publish(cache, 0, &block, &entry, NULL));
        code.block = entry.id, code.entry = (Entry *)entry.address;
        return code;
    }
    char name[24];
    snprintf(name, sizeof name, "%ld", code.value);
    JitcoreInput input = objects[object];
    char *copy = memcpy(malloc(input.len), input.data, input.len), *mark = memmem(copy, input.len, MARK, 8);
    CHECK(mark);
    memcpy(mark, &code.value, 8);
    input.data = (void *)copy;
    code.entry = entry_of(code.library = must_link(engine, name, input));
    free(copy);
    return code;
}

static void discard(Code *code) {
    if (!code->entry) return;
    CHECK(code->entry() == code->value);
    CHECK(cache ? jitcore_block_free(cache, code->block, NULL) : jitcore_library_dispose(code->library, NULL));
    *code = (Code){0};
}

static void replace(Code *code, int object) {
    discard(code);
    *code = place(object);
}

static void check_all(Code *first, int count) {
    for (Code *code = first; code < first + count; code++) CHECK(!code->entry || code->entry() == code->value);
}

typedef struct { long mappings, space, low_space, code, new_code; } Usage;

/* Each CPU gives out inode numbers from a batch of its own, so a later file may have a lower one. */
static unsigned long seen_files[MOST];
static int seen_count;

static bool is_among_first(int count, unsigned long inode) {
    for (int n = count; n--;)
        if (seen_files[n] == inode) return true;
    return false;
}

/* `code` is what the code's files hold, touched by this process or not. `new_code` is in files not seen before. */
static Usage usage(void) {
    static unsigned char resident[64 * MIB / 4096];
    unsigned long start, end, inode;
    int seen_before = seen_count;
    char line[512], rights[5];
    Usage now = {0};
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        CHECK(sscanf(line, "%lx-%lx %4s %*s %*s %lu", &start, &end, rights, &inode) == 4);
        CHECK(!(rights[1] == 'w' && rights[2] == 'x'));
        if (strstr(line, "[heap]")) continue;
        now.mappings++, now.space += end - start, now.low_space += start >> 32 ? 0 : end - start;
        if (rights[2] != 'x' || !strstr(line, "jitcore-code")) continue;
        CHECK(end - start <= 64 * MIB && mincore((void *)start, end - start, resident) == 0);
        long bytes = 0;
        for (unsigned long page = 0; page < (end - start) / 4096; page++) bytes += (resident[page] & 1) * 4096;
        now.code += bytes, now.new_code += is_among_first(seen_before, inode) ? 0 : bytes;
        CHECK(seen_count < MOST);
        if (!is_among_first(seen_count, inode)) seen_files[seen_count++] = inode;
    }
    fclose(maps);
    return now;
}

static long resident_bytes(void) {
    long kib = -1;
    char line[256];
    malloc_trim(0);
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "RssAnon: %ld", &kib);
    fclose(status);
    CHECK(kib >= 0);
    return kib * 1024 + usage().code;
}

static void fork_briefly(void) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
}

/* A replacement copies the pages that it lies in, and idle children keep the code that they had. */
static void forks(void) {
    enum { COUNT = 8000, CHILDREN = 8, STEPS = 25 };
    pid_t children[CHILDREN];
    int gate[2];
    long copied = 0;
    CHECK(pipe(gate) == 0);
    for (int n = 0; n < COUNT; n++) codes[n] = place(0);
    CHECK(usage().new_code > 6 * MIB);
    for (int round = 0; round < CHILDREN; round++) {
        if ((children[round] = fork()) == 0) {
            char byte;
            CHECK(close(gate[1]) == 0 && read(gate[0], &byte, 1) == 0);
            check_all(codes, COUNT);
            for (int step = 0; step < STEPS; step++) replace(&codes[random() % COUNT], 0);
            _exit(0);
        }
        for (int step = 0; step < STEPS; step++) replace(&codes[random() % COUNT], 0);
        copied += usage().new_code;
    }
    CHECK(copied > 0 && copied <= CHILDREN * STEPS * 2 * 4096);
    close(gate[1]);
    for (int round = 0; round < CHILDREN; round++) CHECK(status_of(children[round]) == 0);
    check_all(codes, COUNT);
}

/* Scattered copies would take over 13,000 mappings. */
static void mappings_stay_bounded(void) {
    enum { COUNT = 16000 };
    for (int n = 0; n < COUNT; n++) codes[n] = place(0);
    for (int round = 0; round < 6; round++) {
        fork_briefly();
        for (int step = 0; step < 1000; step++) replace(&codes[random() % COUNT], 0);
        CHECK(usage().mappings < 8500);
    }
    check_all(codes, COUNT);
}

static void survivors(bool forks, long stride) {
    memset(codes, 0, sizeof codes);
    long before = resident_bytes();
    for (int n = 0; n < MOST; n++) codes[n] = place(n % 20 == 0);
    if (forks) fork_briefly();
    for (int n = 0; n < MOST; n++)
        if (n * stride % MOST % 100 != 1) discard(&codes[n * stride % MOST]);
    long held = resident_bytes() - before;
    printf("%ld KiB\n", held >> 10), fflush(stdout);
    CHECK(held < 16 * MIB && usage().mappings < 1000);
    for (int n = 0; n < 5000; n++) replace(&codes[n], n % 20 == 0);
    check_all(codes, MOST);
}

enum { THREADS = 3, EACH = 400 };
static atomic_bool stop;

static void churn(Code *own, unsigned *seed, int steps) {
    while (steps--) replace(&own[rand_r(seed) % EACH], rand_r(seed) % 8 ? 0 : rand_r(seed) % object_count);
    check_all(own, EACH);
}

/* Its neighbours in the same pages belong to a thread that forks. */
static void *churn_until_stopped(void *own) {
    for (unsigned seed = (Code *)own - codes; !stop;) churn(own, &seed, 20);
    return NULL;
}

/* Both processes change code at random, while other threads write and run the code around it. */
static void model(void) {
    pthread_t threads[THREADS];
    unsigned seed = 0;
    for (int n = 0; n < THREADS * EACH; n++) codes[n % THREADS * EACH + n / THREADS] = place(0);
    for (int n = 1; n < THREADS; n++) CHECK(pthread_create(&threads[n], NULL, churn_until_stopped, &codes[n * EACH]) == 0);
    for (int round = 0; round < 20; round++) {
        pid_t child = fork();
        seed += child == 0;
        churn(codes, &seed, 30);
        if (child == 0) _exit(0);
        CHECK(status_of(child) == 0);
        check_all(codes, EACH);
    }
    stop = true;
    for (int n = 1; n < THREADS; n++) pthread_join(threads[n], NULL);
}

static void remove_perf_map(void) {
    char path[40];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    CHECK(!getenv("JITCORE_PERF") || unlink(path) == 0);
}

/* `unlock` makes the constant writable, and gives its address. */
static void own_protection(void) {
    for (int n = 0; n < 40; n++) codes[n] = place(0);
    long *constant = ((long *(*)(void))jitcore_library_symbol(codes[20].library, "unlock"))();
    CHECK(constant);
    for (int round = 0; round < 3; round++) {
        *constant = codes[20].value = -round;
        pid_t child = fork();
        for (int n = 0; n < 40; n++)
            if (n != 20) replace(&codes[n], 0);
        if (child == 0) {
            *constant = codes[20].value = 7;
            check_all(codes, 40);
            remove_perf_map();
            _exit(0);
        }
        CHECK(status_of(child) == 0);
        check_all(codes, 40);
    }
    for (int n = 0; n < 40; n++) replace(&codes[n], 0);
    check_all(codes, 40);
    remove_perf_map();
}

/* The first object needs an ordinary low region, and each of the others one of its own. */
static void low_space(void) {
    Usage before = usage();
    for (int round = 0; round < 2; round++) {
        for (int object = 1; object < object_count; object++) {
            codes[0] = place(object);
            CHECK(usage().low_space > before.low_space + 64 * MIB);
            discard(&codes[0]);
            CHECK(usage().low_space == before.low_space);
        }
    }
    for (int n = 0; n < 8; n++) codes[n] = place(0);
    CHECK(usage().low_space > before.low_space + 1000 * MIB);
    for (int n = 0; n < 8; n++) discard(&codes[n]);
    /* One region is kept for the next link, but gives way to a link that needs its room. */
    CHECK(usage().low_space < before.low_space + 200 * MIB);
    codes[0] = place(1);
    discard(&codes[0]);
    jitcore_engine_dispose(engine);
    Usage after = usage();
    CHECK(after.low_space == before.low_space && after.mappings <= before.mappings + 2);
    CHECK(after.space <= before.space + 4 * MIB);
}

static void caches(void) {
    JitcoreCodeCache *all[30];
    Usage before = usage();
    for (int n = 0; n < 30; n++) {
        CHECK((cache = all[n] = jitcore_cache_new(NULL, NULL)));
        codes[n] = place(0);
    }
    check_all(codes, 30);
    CHECK(usage().mappings > before.mappings + 60);
    for (int n = 0; n < 30; n++) jitcore_cache_dispose(all[n * 7 % 30]);
    Usage after = usage();
    CHECK(after.mappings <= before.mappings + 2 && after.space <= before.space + 4 * MIB);
}

int main(int argc, char **argv) {
    CHECK(argc >= 2 && argc <= 6 && (engine = jitcore_engine_new(NULL, NULL)));
    for (; object_count < argc - 2; object_count++) objects[object_count] = read_object(argv[object_count + 2]);
    if (!strcmp(argv[1], "forks-of-a-cache")) CHECK((cache = jitcore_cache_new(NULL, NULL)));
    if (!strncmp(argv[1], "forks", 5)) forks();
    else if (!strcmp(argv[1], "mappings")) mappings_stay_bounded();
    else if (!strcmp(argv[1], "survivors")) survivors(false, 7919);
    else if (!strcmp(argv[1], "survivors-of-a-fork")) survivors(true, 1);
    else if (!strcmp(argv[1], "model")) model();
    else if (!strcmp(argv[1], "own-protection")) own_protection();
    else if (!strcmp(argv[1], "low-space")) low_space();
    else if (!strcmp(argv[1], "caches")) caches();
    else return 2;
    return 0;
}
