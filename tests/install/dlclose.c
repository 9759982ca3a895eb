/* Usage: dlclose LIBRARY OBJECT. Closes the library while linked code, a thread and the handlers for fork and exit
 * still need it. The object's `entry` returns 42, and its destructor prints. */
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <jitcore.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIND(name) ((__typeof__(&name))dlsym(handle, #name))

static long (*entry)(void);

/* The thread ends after the library is closed, and so runs jitcore's thread-local destructors then. */
static void *link_and_close(void *arguments) {
    char **argv = arguments;
    void *handle = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    assert(handle);
    JitcoreInput inputs[] = {
        {JITCORE_INPUT_FILE, argv[2], strlen(argv[2]), NULL},
        {JITCORE_INPUT_PROCESS, NULL, 0, NULL},
    };
    JitcoreSymbol export = {"entry", 0};
    JitcoreEngine *engine = FIND(jitcore_engine_new)(NULL, NULL);
    assert(FIND(jitcore_link)(engine, "guest", inputs, 2, NULL, 0, &export, 1, NULL));
    entry = (long (*)(void))export.address;
    assert(dlclose(handle) == 0);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    assert(argc == 3 && pthread_create(&thread, NULL, link_and_close, argv) == 0);
    assert(pthread_join(thread, NULL) == 0);
    /* glibc retries an unload that a thread's destructors put off at the next dlclose. */
    void *again = dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD);
    assert(again && dlclose(again) == 0);
    assert(entry() == 42);

    pid_t child = fork();
    if (child == 0) _exit((int)entry());
    int status;
    assert(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 42);
    return 0;
}
