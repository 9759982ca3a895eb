/* interface CALLER CALLEE: each function of a namespace, with good and bad arguments. */
#include "../c/check.h"

static char *error;
static int supplies, failures;

static bool refused(const char *fragment) {
    bool has_it = error && strstr(error, fragment);
    if (!has_it) fprintf(stderr, "%s\n", error ? error : "no error");
    jitcore_string_dispose(error);
    return has_it;
}

static long forty(void) { return 40; }
static long one(void) { return 1; }

static uint32_t resolve(void *context, const char *name, uint64_t *address) {
    CHECK(context);
    *address = (uint64_t)one;
    if (strcmp(name, "sin") == 0) return JITCORE_RESOLVED_FAILURE;
    return strcmp(name, "asked") == 0 ? JITCORE_RESOLVED_ADDRESS : JITCORE_RESOLVED_NOTHING;
}

static void supply(void *callee, uint64_t key, JitcoreSupply *request) {
    JitcoreInput process = {JITCORE_INPUT_PROCESS, NULL, 0, NULL};
    CHECK(key == 7 && !jitcore_supply(request, &process, NULL) && !jitcore_supply(request, NULL, NULL));
    if (supplies++) CHECK(jitcore_supply(request, callee, NULL));
}

static uint64_t fail(void *context, const char *name, const char *message) {
    CHECK(context && strcmp(name, "entry") == 0 && strstr(message, "callee"));
    return failures++ ? (uint64_t)one : 0;
}

int main(int count, char **paths) {
    CHECK(count == 3);
    JitcoreInput caller = read_object(paths[1]), callee = read_object(paths[2]);
    JitcoreEngine *engine = jitcore_engine_new(NULL, NULL);
    CHECK(!jitcore_namespace_new(NULL, NULL, &error) && refused("engine is NULL"));
    JitcoreNamespace *base = jitcore_namespace_new(engine, NULL, NULL);
    JitcoreNamespaceOptions options = {sizeof options, "top", &base, 1, resolve, supply, fail, &callee, 1 << 9};
    CHECK(!jitcore_namespace_new(engine, &options, &error) && refused("JITCORE_NAMESPACE_ flag"));
    options.flags = JITCORE_NAMESPACE_DEFER_CONSTRUCTORS;
    JitcoreNamespace *space = jitcore_namespace_new(engine, &options, NULL);
    jitcore_engine_dispose(engine);

    JitcoreDefinition host = {"host", (uint64_t)forty, 0}, declared = {"callee", 0, JITCORE_DEFINITION_FUNCTION};
    CHECK(jitcore_namespace_define(base, &host, 1, 0, NULL));
    CHECK(!jitcore_namespace_declare(base, &declared, 1, 7, false, 0, &error) && refused("no supplier"));
    CHECK(jitcore_namespace_dispose(base, NULL));
    host.flags = 1 << 9;
    CHECK(!jitcore_namespace_define(space, &host, 1, 0, &error) && refused("JITCORE_DEFINITION_ flag"));
    CHECK(!jitcore_namespace_add(space, &caller, 99, &error) && refused("99 is not a group"));
    CHECK(!jitcore_namespace_add(NULL, &caller, 0, &error) && refused("space is NULL"));

    uint64_t first = jitcore_namespace_add(space, &caller, 0, &error), lazy, address = 5;
    memset((void *)caller.data, 0, caller.len);
    CHECK(first && !error && jitcore_namespace_contains(space, "entry") && !jitcore_namespace_contains(space, NULL));
    CHECK(jitcore_namespace_lookup_lazy(space, "entry", &lazy, NULL, NULL));
    CHECK(((Entry *)lazy)() == 0 && ((Entry *)lazy)() == 1);
    uint64_t second = jitcore_namespace_declare(space, &declared, 1, 7, false, 0, NULL);
    CHECK(!jitcore_namespace_lookup(space, "entry", &address, NULL, &error) && refused("gave nothing") && address == 5);
    CHECK(jitcore_namespace_link(space, second, NULL) && supplies == 2 && ((Entry *)lazy)() == 42);
    CHECK(jitcore_namespace_initialize(space, NULL) && jitcore_namespace_finalize(space, NULL));

    JitcoreLibrary *library;
    CHECK(!jitcore_namespace_lookup(space, "sin", NULL, NULL, &error) && refused("the resolver failed for 'sin'"));
    CHECK(jitcore_namespace_lookup(space, "asked", &address, &library, NULL) && address == (uint64_t)one && !library);
    CHECK(jitcore_namespace_lookup(space, "entry", &address, &library, NULL) && entry_of(library) == (Entry *)address);
    CHECK(jitcore_namespace_merge(space, first, second, NULL) && jitcore_namespace_remove(space, second, NULL));
    CHECK(!jitcore_namespace_remove(space, 0, &error) && refused("0 is not a group"));
    CHECK(!jitcore_namespace_lookup(space, "entry", NULL, NULL, &error) && refused("'top' does not define 'entry'"));
    CHECK(jitcore_namespace_dispose(space, NULL) && jitcore_namespace_dispose(NULL, NULL));
    CHECK(((Entry *)address)() == 42 && jitcore_library_dispose(library, NULL));
}
