/* The conventions of the header, from C. abi OBJECT, whose `entry` returns what `supplied` does. */
#include "check.h"

static long forty_two(void) { return 42; }

static bool resolve(void *context, const char *name, uint64_t *address) {
    ++*(int *)context;
    *address = (uint64_t)forty_two;
    return strcmp(name, "supplied") == 0;
}

#define REFUSED(call, fragment)                   \
    do {                                          \
        char *error = NULL;                       \
        CHECK(!(call));                           \
        CHECK(error && strstr(error, fragment)); \
        jitcore_string_dispose(error);            \
    } while (0)

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int asked = 0;
    JitcoreOptions options = {0};
    REFUSED(jitcore_engine_new(&options, &error), "size");
    struct { JitcoreOptions known; long newer; } future = {{.size = sizeof future}, 1};
    REFUSED(jitcore_engine_new(&future.known, &error), "does not know");
    options.size = sizeof options.size;
    options.resolver = resolve;
    options.resolver_context = &asked;
    JitcoreEngine *older = jitcore_engine_new(&options, NULL);
    options.size = sizeof options;
    JitcoreEngine *engine = jitcore_engine_new(&options, NULL);
    CHECK(older && engine);

    JitcoreInput object = read_object(argv[1]), no_data = {JITCORE_INPUT_OBJECT, NULL, 9, NULL}, odd = {99, "", 0, NULL};
    JitcoreSymbol exports[] = {{"entry", 7}, {"absent", 7}}, nameless = {NULL, 0};
    uint64_t address = 7;
    REFUSED(jitcore_link(older, "a", &object, 1, NULL, 0, NULL, 0, &error), "supplied");
    REFUSED(jitcore_link(NULL, "a", &object, 1, NULL, 0, NULL, 0, &error), "engine is NULL");
    REFUSED(jitcore_link(engine, NULL, &object, 1, NULL, 0, NULL, 0, &error), "name is NULL");
    REFUSED(jitcore_link(engine, "a", NULL, 1, NULL, 0, NULL, 0, &error), "inputs is NULL");
    REFUSED(jitcore_link(engine, "a", &object, SIZE_MAX, NULL, 0, NULL, 0, &error), "impossibly long");
    REFUSED(jitcore_link(engine, "a", &no_data, 1, NULL, 0, NULL, 0, &error), "data is NULL");
    REFUSED(jitcore_link(engine, "a", &odd, 1, NULL, 0, NULL, 0, &error), "99");
    REFUSED(jitcore_link(engine, "a", &object, 1, NULL, 1, NULL, 0, &error), "imports is NULL");
    REFUSED(jitcore_link(engine, "a", &object, 1, &nameless, 1, NULL, 0, &error), "import's name");
    REFUSED(jitcore_link(engine, "a", &object, 1, NULL, 0, &nameless, 1, &error), "export's name");
    CHECK(asked == 0);
    REFUSED(jitcore_link(engine, "a", &object, 1, NULL, 0, exports, 2, &error), "absent");
    CHECK(!jitcore_link(engine, "a", &odd, 1, NULL, 0, NULL, 0, NULL));
    CHECK(exports[0].address == 7 && asked == 1);

    char *no_error = (char *)&asked;
    JitcoreLibrary *library = jitcore_link(engine, "a", &object, 1, NULL, 0, exports, 1, &no_error);
    CHECK(library && !no_error);
    memset((void *)object.data, 0, object.len);
    free((void *)object.data);
    CHECK(((Entry *)exports[0].address)() == 42);

    REFUSED(jitcore_lookup(NULL, "a", "entry", &address, &error), "engine is NULL");
    REFUSED(jitcore_lookup(engine, NULL, "entry", &address, &error), "library is NULL");
    REFUSED(jitcore_lookup(engine, "a", NULL, &address, &error), "symbol is NULL");
    REFUSED(jitcore_lookup(engine, "a", "entry", NULL, &error), "address is NULL");
    REFUSED(jitcore_lookup(engine, "b", "entry", &address, &error), "no such library");
    REFUSED(jitcore_lookup(engine, "a", "supplied", &address, &error), "does not define");
    CHECK(address == 7);
    CHECK(!jitcore_library_symbol(NULL, "entry") && !jitcore_library_symbol(library, NULL));
    CHECK(!jitcore_library_symbol(library, "") && !jitcore_library_symbols(NULL, NULL, 0));

    JitcoreSymbolInfo info;
    CHECK(jitcore_library_symbols(library, NULL, 0) == 1 && jitcore_library_symbols(library, &info, 1) == 1);
    uint64_t both[] = {7, 7};
    CHECK(jitcore_library_symbols(library, NULL, 9) == 1 && !jitcore_library_find_all(library, NULL, 2, both));
    CHECK(jitcore_library_find_all(library, "absent\0entry", 2, both) == 1 && !both[0] && both[1] == info.address);
    CHECK(!strcmp(info.name, "entry") && info.kind == JITCORE_SYMBOL_FUNCTION && info.size > 0);
    JitcoreLibrary *second = jitcore_lookup(engine, "a", "entry", &address, NULL);
    CHECK(second && address == exports[0].address && address == info.address);
    CHECK(jitcore_library_dispose(library, NULL) && jitcore_library_dispose(NULL, NULL));
    jitcore_engine_dispose(engine);
    jitcore_engine_dispose(older);
    jitcore_engine_dispose(NULL);
    jitcore_string_dispose(NULL);
    CHECK(entry_of(second)() == 42 && jitcore_library_dispose(second, NULL));
    return 0;
}
