/* The C functions for blocks: their conventions, and the registers that a stub keeps. */
#include "check.h"

#define REFUSED(call, text)                            \
    do {                                               \
        CHECK(!(call) && error && strstr(error, text)); \
        jitcore_string_dispose(error);                 \
    } while (0)

static JitcoreCodeCache *cache;
static char *error;
static int asked;

#ifdef __x86_64__
#define WIDE __attribute__((target("avx")))
#define HAS_WIDE __builtin_cpu_supports("avx")
typedef double Vector __attribute__((vector_size(32)));
#else
#define WIDE
#define HAS_WIDE 1
typedef double Vector __attribute__((vector_size(16)));
#endif
#define LAST_LANE (sizeof(Vector) / sizeof(double) - 1)

WIDE __attribute__((noipa)) static double weigh(long a, long b, long c, long d, long e, long f, long g, long h, long i,
                  double j, double k, double l, double m, double n, double o, double p, Vector q, double r) {
    double all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q[0], q[LAST_LANE], r}, sum = 0;
    for (size_t index = 0; index < sizeof all / sizeof *all; index++) sum = 3 * sum + all[index];
    return sum;
}

WIDE __attribute__((noipa)) static double call_with(__typeof__(weigh) *function, long x) {
    Vector vector = {x + 17};
    vector[LAST_LANE] = x + 18;
    return function(x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, x + 9, x + 10, x + 11, x + 12, x + 13,
                    x + 14, x + 15, x + 16, vector, x + 19);
}

static uint64_t asked_at;

static void overwrite_arguments(void *context, const JitcoreStubCall *call) {
    CHECK(context == &asked && call->value == 5 && call->register_count >= 16);
    asked++;
    asked_at = call->address;
    call_with(weigh, 1000);
}

static void check_stub(void) {
    JitcoreStubOptions options = {.size = sizeof options, .value = 5};
    JitcoreEntry stub;
    uint64_t calls;
    REFUSED(jitcore_stub_new(cache, &options, &stub, &error), "no target");
    options.fallback = (JitcoreTarget){.kind = JITCORE_TARGET_ADDRESS, .value = (uint64_t)weigh};
    CHECK(jitcore_stub_new(cache, &options, &stub, &error));
    for (int call = 1; call <= 3 && HAS_WIDE; call++) {
        CHECK(call_with((__typeof__(weigh) *)stub.address, call) == call_with(weigh, call) && asked == (call >= 2));
        CHECK(jitcore_stub_calls(cache, stub.id, &calls, &error) && calls == (uint64_t)call);
        CHECK(asked_at == (asked ? stub.address : 0) && jitcore_stub_calls(cache, stub.id, NULL, &error));
    }
    CHECK(jitcore_stub_retarget(cache, stub.id, NULL, &error) && jitcore_stub_free(cache, stub.id, &error));
    REFUSED(jitcore_stub_free(cache, stub.id, &error), "no longer exists");
}

static void check_blocks(void) {
    static const char bytes[5000];
    uint64_t owner = jitcore_owner_new(cache, 9, false, &error), draft = jitcore_draft_new(cache, &error), freed;
    uint32_t kind = jitcore_assumption_kind(cache, "constant", false, &error);
    JitcoreCode code = {.inline_part = {.data = bytes, .len = sizeof bytes}, .owner = owner, .name = "zeros"};
    JitcoreEntry entry, found;
    REFUSED(jitcore_block_publish(cache, 0, &code, &entry, &error), "code->size");
    code.size = sizeof code;
    code.exit.kind = 99;
    REFUSED(jitcore_block_publish(cache, 0, &code, &entry, &error), "JITCORE_TARGET_");
    code.exit.kind = JITCORE_TARGET_OWN;
    REFUSED(jitcore_block_publish(NULL, 0, &code, &entry, &error), "cache is NULL");
    REFUSED(jitcore_block_publish(cache, 0, &code, NULL, &error), "entry is NULL");
    REFUSED(jitcore_block_publish(cache, 0, &code, &entry, &error), "code limit");
    CHECK(entry.refusal == JITCORE_REFUSAL_CODE_LIMIT && !entry.id);

    code.inline_part.len = 8;
    REFUSED(jitcore_draft_assume(cache, draft, 0, 1, &error), "no kind");
    CHECK(jitcore_draft_assume(cache, draft, kind, 1, &error) && jitcore_invalidate_kind(cache, kind, NULL, &error));
    CHECK(!jitcore_block_publish(cache, draft, &code, &entry, NULL) && entry.refusal == JITCORE_REFUSAL_INVALIDATED);
    CHECK(jitcore_draft_discard(cache, draft, &error));
    CHECK(!jitcore_block_publish(cache, draft, &code, &entry, NULL) && entry.refusal == JITCORE_REFUSAL_STALE);
    CHECK(jitcore_block_publish(cache, 0, &code, &entry, &error) && !error && !entry.refusal);

    JitcoreBlockInfo info;
    size_t count;
    CHECK(jitcore_block_find(cache, owner, 0, 0, &found, &error) && found.address == entry.address);
    CHECK(jitcore_block_find(cache, owner, 0, 1, &found, &error) && !found.id);
    CHECK(jitcore_owner_blocks(cache, owner, NULL, 0, &count, &error) && count == 1);
    CHECK(jitcore_block_at(cache, entry.address, &info) && info.owner_value == 9 && info.inline_len == 8 && info.valid);
    char *name = jitcore_block_name(cache, entry.id, &error);
    CHECK(!strcmp(name, "zeros"));
    jitcore_string_dispose(name);
    JitcoreListing *listing = jitcore_disassemble_block(cache, entry.id, &error);
    const JitcoreInstruction *first = jitcore_listing_instructions(listing, NULL);
    CHECK(first && first->address == info.inline_address && !strcmp(first->label, "zeros"));
    jitcore_listing_dispose(listing);
    CHECK(jitcore_owner_blocks(cache, owner, NULL, 9, &count, &error) && count == 1);
    CHECK(jitcore_invalidate_block(cache, entry.id, NULL, &error));
    CHECK(jitcore_block_info(cache, entry.id, &info, &error) && !info.valid);
    JitcoreStubOptions lazy = {.size = sizeof lazy, .fallback = {.kind = JITCORE_TARGET_ADDRESS, .value = (uint64_t)abort}};
    JitcoreTarget dead = {.kind = JITCORE_TARGET_BLOCK, .value = entry.id};
    CHECK(jitcore_stub_new(cache, &lazy, &found, &error));
    CHECK(!jitcore_stub_retarget(cache, found.id, &dead, &error) && jitcore_error_kind(error) == JITCORE_ERROR_INVALIDATED);
    jitcore_string_dispose(error);
    CHECK(jitcore_stub_retarget(cache, found.id, NULL, &error));
    lazy.root_registers = 1;
    REFUSED(jitcore_stub_new(cache, &lazy, &found, &error), "how it is entered");
    /* The block with its entry and padding, and the stub that was freed before. */
    CHECK(jitcore_cache_reclaim(cache, jitcore_cache_epoch(cache), NULL, 0, &freed, &error) && freed == 24 + 16);
    REFUSED(jitcore_block_free(cache, entry.id, &error), "no longer exists");
    REFUSED(jitcore_disassemble_block(cache, entry.id, &error), "no longer exists");

    JitcoreCacheTotals totals = {.size = offsetof(JitcoreCacheTotals, inline_bytes), .inline_bytes = 7};
    CHECK(jitcore_cache_totals(cache, &totals, &error) && totals.code_limit == 4096 && totals.inline_bytes == 7);
    REFUSED(jitcore_cache_report(cache, 9, 0, &error), "JITCORE_REPORT_");
    REFUSED(jitcore_cache_visit_objects(cache, 0, JITCORE_OBJECTS_KEYS, NULL, NULL, &error), "visit is NULL");
}

int main(void) {
    JitcoreCacheOptions options = {
        .size = sizeof options, .code_limit = 4096, .compile = overwrite_arguments, .context = &asked};
    CHECK((cache = jitcore_cache_new(&options, &error)));
    check_stub();
    check_blocks();
    jitcore_cache_dispose(cache);
    jitcore_cache_dispose(NULL);
}
