/* A bytecode VM with a JIT built on jitcore's blocks: `make example NAME=vm`.
 *
 * A method turns an accumulator into another. It is compiled a block at a time, as each is reached. The program redefines
 * a method and a constant, and compacts the heap, while compiled frames are on the stack and while it compiles. It runs
 * once interpreted and once with the JIT, and the results must agree.
 */
#include <jitcore.h>
#include <stdio.h>
#include <stdlib.h>

#include "vm/emit.h"

/* ---- The language ---- */

typedef enum { ADD, ADD_CONSTANT, ADD_BOX, HOLD, ADD_HELD, ABSOLUTE, SEND, TICK, RETURN } Opcode;
typedef struct { Opcode opcode; long operand; } Instruction;
typedef struct { long value; } Box;

enum { MAIN, STEP, SELECTORS, BOXES = 2, LONGEST = 12, ROUNDS = 400 };

typedef struct {
    const char *name;
    Instruction code[LONGEST];
    uint64_t owner;
    /* The way into the compiled code for each instruction. The first is the method's entry. */
    JitcoreEntry stubs[LONGEST];
} Method;

static Method methods[] = {
    {.name = "main",
     .code = {{HOLD, 1}, {SEND, STEP}, {ABSOLUTE, 0}, {TICK, 0}, {ADD_CONSTANT, 0}, {SEND, STEP}, {ADD_HELD, 0},
              {ADD_BOX, 0}, {RETURN, 0}}},
    {.name = "step", .code = {{HOLD, 0}, {ADD, -30}, {ABSOLUTE, 0}, {ADD_HELD, 0}, {ADD_BOX, 1}, {RETURN, 0}}},
    {.name = "step, redefined", .code = {{ADD_CONSTANT, 0}, {ADD_BOX, 0}, {ADD, 7}, {RETURN, 0}}},
};

/* The interpreter's roots. */
typedef struct Activation { Box *held; struct Activation *caller; } Activation;

static struct {
    Method *table[SELECTORS];
    long constants[1], ticks;
    Box spaces[2][BOXES], *boxes;
    Activation *innermost;
} vm;

/* ---- The JIT's state. Without a cache, the VM only interprets. ---- */

/* An inline cache: a call, and the method that it passes. */
typedef struct { uint64_t block; uint32_t method_at, call_at; long selector; } Site;

static JitcoreCodeCache *cache;
static uint32_t constant_value;
static uint64_t *compiled_instructions, *interpreted_instructions;
static Site sites[64];
static size_t site_count;
static char *error;

static void check(bool succeeded) {
    if (succeeded) return;
    fprintf(stderr, "vm: %s\n", error);
    exit(1);
}

/* ---- The runtime ---- */

static Box *moved(Box *box, Box *from) { return box ? vm.boxes + (box - from) : NULL; }

static void move_embedded(void *from, uint64_t *objects, size_t count) {
    for (size_t i = 0; i < count; i++) objects[i] = (uint64_t)moved((Box *)objects[i], from);
}

static void move_root(void *from, const JitcoreSlot *slot) { *(Box **)slot->address = moved(*(Box **)slot->address, from); }

/* Moves every box to the other space, and wrecks the old one. */
static void compact(void) {
    Box *from = vm.boxes;
    vm.boxes = vm.spaces[from == vm.spaces[0]];
    memcpy(vm.boxes, from, sizeof vm.spaces[0]);
    memset(from, 0x55, sizeof vm.spaces[0]);
    for (Activation *it = vm.innermost; it; it = it->caller) it->held = moved(it->held, from);
    if (!cache) return;
    check(jitcore_cache_visit_objects(cache, 0, JITCORE_OBJECTS_EMBEDDED, move_embedded, from, &error));
    check(jitcore_walk_roots(NULL, move_root, from, &error));
}

/* No block assumes what a selector means. Its calls are patched instead. */
static void redefine(long selector, Method *method) {
    vm.table[selector] = method;
    for (Site *site = sites; site < sites + site_count; site++) {
        if (site->selector != selector || !jitcore_block_info(cache, site->block, NULL, NULL)) continue;
        JitcoreTarget entry = target(JITCORE_TARGET_STUB, method->stubs[0].id);
        check(jitcore_block_patch(cache, site->block, site->method_at, (uint64_t)method, &error));
        check(jitcore_block_retarget(cache, site->block, site->call_at, &entry, &error));
    }
}

/* Changes the world now and then. A fact is changed first, and then invalidated. */
static long tick(long accumulator) {
    vm.ticks++;
    if (vm.ticks % 17 == 0) compact();
    if (vm.ticks % 60 == 0) {
        vm.constants[0] += 1000;
        if (cache) check(jitcore_invalidate_key(cache, constant_value, 0, NULL, &error));
    }
    if (vm.ticks == 210) redefine(STEP, &methods[2]);
    return accumulator;
}

static long invoke(long accumulator, Method *method);

static long interpret_from(long accumulator, Method *method, long pc, Box *held) {
    Activation own = {held, vm.innermost};
    for (vm.innermost = &own;; pc++) {
        long operand = method->code[pc].operand;
        if (cache) ++*interpreted_instructions;
        switch (method->code[pc].opcode) {
        case ADD: accumulator += operand; break;
        case ADD_CONSTANT: accumulator += vm.constants[operand]; break;
        case ADD_BOX: accumulator += vm.boxes[operand].value; break;
        case HOLD: own.held = &vm.boxes[operand]; break;
        case ADD_HELD: accumulator += own.held->value; break;
        case ABSOLUTE: accumulator = labs(accumulator); break;
        case SEND: accumulator = invoke(accumulator, vm.table[operand]); break;
        case TICK: accumulator = tick(accumulator); break;
        case RETURN: vm.innermost = own.caller; return accumulator;
        }
    }
}

static long interpret(long accumulator, Method *method) { return interpret_from(accumulator, method, 0, NULL); }

/* A method's stub leads to the interpreter until there is compiled code. */
static long invoke(long accumulator, Method *method) {
    return (cache ? (long (*)(long, Method *))method->stubs[0].address : interpret)(accumulator, method);
}

/* ---- The compiler ---- */

static uint64_t *counter(uint32_t kind, const char *name) {
    uint64_t *address = jitcore_counter(cache, kind, name, &error);
    check(address);
    return address;
}

static JitcoreCode describe(const Emitter *e, const Method *method) {
    return (JitcoreCode){
        .size = sizeof(JitcoreCode),
        .inline_part = {.data = e->bytes[INLINE], .len = e->len[INLINE]},
        .outlined_part = {.data = e->bytes[OUTLINED], .len = e->len[OUTLINED]},
        .references = e->references, .reference_count = e->reference_count,
        .resume_points = e->resume_points, .resume_point_count = e->resume_point_count,
        .safepoints = e->safepoints, .safepoint_count = e->safepoint_count,
        .patchable = e->patchable, .patchable_count = e->patchable_count,
        .objects = e->objects, .object_count = e->object_count,
        .name = method->name, .flags = JITCORE_CODE_KEEPS_FRAME_POINTER,
    };
}

/* Finishes the method in the interpreter. */
static void emit_side_exit(Emitter *e, Method *method, long pc, const char *reason) {
    emit_increment(e, target(JITCORE_TARGET_ADDRESS, (uint64_t)counter(JITCORE_COUNTER_SIDE_EXIT, reason)));
    emit_argument(e, 1, (uint64_t)method);
    emit_argument(e, 2, pc);
    emit_held(e, 3);
    emit_call(e, target(JITCORE_TARGET_ADDRESS, (uint64_t)interpret_from), false);
    emit_return(e);
}

/* A lazy branch to an instruction. The first thread to take it compiles the block, while any others interpret. */
static JitcoreTarget lazily(Method *method, long pc) {
    if (!method->stubs[pc].id) {
        Emitter e = {0};
        emit_side_exit(&e, method, pc, "being compiled");
        JitcoreCode code = describe(&e, method);
        JitcoreEntry fallback;
        check(jitcore_block_publish(cache, 0, &code, &fallback, &error));
        JitcoreStubOptions stub = {
            .size = sizeof stub, .fallback = target(JITCORE_TARGET_BLOCK, fallback.id), .threshold = 1,
            .value = pc, .owner = method->owner,
            .entered = JITCORE_ENTERED_IN_FRAME, .root_slots = held_slot, .root_slot_count = 1,
        };
        check(jitcore_stub_new(cache, &stub, &method->stubs[pc], &error));
    }
    return target(JITCORE_TARGET_STUB, method->stubs[pc].id);
}

/* Each assumption is made before the fact is read. After a call the block may be invalid, so a resume point follows. */
static void compile_instruction(Emitter *e, uint64_t draft, Method *method, long pc) {
    Opcode opcode = method->code[pc].opcode;
    long operand = method->code[pc].operand;
    if (opcode == ABSOLUTE) {
        emit_jump_if_negative(e, target(JITCORE_TARGET_OWN, position(e, OUTLINED)));
        e->part = OUTLINED;
        emit_side_exit(e, method, pc, "negative value");
        e->part = INLINE;
    }
    emit_increment(e, target(JITCORE_TARGET_ADDRESS, (uint64_t)compiled_instructions));
    switch (opcode) {
    case ADD: emit_add(e, operand); break;
    case ADD_CONSTANT:
        check(jitcore_draft_assume(cache, draft, constant_value, operand, &error));
        emit_add(e, vm.constants[operand]);
        break;
    case ADD_BOX: emit_object(e, &vm.boxes[operand]), emit_add_field(e); break;
    case HOLD: emit_object(e, &vm.boxes[operand]), emit_hold(e); break;
    case ADD_HELD: emit_held(e, 1), emit_add_field(e); break;
    /* This ends the block. The next one is placed after it, and the jump goes. */
    case ABSOLUTE: emit_jump(e, lazily(method, pc + 1)); break;
    case SEND: {
        Site *site = &sites[site_count++];
        emit_padding(e);
        emit_argument(e, 1, (uint64_t)vm.table[operand]);
        *site = (Site){.block = draft, .method_at = allow_patch(e, 8), .selector = operand};
        site->call_at = emit_call(e, target(JITCORE_TARGET_STUB, vm.table[operand]->stubs[0].id), true);
        break;
    }
    case TICK: emit_call(e, target(JITCORE_TARGET_ADDRESS, (uint64_t)tick), false); break;
    case RETURN: emit_return(e); break;
    }
    if (opcode == SEND || opcode == TICK) emit_resume_point(e, lazily(method, pc + 1));
}

/* Called when a stub reaches its threshold. A compiler allocates, so the collector may run here too. */
static void compile(void *context, const JitcoreStubCall *call) {
    (void)context;
    compact();
    Method *method = (Method *)call->owner_value;
    uint64_t draft = jitcore_draft_new(cache, &error), runs = 0;
    Emitter e = {0};
    uint32_t pc = call->value;
    if (pc == 0) emit_enter(&e);
    emit_increment(&e, target(JITCORE_TARGET_DATA, 0));
    Opcode last;
    do compile_instruction(&e, draft, method, pc);
    while ((last = method->code[pc++].opcode) != RETURN && last != ABSOLUTE);

    JitcoreCode code = describe(&e, method);
    code.exit = target(JITCORE_TARGET_STUB, call->stub); /* Invalid code goes back to counting calls. */
    code.owner = call->owner, code.bytecode_start = call->value, code.bytecode_end = pc;
    code.data = &runs, code.data_len = sizeof runs;
    JitcoreEntry block;
    check(jitcore_block_publish(cache, draft, &code, &block, &error));
    JitcoreTarget compiled = target(JITCORE_TARGET_BLOCK, block.id);
    if (jitcore_stub_retarget(cache, call->stub, &compiled, &error)) return;
    /* In a VM with threads, another may have invalidated the block already. */
    check(jitcore_error_kind(error) == JITCORE_ERROR_INVALIDATED);
    jitcore_string_dispose(error);
    check(jitcore_stub_retarget(cache, call->stub, NULL, &error));
}

static void report_invalidation(void *context, const JitcoreInvalidated *blocks, size_t count) {
    (void)context;
    for (const JitcoreInvalidated *it = blocks; it < blocks + count; it++) {
        uint64_t runs;
        check(jitcore_block_data(cache, it->block, &runs, &error));
        printf("tick %ld invalidates %s from %u, which ran %ld times\n", vm.ticks, ((Method *)it->owner_value)->name,
               it->bytecode_start, *(long *)runs);
    }
}

static void start_jit(void) {
    JitcoreCacheOptions options = {.size = sizeof options, .on_invalidate = report_invalidation, .compile = compile};
    check((cache = jitcore_cache_new(&options, &error)));
    check((constant_value = jitcore_assumption_kind(cache, "constant", false, &error)));
    compiled_instructions = counter(JITCORE_COUNTER_COMPILED_INSTRUCTIONS, "");
    interpreted_instructions = counter(JITCORE_COUNTER_INTERPRETED_INSTRUCTIONS, "");
    for (Method *method = methods; method < methods + sizeof methods / sizeof *methods; method++) {
        check((method->owner = jitcore_owner_new(cache, (uint64_t)method, false, &error)));
        JitcoreStubOptions stub = {.size = sizeof stub, .owner = method->owner, .entered = JITCORE_ENTERED_CALLED};
        stub.fallback = target(JITCORE_TARGET_ADDRESS, (uint64_t)interpret);
        check(jitcore_stub_new(cache, &stub, &method->stubs[0], &error));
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
