// Callees that leave nothing in the registers that they may change.
extern "C" unsigned long scramble(unsigned long value) {
    asm volatile(".irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n mov $0x5a5a5a5a5a, %%\\r\n .endr\n"
                 ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n pcmpeqd %%xmm\\n, %%xmm\\n\n .endr"
                 :
                 :
                 : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
    if ((unsigned long)__builtin_frame_address(0) % 16 != 0) __builtin_trap();
    return (value ^ value >> 31) * 0x9e3779b97f4a7c15 + 1;
}

extern "C" unsigned long scramble_or_throw(unsigned long value) {
    asm volatile(".irp r, rbx, r12, r13, r14, r15\n mov $-1, %%\\r\n .endr" : : : "rbx", "r12", "r13", "r14", "r15");
    value = scramble(value);
    if (value >> 63) throw value;
    return value;
}
