/* A REPL for functions of one number, `n`, in prefix notation. Each line becomes a module of one namespace.
 *
 *     def even if n odd - n 1 1     defines a function, or defines it again
 *     even 10                       prints a value
 *     forget even                   removes the newest definition of a name */
#include <jitcore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *ir;
static char declarations[1 << 16];
static int last_value;

/* Writes the IR for one expression, and gives the number of its value. */
static int expression(const char *self, const char *word) {
#define OPERAND() expression(self, strtok(NULL, " \n"))
    int v = ++last_value;
    if (!word) return v; /* The compiler reports the value as undefined. */
    if (strspn(word, "0123456789") || strcmp(word, "n") == 0) {
        fprintf(ir, "%%v%d = add i64 0, %s%s\n", v, *word == 'n' ? "%" : "", word);
    } else if (strchr("+-*", *word)) {
        int left = OPERAND(), right = OPERAND();
        fprintf(ir, "%%v%d = %s i64 %%v%d, %%v%d\n", v, *word == '+' ? "add" : *word == '-' ? "sub" : "mul", left, right);
    } else if (strcmp(word, "if") == 0) {
        fprintf(ir, "switch i64 %%v%d, label %%arm%d.0 [i64 0, label %%arm%d.1]\n", OPERAND(), v, v);
        for (int arm = 0; arm < 2; arm++) {
            fprintf(ir, "arm%d.%d:\n", v, arm);
            fprintf(ir, "store i64 %%v%d, ptr %%result\nbr label %%end%d\n", OPERAND(), v);
        }
        fprintf(ir, "end%d:\n%%v%d = load i64, ptr %%result\n", v, v);
    } else {
        char declaration[256];
        snprintf(declaration, sizeof declaration, "declare i64 @%.200s(i64)\n", word);
        if (strcmp(word, self) != 0 && !strstr(declarations, declaration)) strcat(declarations, declaration);
        fprintf(ir, "%%v%d = call i64 @%s(i64 %%v%d)\n", v, word, OPERAND());
    }
    return v;
}

/* Adds a function, and gives its group. Nothing is compiled yet. */
static uint64_t define(JitcoreNamespace *space, const char *name, const char *first_word, char **error) {
    char *text;
    size_t len;
    ir = open_memstream(&text, &len);
    *declarations = 0;
    fprintf(ir, "define i64 @%s(i64 %%n) {\n%%result = alloca i64\n", name);
    fprintf(ir, "ret i64 %%v%d\n}\n%s", expression(name, first_word), declarations);
    fclose(ir);
    uint64_t group = jitcore_namespace_add(space, &(JitcoreInput){JITCORE_INPUT_IR, text, len, name}, 0, error);
    free(text);
    return group;
}

static uint64_t on_failure(void *context, const char *name, const char *message) {
    (void)context;
    printf("cannot call %s: %s\n", name, message);
    return 0;
}

int main(void) {
    JitcoreEngine *engine = jitcore_engine_new(&(JitcoreOptions){.size = sizeof(JitcoreOptions), .level = JITCORE_LEVEL_O0}, NULL);
    JitcoreNamespaceOptions options = {.size = sizeof options, .on_failure = on_failure, .flags = JITCORE_NAMESPACE_REDEFINABLE};
    JitcoreNamespace *space = jitcore_namespace_new(engine, &options, NULL);
    struct Defined { struct Defined *older; uint64_t group; char name[]; } *newest = NULL, *it;

    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        char *word = strtok(line, " \n"), *name, *error = NULL;
        uint64_t group, address;
        if (!word) continue;
        if (strcmp(word, "def") == 0 && (name = strtok(NULL, " \n"))) {
            if ((group = define(space, name, strtok(NULL, " \n"), &error)) && (it = malloc(sizeof *it + strlen(name) + 1))) {
                *it = (struct Defined){newest, group};
                strcpy((newest = it)->name, name);
            }
        } else if (strcmp(word, "forget") == 0 && (name = strtok(NULL, " \n"))) {
            struct Defined **link = &newest;
            while ((it = *link) && strcmp(it->name, name) != 0) link = &it->older;
            if (it) jitcore_namespace_remove(space, it->group, &error), *link = it->older, free(it);
        } else if ((group = define(space, "the.line", word, &error))) {
            if (jitcore_namespace_lookup(space, "the.line", &address, NULL, &error)) printf("%ld\n", ((long (*)(long))address)(0));
            jitcore_namespace_remove(space, group, NULL);
        }
        if (error) puts(error);
        jitcore_string_dispose(error);
    }
    jitcore_namespace_dispose(space, NULL);
    jitcore_engine_dispose(engine);
    for (; (it = newest); free(it)) newest = it->older;
}
