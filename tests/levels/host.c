/* Tiering through the C interface. The argument is a pipe that, given as LLVM's library, makes the helper hang. */
#include "../c/check.h"

#include <fcntl.h>
#include <signal.h>

static const char ir[] = "@llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @end, ptr null}]\n"
                         "@endings = external global i32\n"
                         "define void @end() { %n = atomicrmw add ptr @endings, i32 1 seq_cst  ret void }\n"
                         "define i64 @answer() { ret i64 42 }";
static int endings;
static long (*answer)(void);

static JitcoreLibrary *link_with(const char *llvm) {
    JitcoreOptions options = {.size = sizeof options, .level = JITCORE_LEVEL_TIERED, .llvm = llvm};
    JitcoreEngine *engine = jitcore_engine_new(&options, NULL);
    JitcoreInput input = {JITCORE_INPUT_IR, ir, strlen(ir), "a.ll"};
    JitcoreSymbol import = {"endings", (uintptr_t)&endings}, export = {"answer", 0};
    JitcoreLibrary *library = jitcore_link(engine, "a", &input, 1, &import, 1, &export, 1, NULL);
    CHECK(library && jitcore_library_tier(library) == JITCORE_TIER_FIRST);
    jitcore_engine_dispose(engine);
    answer = (long (*)(void))export.address;
    return library;
}

static void heat(int signal) {
    (void)signal;
    for (int n = 0; n < 20000; n++) CHECK(answer() == 42);
}

/* Returns once a helper is stuck on the pipe. */
static int heat_and_hang(const char *pipe) {
    signal(SIGUSR1, heat);
    raise(SIGUSR1);
    return open(pipe, O_WRONLY);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    alarm(300);
    /* A child moves on by itself, whether its parent's code was cold or being compiled, and the parent is unaffected. */
    JitcoreLibrary *library = link_with(NULL);
    for (int is_hot = 0; is_hot < 2; is_hot++) {
        if (is_hot) heat(0);
        pid_t child = fork();
        if (!child) {
            alarm(300);
            for (; jitcore_library_tier(library) != JITCORE_TIER_OPTIMIZED; usleep(2000)) heat(0);
            _exit(answer() != 42);
        }
        CHECK(status_of(child) == 0);
        CHECK(is_hot || jitcore_library_tier(library) == JITCORE_TIER_FIRST);
    }
    CHECK(jitcore_library_optimize(library, NULL) && jitcore_library_tier(library) == JITCORE_TIER_OPTIMIZED);
    CHECK(answer() == 42 && jitcore_library_dispose(library, NULL) && endings == 1);

    library = link_with(argv[1]);
    int writer = heat_and_hang(argv[1]);
    CHECK(jitcore_library_tier(library) == JITCORE_TIER_COMPILING);
    pid_t child = fork();
    if (!child) _exit(answer() != 42 || !jitcore_library_dispose(library, NULL) || endings != 2);
    CHECK(status_of(child) == 0);
    CHECK(jitcore_library_dispose(library, NULL) && endings == 2);

    /* Disposal ended that helper, so the next library gets its turn. */
    library = link_with(NULL);
    for (; jitcore_library_tier(library) != JITCORE_TIER_OPTIMIZED; usleep(2000)) heat(0);
    close(writer);

    link_with(argv[1]);
    heat_and_hang(argv[1]);
    puts("done");
}
