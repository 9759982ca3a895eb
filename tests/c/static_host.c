/* static_host INPUT...: a statically linked program links each input alone, and prints what `entry` returns or the
   error. */
#include "check.h"

#include <unwind.h>

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count) {
    *(int *)count += context != NULL;
    return _URC_NO_REASON;
}

/* It gives 40 if the unwinder gets past the linked code, to `main` and its caller. */
static long supplied(void) {
    int frames = 0;
    _Unwind_Backtrace(count_frame, &frames);
    return frames >= 4 ? 40 : 0;
}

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
