/* run_entry INPUT... links the inputs, prints what `entry` returns, and disposes of them. */
#include "check.h"

int main(int argc, char **argv) {
    /* Using these gives the program its own copies, far from the C library's other variables. */
    CHECK(stdout && stderr && environ);
    JitcoreInput *inputs = calloc(argc, sizeof *inputs);
    inputs[0].kind = JITCORE_INPUT_PROCESS;
    for (int i = 1; i < argc; i++) inputs[i] = (JitcoreInput){JITCORE_INPUT_FILE, argv[i], strlen(argv[i]), NULL};
    char *error;
    JitcoreEngine *engine = jitcore_engine_new(NULL, NULL);
    JitcoreSymbol entry = {"entry", 0};
    JitcoreLibrary *library = jitcore_link(engine, "case", inputs, argc, NULL, 0, &entry, 1, &error);
    if (!library) fprintf(stderr, "%s\n", error);
    CHECK(library);
    printf("%ld\n", ((Entry *)entry.address)());
    CHECK(jitcore_library_dispose(library, NULL));
    jitcore_engine_dispose(engine);
    free(inputs);
    return 0;
}
