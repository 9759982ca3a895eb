/* Links the system's static SQLite into this process, runs a query, and unloads it. */
#include <jitcore.h>
#include <stdio.h>
#include <string.h>

typedef int Row(void *context, int count, char **values, char **names);

static int print_row(void *context, int count, char **values, char **names) {
    (void)context;
    for (int column = 0; column < count; column++) printf("%s = %s\n", names[column], values[column]);
    return 0;
}

static int fail(char *error) {
    fprintf(stderr, "sqlite: %s\n", error);
    jitcore_string_dispose(error);
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PATH/TO/libsqlite3.a\n", argv[0]);
        return 2;
    }
    char *error;
    JitcoreEngine *engine = jitcore_engine_new(NULL, &error);
    if (!engine) return fail(error);

    JitcoreInput inputs[] = {
        {JITCORE_INPUT_FILE, argv[1], strlen(argv[1]), NULL},
        {JITCORE_INPUT_FILE, "libm.so.6", strlen("libm.so.6"), NULL},
        {JITCORE_INPUT_PROCESS, NULL, 0, NULL},
    };
    /* The exports decide which members of the archive are loaded. */
    JitcoreSymbol api[] = {{"sqlite3_open", 0}, {"sqlite3_exec", 0}, {"sqlite3_close", 0}, {"sqlite3_shutdown", 0}};
    JitcoreLibrary *sqlite = jitcore_link(engine, "sqlite", inputs, 3, NULL, 0, api, 4, &error);
    if (!sqlite) return fail(error);

    int (*open)(const char *, void **) = (int (*)(const char *, void **))api[0].address;
    int (*exec)(void *, const char *, Row *, void *, char **) =
        (int (*)(void *, const char *, Row *, void *, char **))api[1].address;
    int (*close)(void *) = (int (*)(void *))api[2].address;
    int (*shutdown)(void) = (int (*)(void))api[3].address;

    const char *query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) "
                        "SELECT sum(i) AS sum, sqrt(max(i)) AS root FROM n";
    void *db;
    int status = open(":memory:", &db) || exec(db, query, print_row, NULL, NULL) || close(db) || shutdown();

    if (!jitcore_library_dispose(sqlite, &error)) return fail(error);
    jitcore_engine_dispose(engine);
    return status;
}
