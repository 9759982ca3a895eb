//! The few instructions that the linker writes.

/// The register that code between a call and its callee may overwrite.
pub const IP0: u32 = 16;
pub const NOP: u32 = 0xd503_201f;
/// `b .`
pub const BRANCH: u32 = 0x1400_0000;
/// `br x16`
pub const JUMP_TO_IP0: u32 = 0xd61f_0000 | IP0 << 5;
/// `str x16, [sp, #-16]!`
pub const PUSH_IP0: u32 = 0xf81f_0fe0 | IP0;
/// `ldr x16, [sp], #16`
pub const POP_IP0: u32 = 0xf841_07e0 | IP0;

/// `ldr register, .+ahead`
pub const fn load_literal(register: u32, ahead: u32) -> u32 {
    0x5800_0000 | (ahead / 4) << 5 | register
}

/// `movz` and three `movk`. They touch no memory, and so may stand between an exclusive load and its store.
pub fn load_constant(register: u32, value: u64) -> [u32; 4] {
    [0, 1, 2, 3].map(|part| {
        let opcode = if part == 0 { 0xd280_0000 } else { 0xf280_0000 };
        opcode | part << 21 | u32::from((value >> (16 * part)) as u16) << 5 | register
    })
}
