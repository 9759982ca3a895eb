/* Counts the membarrier calls that jitcore makes, by standing in for libc's `syscall`. */
#include "check.h"

#include <dlfcn.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BLOCKS = 100 };

static int barriers;

long syscall(long number, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++) words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_membarrier) {
        barriers += (int)words[0] == MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE;
        return 0;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static int take_barriers(void) {
    int count = barriers;
    barriers = 0;
    return count;
}

static void *rest(void *nothing) { return pause(), nothing; }

static void move_all(void *context, uint64_t *objects, size_t count) {
    (void)context;
    for (size_t i = 0; i < count; i++) objects[i] += 8;
}

/* Only a branch that has skipped its stub could take a thread to the wrong place. */
static void lazy_branch(JitcoreCodeCache *cache) {
#ifdef __x86_64__
    static const uint8_t jump[] = {0xe9, 0, 0, 0, 0};
#else
    static const uint32_t jump[] = {0x14000000};
#endif
    JitcoreEntry stub, blocks[2];
    JitcoreStubOptions options = {.size = sizeof options, .fallback = {.kind = JITCORE_TARGET_ADDRESS, .value = (uint64_t)abort}};
    CHECK(jitcore_stub_new(cache, &options, &stub, NULL));
    JitcoreReference branch = {sizeof jump - 4, JITCORE_REFERENCE_BRANCH, {.kind = JITCORE_TARGET_STUB, .value = stub.id}, 0};
    JitcoreCode code = {.size = sizeof code, .inline_part = {.data = jump, .len = sizeof jump}, .references = &branch, .reference_count = 1};
    for (int i = 0; i < 2; i++) CHECK(jitcore_block_publish(cache, 0, &code, &blocks[i], NULL));
    take_barriers();
    for (int i = 0; i < 2; i++) {
        CHECK(jitcore_stub_retarget(cache, stub.id, &(JitcoreTarget){.kind = JITCORE_TARGET_BLOCK, .value = blocks[i].id}, NULL));
        CHECK(take_barriers() == i);
    }
}

int main(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, rest, NULL) == 0);
    JitcoreCodeCache *cache = jitcore_cache_new(NULL, NULL);
    static const uint64_t bytes[2];
    JitcoreCode code = {
        .size = sizeof code,
        .inline_part = {.data = bytes, .len = sizeof bytes},
        .outlined_part = {.data = bytes, .len = sizeof bytes},
        .exit = {.kind = JITCORE_TARGET_OWN, .value = JITCORE_OUTLINED},
        .objects = (const uint32_t[]){8},
        .object_count = 1,
    };
    JitcoreEntry entry;
    for (int i = 0; i < BLOCKS; i++) CHECK(jitcore_block_publish(cache, 0, &code, &entry, NULL));
#ifdef __aarch64__
    CHECK(take_barriers() == BLOCKS);
#else
    CHECK(take_barriers() == 0);
#endif
    CHECK(jitcore_cache_visit_objects(cache, 0, JITCORE_OBJECTS_EMBEDDED, move_all, NULL, NULL));
    CHECK(take_barriers() == 1);
    uint64_t count;
    CHECK(jitcore_invalidate_all(cache, &count, NULL) && count == BLOCKS);
    CHECK(take_barriers() == 1);
    CHECK(jitcore_cache_reclaim(cache, 0, NULL, 0, &count, NULL) && count != 0);
    CHECK(take_barriers() == 0);
    lazy_branch(cache);
    jitcore_cache_dispose(cache);
}
