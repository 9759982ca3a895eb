//! Damaged files, and small ones that ask for much.

use jitcore::ErrorKind;
use jitcore::image::{Image, Options, Section, Selection};

use crate::support::{Folder, assert_refused, c_object, object};
use crate::{PROGRAM, TARGETS, clang, have_llvm, lay_out, read};

/// Whatever was accepted must be safe to use without further checks. Gives whether it was.
fn check(file: &[u8], random: &mut fastrand::Rng) -> bool {
    let selection = [Selection::All, Selection::Allocated, Selection::Progbits][random.usize(..3)];
    let options =
        Options::default().selection(selection).min_alignment(1 << random.u32(..8)).size_limit(1 << 18);
    let Ok(image) = Image::new(file, &options) else { return false };
    for section in image.sections() {
        let contents = section.contents(file).unwrap();
        assert_eq!(image.name(section.name).count_bytes(), section.name_len as usize);
        if section.placed {
            assert!(image.bytes()[section.offset as usize..][..section.size as usize].starts_with(contents));
        }
    }
    for relocation in image.relocations() {
        let section = image.sections()[relocation.section as usize];
        assert!(section.placed && relocation.site - section.offset <= section.size);
        assert_eq!(relocation.target, image.symbols()[relocation.symbol as usize].value);
    }
    if let Ok(applied) = image.apply(random.u64(..) << 16, |_| Some(random.u64(..) << 4)) {
        assert!(applied.len() <= image.applied_size_bound().unwrap());
    }
    true
}

fn damage(file: &[u8], seed: u64) {
    let rounds = std::env::var("JITCORE_DAMAGE_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    // Linkers pad their files, and damage there shows nothing.
    let live: Vec<_> = (0..file.len() - 8).filter(|&at| file[at..at + 8] != [0; 8]).collect();
    let mut accepted = 0;
    for _ in 0..rounds {
        let mut damaged = file.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = live[random.usize(..live.len())];
            let extreme =
                [0, 1, u64::MAX, u64::MAX - 7, 1 << 63, 1 << 31, file.len() as u64][random.usize(..7)];
            match random.u8(..3) {
                0 => damaged[at] = random.u8(..),
                1 => damaged[at] ^= 1 << random.u8(..8),
                _ => damaged[at & !7..][..8].copy_from_slice(&extreme.to_le_bytes()),
            }
        }
        accepted += usize::from(check(&damaged, &mut random));
    }
    assert!(accepted > rounds / 20 && accepted < rounds, "{accepted} of {rounds} were accepted");
    assert!((0..file.len()).step_by(7).all(|len| !check(&file[..len], &mut random)));
}

#[test]
fn damaged_objects_are_refused_or_consistent() {
    damage(&object("a.c", PROGRAM, "-O1 -fPIC -fcommon"), 1);
}

#[test]
fn damaged_files_of_other_kinds_are_refused_or_consistent() {
    if !have_llvm() {
        return;
    }
    let folder = Folder::new();
    for (target, seed) in [TARGETS[0], TARGETS[1], "armeb-linux-gnueabi"].into_iter().zip(2..) {
        damage(&clang(&folder, target, "a.c", PROGRAM, "-fPIC -Wa,--crel,--allow-experimental-crel"), seed);
        folder.shell(
            "ld.lld-22 -shared -Bsymbolic -z max-page-size=4096 -z rel -z pack-relative-relocs a.o -o a.so",
        );
        damage(&read(&folder, "a.so"), seed);
    }
}

/// An ELF64 file with `copies` more headers for one of its sections. The section table must come last.
fn with_repeated_section(
    mut file: Vec<u8>,
    is_it: impl Fn(&Image, &Section) -> bool,
    copies: usize,
) -> Vec<u8> {
    let image = lay_out(&file);
    let count = image.sections().len();
    let number = image.sections().iter().position(|section| is_it(&image, section)).unwrap();
    file.extend(file[file.len() - 64 * (count - number)..][..64].repeat(copies));
    file[60..62].copy_from_slice(&((count + copies) as u16).to_le_bytes());
    file
}

#[test]
fn a_small_file_cannot_demand_much() {
    let refusal = |file: &[u8]| Image::new(file, &Options::default());
    let huge = object("a.c", "char huge[300 << 20];", "");
    assert!(matches!(refusal(&huge).unwrap_err().kind(), ErrorKind::Limit { .. }));
    assert_refused(refusal(&object("a.s", ".comm huge, 1 << 60, 8", "")), &["past the limit"]);
    assert_refused(
        refusal(&object("a.s", ".comm wide, 1, 1 << 30", "")),
        &["alignment of common symbol 'wide'"],
    );

    let long_name = "n".repeat(9000);
    let file = object("a.s", &format!(".data\n.rept 999\n.dc.a far\n.endr\n.section {long_name}"), "");
    for (name, cause) in [
        (".data", "overlap in the file"),
        (".rela.data", "tables overlap"),
        (&long_name, "length of the names"),
    ] {
        let is_it = |image: &Image, section: &Section| image.name(section.name).to_bytes() == name.as_bytes();
        assert_refused(refusal(&with_repeated_section(file.clone(), is_it, 500)), &[cause]);
    }
}

#[test]
fn other_formats_and_bad_options_are_named() {
    let options = Options::default().label("in\nput");
    assert_refused(Image::new(b"", &options), &["in\\nput: it is not ELF"]);
    assert_refused(Image::new(b"!<arch>\n", &options), &["an archive"]);
    assert_refused(Image::new(b"\0asm\x01\0\0\0", &options), &["WebAssembly"]);
    assert_refused(Image::new(&c_object(""), &options.min_alignment(48)), &["48", "power of two"]);
    assert_refused(Image::open(Folder::new().path(""), &Options::default()), &["not a regular file"]);
}
