// neighbours [--alone] FILE...: prints what `entry` returns. Built in many ways, it stands for hosts that bring
// their own allocator, unwinder or checker. With --alone the library does not see the process.
#include "check.h"

#include <new>

#ifdef OWN_ALLOCATOR
// Memory from `malloc` lacks the mark, and this memory cannot go to `free`.
void *operator new(size_t size) {
    long *block = static_cast<long *>(malloc(size + 16));
    *block = 0x600d;
    return block + 2;
}
void operator delete(void *pointer) noexcept {
    if (!pointer) return;
    long *block = static_cast<long *>(pointer) - 2;
    CHECK(*block == 0x600d);
    free(block);
}
void operator delete(void *pointer, size_t) noexcept { operator delete(pointer); }
#endif

long shared_counter = 10;

static void fail() { throw 7L; }

int main(int argc, char **argv) {
    JitcoreInput inputs[8];
    CHECK(argc > 1 && argc < 8);
    size_t count = 0;
    bool is_alone = strcmp(argv[1], "--alone") == 0;
    for (int n = 1 + is_alone; n < argc; n++) inputs[count++] = {JITCORE_INPUT_FILE, argv[n], strlen(argv[n]), NULL};
    if (!is_alone) inputs[count++] = {JITCORE_INPUT_PROCESS, NULL, 0, NULL};
    JitcoreSymbol import = {"fail", (uint64_t)fail};
    JitcoreEngine *engine = jitcore_engine_new(NULL, NULL);
    char *error;
    JitcoreLibrary *library = jitcore_link(engine, "guest", inputs, count, &import, 1, NULL, 0, &error);
    jitcore_engine_dispose(engine);
    if (!library) {
        puts(error);
        jitcore_string_dispose(error);
        return 0;
    }
    try {
        printf("%ld\n", entry_of(library)());
    } catch (long thrown) {
        printf("caught %ld\n", thrown);
    }
}
