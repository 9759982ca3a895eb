/* feed MODE OBJECT...: adds one object at a time, and calls `step0`, `step1` and so on as soon as each is defined. */
#include "../c/check.h"

static uint64_t fail(void *context, const char *name, const char *message) {
    (void)context;
    fprintf(stderr, "%s: %s\n", name, message);
    _exit(1);
}

int main(int count, char **arguments) {
    JitcoreEngine *engine = jitcore_engine_new(NULL, NULL);
    JitcoreNamespaceOptions options = {.size = sizeof options, .on_failure = fail, .flags = JITCORE_NAMESPACE_PROCESS};
    if (strcmp(arguments[1], "redefinable") == 0) options.flags |= JITCORE_NAMESPACE_REDEFINABLE;
    JitcoreNamespace *space = jitcore_namespace_new(engine, &options, NULL);
    JitcoreInput runtime = {JITCORE_INPUT_FILE, "libstdc++.so.6", 14, NULL};
    CHECK(jitcore_namespace_link_against(space, &runtime, 1, NULL));
    char step[] = "step0", *error;
    for (int i = 2; i < count; i++) {
        JitcoreInput input = {JITCORE_INPUT_FILE, arguments[i], strlen(arguments[i]), NULL};
        if (!jitcore_namespace_add(space, &input, 0, &error)) fail(NULL, arguments[i], error);
        for (uint64_t address; jitcore_namespace_contains(space, step); step[4]++) {
            if (!jitcore_namespace_lookup(space, step, &address, NULL, &error)) fail(NULL, step, error);
            ((void (*)(void))address)();
        }
    }
    CHECK(jitcore_namespace_dispose(space, NULL));
    jitcore_engine_dispose(engine);
}
