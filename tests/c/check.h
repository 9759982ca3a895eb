/* What the test hosts share. */
#pragma once
#define _GNU_SOURCE 1
#include <jitcore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                     \
    do {                                                                     \
        if (!(condition)) {                                                  \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            _exit(1);                                                        \
        }                                                                    \
    } while (0)

typedef long Entry(void);

static inline JitcoreInput read_object(const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    size_t len = ftell(file);
    void *data = malloc(len);
    rewind(file);
    CHECK(fread(data, 1, len, file) == len);
    fclose(file);
    JitcoreInput input = {JITCORE_INPUT_OBJECT, data, len, path};
    return input;
}

/* Links one object with the process visible. */
static inline JitcoreLibrary *must_link(JitcoreEngine *engine, const char *name, JitcoreInput object) {
    JitcoreInput inputs[] = {object, {JITCORE_INPUT_PROCESS, NULL, 0, NULL}};
    char *error;
    JitcoreLibrary *library = jitcore_link(engine, name, inputs, 2, NULL, 0, NULL, 0, &error);
    if (!library) fprintf(stderr, "%s\n", error);
    CHECK(library);
    return library;
}

static inline Entry *entry_of(JitcoreLibrary *library) {
    uint64_t address = jitcore_library_symbol(library, "entry");
    CHECK(address);
    return (Entry *)address;
}

static inline int status_of(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}
