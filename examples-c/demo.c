/* Links an object into this process, calls it, and unloads it. The object is compiled from guests/demo.c. */
#include <jitcore.h>
#include <stdio.h>
#include <string.h>

/* The linked code calls this through an import. */
static void report(const char *what, long value) { printf("host: %s = %ld\n", what, value); }

static int fail(char *error) {
    fprintf(stderr, "demo: %s\n", error);
    jitcore_string_dispose(error);
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s OBJECT\n", argv[0]);
        return 2;
    }
    char *error;
    JitcoreEngine *engine = jitcore_engine_new(NULL, &error);
    if (!engine) return fail(error);

    JitcoreInput inputs[] = {
        {JITCORE_INPUT_FILE, argv[1], strlen(argv[1]), NULL},
        {JITCORE_INPUT_PROCESS, NULL, 0, NULL},
    };
    JitcoreSymbol import = {"report", (uint64_t)report};
    JitcoreSymbol export = {"count_primes", 0};
    JitcoreLibrary *library = jitcore_link(engine, "primes", inputs, 2, &import, 1, &export, 1, &error);
    if (!library) return fail(error);

    long (*count_primes)(long) = (long (*)(long))export.address;
    printf("host: there are %ld primes below 1000\n", count_primes(1000));

    if (!jitcore_library_dispose(library, &error)) return fail(error);
    puts("host: unloaded");
    jitcore_engine_dispose(engine);
    return 0;
}
