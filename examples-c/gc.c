/* A copying collector for guests/gc.ll. It collects at every allocation and poisons the old space, so one missed
 * root gives a wrong answer or a crash. */
#include <jitcore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Node {
    struct Node *moved_to;
    long numbers[4];
    struct Node *left, *right;
} Node;

/* With only two spaces, a stale pointer could be right again after two collections. */
enum { DEPTH = 8, SPACES = 61, SPACE_NODES = 2 << DEPTH };

static Node spaces[SPACES][SPACE_NODES];
static Node *space = spaces[0], *next = spaces[0];
static long collections, roots;

static void fail(char *error) {
    fprintf(stderr, "gc: %s\n", error);
    exit(1);
}

static Node *evacuate(Node *node) {
    if (!node) return NULL;
    if (!node->moved_to) {
        *next = *node;
        node->moved_to = next++;
    }
    return node->moved_to;
}

/* jitcore moves each derived pointer along with its base. */
static void visit(void *context, const JitcoreSlot *slot) {
    (void)context;
    Node **root = slot->address;
    *root = evacuate(*root);
    roots++;
}

static void collect(void) {
    Node *old = space, *old_end = next;
    space = next = spaces[++collections % SPACES];
    char *error;
    if (!jitcore_walk_roots(NULL, visit, NULL, &error)) fail(error);
    for (Node *node = space; node < next; node++) {
        node->left = evacuate(node->left);
        node->right = evacuate(node->right);
    }
    memset(old, 0xdb, (old_end - old) * sizeof *old);
}

static Node *allocate(void) {
    collect();
    return memset(next++, 0, sizeof *next);
}

/* Puts a host frame between two of the guest's. `volatile` keeps the call from becoming a jump. */
static Node *through_host(Node *(*function)(long), long argument) {
    Node *volatile result = function(argument);
    return result;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s IR-OR-OBJECT\n", argv[0]);
        return 2;
    }
    char *error;
    JitcoreOptions options = {.size = sizeof options, .passes = "rewrite-statepoints-for-gc"};
    JitcoreEngine *engine = jitcore_engine_new(&options, &error);
    if (!engine) fail(error);

    JitcoreInput input = {JITCORE_INPUT_FILE, argv[1], strlen(argv[1]), NULL};
    JitcoreSymbol imports[] = {{"allocate", (uint64_t)allocate}, {"through_host", (uint64_t)through_host}};
    JitcoreSymbol run = {"run", 0};
    JitcoreLibrary *library = jitcore_link(engine, "trees", &input, 1, imports, 2, &run, 1, &error);
    if (!library) fail(error);

    long sum = ((long (*)(long))run.address)(DEPTH), expected = 0;
    for (long depth = 1; depth <= DEPTH; depth++) expected = 2 * expected + 10 * depth;
    printf("sum %ld, expected %ld, after %ld collections that visited %ld roots\n", sum, expected, collections, roots);

    if (!jitcore_library_dispose(library, &error)) fail(error);
    jitcore_engine_dispose(engine);
    return sum != expected;
}
