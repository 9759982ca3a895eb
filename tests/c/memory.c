/* memory CHECK OBJECT: the promises about code memory. The object's `entry` returns 42, and it has a `constant`
   and a `variable`. */
#include "check.h"

#include <dirent.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static JitcoreEngine *engine;
static JitcoreInput object;

typedef struct { long resident, mappings, descriptors; } Usage;

static Usage usage(void) {
    Usage now = {0, 0, 0};
    char line[512], rights[5];
    malloc_trim(0);
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        now.mappings++;
        CHECK(sscanf(line, "%*s %4s", rights) == 1 && !(rights[1] == 'w' && rights[2] == 'x'));
    }
    fclose(maps);
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(fscanf(statm, "%*d %ld", &now.resident) == 1);
    now.resident *= sysconf(_SC_PAGESIZE);
    fclose(statm);
    DIR *descriptors = opendir("/proc/self/fd");
    while (readdir(descriptors)) now.descriptors++;
    closedir(descriptors);
    return now;
}

static JitcoreLibrary *numbered(long n) {
    char name[24];
    snprintf(name, sizeof name, "%ld", n);
    return must_link(engine, name, object);
}

static void cycle(long n) {
    JitcoreLibrary *library = numbered(n);
    CHECK(entry_of(library)() == 42 && jitcore_library_dispose(library, NULL));
}

static int signal_from(void (*action)(uint64_t), uint64_t address) {
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        /* An emulator reports the signal there. */
        close(STDERR_FILENO);
        action(address);
        _exit(0);
    }
    int status = status_of(child);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static void write_to(uint64_t address) { *(volatile char *)address = 1; }
static void jump_to(uint64_t address) { ((Entry *)address)(); }

static void protection(void) {
    JitcoreLibrary *neighbour = numbered(0), *library = numbered(1);
    uint64_t entry = jitcore_library_symbol(library, "entry");
    CHECK(signal_from(write_to, entry) == SIGSEGV);
    CHECK(signal_from(write_to, jitcore_library_symbol(library, "constant")) == SIGSEGV);
    CHECK(signal_from(write_to, jitcore_library_symbol(library, "variable")) == 0);
    CHECK(signal_from(jump_to, jitcore_library_symbol(library, "variable")) == SIGSEGV);
    CHECK(signal_from(jump_to, entry) == 0);
    jitcore_library_dispose(library, NULL);
    int stopped_by = signal_from(jump_to, entry);
    CHECK(stopped_by == SIGTRAP || stopped_by == SIGILL);
    CHECK(entry_of(neighbour)() == 42);
}

/* Strict seccomp kills the process at any system call but read, write and exit. */
static void no_system_calls(void) {
    cycle(0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    for (long n = 0; n < 1000; n++) cycle(0);
    syscall(SYS_exit, 0);
}

static void no_growth(void) {
    /* Overlapping lifetimes, so that nothing is freed in the order of a stack. */
    JitcoreLibrary *previous = numbered(-1);
    Usage before = {0, 0, 0};
    for (long n = 0; n < 60000; n++) {
        if (n == 5000) before = usage();
        JitcoreLibrary *next = numbered(n);
        CHECK(jitcore_library_dispose(previous, NULL));
        previous = next;
    }
    Usage after = usage();
    CHECK(after.resident - before.resident < 256 << 10);
    CHECK(after.mappings == before.mappings && after.descriptors == before.descriptors);
}

static void many(long count, long most_bytes_each, long most_mappings) {
    JitcoreLibrary **libraries = malloc(count * sizeof *libraries);
    for (long n = 0; n < count; n++) libraries[n] = NULL;
    cycle(0);
    Usage before = usage();
    for (long n = 0; n < count; n++) CHECK(entry_of(libraries[n] = numbered(n))() == 42);
    Usage full = usage();
    CHECK(full.resident - before.resident <= count * most_bytes_each && full.mappings < most_mappings);
    for (long n = 0; n < count; n++) {
        JitcoreLibrary *library = libraries[n * 7919 % count];
        CHECK(entry_of(library)() == 42 && jitcore_library_dispose(library, NULL));
    }
    Usage after = usage();
    CHECK(after.resident - before.resident < 14 << 20 && after.descriptors == before.descriptors);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    engine = jitcore_engine_new(NULL, NULL);
    object = read_object(argv[2]);
    if (!strcmp(argv[1], "protection")) protection();
    else if (!strcmp(argv[1], "no-system-calls")) no_system_calls();
    else if (!strcmp(argv[1], "no-growth")) no_growth();
    else if (!strcmp(argv[1], "many-tiny")) many(100000, 1024, 1000);
    else if (!strcmp(argv[1], "many-large")) many(300, 1 << 20, 1000);
    else return 2;
    return 0;
}
