/* The machine code of vm.c's JIT, for x86-64 and AArch64. The accumulator lives in the first argument register.
 * A frame has the frame pointer's record, and below it the box that the method holds. */
#pragma once
#include <jitcore.h>
#include <string.h>

enum { INLINE, OUTLINED };
static const int32_t held_slot[] = {-16};

/* Large enough for the example's methods. */
typedef struct {
    uint8_t bytes[2][2048];
    uint32_t len[2];
    int part;
    JitcoreReference references[128];
    JitcoreResumePoint resume_points[16];
    JitcoreBlockSafepoint safepoints[16];
    JitcorePatchable patchable[16];
    uint32_t objects[16];
    size_t reference_count, resume_point_count, safepoint_count, patchable_count, object_count;
} Emitter;

static uint32_t position(const Emitter *e, int part) { return e->len[part] + (part ? JITCORE_OUTLINED : 0); }

static JitcoreTarget target(uint32_t kind, uint64_t value) { return (JitcoreTarget){.kind = kind, .value = value}; }

static void put(Emitter *e, const void *bytes, size_t len) {
    memcpy(e->bytes[e->part] + e->len[e->part], bytes, len);
    e->len[e->part] += len;
}

/* Has jitcore fill in the field that starts `back` bytes ago. */
static void refer(Emitter *e, uint32_t back, uint32_t kind, JitcoreTarget to) {
    e->references[e->reference_count++] = (JitcoreReference){position(e, e->part) - back, kind, to, 0};
}

/* Lists the last `width` bytes as a field that may change. */
static uint32_t allow_patch(Emitter *e, uint32_t width) {
    e->patchable[e->patchable_count++] = (JitcorePatchable){position(e, e->part) - width, width};
    return position(e, e->part) - width;
}

#define PUT(type, ...) put(e, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#ifdef __x86_64__
#define X86(...) PUT(uint8_t, __VA_ARGS__)
#define ARM(...)
enum { RELATIVE_SIZE = 4 };
#else
#define X86(...)
#define ARM(...) PUT(uint32_t, __VA_ARGS__)
enum { RELATIVE_SIZE = 8 };
#endif

static void emit_enter(Emitter *e) {
    X86(0x55, 0x48, 0x89, 0xe5, 0x6a, 0, 0x6a, 0); /* push rbp; mov rbp, rsp; push 0; push 0 */
    ARM(0xa9bf7bfd, 0x910003fd, 0xa9bf7fff);       /* stp fp, lr, [sp, -16]!; mov fp, sp; stp xzr, xzr, [sp, -16]! */
}

static void emit_return(Emitter *e) {
    X86(0x48, 0x89, 0xf8, 0xc9, 0xc3);       /* mov rax, rdi; leave; ret */
    ARM(0x910003bf, 0xa8c17bfd, 0xd65f03c0); /* mov sp, fp; ldp fp, lr, [sp], 16; ret */
}

/* Sets the second or third argument register. */
static void emit_argument(Emitter *e, unsigned number, uint64_t value) {
    X86(0x48, number == 1 ? 0xbe : 0xba); /* movabs rsi or rdx */
    ARM(0x58000040 | number, 0x14000003); /* ldr x1 or x2, value; b past it */
    put(e, &value, 8);
}

/* Pads, so that the next argument's value can be patched in one step. */
static void emit_padding(Emitter *e) {
#ifdef __x86_64__
    while ((e->len[e->part] + 2) % 16 > 8) X86(0x90);
#else
    if (e->len[e->part] % 8) ARM(0xd503201f);
#endif
}

static void emit_add(Emitter *e, uint64_t value) {
    emit_argument(e, 1, value);
    X86(0x48, 0x01, 0xf7); /* add rdi, rsi */
    ARM(0x8b010000);       /* add x0, x0, x1 */
}

/* Puts an object that the collector may move in the second argument register. */
static void emit_object(Emitter *e, const void *object) {
    emit_argument(e, 1, (uint64_t)object);
    e->objects[e->object_count++] = position(e, e->part) - 8;
}

/* Adds the first word of that object. */
static void emit_add_field(Emitter *e) {
    X86(0x48, 0x03, 0x3e);       /* add rdi, [rsi] */
    ARM(0xf9400021, 0x8b010000); /* ldr x1, [x1]; add x0, x0, x1 */
}

/* Keeps that object in the frame. */
static void emit_hold(Emitter *e) {
    X86(0x48, 0x89, 0x75, 0xf0); /* mov [rbp - 16], rsi */
    ARM(0xf81f03a1);             /* stur x1, [fp, -16] */
}

/* Puts the frame's object in the second or fourth argument register. */
static void emit_held(Emitter *e, unsigned number) {
    X86(0x48, 0x8b, number == 1 ? 0x75 : 0x4d, 0xf0); /* mov rsi or rcx, [rbp - 16] */
    ARM(0xf85f03a0 | number);                         /* ldur x1 or x3, [fp, -16] */
}

/* The collector may run in any call. Gives the position of the call's field. */
static uint32_t emit_call(Emitter *e, JitcoreTarget function, bool is_patchable) {
    X86(0xe8, 0, 0, 0, 0); /* call */
    ARM(0x94000000);       /* bl */
    refer(e, 4, JITCORE_REFERENCE_CALL, function);
    uint32_t end = position(e, e->part);
    if (is_patchable) allow_patch(e, 4);
    e->safepoints[e->safepoint_count++] = (JitcoreBlockSafepoint){end, 0, held_slot, 1};
    X86(0x48, 0x89, 0xc7); /* mov rdi, rax */
    return end - 4;
}

static void emit_jump(Emitter *e, JitcoreTarget to) {
    X86(0xe9, 0, 0, 0, 0); /* jmp */
    ARM(0x14000000);       /* b */
    refer(e, 4, JITCORE_REFERENCE_BRANCH, to);
}

static void emit_jump_if_negative(Emitter *e, JitcoreTarget to) {
    X86(0x48, 0x85, 0xff, 0x0f, 0x88, 0, 0, 0, 0); /* test rdi, rdi; js */
    ARM(0xb7f80000);                               /* tbnz x0, 63 */
    refer(e, 4, JITCORE_REFERENCE_BRANCH, to);
}

static void emit_resume_point(Emitter *e, JitcoreTarget exit) {
    e->resume_points[e->resume_point_count++] = (JitcoreResumePoint){position(e, e->part), exit};
    X86(0x0f, 0x1f, 0x44, 0, 0); /* nop */
    ARM(0xd503201f);
}

static void emit_increment(Emitter *e, JitcoreTarget counter) {
    X86(0x48, 0xff, 0x05, 0, 0, 0, 0); /* inc qword [rip + counter] */
    ARM(0x90000009, 0x91000129);       /* adrp x9, counter; add x9, x9, counter */
    refer(e, RELATIVE_SIZE, JITCORE_REFERENCE_RELATIVE, counter);
    ARM(0xf940012a, 0x9100054a, 0xf900012a); /* ldr x10, [x9]; add x10, x10, 1; str x10, [x9] */
}
