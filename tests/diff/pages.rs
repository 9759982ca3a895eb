//! AArch64 addresses that placed code builds from a page, with no relocation.

use jitcore::diff::near_diff;
use jitcore::disasm::{Code, Cpu, PartKind};

/// Gives `x0` the page after the code's own.
const ADRP: u32 = 0xb000_0000;
const RET: u32 = 0xd65f_03c0;

/// `ldr x1, [x0, #offset]`
const fn load(offset: u32) -> u32 {
    0xf940_0001 | offset << 7
}

/// Compares `code` given two constants, with `code` given them in the other order. It is told where each lies.
fn survives_a_swap(code: impl Fn(u32, u32) -> [Vec<u32>; 2]) -> bool {
    let sides = [(code(0, 8), [1u64, 2]), (code(8, 0), [2, 1])].map(|(parts, constants)| {
        let parts = parts.map(|words| words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>());
        (parts, constants.map(u64::to_le_bytes).concat())
    });
    let [a, b] = sides.each_ref().map(|([hot, cold], data)| {
        Code::new(Cpu::AArch64, 0x1000, hot).part(PartKind::Cold, 0x1100, cold).part(
            PartKind::Data,
            0x2000,
            data,
        )
    });
    near_diff(&a, &b).unwrap().is_equivalent()
}

/// With `middle` between the page and its second user.
fn survives(middle: u32, cold: &[u32]) -> bool {
    survives_a_swap(|one, two| [vec![ADRP, load(one), middle, load(two), RET], cold.to_vec()])
}

#[test]
fn a_page_is_followed_past_instructions_that_leave_it_alone() {
    // nop; fmul d0, d0, d0; str x2, [sp]
    for middle in [0xd503_201f, 0x1e60_0800, 0xf900_03e2] {
        assert!(survives(middle, &[]), "{middle:x}");
    }
}

#[test]
fn an_offset_from_a_register_that_was_overwritten_is_a_constant() {
    // cntd x0; ldadd x2, x0, [x3]; stxr w0, x2, [x3]; fcvtzs x0, d1, #4; svc #0
    for middle in [0x04e0_e3e0, 0xf822_0060, 0xc800_7c62, 0x9e58_f020, 0xd400_0001] {
        assert!(!survives(middle, &[]), "{middle:x}");
    }
}

#[test]
fn an_offset_that_another_path_reaches_is_a_constant() {
    const CBZ_TO_LAST_LOAD: u32 = 0xb400_0062;
    assert!(!survives_a_swap(|one, two| [vec![CBZ_TO_LAST_LOAD, ADRP, load(one), load(two), RET], vec![]]));
    const BACK_TO_LAST_LOAD: u32 = 0x17ff_ffc3;
    assert!(!survives(0xd503_201f, &[BACK_TO_LAST_LOAD]));
}

#[test]
fn a_page_that_escapes_makes_the_order_of_its_data_count() {
    const STORE_PAGE: u32 = 0xf900_03e0;
    assert!(!survives_a_swap(|one, two| [vec![ADRP, load(one), load(two), ADRP, STORE_PAGE, RET], vec![]]));
}
