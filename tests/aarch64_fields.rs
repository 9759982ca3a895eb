//! On any host, AArch64 relocations give the same bits as lld, and are refused for the same values.

mod support;

use std::fmt::Write;

use jitcore::image::{Image, Options};
use support::{Folder, have};

const BASE: u64 = 0x40_1234_5000;

/// Each type with what it changes, and the number of bits around which its range ends.
const ABSOLUTE: &[(&str, &str, u32)] = &[
    ("ABS64", ".quad 0", 63),
    ("ABS32", ".word 0", 32),
    ("ABS16", ".short 0", 16),
    ("MOVW_UABS_G0", "movz x1, 0", 16),
    ("MOVW_UABS_G0_NC", "movk x1, 0", 16),
    ("MOVW_UABS_G1", "movz x1, 0, lsl 16", 32),
    ("MOVW_UABS_G1_NC", "movk x1, 0, lsl 16", 32),
    ("MOVW_UABS_G2", "movz x1, 0, lsl 32", 48),
    ("MOVW_UABS_G2_NC", "movk x1, 0, lsl 32", 48),
    ("MOVW_UABS_G3", "movz x1, 0, lsl 48", 63),
    ("MOVW_SABS_G0", "movz x1, 0", 16),
    ("MOVW_SABS_G1", "movn x1, 0, lsl 16", 32),
    ("MOVW_SABS_G2", "movz x1, 0, lsl 32", 48),
    ("ADD_ABS_LO12_NC", "add x1, x2, 0", 13),
    ("LDST8_ABS_LO12_NC", "ldrb w1, [x2]", 13),
    ("LDST16_ABS_LO12_NC", "ldrh w1, [x2]", 13),
    ("LDST32_ABS_LO12_NC", "str w1, [x2]", 13),
    ("LDST64_ABS_LO12_NC", "ldr x1, [x2]", 13),
    ("LDST128_ABS_LO12_NC", "ldr q1, [x2]", 13),
];
const RELATIVE: &[(&str, &str, u32)] = &[
    ("PREL64", ".quad 0", 63),
    ("PREL32", ".word 0", 31),
    ("PREL16", ".short 0", 15),
    ("MOVW_PREL_G0", "movz x1, 0", 16),
    ("MOVW_PREL_G0_NC", "movk x1, 0", 16),
    ("MOVW_PREL_G1", "movz x1, 0, lsl 16", 32),
    ("MOVW_PREL_G1_NC", "movk x1, 0, lsl 16", 32),
    ("MOVW_PREL_G2", "movz x1, 0, lsl 32", 48),
    ("MOVW_PREL_G2_NC", "movk x1, 0, lsl 32", 48),
    ("MOVW_PREL_G3", "movk x1, 0, lsl 48", 63),
    ("ADR_PREL_LO21", ".inst 0x10000001", 20),
    ("ADR_PREL_PG_HI21", ".inst 0x90000001", 32),
    ("ADR_PREL_PG_HI21_NC", ".inst 0x90000001", 32),
    ("LD_PREL_LO19", ".inst 0x58000001", 20),
    ("CONDBR19", ".inst 0x5400000b", 20),
    ("TSTBR14", ".inst 0x36180001", 15),
    // Beyond this, each linker adds veneers of its own.
    ("JUMP26", ".inst 0x14000000", 26),
    ("CALL26", ".inst 0x94000000", 26),
];

/// At the edge of a range of `bits` bits, or anywhere within it.
fn pick(bits: u32, random: &mut fastrand::Rng) -> u64 {
    let edge = 1u64 << (bits - random.u32(..2));
    let size = match random.u32(..3) {
        0 => random.u64(..edge) & !random.choice([0, 3, 15]).unwrap(),
        _ => edge.wrapping_add_signed(random.choice([-4096, -16, -4, -1, 0, 0, 1, 4, 4096]).unwrap()),
    };
    if random.bool() { size } else { size.wrapping_neg() }
}

/// Turns the object's one RELA section into REL, so that the fields' contents are the addends.
fn without_addends(mut bytes: Vec<u8>) -> Vec<u8> {
    use object::read::elf::{FileHeader, SectionHeader};
    use object::{LittleEndian as LE, elf};
    let header = elf::FileHeader64::<LE>::parse(&*bytes).unwrap();
    let (index, table) = header.sections(LE, &*bytes).unwrap().section_by_name(LE, b".rela.text").unwrap();
    let (at, start) = (header.e_shoff(LE) as usize + 64 * index.0, table.sh_offset(LE) as usize);
    let entries = table.data(LE, &*bytes).unwrap().chunks(24).flat_map(|entry| &entry[..16]);
    let entries: Vec<u8> = entries.copied().collect();
    bytes[start..][..entries.len()].copy_from_slice(&entries);
    bytes[at + 4..][..4].copy_from_slice(&elf::SHT_REL.0.to_le_bytes());
    bytes[at + 32..][..8].copy_from_slice(&entries.len().to_le_bytes());
    bytes[at + 56] = 16;
    bytes
}

fn compare(folder: &Folder, object: &[u8], data_addend: u64, rounds: usize) {
    folder.write("a.o", object);
    let image = Image::new(object, &Options::default()).unwrap();
    let kinds: Vec<_> = ABSOLUTE.iter().chain(RELATIVE).collect();
    let in_range = |site: usize| if site < ABSOLUTE.len() { 0 } else { BASE + 8 * site as u64 };
    let (mut random, mut refused) = (fastrand::Rng::with_seed(8), 0);
    for _ in 0..rounds {
        let values: Vec<_> = (kinds.iter().enumerate())
            .map(|(site, kind)| in_range(site).wrapping_add(pick(kind.2, &mut random)))
            .collect();
        let definitions = values.iter().enumerate().map(|(site, value)| format!("s{site} = {value:#x};"));
        let layout = format!("SECTIONS {{ .text {BASE:#x} : {{ *(.text) }} }}");
        folder.write("script", definitions.chain([layout]).collect::<String>());
        let complaints = folder
            .shell("ld.lld-22 a.o -T script -e 0 --oformat binary --noinhibit-exec --no-relax -o out 2>&1");
        let expected = std::fs::read(folder.path("out")).unwrap();
        for (site, (kind, &value)) in kinds.iter().zip(&values).enumerate() {
            let applied = image.apply(BASE, |name| {
                let other = name.to_str().unwrap()[1..].parse().unwrap();
                Some(if other == site { value } else { in_range(other) })
            });
            let field = |bytes: &[u8]| bytes[8 * site..][..8].to_vec();
            // lld also lets these be read as unsigned; GNU ld does not.
            let is_too_far = matches!(kind.0, "PREL16" | "PREL32")
                && (value + data_addend).wrapping_sub(in_range(site)) as i64 >= 1 << kind.2;
            // Nor does lld look at a branch's low bits.
            let is_misaligned = matches!(kind.0, "JUMP26" | "CALL26" | "TSTBR14") && value % 4 != 0;
            let is_refused =
                is_too_far || is_misaligned || complaints.contains(&format!("(.text+{:#x})", 8 * site));
            refused += usize::from(is_refused);
            let found = applied.as_deref().map(field).ok();
            assert_eq!(found, (!is_refused).then(|| field(&expected)), "{kind:?} with {value:#x}");
        }
    }
    assert!(refused > rounds);
}

#[test]
fn fields_and_ranges_agree_with_lld() {
    if !have(&["llvm-mc-22", "ld.lld-22"]) {
        return;
    }
    let folder = Folder::new();
    let assemble = |edit: &dyn Fn(&str) -> String, left_out: &[&str]| {
        let mut source = String::new();
        for (site, (name, field, _)) in ABSOLUTE.iter().chain(RELATIVE).enumerate() {
            let name = if left_out.iter().any(|start| name.starts_with(start)) { "NONE" } else { name };
            writeln!(source, ".reloc ., R_AARCH64_{name}, s{site}\n{}\n.balign 8, 0", edit(field)).unwrap();
        }
        folder.write("a.s", source);
        folder.shell("llvm-mc-22 -triple=aarch64-linux-gnu -filetype=obj a.s -o a.o");
        std::fs::read(folder.path("a.o")).unwrap()
    };
    compare(&folder, &assemble(&str::to_owned, &[]), 0, 50);

    let with_immediate = |field: &str| match field.strip_prefix(".inst ") {
        Some(word) => format!(".inst {word} + 0x200"),
        None => field.replacen(" 0", " 48", 1),
    };
    // lld cannot read an addend from these.
    let object = assemble(&with_immediate, &["MOVW_SABS", "MOVW_PREL", "LDST"]);
    compare(&folder, &without_addends(object), 48, 10);
}
