/* What a host can see of the process that runs LLVM. The argument names one check. */
#include "check.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>

static JitcoreEngine *engine;

static JitcoreInput text_input(uint32_t kind, const char *text) {
    JitcoreInput input = {kind, text, strlen(text), "text"};
    return input;
}

static void *compile_and_call(void *name) {
    JitcoreInput input = text_input(JITCORE_INPUT_IR, "define i64 @entry() { ret i64 42 }");
    JitcoreLibrary *library = must_link(engine, name, input);
    CHECK(entry_of(library)() == 42 && jitcore_library_dispose(library, NULL));
    return NULL;
}

static void make_llvm_abort(void) {
    JitcoreInput input = text_input(JITCORE_INPUT_IR, "define void @f() gc \"unheard-of\" { ret void }");
    char *error;
    CHECK(!jitcore_link(engine, "bad", &input, 1, NULL, 0, NULL, 0, &error) && strstr(error, "unheard-of"));
    jitcore_string_dispose(error);
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    int count = -2;
    CHECK(folder);
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* This process's only child, zombie or not; or 0. */
static pid_t only_child(void) {
    DIR *processes = opendir("/proc");
    pid_t found = 0;
    for (struct dirent *entry; (entry = readdir(processes));) {
        char path[300];
        int id, parent;
        snprintf(path, sizeof path, "/proc/%s/stat", entry->d_name);
        FILE *file = fopen(path, "r");
        if (!file) continue;
        if (fscanf(file, "%d (%*[^)]) %*c %d", &id, &parent) == 2 && parent == getpid()) {
            CHECK(!found);
            found = id;
        }
        fclose(file);
    }
    closedir(processes);
    return found;
}

static void lifetime(void) {
    int inheritable = open("/dev/null", O_RDONLY), descriptors = count_entries("/proc/self/fd");
    CHECK(inheritable >= 0 && !only_child());
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, compile_and_call, "a") && !pthread_join(thread, NULL));
    pid_t helper = only_child();
    compile_and_call("a");
    CHECK(helper && only_child() == helper);

    char path[64];
    struct stat status;
    for (int number = 0; number < 20; number++) {
        snprintf(path, sizeof path, "/proc/%d/fd/%d", helper, number);
        CHECK(stat(path, &status) != 0 || !S_ISCHR(status.st_mode));
    }
    make_llvm_abort();
    CHECK(!only_child());
    compile_and_call("a");
    jitcore_engine_dispose(engine);
    CHECK(!only_child() && count_entries("/proc/self/fd") == descriptors);
}

static void survive_deaths(void) {
    for (int round = 0; round < 2; round++) {
        compile_and_call("a");
        CHECK(kill(only_child(), SIGKILL) == 0);
        usleep(round * 50000);
        compile_and_call("a");
        make_llvm_abort();
    }
}

static void ignoring_children(void) {
    signal(SIGCHLD, SIG_IGN);
    survive_deaths();
}

static void reap_everything(int signal) {
    int saved = errno;
    (void)signal;
    while (waitpid(-1, NULL, WNOHANG) > 0) {}
    errno = saved;
}

static void reaping_and_interrupting(void) {
    struct sigaction action = {.sa_handler = reap_everything};
    struct itimerval often = {{0, 500}, {0, 500}};
    CHECK(!sigaction(SIGCHLD, &action, NULL) && !sigaction(SIGALRM, &action, NULL));
    CHECK(!setitimer(ITIMER_REAL, &often, NULL));
    survive_deaths();
}

static void closing_descriptors(void) {
    compile_and_call("a");
    for (int number = 3; number < 64; number++) close(number);
    FILE *file = tmpfile();
    for (int number = 4; number < 64; number++) dup2(fileno(file), number);
    close(0), close(1);
    compile_and_call("a");
    CHECK(lseek(fileno(file), 0, SEEK_END) == 0 && fcntl(0, F_GETFD) == -1 && fcntl(1, F_GETFD) == -1);
    jitcore_engine_dispose(engine);
    for (int number = 3; number < 64; number++) CHECK(fcntl(number, F_GETFD) != -1);
    CHECK(!only_child());
}

static void forking(void) {
    compile_and_call("a");
    pid_t helper = only_child(), child = fork();
    for (int round = 0; round < 20; round++) compile_and_call("a");
    if (!child) {
        CHECK(only_child());
        exit(0);
    }
    CHECK(status_of(child) == 0);
    compile_and_call("a");
    CHECK(only_child() == helper);
}

/* The helper is stopped in the middle of an input, where it would not notice its socket closing. */
static void host_killed(void) {
    char folder[] = "/tmp/jitcore-XXXXXX";
    CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1) && mkdtemp(folder) && !chdir(folder) && !mkfifo("never", 0600));
    pid_t host = fork();
    if (!host) must_link(engine, "a", text_input(JITCORE_INPUT_ASSEMBLY, ".include \"never\""));
    CHECK(open("never", O_WRONLY) >= 0 && !unlink("never") && !rmdir(folder));
    CHECK(!kill(host, SIGKILL) && WIFSIGNALED(status_of(host)));
    CHECK(wait(NULL) > 0 && !only_child());
}

static pthread_t main_thread;

static void *outlive_main_thread(void *name) {
    CHECK(!pthread_join(main_thread, NULL));
    /* The kernel empties /proc/self a moment later. */
    for (int tries = 0; tries < 1000 && access("/proc/self/exe", F_OK) == 0; tries++) usleep(1000);
    compile_and_call(name);
    exit(0);
}

static void main_thread_gone(void) {
    pthread_t thread;
    main_thread = pthread_self();
    CHECK(!pthread_create(&thread, NULL, outlive_main_thread, "a"));
    pthread_exit(NULL);
}

static void interface(void) {
    JitcoreOptions options = {.size = sizeof options, .level = 9};
    CHECK(!jitcore_engine_new(&options, NULL));
    options.level = JITCORE_LEVEL_O0, options.passes = "globaldce", options.cpu = "generic";
    JitcoreEngine *quick = jitcore_engine_new(&options, NULL);
    char *cpu = jitcore_engine_target(quick, JITCORE_PROPERTY_CPU, NULL), *error;
    CHECK(!strcmp(cpu, "generic") && !jitcore_engine_target(quick, 99, NULL));
    jitcore_string_dispose(cpu);

    JitcoreInput input = text_input(JITCORE_INPUT_IR, "@unused = internal global i8 0 define i64 @entry() { ret i64 7 }");
    JitcoreCompiled *compiled = jitcore_compile(quick, &input, NULL);
    jitcore_engine_dispose(quick);
    JitcoreInput object = {JITCORE_INPUT_OBJECT, NULL, 0, NULL};
    object.data = jitcore_compiled_bytes(compiled, &object.len);
    CHECK(!memmem(object.data, object.len, "unused", 6) && entry_of(must_link(engine, "kept", object))() == 7);
    CHECK(!jitcore_compile(engine, &object, &error) && strstr(error, "only IR and assembly"));
    CHECK(!jitcore_compile(engine, NULL, NULL) && !jitcore_compiled_bytes(NULL, &object.len));
    jitcore_compiled_dispose(compiled);
    jitcore_compiled_dispose(NULL);
}

/* Where the helper is this same program, it must not get this far. */
__attribute__((constructor)) static void construct(void) { CHECK(!getenv("JITCORE_HELPER_OF")); }

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } checks[] = {
        {"lifetime", lifetime}, {"ignoring", ignoring_children},  {"reaping", reaping_and_interrupting},
        {"forking", forking},   {"closing", closing_descriptors}, {"killed", host_killed},
        {"interface", interface}, {"leaderless", main_thread_gone},
    };
    CHECK(argc == 2 && (engine = jitcore_engine_new(NULL, NULL)) && !chdir("/"));
    for (size_t index = 0; index < sizeof checks / sizeof *checks; index++) {
        if (strcmp(argv[1], checks[index].name)) continue;
        checks[index].run();
        return 0;
    }
    return 2;
}
