//! Applied images, against ld.lld and by running them.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fmt::Write;

use jitcore::image::{Image, Options};
use region::Protection;

use crate::support::{Folder, assert_refused, c_object, object};
use crate::{PROGRAM, TARGETS, allocated, clang, externals, have_llvm, lay_out, read};

/// Has ld.lld put each section of `a.o` where the image has it, and compares their bytes.
fn compare_with_lld(folder: &Folder, image: &Image, base: u64, case: &str) {
    let outside = base + 0x10_0000;
    let applied = image.apply(base, externals(outside)).unwrap();
    assert_eq!(applied.len(), image.bytes().len(), "{case}");
    let mut placed: Vec<_> = image.sections().iter().filter(|it| it.placed && it.size != 0).collect();
    placed.sort_by_key(|section| section.offset);
    let mut script = format!("outside = {outside}; variable = {}; SECTIONS {{\n", outside + 64);
    for section in &placed {
        let name = image.name(section.name).to_str().unwrap();
        let address = if section.is_allocated() { base + section.offset } else { 0 };
        writeln!(script, "{name} {address} : {{ *({name}) }}").unwrap();
    }
    folder.write("script", script + "}");
    folder.shell("ld.lld-22 -O0 --no-relax -e entry -T script a.o -o linked");
    let linked = read(folder, "linked");
    let theirs = Image::new(&linked, &Options::default().origin(base)).unwrap();
    assert!(image.relocations().len() > 8);
    for section in placed.iter().filter(|section| section.file_size != 0) {
        let name = image.name(section.name);
        let expected = theirs.section(name.to_bytes()).unwrap().contents(&linked).unwrap();
        assert_eq!(
            &applied[section.offset as usize..][..section.size as usize],
            expected,
            "{name:?} of {case}"
        );
    }
}

#[test]
fn the_bytes_are_those_that_lld_writes() {
    if !have_llvm() {
        return;
    }
    let folder = Folder::new();
    // With no GOT, which each linker arranges in its own way.
    let source = PROGRAM.replace(" + (long)&absent", "");
    for target in TARGETS {
        for (flags, base) in [
            ("-fno-pic", 0x20_0000),
            ("-fno-pic -O0 -fdata-sections -Wa,--crel,--allow-experimental-crel", 0x7654_3210),
            ("-fno-pic -mcmodel=large", 0x1234_5678_9000),
            ("-fPIE -fdirect-access-external-data -g", 0x7f00_0000_0ff0),
        ] {
            let flags = format!("{flags} -fno-ident -fno-asynchronous-unwind-tables -fno-unwind-tables");
            let image = lay_out(&clang(&folder, target, "a.c", &source, &flags));
            compare_with_lld(&folder, &image, base, &format!("{target} {flags}"));
        }
    }
}

extern "C" fn double(value: i64) -> i64 {
    2 * value
}

static VARIABLE: i64 = 100;

unsafe extern "C" {
    fn __clear_cache(start: *mut u8, end: *mut u8);
}

/// Calls `entry` in memory that is far from this program.
fn run(file: &[u8]) -> i64 {
    let image = lay_out(file);
    let capacity = image.applied_size_bound().unwrap();
    let mut memory = region::alloc(capacity, Protection::READ_WRITE_EXECUTE).unwrap();
    let start = memory.as_mut_ptr::<u8>();
    let resolver = |name: &CStr| match name.to_bytes() {
        b"outside" => Some(double as *const () as u64),
        b"variable" => Some(&raw const VARIABLE as u64),
        _ => None,
    };
    let applied = image.apply(start as u64, resolver).unwrap();
    assert!(applied.len() <= capacity);
    // SAFETY: the memory is large enough, and `entry` is `long entry(void)`.
    unsafe {
        start.copy_from_nonoverlapping(applied.as_ptr(), applied.len());
        __clear_cache(start, start.add(applied.len()));
        let entry = start.add(image.symbol("entry").unwrap().value as usize);
        std::mem::transmute::<*mut u8, extern "C" fn() -> i64>(entry)()
    }
}

#[test]
fn objects_run_on_this_host() {
    let large = if cfg!(target_arch = "x86_64") { "-fPIC -mcmodel=large" } else { "-fno-pic -mcmodel=large" };
    for flags in
        ["-O0 -fPIC -g", "-O2 -fpic -fcommon", "-O2 -fPIC -fno-plt -ffunction-sections -g -gz", large]
    {
        assert_eq!(run(&object("a.c", PROGRAM, &format!("{flags} -fno-stack-protector"))), 1234, "{flags}");
    }
}

#[test]
fn shared_libraries_run_on_this_host() {
    let folder = Folder::new();
    folder.compile("a.c", PROGRAM, "-O2 -fPIC -fno-stack-protector");
    folder.shell("cc -shared -nostdlib -s a.o -o a.so");
    assert_eq!(run(&read(&folder, "a.so")), 1234);
    if have_llvm() {
        for flags in ["-z rel", "-z pack-relative-relocs -Bsymbolic", "--emit-relocs"] {
            folder.shell(&format!("ld.lld-22 -shared {flags} a.o -o a.so"));
            assert_eq!(run(&read(&folder, "a.so")), 1234, "{flags}");
        }
    }
}

#[test]
fn a_call_gets_a_stub_exactly_when_it_does_not_reach() {
    if !have_llvm() {
        return;
    }
    const BASE: u64 = 1 << 40;
    for (target, call, nearest, farthest, step) in [
        (TARGETS[0], "call outside", BASE + 5 - (1 << 31), BASE + 4 + (1 << 31), 1),
        (TARGETS[1], "bl outside", BASE - (1 << 27), BASE + (1 << 27) - 4, 4),
    ] {
        let image = Image::new(&clang(&Folder::new(), target, "a.s", call, ""), &allocated()).unwrap();
        for near in [nearest, farthest] {
            assert_eq!(image.apply(BASE, |_| Some(near)).unwrap().len(), image.bytes().len());
        }
        for far in [nearest - step, farthest + step, BASE + (3 << 30), BASE + (5 << 30)] {
            let applied = image.apply(BASE, |_| Some(far)).unwrap();
            assert_eq!(applied[..8], image_calling(&image, BASE, BASE + 8));
            assert_eq!((&applied[16..], image.applied_size_bound().unwrap()), (&far.to_le_bytes()[..], 24));
        }
    }
}

/// The first eight bytes of an image whose call goes straight to `target`.
fn image_calling(image: &Image, base: u64, target: u64) -> Vec<u8> {
    let mut applied = image.apply(base, |_| Some(target)).unwrap();
    applied.resize(8, 0);
    applied
}

#[test]
fn aarch64_entries_hold_the_addend() {
    if !have_llvm() {
        return;
    }
    let source = "ldr x0, :got:outside\nldr x1, :got:outside+16\nb outside+32\nbl absent\n.weak absent";
    let image = lay_out(&clang(&Folder::new(), TARGETS[1], "a.s", source, ""));
    let applied = image.apply(0, externals(1 << 40)).unwrap();
    assert!(applied.len() <= image.applied_size_bound().unwrap());
    let word = |at: usize| u32::from_le_bytes(applied[at..][..4].try_into().unwrap()) as usize;
    let entry = |at: usize| u64::from_le_bytes(applied[at..][..8].try_into().unwrap()) - (1 << 40);
    let literal = |at: usize| at + 4 * (word(at) >> 5 & 0x7_ffff);
    let stub = 8 + 4 * (word(8) & 0x3ff_ffff);
    assert_eq!([literal(0), literal(4), literal(stub)].map(entry), [0, 16, 32]);
    assert_eq!(word(12), 0xd503_201f, "a call to an absent function is a nop");
}

#[test]
fn what_cannot_be_right_is_refused() {
    let apply = |file: &[u8], base| lay_out(file).apply(base, externals(1 << 46));
    let far = object("a.s", ".data\n.long 0\n.long variable - .", "");
    assert_refused(apply(&far, 0), &[".data+0x4", "'variable'", "outside the field's range", "-fPIC"]);
    let low = object("a.s", ".data\nhere: .long here", "");
    assert_refused(apply(&low, 1 << 32), &["outside the field's range"]);
    assert_refused(apply(&c_object(PROGRAM), 4), &["cannot go at 0x4", "aligned to"]);
    assert_refused(apply(&c_object(PROGRAM), u64::MAX - 255), &["end of the address space"]);
    assert_refused(
        apply(&c_object("long f(void); long g(void) { return f(); }"), 0),
        &["undefined symbol f"],
    );
    let thread = c_object("__thread int mine; int f(void) { return mine; }");
    assert_refused(lay_out(&thread).apply(0, |_| Some(64)), &["'mine'", "no thread-local storage"]);
    let indirect = "static void *pick(void) { return 0; } int f(void) __attribute__((ifunc(\"pick\")));
        int g(void) { return f(); }";
    assert_refused(apply(&c_object(indirect), 0), &["'f'", "indirect function"]);

    let mut foreign = c_object(PROGRAM);
    foreign[18] = 224;
    assert_refused(apply(&foreign, 0), &["only for 64-bit", "machine 224"]);
}
