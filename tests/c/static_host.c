/* static_host INPUT...: a statically linked program links each input alone, and prints what `entry` returns or the
   error. */
#include "check.h"

static long supplied(void) { return 40; }

int main(int argc, char **argv) {
    JitcoreEngine *engine = jitcore_engine_new(NULL, NULL);
    for (int n = 1; n < argc; n++) {
        JitcoreInput inputs[] = {{JITCORE_INPUT_FILE, argv[n], strlen(argv[n]), NULL}, {JITCORE_INPUT_PROCESS, NULL, 0, NULL}};
        JitcoreSymbol import = {"supplied", (uint64_t)supplied};
        char *error;
        JitcoreLibrary *library = jitcore_link(engine, "guest", inputs, 2, &import, 1, NULL, 0, &error);
        if (library) printf("%ld\n", entry_of(library)());
        else puts(error);
        CHECK(jitcore_library_dispose(library, NULL));
    }
    return 0;
}
