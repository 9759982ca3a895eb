// A chain of x86-64 blocks that are compiled as they are reached, and an inline cache. Each is built twice: on jitcore,
// and in a buffer that is writable and executable, with no bookkeeping and no care for other threads.
#pragma once
#ifdef __x86_64__

#include <sys/mman.h>

#include "blocks/contenders.h"

// 28 bytes of work, a conditional branch that is never taken, and a jump to the next block.
inline const std::array<uint8_t, 39> link_bytes{0x48, 0x05, 1, 0, 0, 0, 0x48, 0x81, 0xc1, 1, 0, 0, 0, 0x48, 0x81, 0xc2, 1, 0,
                                                0, 0, 0x48, 0x83, 0xc6, 1, 0x48, 0x83, 0xfc, 0, 0x0f, 0x84, 0, 0, 0, 0, 0xe9};
constexpr uint32_t branch_field = 30, jump_field = 35;
// movabs rax, 0; ret
inline const std::array<uint8_t, 11> field_bytes{0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xc3};

class CachedChain : public Cache {
public:
    explicit CachedChain(size_t count, const char *name = nullptr, bool has_safepoint = false)
        : Cache(nullptr, this, [](void *self, const JitcoreStubCall *call) { static_cast<CachedChain *>(self)->compile(*call); }),
          count(count), first(stub(0).address) {
        code.inline_part.data = link_bytes.data();
        code.inline_part.len = link_bytes.size();
        code.references = references;
        code.reference_count = 2;
        code.name = name;
        code.flags = JITCORE_CODE_KEEPS_FRAME_POINTER * has_safepoint;
        code.safepoints = &safepoint;
        code.safepoint_count = has_safepoint;
    }

    void run() { reinterpret_cast<void (*)()>(first)(); }

private:
    static JitcoreTarget to(uint32_t kind, uint64_t value) { return {kind, value, nullptr, nullptr}; }

    JitcoreEntry stub(uint64_t value) {
        JitcoreStubOptions options{};
        options.size = sizeof options;
        options.fallback = to(JITCORE_TARGET_ADDRESS, uint64_t(abort));
        options.value = value;
        options.threshold = 1;
        JitcoreEntry entry;
        check(jitcore_stub_new(cache, &options, &entry, &error));
        return entry;
    }

    void compile(const JitcoreStubCall &call) {
        references[0] = {branch_field, JITCORE_REFERENCE_BRANCH, to(JITCORE_TARGET_STUB, stub(0).id), 0};
        references[1] = {jump_field, JITCORE_REFERENCE_BRANCH, to(JITCORE_TARGET_STUB, stub(call.value + 1).id), 0};
        code.exit = to(JITCORE_TARGET_STUB, call.stub);
        if (call.value == count) {
            code.inline_part.data = "\xc3";
            code.inline_part.len = 1;
            code.reference_count = code.safepoint_count = 0;
        }
        JitcoreTarget block = to(JITCORE_TARGET_BLOCK, publish(0));
        check(jitcore_stub_retarget(cache, call.stub, &block, &error));
    }

    size_t count;
    uint64_t first;
    JitcoreReference references[2];
    int32_t slot = -8;
    JitcoreBlockSafepoint safepoint{6, 0, &slot, 1};
};

inline uint8_t *map_plain(size_t len) {
    void *start = mmap(nullptr, len, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::runtime_error("cannot map a plain buffer");
    return static_cast<uint8_t *>(start);
}

// A stub is `mov r11d, value; jmp routine`. The routine keeps the general and SSE registers that a call may change.
// Each block overwrites the jump that ends the one before.
class PlainChain {
public:
    explicit PlainChain(size_t count) : count(count), start(map_plain(64 * count + 8192)), hot(start), cold(start + 39 * count + 4096) {
        routine = cold;
        // push rax, rcx, rdx, rsi, rdi, r8, r9 and r10; sub rsp, 264
        put({0x50, 0x51, 0x52, 0x56, 0x57, 0x41, 0x50, 0x41, 0x51, 0x41, 0x52, 0x48, 0x81, 0xec, 8, 1, 0, 0});
        move_vectors(0x11);
        // mov rsi, r11; movabs rdi, this; movabs rax, compile; call rax; mov r11, rax
        put({0x4c, 0x89, 0xde, 0x48, 0xbf}), put_value(this), put({0x48, 0xb8}), put_value(&compile);
        put({0xff, 0xd0, 0x49, 0x89, 0xc3});
        move_vectors(0x10);
        // The reverse of the start; jmp r11
        put({0x48, 0x81, 0xc4, 8, 1, 0, 0, 0x41, 0x5a, 0x41, 0x59, 0x41, 0x58, 0x5f, 0x5e, 0x5a, 0x59, 0x58, 0x41, 0xff, 0xe3});
        *hot = 0xe9;
        aim(hot + 1, stub(0));
    }

    void run() { reinterpret_cast<void (*)()>(start)(); }

private:
    void put(std::initializer_list<uint8_t> bytes) { cold = std::copy(bytes.begin(), bytes.end(), cold); }
    template <class Value> void put_value(Value value) { std::memcpy(cold, &value, sizeof value), cold += sizeof value; }

    // movups, between each register and the stack.
    void move_vectors(uint8_t opcode) {
        for (int number = 0; number < 16; number++)
            put({uint8_t(0x40 | number / 8 << 2), 0x0f, opcode, uint8_t(0x84 | number % 8 << 3), 0x24}), put_value(16 * number);
    }

    static void aim(uint8_t *field, const uint8_t *target) {
        int32_t distance = target - (field + 4);
        std::memcpy(field, &distance, 4);
    }

    uint8_t *stub(uint32_t value) {
        uint8_t *entry = cold;
        put({0x41, 0xbb}), put_value(value), put({0xe9, 0, 0, 0, 0});
        aim(cold - 4, routine);
        return entry;
    }

    static uint8_t *compile(PlainChain *self, size_t number) {
        uint8_t *block = self->hot;
        if (number == self->count) return *block = 0xc3, block;
        std::memcpy(block, link_bytes.data(), link_bytes.size());
        aim(block + branch_field, self->stub(0));
        aim(block + jump_field, self->stub(number + 1));
        self->hot += jump_field - 1;
        return block;
    }

    size_t count;
    uint8_t *start, *hot, *cold, *routine;
};

class CachedField : public Cache {
public:
    CachedField() {
        JitcorePatchable field{2, 8};
        code.inline_part.data = field_bytes.data();
        code.inline_part.len = field_bytes.size();
        code.patchable = &field;
        code.patchable_count = 1;
        check(jitcore_block_publish(cache, 0, &code, &block, &error));
    }

    void patch(uint64_t value) { check(jitcore_block_patch(cache, block.id, 2, value, &error)); }
    uint64_t run() { return reinterpret_cast<uint64_t (*)()>(block.address)(); }

private:
    JitcoreEntry block;
};

struct PlainField {
    uint8_t *code = static_cast<uint8_t *>(std::memcpy(map_plain(4096), field_bytes.data(), field_bytes.size()));

    void patch(uint64_t value) { std::memcpy(code + 2, &value, sizeof value); }
    uint64_t run() { return reinterpret_cast<uint64_t (*)()>(code)(); }
};
#endif
