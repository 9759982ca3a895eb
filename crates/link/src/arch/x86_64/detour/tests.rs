//! Random instructions, with iced as the judge.

use iced_x86::{
    Code, ConstantOffsets, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory,
    Mnemonic, OpKind, Register,
};
use object::elf;

use crate::arch::x86_64::X86_64;
use crate::arch::{Arch, FarOperand};

const ADDRESS: u64 = 0x10_0000;
const FAR: u64 = 0x1234_5678_9abc;

/// Valid instructions from every map, mostly with a 32-bit displacement.
fn samples() -> impl Iterator<Item = (Vec<u8>, Instruction, ConstantOffsets)> {
    let mut random = fastrand::Rng::with_seed(11);
    (0..400_000).filter_map(move |_| {
        let mut byte = || random.u8(..);
        let prefixes = [0x66, 0x66, 0xf2, 0xf3, 0xf0, 0x2e, 0x64, 0x67];
        let mut bytes: Vec<u8> =
            (0..2).filter_map(|_| prefixes.get(usize::from(byte() % 24)).copied()).collect();
        let (rex, third) =
            ((byte() < 128).then(|| 0x40 | byte() & 15), byte() | [0, 0x78][usize::from(byte() & 1)]);
        match byte() % 10 {
            0..4 => bytes.extend(rex),
            4 | 5 => bytes.extend(rex.into_iter().chain([0x0f])),
            6 => bytes.extend(rex.into_iter().chain([0x0f, 0x38 | byte() & 2])),
            7 => bytes = vec![0xc5, third],
            8 if byte() < 32 => bytes = vec![0x8f, byte() & 0xe3 | 8, third & !3],
            8 => bytes = vec![0xc4, byte() & 0xe3, third],
            _ => bytes = vec![0x62, byte() & 0xf7, third | 4, byte() & 0x67 | 8],
        }
        let modrm =
            [byte(), byte() & 0x38 | 5, byte() & 0x3f | 0x80, byte() & 0x38 | 0x84][usize::from(byte() & 3)];
        bytes.extend([byte(), modrm]);
        bytes.extend((0..12).map(|_| byte()));
        let mut decoder = Decoder::with_ip(64, &bytes, ADDRESS, DecoderOptions::NONE);
        let decoded = decoder.decode();
        let constants = decoder.get_constant_offsets(&decoded);
        (!decoded.is_invalid()).then(|| (bytes[..decoded.len()].to_vec(), decoded, constants))
    })
}

/// What an instruction that is not a branch becomes, from the start of its detour.
fn rewritten(bytes: &[u8], offset: usize, kind: elf::RelocationType) -> Option<Vec<Instruction>> {
    let to_end = if kind == elf::R_X86_64_PC32 { bytes.len() - offset } else { 0 };
    let operand = FarOperand { offset, kind, value: FAR - to_end as u64, descriptor: None, is_outside: true };
    let mut detour = [0xcc; X86_64::DETOUR_SIZE];
    super::write(&mut bytes.to_vec(), ADDRESS, &[operand], &mut detour, 2 * ADDRESS).ok()?;
    let decoder = Decoder::with_ip(64, &detour, 2 * ADDRESS, DecoderOptions::NONE);
    let mut steps: Vec<_> = decoder.into_iter().take_while(|step| step.code() != Code::Int3).collect();
    assert_eq!(steps.pop()?.near_branch_target(), ADDRESS + bytes.len() as u64);
    Some(steps)
}

/// The register that the steps load with the far value, and the instruction that uses it.
fn middle(steps: &[Instruction], original: &Instruction) -> (Register, Instruction) {
    let load = steps.iter().find(|step| step.code() == Code::Mov_r64_imm64).unwrap();
    assert_eq!(load.immediate64(), FAR);
    if steps.len() <= 2 {
        return (load.op0_register(), *steps.last().unwrap());
    }
    let mut factory = InstructionInfoFactory::new();
    let used = factory.info(original).used_registers();
    assert!(used.iter().all(|used| used.register().full_register() != load.op0_register()), "{original}");
    assert_eq!([steps[1].op0_register(), steps[steps.len() - 2].op0_register()], [load.op0_register(); 2]);
    (load.op0_register(), steps[steps.len() - 3])
}

fn narrows_addresses(bytes: &[u8]) -> bool {
    bytes.iter().find(
        |byte| !matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x66 | 0xf0 | 0xf2 | 0xf3),
    ) == Some(&0x67)
}

fn names_stack_pointer(it: &Instruction) -> bool {
    (0..it.op_count()).any(|operand| it.op_register(operand).full_register() == Register::RSP)
}

#[test]
fn lengths_agree() {
    for (bytes, decoded, _) in samples() {
        assert_eq!(super::instruction_at(&bytes, 0, 0), Some(0..bytes.len()), "{bytes:02x?}: {decoded}");
        assert_eq!(super::instruction_at(&bytes[..bytes.len() - 1], 0, 0), None, "{bytes:02x?}: {decoded}");
    }
}

#[test]
fn a_far_displacement_moves_to_a_free_register_and_nothing_else_changes() {
    let mut checked = 0;
    for (bytes, original, constants) in samples().filter(|sample| sample.2.displacement_size() == 4) {
        let does_nothing = matches!(original.mnemonic(), Mnemonic::Nop | Mnemonic::Reservednop);
        let may_fault = original.flow_control() == FlowControl::Exception;
        if does_nothing || may_fault || original.is_stack_instruction() || original.is_jmp_near_indirect() {
            continue;
        }
        let (base, relative) = (original.memory_base(), original.is_ip_rel_memory_operand());
        let kind = if relative { elf::R_X86_64_PC32 } else { elf::R_X86_64_32S };
        let is_refused = names_stack_pointer(&original)
            || original.flow_control() != FlowControl::Next
            || base == Register::RSP
            || matches!(original.memory_segment(), Register::FS | Register::GS)
            || matches!(original.code(), Code::Lea_r32_m | Code::Lea_r16_m);
        let Some(steps) = rewritten(&bytes, constants.displacement_offset(), kind) else {
            assert!(is_refused || narrows_addresses(&bytes), "{bytes:02x?}: {original}");
            continue;
        };
        assert!(!is_refused, "{bytes:02x?}: {original}");
        let (scratch, found) = middle(&steps, &original);
        if base != Register::None && !relative {
            assert_eq!((steps[3].memory_base(), steps[3].memory_index()), (scratch, base));
        }
        let mut expected = original;
        expected.set_memory_base(scratch);
        expected.set_memory_displacement64(0);
        expected.set_memory_displ_size(1);
        assert_eq!(found, expected, "{bytes:02x?}: {original} became {found}");
        checked += 1;
    }
    assert!(checked > 20_000, "{checked}");
}

#[test]
fn a_far_immediate_moves_to_a_free_register_and_nothing_else_changes() {
    let mut checked = 0;
    for (bytes, original, constants) in samples().filter(|sample| sample.2.immediate_size() == 4) {
        let Some(steps) = rewritten(&bytes, constants.immediate_offset(), elf::R_X86_64_32S) else {
            let takes_all = original.op1_kind() == OpKind::Immediate32to64;
            assert!(!takes_all || names_stack_pointer(&original), "{bytes:02x?}: {original}");
            continue;
        };
        if original.mnemonic() == Mnemonic::Push {
            continue;
        }
        let (scratch, found) = middle(&steps, &original);
        let facts = |it: &Instruction, moved_by: u64| {
            let on_stack = it.memory_base().full_register() == Register::RSP;
            let displacement = it.memory_displacement64().wrapping_add(if on_stack { moved_by } else { 0 });
            let index =
                (it.memory_index() != Register::None).then(|| (it.memory_index(), it.memory_index_scale()));
            let address = (it.memory_segment(), it.memory_base(), index, displacement as u32);
            (it.mnemonic(), it.has_lock_prefix(), it.op0_register().full_register(), address)
        };
        if steps.len() == 1 {
            assert_eq!(
                (original.mnemonic(), original.op0_register().full_register()),
                (Mnemonic::Mov, scratch)
            );
        } else {
            assert_eq!((original.op1_kind(), found.op1_register()), (OpKind::Immediate32to64, scratch));
            assert_eq!(facts(&found, 0), facts(&original, 136), "{bytes:02x?}: {original} became {found}");
        }
        checked += 1;
    }
    assert!(checked > 2_000, "{checked}");
}
