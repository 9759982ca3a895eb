// The GOT and thread-local relocations, most of which only assembly uses. Each sequence leaves an address in x0.
// `entry` returns the line of the first that is wrong, or 0.

#define R(kind, symbol) .reloc ., R_AARCH64_##kind, symbol;
#define IS(expected) mov x22, __LINE__; cmp x0, expected; b.ne done
#define LOW(kind, symbol) R(kind, symbol) movk x0, 0
#define CALL_DESCRIPTOR R(TLSDESC_CALL, second) blr x1; add x0, x0, x23

        .data
        .balign 16
        .skip 48
.Llocal: .quad 1, 2

        .section .tdata,"awT",@progbits
        .balign 16
first:  .skip 32
second: .quad 3, 4

        .text
        .globl entry
entry:  stp x29, x30, [sp, -64]!
        stp x19, x20, [sp, 16]
        stp x21, x22, [sp, 32]
        stp x23, x24, [sp, 48]
        ldr x19, =.Llocal
        ldr x20, =_GLOBAL_OFFSET_TABLE_
        mrs x23, tpidr_el0

        adrp x0, :got:.data+48; ldr x0, [x0, :got_lo12:.data+48]; IS(x19)
        adrp x0, :got:.data+56; ldr x0, [x0, :got_lo12:.data+56]; sub x0, x0, 8; IS(x19)
        R(GOT_LD_PREL19, .data+48) ldr x0, .; IS(x19)
        R(LD64_GOTOFF_LO15, .data+48) ldr x0, [x20]; IS(x19)
        and x0, x20, ~0xfff; R(LD64_GOTPAGE_LO15, .data+48) ldr x0, [x0]; IS(x19)
        R(MOVW_GOTOFF_G0, .data+48) movz x0, 0; ldr x0, [x20, x0]; IS(x19)
        R(MOVW_GOTOFF_G1, .data+48) movz x0, 0, lsl 16; LOW(MOVW_GOTOFF_G0_NC, .data+48); ldr x0, [x20, x0]; IS(x19)
        R(MOVW_GOTOFF_G3, .data+48) movz x0, 0, lsl 48; LOW(MOVW_GOTOFF_G2_NC, .data+48), lsl 32
        LOW(MOVW_GOTOFF_G1_NC, .data+48), lsl 16; LOW(MOVW_GOTOFF_G0_NC, .data+48); ldr x0, [x20, x0]; IS(x19)
        ldr x0, got_relative_64; add x0, x0, x20; IS(x19)
        ldrsw x0, got_relative_32; add x0, x0, x20; IS(x19)

        ldr x19, =labs
        adrp x0, :got:labs+4; ldr x0, [x0, :got_lo12:labs+4]; sub x0, x0, 4; IS(x19)
        adr x1, got_distance; ldrsw x0, [x1]; add x0, x0, x1; ldur x0, [x0, -8]; IS(x19)
        adr x1, stub_distance; ldrsw x0, [x1]; add x1, x1, x0; mov x0, -9; blr x1; IS(9)

        // `address_of_second` is what jitcore's lookup says, through glibc.
        bl address_of_second; mov x21, x0
        ldr x0, [x21, 8]; IS(4)
        R(TLSGD_ADR_PREL21, second) adr x0, .; bl __tls_get_addr; IS(x21)
        R(TLSGD_ADR_PREL21, first+32) adr x0, .; bl __tls_get_addr; IS(x21)
        R(TLSGD_ADR_PAGE21, second) .inst 0x90000000; R(TLSGD_ADD_LO12_NC, second) add x0, x0, 0; bl __tls_get_addr; IS(x21)
        R(TLSGD_MOVW_G1, second) movz x0, 0, lsl 16; LOW(TLSGD_MOVW_G0_NC, second); add x0, x0, x20; bl __tls_get_addr; IS(x21)

        sub x24, x21, 32
        R(TLSLD_ADR_PREL21, second) adr x0, .; bl __tls_get_addr; IS(x24)
        R(TLSLD_ADR_PAGE21, second) .inst 0x90000000; R(TLSLD_ADD_LO12_NC, second) add x0, x0, 0; bl __tls_get_addr; IS(x24)
        R(TLSLD_MOVW_G1, second) movz x0, 0, lsl 16; LOW(TLSLD_MOVW_G0_NC, second); add x0, x0, x20; bl __tls_get_addr; IS(x24)

#define OFFSETS(model, kind, base) \
        R(model##_ADD_##kind##_HI12, second+0x5000) add x0, base, 0, lsl 12; \
        R(model##_ADD_##kind##_LO12_NC, second+0x5000) add x0, x0, 0; sub x0, x0, 0x5000; IS(x21); \
        R(model##_ADD_##kind##_LO12, second) add x0, base, 0; IS(x21); \
        R(model##_MOVW_##kind##_G0, second) movz x0, 0; add x0, x0, base; IS(x21); \
        R(model##_MOVW_##kind##_G1, second-0x30000) movz x0, 0, lsl 16; LOW(model##_MOVW_##kind##_G0_NC, second); \
        add x0, x0, 0x30000; add x0, x0, base; IS(x21); \
        R(model##_MOVW_##kind##_G2, second) movz x0, 0, lsl 32; LOW(model##_MOVW_##kind##_G1_NC, second), lsl 16; \
        LOW(model##_MOVW_##kind##_G0_NC, second); add x0, x0, base; IS(x21)
#define LOADS(model, suffix, base) \
        R(model##_LDST8_##suffix, second) ldrb w0, [base]; IS(3); \
        R(model##_LDST16_##suffix, second) ldrh w0, [base]; IS(3); \
        R(model##_LDST32_##suffix, second+8) ldr w0, [base]; IS(4); \
        R(model##_LDST64_##suffix, second+8) ldr x0, [base]; IS(4); \
        R(model##_LDST128_##suffix, second) ldr q0, [base]; mov x0, v0.d[1]; IS(4)
        OFFSETS(TLSLD, DTPREL, x24)
        LOADS(TLSLD, DTPREL_LO12, x24)
        LOADS(TLSLD, DTPREL_LO12_NC, x24)
        OFFSETS(TLSLE, TPREL, x23)
        LOADS(TLSLE, TPREL_LO12, x23)
        LOADS(TLSLE, TPREL_LO12_NC, x23)

        R(TLSIE_LD_GOTTPREL_PREL19, first+32) ldr x0, .; add x0, x0, x23; IS(x21)
        adrp x0, :gottprel:second; ldr x0, [x0, :gottprel_lo12:second]; add x0, x0, x23; IS(x21)
        movz x0, :gottprel_g1:second; movk x0, :gottprel_g0_nc:second; ldr x0, [x20, x0]; add x0, x0, x23; IS(x21)

        R(TLSDESC_LD_PREL19, first+32) ldr x1, .; R(TLSDESC_ADR_PREL21, first+32) adr x0, .; CALL_DESCRIPTOR; IS(x21)
        adrp x0, :tlsdesc:second; ldr x1, [x0, :tlsdesc_lo12:second]; add x0, x0, :tlsdesc_lo12:second; CALL_DESCRIPTOR; IS(x21)
        R(TLSDESC_OFF_G1, second) movz x0, 0, lsl 16; LOW(TLSDESC_OFF_G0_NC, second)
        R(TLSDESC_LDR, second) ldr x1, [x20, x0]; R(TLSDESC_ADD, second) add x0, x20, x0; CALL_DESCRIPTOR; IS(x21)

        mov x22, 0
done:   mov x0, x22
        ldp x19, x20, [sp, 16]
        ldp x21, x22, [sp, 32]
        ldp x23, x24, [sp, 48]
        ldp x29, x30, [sp], 64
        ret

        .globl second
        .balign 8
got_relative_64: R(GOTREL64, .data+48) .quad 0
got_relative_32: R(GOTREL32, .data+48) .word 0
got_distance:    R(GOTPCREL32, labs+8) .word 0
stub_distance:   R(PLT32, labs) .word 0
