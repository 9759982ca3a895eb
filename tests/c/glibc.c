/* glibc CHECK OBJECT [LIBRARY...]: links in states of the C library that its manual does not describe.
   OBJECT's `entry` returns 42. */
#include "check.h"

#include <dlfcn.h>
#include <libintl.h>
#include <link.h>
#include <locale.h>
#include <pthread.h>

static bool is_exit_list_held;

static void *fork_once(void *unused) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
    return unused;
}

static void fork_in_another_thread(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fork_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

/* Stands for an older glibc in which a `dlclose` holds the exit list until another thread's fork is over. */
int __cxa_atexit(void (*function)(void *), void *argument, void *module) {
    if (is_exit_list_held) fork_in_another_thread();
    is_exit_list_held = false;
    return ((__typeof__(__cxa_atexit) *)dlsym(RTLD_NEXT, "__cxa_atexit"))(function, argument, module);
}

/* Stands for another thread that loads a library, which leaves this thread's vector of blocks out of date. */
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument) {
    void *library = dlopen("./b.so", RTLD_NOW);
    if (library) dlclose(library);
    return ((__typeof__(dl_iterate_phdr) *)dlsym(RTLD_NEXT, "dl_iterate_phdr"))(visit, argument);
}

int main(int argc, char **argv) {
    alarm(30);
    JitcoreEngine *engine = jitcore_engine_new(NULL, NULL);
    JitcoreInput object = read_object(argv[2]);
    if (strcmp(argv[1], "translated") == 0) {
        CHECK(setlocale(LC_ALL, "C.UTF-8") && bindtextdomain("libc", "."));
        /* More static TLS than there is, so that the refusal is glibc's. */
        setenv("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=100000", 1);
    }
    if (strcmp(argv[1], "exit-list") == 0) {
        fork_in_another_thread();
        is_exit_list_held = true;
    }
    if (argc == 3) CHECK(entry_of(must_link(engine, "a", object))() == 42 && !is_exit_list_held);

    for (int n = 3; n < argc; n++) {
        JitcoreInput inputs[] = {object, {JITCORE_INPUT_FILE, argv[n], strlen(argv[n]), NULL}};
        JitcoreLibrary *library = jitcore_link(engine, argv[n], inputs, 2, NULL, 0, NULL, 0, NULL);
        CHECK(library && entry_of(library)() == 42);
    }
    return 0;
}
