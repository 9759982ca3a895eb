/* A bytecode VM with a JIT built on jitcore's blocks: `make example NAME=vm`.
 *
 * A method turns an accumulator into another. The program redefines a method and a constant, and compacts the heap,
 * while compiled frames are on the stack. It runs once interpreted and once with the JIT, and the results must agree.
 */
#include <jitcore.h>
#include <stdio.h>
#include <stdlib.h>

#include "vm/emit.h"

/* ---- The language ---- */

typedef enum { ADD, ADD_CONSTANT, ADD_BOX, ABSOLUTE, SEND, TICK, RETURN } Opcode;
typedef struct { Opcode opcode; long operand; } Instruction;
typedef struct { long value; } Box;

typedef struct {
    const char *name;
    Instruction code[8];
    uint64_t owner;
    JitcoreEntry stub;
} Method;

enum { MAIN, STEP, SELECTORS, BOXES = 2, ROUNDS = 400 };

static Method methods[] = {
    {.name = "main", .code = {{SEND, STEP}, {TICK, 0}, {ADD_CONSTANT, 0}, {SEND, STEP}, {ADD_BOX, 0}, {RETURN, 0}}},
    {.name = "step", .code = {{ADD, -30}, {ABSOLUTE, 0}, {ADD_BOX, 1}, {RETURN, 0}}},
    {.name = "step, redefined", .code = {{ADD_CONSTANT, 0}, {ADD_BOX, 0}, {ADD, 7}, {RETURN, 0}}},
};

static struct {
    Method *table[SELECTORS];
    long constants[1], ticks;
    Box spaces[2][BOXES], *boxes;
} vm;

/* ---- The JIT's state. Without a cache, the VM only interprets. ---- */

static JitcoreCodeCache *cache;
static uint32_t method_lookup, constant_value;
static uint64_t *compiled_instructions, *interpreted_instructions;
static char *error;

static void check(bool succeeded) {
    if (succeeded) return;
    fprintf(stderr, "vm: %s\n", error);
    exit(1);
}

/* ---- The runtime ---- */

static void forward(void *from, uint64_t *objects, size_t count) {
    for (size_t i = 0; i < count; i++) objects[i] = (uint64_t)(vm.boxes + ((Box *)objects[i] - (Box *)from));
}

/* Moves every box to the other space, and wrecks the old one. */
static void compact(void) {
    Box *from = vm.boxes;
    vm.boxes = vm.spaces[from == vm.spaces[0]];
    memcpy(vm.boxes, from, sizeof vm.spaces[0]);
    memset(from, 0x55, sizeof vm.spaces[0]);
    if (cache) check(jitcore_cache_visit_objects(cache, 0, JITCORE_OBJECTS_EMBEDDED, forward, from, &error));
}

/* Changes the world now and then. A fact is changed first, and then invalidated. */
static long tick(long accumulator) {
    vm.ticks++;
    if (vm.ticks % 17 == 0) compact();
    if (vm.ticks % 60 == 0) {
        vm.constants[0] += 1000;
        if (cache) check(jitcore_invalidate_key(cache, constant_value, 0, NULL, &error));
    }
    if (vm.ticks == 210) {
        vm.table[STEP] = &methods[2];
        if (cache) check(jitcore_invalidate_key(cache, method_lookup, STEP, NULL, &error));
    }
    return accumulator;
}

static long invoke(long accumulator, Method *method);

static long interpret_from(long accumulator, Method *method, long pc) {
    for (;; pc++) {
        long operand = method->code[pc].operand;
        if (cache) ++*interpreted_instructions;
        switch (method->code[pc].opcode) {
        case ADD: accumulator += operand; break;
        case ADD_CONSTANT: accumulator += vm.constants[operand]; break;
        case ADD_BOX: accumulator += vm.boxes[operand].value; break;
        case ABSOLUTE: accumulator = labs(accumulator); break;
        case SEND: accumulator = invoke(accumulator, vm.table[operand]); break;
        case TICK: accumulator = tick(accumulator); break;
        case RETURN: return accumulator;
        }
    }
}

static long interpret(long accumulator, Method *method) { return interpret_from(accumulator, method, 0); }

/* A method's stub leads to the interpreter until there is compiled code. */
static long invoke(long accumulator, Method *method) {
    return (cache ? (long (*)(long, Method *))method->stub.address : interpret)(accumulator, method);
}

/* ---- The compiler ---- */

static uint64_t *counter(uint32_t kind, const char *name) {
    uint64_t *address = jitcore_counter(cache, kind, name, &error);
    check(address);
    return address;
}

/* Emits cold code that finishes the method in the interpreter. */
static JitcoreTarget side_exit(Emitter *e, Method *method, long pc, const char *reason) {
    JitcoreTarget start = target(JITCORE_TARGET_OWN, position(e, OUTLINED));
    e->part = OUTLINED;
    emit_increment(e, counter(JITCORE_COUNTER_SIDE_EXIT, reason));
    emit_argument(e, 1, (uint64_t)method);
    emit_argument(e, 2, pc);
    emit_call(e, target(JITCORE_TARGET_ADDRESS, (uint64_t)interpret_from));
    emit_return(e);
    e->part = INLINE;
    return start;
}

/* Each assumption is made before the fact is read. After a call the block may be invalid, so a resume point follows. */
static void compile_instruction(Emitter *e, uint64_t draft, Method *method, long pc) {
    Opcode opcode = method->code[pc].opcode;
    long operand = method->code[pc].operand;
    if (opcode == ABSOLUTE) emit_jump_if_negative(e, side_exit(e, method, pc, "negative value"));
    emit_increment(e, compiled_instructions);
    switch (opcode) {
    case ADD: emit_add(e, operand); break;
    case ADD_CONSTANT:
        check(jitcore_draft_assume(cache, draft, constant_value, operand, &error));
        emit_add(e, vm.constants[operand]);
        break;
    case ADD_BOX: emit_add_field(e, &vm.boxes[operand]); break;
    case ABSOLUTE: break;
    case SEND:
        check(jitcore_draft_assume(cache, draft, method_lookup, operand, &error));
        emit_argument(e, 1, (uint64_t)vm.table[operand]);
        emit_call(e, target(JITCORE_TARGET_STUB, vm.table[operand]->stub.id));
        break;
    case TICK: emit_call(e, target(JITCORE_TARGET_ADDRESS, (uint64_t)tick)); break;
    case RETURN: emit_return(e); break;
    }
    if (opcode == SEND || opcode == TICK) emit_resume_point(e, side_exit(e, method, pc + 1, "invalidated in a call"));
}

/* Called when a method's stub reaches its threshold. */
static void compile(void *context, const JitcoreStubCall *call) {
    (void)context;
    Method *method = (Method *)call->owner_value;
    uint64_t draft = jitcore_draft_new(cache, &error);
    Emitter e = {0};
    uint32_t pc = 0;
    emit_enter(&e);
    do compile_instruction(&e, draft, method, pc);
    while (method->code[pc++].opcode != RETURN);

    JitcoreCode code = {
        .size = sizeof code,
        .inline_part = {.data = e.bytes[INLINE], .len = e.len[INLINE]},
        .outlined_part = {.data = e.bytes[OUTLINED], .len = e.len[OUTLINED]},
        .exit = target(JITCORE_TARGET_STUB, call->stub), /* Invalid code goes back to counting calls. */
        .references = e.references, .reference_count = e.reference_count,
        .resume_points = e.resume_points, .resume_point_count = e.resume_point_count,
        .objects = e.objects, .object_count = e.object_count,
        .owner = call->owner, .bytecode_end = pc, .name = method->name,
    };
    JitcoreEntry block;
    check(jitcore_block_publish(cache, draft, &code, &block, &error));
    JitcoreTarget compiled = target(JITCORE_TARGET_BLOCK, block.id);
    check(jitcore_stub_retarget(cache, call->stub, &compiled, &error));
}

static void report_invalidation(void *context, const JitcoreInvalidated *blocks, size_t count) {
    (void)context;
    for (size_t i = 0; i < count; i++)
        printf("tick %ld invalidates %s\n", vm.ticks, ((Method *)blocks[i].owner_value)->name);
}

static void start_jit(void) {
    JitcoreCacheOptions options = {.size = sizeof options, .on_invalidate = report_invalidation, .compile = compile};
    check((cache = jitcore_cache_new(&options, &error)));
    check((method_lookup = jitcore_assumption_kind(cache, "method lookup", false, &error)));
    check((constant_value = jitcore_assumption_kind(cache, "constant", false, &error)));
    compiled_instructions = counter(JITCORE_COUNTER_COMPILED_INSTRUCTIONS, "");
    interpreted_instructions = counter(JITCORE_COUNTER_INTERPRETED_INSTRUCTIONS, "");
    for (Method *method = methods; method < methods + sizeof methods / sizeof *methods; method++) {
        check((method->owner = jitcore_owner_new(cache, (uint64_t)method, false, &error)));
        JitcoreStubOptions stub = {.size = sizeof stub, .owner = method->owner};
        stub.fallback = target(JITCORE_TARGET_ADDRESS, (uint64_t)interpret);
        check(jitcore_stub_new(cache, &stub, &method->stub, &error));
    }
}

/* ---- The program ---- */

static void run(long results[ROUNDS]) {
    vm = (__typeof__(vm)){.table = {&methods[0], &methods[1]}, .constants = {100}, .spaces = {{{3}, {5}}}};
    vm.boxes = vm.spaces[0];
    for (long round = 0; round < ROUNDS; round++) {
        results[round] = invoke(round, vm.table[MAIN]);
        /* No compiled frame is on the stack here, so dead code can be reused. */
        if (cache) check(jitcore_cache_reclaim(cache, 0, NULL, 0, NULL, &error));
    }
}

int main(void) {
    long expected[ROUNDS], results[ROUNDS];
    run(expected);
    start_jit();
    run(results);
    for (int round = 0; round < ROUNDS; round++) {
        if (results[round] == expected[round]) continue;
        fprintf(stderr, "round %d: the JIT gives %ld, the interpreter %ld\n", round, results[round], expected[round]);
        return 1;
    }
    char *report = jitcore_cache_report(cache, JITCORE_REPORT_TABLE, 10, &error);
    check(report);
    printf("all %d results agree with the interpreter's\n\n%s", ROUNDS, report);
    jitcore_string_dispose(report);
    jitcore_cache_dispose(cache);
}
